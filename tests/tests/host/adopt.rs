//! `savepoint adopt`, on snapshots that stock restic takes as docker-mc-backup and Gameplane have it do.

use savepoint_tests::{Sandbox, id, noise, snapshot};
use serde_json::{Value, json};

use crate::common::volume;
use crate::lost_host::{lose_the_host, recover};

const MC_BACKUP: &str = "--tag mc_backups --tag world --exclude *.jar --exclude logs";

/// A snapshot of `data/world` as `/data`, from the given day of January 2020.
fn old_tool(sandbox: &Sandbox, day: u32, flags: &str) {
    sandbox.mkdir("old");
    sandbox.run("cp -a data/world old/data").ok();
    let backup = sandbox.restic(&format!("backup data {flags} -r"));
    let backup = backup.arg(sandbox.path("repo")).env("TZ", "UTC");
    let backup = backup.args(["--time", &format!("2020-01-{day:02} 12:00:00")]);
    backup.current_dir(sandbox.path("old")).ok();
    sandbox.remove("old");
}

fn adopt(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let report = sandbox.savepoint(&format!("adopt --map /data=world {flags}"));
    report.json()["snapshots"].as_array().unwrap().clone()
}

fn outcomes(all: &[Value]) -> Vec<&str> {
    all.iter()
        .map(|one| one["outcome"].as_str().unwrap())
        .collect()
}

#[test]
fn another_tools_history_becomes_the_servers_own() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target("volumes: [{name: world, path: data/world, mountPath: /data}]");
    sandbox.write("data/world/region", noise(1, 1 << 20));
    sandbox.write("data/world/server.jar", "old");
    old_tool(&sandbox, 1, &format!("{MC_BACKUP} --host 0a1b"));
    sandbox.write("data/world/level.dat", "level 2");
    old_tool(&sandbox, 2, &format!("{MC_BACKUP} --host 2c3d"));
    let (originals, before) = (sandbox.points(), sandbox.tree("repo/snapshots"));

    sandbox
        .savepoint("adopt")
        .exits(20)
        .says("--host")
        .says("2c3d");
    let planned = adopt(&sandbox, "--host * --dry-run");
    sandbox.tree("repo/snapshots").assert_eq(&before);
    sandbox
        .savepoint("adopt --map /data=world --host 0a1b")
        .killed_at("adopt.commit");
    assert_eq!(outcomes(&adopt(&sandbox, "--host 0a1b")), ["adopted"]);
    let done = adopt(&sandbox, "--host *");
    assert_eq!(outcomes(&done), ["known", "adopted"]);
    assert_eq!(
        [id(&done[0]), id(&done[1])],
        [id(&planned[0]), id(&planned[1])]
    );

    let (legacy, points): (Vec<_>, Vec<_>) =
        (sandbox.points().into_iter()).partition(|point| point["state"] == "legacy");
    assert!(
        legacy
            .iter()
            .map(snapshot)
            .eq(originals.iter().map(snapshot))
    );
    assert_eq!(points[0]["time"], "2020-01-01T12:00:00Z");
    assert_eq!(points[0]["consistency"], "unknown");
    assert!(
        points
            .iter()
            .all(|it| it["bytesAdded"].as_u64().unwrap() < 10_000)
    );
    assert_eq!(volume(&points[0], "world")["files"], 3);
    sandbox
        .savepoint("list")
        .ok()
        .says("adopted from docker-mc-backup");

    sandbox.write("data/world/server.jar", "new");
    sandbox.write("data/world/later.dat", "later");
    sandbox.restore("--at 2020-01-01T18:00:00Z").ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    assert_eq!(sandbox.read("data/world/server.jar"), "new");
    assert!(!sandbox.exists("data/world/later.dat"));
    assert_eq!(sandbox.backup()["suspect"], Value::Null);

    // The run that was killed has left its lock.
    sandbox.restic("unlock --remove-all").ok();
    sandbox.restic("tag --tag mc_backups --add old").ok();
    assert_eq!(outcomes(&adopt(&sandbox, "--host *")), ["known"; 2]);
    sandbox
        .savepoint(&format!("export {} out.tar", id(&points[0])))
        .ok();
    sandbox.savepoint("import out.tar").ok();
    let originals = "forget --tag mc_backups --unsafe-allow-remove-all --prune";
    sandbox.restic(originals).ok();
    sandbox.check_repository();
    lose_the_host(&sandbox);
    recover(&sandbox, "--yes").arg(id(&points[1])).ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "level 2");
}

#[test]
fn a_snapshot_is_one_servers_and_pushes_out_none_of_its_own_points() {
    let sandbox = Sandbox::new("builtin");
    old_tool(&sandbox, 1, "--tag gameplane --host mc-nightly-1-abcde");
    old_tool(&sandbox, 2, "--tag gameplane --host lobby-nightly-1-fghij");
    // As for a server in a cluster, which has no target file.
    let lobby = "-r repo --server lobby adopt --host lobby-* --map /data=data";
    sandbox
        .savepoint_without_target(lobby)
        .ok()
        .says("Adopted 1 snapshot");
    sandbox
        .savepoint("adopt --tag gameplane")
        .exits(20)
        .says("another server's");
    sandbox
        .savepoint("adopt --host mc-*")
        .exits(20)
        .says("--map");
    assert_eq!(
        outcomes(&adopt(&sandbox, "--host *")),
        ["adopted", "other-server"]
    );

    sandbox.write("data/world/mods/a.jar", "mod");
    sandbox.target(
        "retention: {keepLast: 1}
volumes: [{name: world, path: data/world}, {name: mods, path: data/world/mods}]",
    );
    let own = sandbox.backup();
    let beside = sandbox
        .restic("backup --host box")
        .arg(sandbox.path("data/world"));
    beside.ok();
    let report = sandbox.savepoint("adopt --host box").json();
    let late = &report["snapshots"][0];
    assert_eq!(late["manifest"]["kind"], "import");
    assert_eq!(volume(late, "world")["boundaries"], json!(["/mods"]));
    sandbox.savepoint("forget").ok();
    assert_eq!(
        sandbox.points().len(),
        6,
        "3 originals, lobby's, and two of ours"
    );
    sandbox.savepoint("manifest show").arg(id(&own)).ok();
    sandbox.remove("data/world/mods/a.jar");
    sandbox.restore(id(late)).ok();
    assert_eq!(sandbox.read("data/world/mods/a.jar"), "mod");
}
