//! restic's variables and password files mean here what they mean there.

use savepoint_tests::{PASSWORD, Sandbox, noise};

fn sizes(sandbox: &Sandbox, folder: &str) -> Vec<u64> {
    let files = sandbox.tree(folder).files();
    let size = |file| sandbox.path(folder).join(file).metadata().unwrap().len();
    files.into_iter().map(size).collect()
}

#[test]
fn compression_is_as_the_variable_says() {
    // Text that a harder search compresses better.
    let words = noise(1, 100_000)
        .into_iter()
        .map(|byte| format!("block-{} ", u32::from(byte % 64).pow(3)));
    let text: String = words.collect();
    let [off, auto, max] = ["off", "auto", "max\n"].map(|mode| {
        let sandbox = Sandbox::new("builtin");
        sandbox.write("data/world/map.txt", &text);
        sandbox
            .savepoint("backup")
            .env("RESTIC_COMPRESSION", mode)
            .ok();
        sandbox.check_repository();
        sizes(&sandbox, "repo/data").iter().sum::<u64>()
    });
    assert!(
        off > text.len() as u64 && auto < off / 2 && max < auto * 19 / 20,
        "{off} {auto} {max}"
    );
}

#[test]
fn packs_are_as_large_as_the_variable_says() {
    let sandbox = Sandbox::new("builtin");
    for (name, value) in [
        ("RESTIC_PACK_SIZE", "3"),
        ("RESTIC_PACK_SIZE", "16M"),
        ("RESTIC_COMPRESSION", "9"),
    ] {
        sandbox
            .savepoint("backup")
            .env(name, value)
            .exits(2)
            .says(name);
    }
    sandbox.write("data/world/region.mca", noise(1, 10 << 20));
    sandbox
        .savepoint("backup")
        .env("RESTIC_PACK_SIZE", "16")
        .ok();
    assert!(
        sizes(&sandbox, "repo/data")
            .iter()
            .any(|size| *size > 10 << 20)
    );
}

#[test]
fn the_hinted_key_is_tried_first() {
    let sandbox = Sandbox::new("builtin");
    let key = sandbox.tree("repo/keys").files().remove(0);
    for digit in 0..10 {
        sandbox.write(
            format!("repo/keys/{}", digit.to_string().repeat(64)),
            "another key",
        );
    }
    let strace = sandbox.run("strace -f -qq -e trace=open,openat");
    let list = strace
        .arg(savepoint_tests::binary("savepoint"))
        .args(["-r", "repo", "list"]);
    let calls = list.env("RESTIC_KEY_HINT", &key[..8]).ok().stderr;
    assert_eq!(calls.matches("repo/keys/").count(), 1, "{calls}");
    sandbox
        .savepoint("list")
        .env("RESTIC_KEY_HINT", "none")
        .ok();
}

#[test]
fn a_password_file_opens_the_repository_however_it_was_saved() {
    let sandbox = Sandbox::new("builtin");
    let text = format!("\u{feff}{PASSWORD}\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    for bytes in [
        text.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        sandbox.write("password", bytes);
        sandbox.savepoint("list --password-file password").ok();
    }
    sandbox.write("password", b"caf\xe9 au lait");
    sandbox
        .savepoint("list --password-file password")
        .exits(2)
        .says("UTF-8");
}

#[test]
fn a_secret_that_kept_its_line_break_and_the_file_it_was_made_from_open_the_same_repository() {
    for ending in ["\n", "\r\n"] {
        let sandbox = Sandbox::without_repository("restic");
        let secret = format!("hunter2{ending}");
        sandbox.write("password", &secret);
        let in_cluster = |line| sandbox.savepoint(line).env("RESTIC_PASSWORD", &secret);
        let on_host = |line| {
            sandbox
                .savepoint(line)
                .args(["--password-file", "password"])
        };
        in_cluster("init").ok();
        // Stock restic does this backup's copying.
        on_host("backup").ok().says("ends in a line break");
        assert_eq!(in_cluster("list").json().as_array().unwrap().len(), 1);
        sandbox
            .savepoint("list")
            .env("RESTIC_PASSWORD", "hunter2 ")
            .exits(12);

        sandbox.remove("repo");
        on_host("init").ok();
        in_cluster("list").ok();
    }
}
