//! Snapshots that restic made on its own have no manifest, and restore through a mapping.

use savepoint_tests::{Sandbox, snapshot};

use crate::common::{play, volumes, volumes_in};

fn a_plain_snapshot_restores_with_a_mapping(sandbox: &Sandbox) {
    let saved = sandbox.tree("data/world");
    // restic stores a relative path from the top, so this is a snapshot of `/data`.
    sandbox.mkdir("old");
    sandbox.run("cp -a data/world old/data").ok();
    let backup = sandbox
        .restic("backup data --host old-box -r")
        .arg(sandbox.path("repo"));
    backup.current_dir(sandbox.path("old")).ok();

    let [legacy] = &sandbox.points()[..] else {
        panic!("expected one point")
    };
    assert_eq!(legacy["state"], "legacy");
    sandbox
        .savepoint("list")
        .ok()
        .says("legacy")
        .says("unknown");

    play(sandbox);
    let (played, extra) = (volumes(sandbox), sandbox.tree("data/extra"));
    let name = snapshot(legacy);
    sandbox.restore("latest --map /data=world").exits(20);
    sandbox.restore(name).exits(20).says("--map");
    sandbox
        .restore(&format!("{name} --map /srv=world"))
        .exits(20)
        .says("/srv");
    sandbox
        .restore(&format!("{name} --map /data=wrold"))
        .exits(20)
        .says("wrold");
    volumes(sandbox).assert_eq(&played);

    sandbox.restore(&format!("{name} --map /data=world")).ok();
    sandbox.tree("data/world").assert_eq(&saved);
    sandbox.tree("data/extra").assert_eq(&extra);
    sandbox.restore("undo").ok();
    volumes(sandbox).assert_eq(&played);

    volumes_in(sandbox, &sandbox.backup()).assert_eq(&played);
    sandbox.check_repository();
}

#[test]
fn a_plain_snapshot_in_a_current_repository_restores_with_a_mapping() {
    a_plain_snapshot_restores_with_a_mapping(&Sandbox::new("builtin"));
}

#[test]
fn a_plain_snapshot_in_a_version_1_repository_restores_with_a_mapping() {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.restic("init --repository-version 1").ok();
    a_plain_snapshot_restores_with_a_mapping(&sandbox);
}

#[test]
fn a_snapshot_with_a_manifest_json_of_its_own_is_still_legacy() {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("manifest.json", r#"{"manifestType": "minecraftModpack"}"#);
    sandbox.restic("backup manifest.json data").ok();
    let legacy = &sandbox.points()[0];
    assert_eq!(legacy["state"], "legacy");
    sandbox
        .restore(snapshot(legacy))
        .args(["--map", "/data/world=world", "--to", "copy"])
        .ok();
    sandbox
        .tree("copy/world")
        .assert_eq(&sandbox.tree("data/world"));
}

#[test]
fn a_snapshot_of_one_file_cannot_be_mapped_onto_a_volume() {
    let sandbox = Sandbox::new("builtin");
    let file = sandbox.path("data/world/level.dat");
    sandbox.restic("backup").arg(&file).ok();
    sandbox
        .restore(snapshot(&sandbox.points()[0]))
        .arg(format!("--map={}=world", file.display()))
        .exits(20)
        .says("has no folder");
}

/// restic decides what each list of patterns means. What it left out must stay as it is.
#[test]
fn what_a_snapshot_says_that_it_left_out_is_left_alone() {
    let sandbox = Sandbox::new("builtin");
    let files = [
        "level.dat",
        "server.jar",
        "#notes",
        "{a,b}.txt",
        "a.txt",
        "old ",
        "cache/x",
        "logs/1.log",
        "logs/latest.log",
        "mods/rare.jar",
        "mods/cache/x",
        "mods/logs/2.log",
        "world/cache/x",
    ];
    let write_all = |content: &str| {
        for file in files {
            sandbox.write(format!("data/world/{file}"), content);
        }
    };
    let world = sandbox.path("data/world").canonicalize().unwrap();
    let world = world.to_str().unwrap();
    let rooted = format!("{world}/logs|{world}/../*/mods/**/x|/cache");
    // The patterns, then where restic runs, what it is given, and what is mapped.
    for (patterns, folder, path, from) in [
        ("*.jar|!mods|#notes|{a,b}.txt|old ", ".", world, world),
        ("world/cache/|./logs/[0-9].log", "data/world", ".", world),
        (&rooted, ".", "data", "/data/world"),
        ("data/**/logs/**|c?c**e|!mods/cache", "data", "world", world),
    ] {
        write_all("old");
        let backup = sandbox
            .restic("backup --json -q -r")
            .arg(sandbox.path("repo"));
        let backup = backup.args(patterns.split('|').map(|it| format!("--exclude={it}")));
        let summary = backup.arg(path).current_dir(sandbox.path(folder)).ok();
        let name = summary.json()["snapshot_id"].as_str().unwrap().to_owned();
        let restore = || sandbox.restore(&name).arg(format!("--map={from}=world"));
        restore().args(["--to", &name]).ok();

        write_all("new");
        sandbox.write("data/world/later.dat", "in no snapshot");
        restore().ok();
        for file in files {
            let is_held = sandbox.exists(format!("{name}/world/{file}"));
            let expected = if is_held { "old" } else { "new" };
            let found = sandbox.read(&format!("data/world/{file}"));
            assert_eq!(found, expected, "{file} under {patterns}");
        }
        assert!(!sandbox.exists("data/world/later.dat"));
    }
}

#[test]
fn a_snapshot_of_some_folders_leaves_the_rest_of_the_volume_alone() {
    let sandbox = Sandbox::new("builtin");
    let world = sandbox.path("data/world");
    sandbox.restic("backup").arg(world.join("players")).ok();
    let id = sandbox.points()[0]["snapshot"].take();
    sandbox.write("data/world/players/new.dat", "joined later");
    let restore = sandbox.restore(id.as_str().unwrap());
    restore.arg(format!("--map={}=world", world.display())).ok();
    assert!(
        sandbox.exists("data/world/level.dat") && !sandbox.exists("data/world/players/new.dat")
    );
}
