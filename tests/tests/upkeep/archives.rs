//! `savepoint export` and `savepoint import`.

use std::fs;

use savepoint_tests::{Sandbox, id};

use crate::{ids, server};

pub fn shell(sandbox: &Sandbox, script: &str) {
    sandbox.command("sh").args(["-ec", script]).ok();
}

#[test]
fn an_export_is_read_by_gnu_tar_and_imports_elsewhere_as_the_same_point() {
    let sandbox = server("");
    let long = "n".repeat(120);
    shell(&sandbox, &format!(
        "cd data/world; mkdir empty {long}; echo x >{long}/{long}; ln {long}/{long} z-hard; ln -s .//{long}/{long} long-link; ln -s /etc/hostname out
         mkfifo pipe; : >nothing; touch -d '1960-01-01 00:00:00.25' nothing; chmod 2750 empty; echo x >\"$(printf 'not\\377utf8')\"
         setfattr -n user.note -v 0x0a000a level.dat"
    ));
    let (point, saved) = (sandbox.backup(), sandbox.tree("data/world"));
    for file in ["a.tar", "a.tar.gz", "a.tar.zst", "a.ZIP"] {
        sandbox.savepoint(&format!("export latest {file}")).ok();
        let elsewhere = Sandbox::new("builtin");
        let imported = elsewhere.savepoint("import").arg(sandbox.path(file)).json();
        assert_eq!(id(&imported), id(&point));
        elsewhere.savepoint("restore latest --to copy").ok();
        elsewhere.tree("copy/world").assert_eq(&saved);
        elsewhere.check_repository();
    }
    sandbox
        .savepoint("export latest a.tar")
        .exits(2)
        .says("exists");
    let listing = sandbox.run("tar -tzf a.tar.gz").ok();
    assert_eq!(
        (listing.stdout.lines().next(), listing.stderr.as_str()),
        (Some("manifest.json"), "")
    );
    shell(&sandbox, "mkdir out; tar -C out --xattrs -xpf a.tar");
    sandbox.tree("out/volumes/world").assert_eq(&saved);
    assert_eq!(
        savepoint_tests::sha256(&fs::read(sandbox.path("out/manifest.json")).unwrap()),
        id(&point)
    );
}

#[test]
fn an_export_that_was_changed_or_cut_short_leaves_no_point() {
    let sandbox = server("");
    sandbox.backup();
    sandbox.savepoint("export latest a.tar").ok();
    sandbox.savepoint("export latest a.tgz").ok();
    let (plain, packed) = (
        fs::read(sandbox.path("a.tar")).unwrap(),
        fs::read(sandbox.path("a.tgz")).unwrap(),
    );
    let mut changed = plain.clone();
    changed[plain.len() / 2] ^= 1;
    let cases = [
        (&changed[..], "not what the manifest describes"),
        (&plain[..plain.len() / 2], "truncated"),
        (&plain[..plain.len() - 1024], "truncated"),
        (&packed[..packed.len() - 4], "truncated"),
    ];
    let elsewhere = Sandbox::new("builtin");
    for (bytes, cause) in cases {
        elsewhere.write("bad", bytes);
        elsewhere.savepoint("import bad").exits(20).says(cause);
    }
    assert!(ids(&elsewhere).is_empty());
}

#[test]
fn another_tools_archive_imports_with_a_map_as_a_point_of_unknown_consistency() {
    let sandbox = server("retention: {keepLast: 1}");
    // docker-mc-backup writes "./…" with folders; Pterodactyl writes bare paths of files only.
    shell(
        &sandbox,
        "cd data; ln -s ../level.dat world/region/link; tar -czf ../mc.tgz -C world .; find world extra ! -type d | tar -czf ../panel.tar.gz -T -; cp -a world ../saved",
    );
    sandbox.savepoint("import mc.tgz").exits(20).says("--map");
    sandbox
        .savepoint("import mc.tgz --map nether=world")
        .exits(20)
        .says("nether");
    for line in [
        "mc.tgz --map .=world",
        "panel.tar.gz --map /world=world --map extra=extra",
    ] {
        let point = sandbox.savepoint(&format!("import {line}")).json();
        assert_eq!(
            (
                point["consistency"].as_str(),
                point["manifest"]["kind"].as_str()
            ),
            (Some("unknown"), Some("import"))
        );
        sandbox.remove("data/world/region");
        sandbox.restore("latest").exits(20);
        sandbox.restore(id(&point)).ok();
        sandbox
            .run("diff -r --no-dereference saved data/world")
            .ok();
    }
    sandbox
        .savepoint("forget")
        .ok()
        .says("imported")
        .says("0 forgotten");
    sandbox.check_repository();
}

#[test]
fn paths_and_links_that_lead_out_are_refused() {
    let sandbox = server("");
    let cases = [
        ("tar -cPf ../bad ../in/file", ".."),
        (
            "mkdir dir; : >dir/x; ln -s $PWD/dir link; tar -cf ../bad link link/x",
            "through a link",
        ),
        ("ln -s ../x link; tar -cf ../bad .", "leads out"),
        (
            "ln -s . here; ln -s here/.. link; tar -cf ../bad .",
            "leads out",
        ),
        (
            "mkdir dir; ln -s dir link; : >dir/x; tar -cf ../bad dir link link/x",
            "through a link",
        ),
        (
            "tar -cf ../one file; cat ../one ../one >../bad",
            "follows its end mark",
        ),
        (
            "ln file hard; tar -cPf ../bad --transform 's,file,/etc/passwd,R' file hard",
            "absolute",
        ),
        (
            "ln file hard; tar -cf ../bad file hard; tar --delete -f ../bad file",
            "hard link",
        ),
    ];
    for (script, cause) in cases {
        shell(
            &sandbox,
            &format!("rm -rf in; mkdir in; cd in; echo x >file; {script}"),
        );
        sandbox
            .savepoint("import bad --map .=world")
            .exits(20)
            .says(cause);
    }
    assert!(ids(&sandbox).is_empty());
}
