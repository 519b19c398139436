//! Archives as people bring them, and as they pass them on.

use std::fs;
use std::os::unix::fs::MetadataExt;

use savepoint_tests::{NOBODY, Sandbox, binary, have_root, id, noise};

use crate::archives::shell;
use crate::ids;

/// A sandbox with a small world in `saved`, to make archives of.
fn with_saved_world() -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("saved/level.dat", "saved");
    sandbox.write("saved/db/région 1.ldb", noise(1, 20_000));
    sandbox.mkdir("saved/empty");
    sandbox
}

fn import_and_restore(sandbox: &Sandbox, line: &str) {
    let point = sandbox.savepoint(&format!("import {line}")).json();
    sandbox.restore(id(&point)).ok();
}

fn assert_is_saved_world(sandbox: &Sandbox, folder: &str) {
    sandbox
        .run("diff -r --no-dereference saved")
        .arg(folder)
        .ok();
}

#[test]
fn each_format_is_known_by_its_content_and_refused_when_cut_short_or_altered() {
    let sandbox = with_saved_world();
    shell(&sandbox, "ln -s /data/versions/1.jar saved/server.jar");
    for pack in [
        "tar -cJf ../world.mcworld .",
        "tar -cjf ../world.mcworld .",
        "zip -qry ../world.mcworld .",
        "zip -qry0 -fz ../world.mcworld .",
        "zip -qry -Z bzip2 ../world.mcworld .",
    ] {
        shell(
            &sandbox,
            &format!("rm -rf world.mcworld data/world/*; cd saved; {pack}"),
        );
        import_and_restore(&sandbox, "world.mcworld --map .=world");
        assert_is_saved_world(&sandbox, "data/world");

        let mut bytes = fs::read(sandbox.path("world.mcworld")).unwrap();
        sandbox.write("bad", &bytes[..bytes.len() - 10]);
        sandbox
            .savepoint("import bad --map .=world")
            .exits(20)
            .says("truncated");
        bytes[10_000] ^= 1;
        sandbox.write("bad", bytes);
        sandbox
            .savepoint("import bad --map .=world")
            .exits(20)
            .says("damaged");
    }
    let piped = sandbox
        .run("sh -c")
        .arg(r#"cat world.mcworld | "$0" -r repo import - --map .=world"#);
    piped.arg(binary("savepoint")).ok().says("server.jar");
}

#[test]
fn zips_from_windows_and_macos_are_read_as_they_were_meant() {
    let sandbox = with_saved_world();
    // As Compress-Archive writes it: made on DOS, with backslashes.
    shell(
        &sandbox,
        "mkdir saved/__MACOSX; : >saved/__MACOSX/._level.dat; cd saved; zip -qrX ../a.zip .; rm -r __MACOSX",
    );
    let mut bytes = fs::read(sandbox.path("a.zip")).unwrap();
    for at in 0..bytes.len() - 6 {
        if bytes[at..].starts_with(b"PK\x01\x02") {
            bytes[at + 5] = 0;
            bytes[at + 38..at + 42].fill(0);
        } else if bytes[at..].starts_with(b"db/") {
            bytes[at + 2] = b'\\';
        }
    }
    sandbox.write("a.zip", bytes);
    import_and_restore(&sandbox, "a.zip --map .=world");
    assert_is_saved_world(&sandbox, "data/world");
}

#[test]
fn what_cannot_be_read_is_named() {
    let sandbox = with_saved_world();
    for (script, cause) in [
        ("zip -qr -P secret bad.zip saved", "encrypted"),
        ("cd saved/db; zip -q ../../bad.zip ../level.dat", "`..`"),
        ("printf '7z\\274\\257\\047\\034' >bad.zip", "7z"),
        (": >bad.zip", "empty"),
    ] {
        shell(&sandbox, &format!("rm -f bad.zip; {script}"));
        sandbox
            .savepoint("import bad.zip --map .=world")
            .exits(20)
            .says(cause);
    }
    assert!(ids(&sandbox).is_empty());
}

#[test]
fn a_map_into_a_folder_replaces_only_that_folder() {
    let sandbox = with_saved_world();
    shell(&sandbox, r#"tar -cPf a.tar "$PWD/saved""#);
    sandbox.write("data/world/worlds/[1] a/old.dat", "old");
    sandbox.write("data/world/worlds/1 a/level.dat", "another world");
    sandbox.chmod("data/world/worlds", 0o2770);
    let from = sandbox.path("saved").display().to_string();
    let import = || sandbox.savepoint("import a.tar --map");
    import().arg(format!("{from}=world/../x")).exits(2);
    let point = import().arg(format!("{from}=world/worlds/[1] a")).json();
    sandbox.restore(id(&point)).ok();
    assert_is_saved_world(&sandbox, "data/world/worlds/[1] a");
    assert_eq!(
        sandbox.read("data/world/worlds/1 a/level.dat"),
        "another world"
    );
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    assert_eq!(
        sandbox.path("data/world/worlds").metadata().unwrap().mode() & 0o7777,
        0o2770
    );

    shell(&sandbox, "cp -a saved nether; tar -cf b.tar saved nether");
    let clash = sandbox.savepoint("import b.tar --map saved=world/a --map nether=world/a");
    clash.exits(20).says("two maps");
    import_and_restore(&sandbox, "b.tar --map saved=world/a --map nether=world/b");
    assert_is_saved_world(&sandbox, "data/world/a");
    assert_is_saved_world(&sandbox, "data/world/b");
    assert!(sandbox.exists("data/world/level.dat"));
}

#[test]
fn files_without_owners_get_the_volumes_and_others_keep_theirs() {
    if !have_root("set owners") {
        return;
    }
    let mut sandbox = with_saved_world();
    shell(
        &sandbox,
        "cd saved; zip -qr ../a.zip .; tar -cf ../a.tar .; tar -cf ../b.tar --owner 7 .; chown -R 4321:4322 ../data/world",
    );
    let owners = |sandbox: &Sandbox| {
        let listed = sandbox
            .run("sh -c")
            .arg("find data/world -printf '%U:%G\\n' | sort -u");
        listed.ok().stdout.trim().to_owned()
    };
    for (archive, owner) in [
        ("a.zip", "4321:4322"),
        ("a.tar", "4321:4322"),
        ("b.tar", "7:0"),
    ] {
        import_and_restore(&sandbox, &format!("{archive} --map .=world"));
        assert_eq!(owners(&sandbox), owner, "{archive}");
    }
    sandbox.drop_privileges();
    sandbox.remove("data/world/db");
    import_and_restore(&sandbox, "a.zip --map .=world");
    assert_eq!(owners(&sandbox), format!("{NOBODY}:{NOBODY}"));
}

#[test]
fn an_export_is_what_its_name_says() {
    let sandbox = with_saved_world();
    sandbox.target("volumes: [{name: world, path: saved}]");
    sandbox.backup();
    for (file, unpack) in [
        ("a.zip", "unzip -q"),
        ("a.tar.xz", "tar -xJf"),
        ("a.tar.bz2", "tar -xjf"),
    ] {
        sandbox.savepoint(&format!("export latest {file}")).ok();
        shell(
            &sandbox,
            &format!("rm -rf out; mkdir out; cd out; {unpack} ../{file}"),
        );
        assert_is_saved_world(&sandbox, "out/volumes/world");
    }
    sandbox
        .savepoint("export latest a.7z")
        .exits(2)
        .says(".zip");
    assert!(!sandbox.exists("a.7z"));

    // A zip that was edited is no longer the point that its manifest pins.
    for (file, cause) in [("level.dat", "longer"), ("new.dat", "does not cover")] {
        sandbox.write(format!("out/volumes/world/{file}"), "saved, and edited");
        shell(
            &sandbox,
            &format!("cp a.zip b.zip; cd out; zip -q ../b.zip volumes/world/{file}"),
        );
        sandbox.savepoint("import b.zip").exits(20).says(cause);
    }
}

#[test]
fn an_archive_may_nest_as_deep_as_a_backup_and_no_deeper() {
    let sandbox = Sandbox::new("builtin");
    sandbox.write(format!("data/world/{}leaf", "d/".repeat(256)), "x");
    let point = sandbox.backup();
    sandbox.savepoint("export latest a.tar").ok();
    assert_eq!(id(&sandbox.savepoint("import a.tar").json()), id(&point));
    let deeper = sandbox.savepoint("import a.tar --map volumes/world=world/one-more");
    deeper.exits(20).says("256 folders deep");
}
