//! Whatever comes up during a backup by snapshots waits, and then happens.

use savepoint_cluster_tests::{Case, Namespace, Operation, Server, cases};
use serde_json::json;

use super::storage::{GROUPED, only_remain, quirk, server};

pub fn cases() -> Vec<Case> {
    let mut cases = cases![a_wake_waits_for_a_backup_by_snapshots];
    for (first, quiesce) in [("a_quiesced", true), ("an_unquiesced", false)] {
        let name = format!("a_restore_and_a_wipe_wait_for_{first}_backup");
        let body = move |ns: &Namespace| operations_wait(ns, quiesce);
        cases.push(Case::new(module_path!(), &name, body));
        let name = format!("a_restart_a_rollout_and_sleep_wait_for_{first}_backup");
        let body = move |ns: &Namespace| controllers_wait(ns, quiesce);
        cases.push(Case::new(module_path!(), &name, body));
    }
    cases
}

/// It stays in its cut until [`finish`].
fn begin<'a>(game: &Server<'a>, name: &str, quiesce: bool) -> Operation<'a> {
    let groups = || game.ns.list(super::storage::GROUPS).len();
    let before = groups();
    quirk(game.ns, "world", "cut=hold");
    let backup = game.start("Backup", name, &json!({"skipQuiesce": !quiesce}));
    game.ns.wait_for("the cut to begin", || groups() > before);
    let pauses = game.count("saving is off") - game.count("saving is on");
    assert_eq!(pauses, usize::from(quiesce));
    backup
}

fn finish(game: &Server, backup: &Operation) -> String {
    quirk(game.ns, "world", "cut-");
    let achieved = backup.succeeds()["consistency"]["achieved"].take();
    achieved.as_str().unwrap().to_owned()
}

fn level(quiesce: bool) -> &'static str {
    match quiesce {
        true => "application-consistent",
        false => "crash-consistent",
    }
}

fn operations_wait(ns: &Namespace, quiesce: bool) {
    let game = server(ns, "csi", GROUPED).create();
    game.write("world/level.txt", "first");
    let backup = begin(&game, "first", quiesce);
    let latest = json!({"point": "latest", "noSafetyPoint": true});
    let restore = game.start("Restore", "restore", &latest);
    let wipe = game.start("Wipe", "wipe", &json!({"volumes": ["extra"]}));
    for second in [&restore, &wipe] {
        assert_eq!(second.waits_for("Backup first")["phase"], "Pending");
        assert!(second.workers().is_empty());
    }
    assert_eq!(game.count("stopped"), 0);

    assert_eq!(finish(&game, &backup), level(quiesce));
    assert_eq!(restore.succeeds()["point"], backup.status()["point"]);
    assert!(wipe.succeeds()["safetyPoint"].is_string());
    assert_eq!(game.read("world/level.txt").unwrap(), "first");
    // The wipe's safety point is of the one claim that it changed.
    only_remain(&game, 2, 3);
}

fn controllers_wait(ns: &Namespace, quiesce: bool) {
    let game = server(ns, "csi", GROUPED).create();
    let is_held = |name: &str, stops: usize| {
        ns.wait_for_event("FailedDelete", &format!("Backup {name}"));
        assert!(game.pod()["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(game.count("stopped"), stops);
    };
    let backup = begin(&game, "first", quiesce);
    ns.kubectl("delete pod game-0")
        .exits(1)
        .says("Backup first");
    ns.kubectl("set env statefulset/game VERSION=2").ok();
    is_held("first", 0);
    assert_eq!(finish(&game, &backup), level(quiesce));
    game.wait_for_start(2);
    assert!(game.pod()["spec"].to_string().contains("VERSION"));

    let backup = begin(&game, "second", quiesce);
    game.scale(0);
    is_held("second", 1);
    assert_eq!(finish(&game, &backup), level(quiesce));
    ns.wait_for("the server to sleep", || game.pod().is_null());
}

fn a_wake_waits_for_a_backup_by_snapshots(ns: &Namespace) {
    let game = server(ns, "csi", GROUPED).asleep().create();
    let backup = begin(&game, "first", false);
    game.scale(1);
    ns.wait_for_event("FailedCreate", "Backup first");
    assert_eq!(game.count("started"), 0);
    assert_eq!(finish(&game, &backup), "stopped");
    game.wait_for_start(1);
}
