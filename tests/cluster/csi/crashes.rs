//! Whoever dies, at whichever step, no snapshot or clone leaks and no server stays paused.

use savepoint_cluster_tests::{Case, Namespace, cases, cases_alone, condition};
use serde_json::json;

use super::storage::{GROUPED, SEPARATE, only_remain, quirk, server, turn_in_snapshots};
use crate::crashes::Outage;

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        a_killed_backup_leaves_a_whole_point_or_nothing,
        a_killed_copy_of_clones_leaves_nothing,
        a_killed_restore_leaves_the_old_state_or_is_completed,
        a_cancelled_backup_and_a_clone_that_never_comes_leave_nothing,
    ];
    cases.extend(cases_alone![the_operator_can_die_after_each_of_its_writes]);
    cases
}

fn a_killed_backup_leaves_a_whole_point_or_nothing(ns: &Namespace) {
    let game = server(ns, "csi", SEPARATE).create();
    let steps = [("created", 0), ("cut", 0), ("ready", 0), ("committed", 1)];
    for (round, (step, points)) in steps.into_iter().enumerate() {
        game.fault(&format!("kill:csi.{step}"));
        let status = game.backup(step).fails_with("WorkerLost");
        assert_eq!(condition(&status, "Resumed")["status"], "True");
        let pauses = ["saving is off", "saving is on"].repeat(round + 1);
        assert_eq!(game.events("saving"), pauses);
        only_remain(&game, points, 2 * points);
    }
}

fn a_killed_copy_of_clones_leaves_nothing(ns: &Namespace) {
    let game = server(ns, "csi-restic", GROUPED).create();
    for step in ["csi.cut", "capture.commit"] {
        game.fault(&format!("kill:{step}"));
        game.backup(step).fails_with("WorkerLost");
        game.wait_until_playing();
        only_remain(&game, 0, 0);
    }
    assert_eq!(game.points(), 0);
    // Once it has handed over, the first worker is not needed.
    game.fault("kill:csi.handed-over");
    game.turn_in_point(&game.backup("handed-over").succeeds());
    only_remain(&game, 0, 0);
}

fn a_killed_restore_leaves_the_old_state_or_is_completed(ns: &Namespace) {
    let game = server(ns, "csi", GROUPED).create();
    game.write("extra/mod.cfg", "first");
    let turn = turn_in_snapshots(&game.backup("first").succeeds());
    game.write("extra/mod.cfg", "second");

    game.fault("kill:csi.ready");
    game.restore("unsaved", "first").fails_with("WorkerLost");
    game.wait_for_start(2);
    assert_eq!(game.read("extra/mod.cfg").unwrap(), "second");
    only_remain(&game, 1, 2);

    game.fault("stop:restore.swap");
    let restore = game.restore("swapping", "first");
    let worker = restore.frozen_worker();
    game.fault("");
    ns.signal(&worker, "SIGKILL").ok();
    assert!(restore.succeeds()["safetyPoint"].is_string());
    game.wait_for_start(3);
    assert_eq!(game.events("started")[2], format!("started at turn {turn}"));
    assert_eq!(game.read("extra/mod.cfg").unwrap(), "first");
    only_remain(&game, 2, 4);
}

fn a_cancelled_backup_and_a_clone_that_never_comes_leave_nothing(ns: &Namespace) {
    let class = format!("{}-idle", ns.name);
    let mut plan = server(ns, "csi-restic", GROUPED);
    plan.others.push(
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
        "metadata": {"name": class}, "provisioner": GROUPED, "parameters": {"fail": "the pool is full"}}),
    );
    let game = plan
        .target(&json!({"csi": {"cloneStorageClass": class}}))
        .create();

    quirk(ns, "world", "cut=hold");
    let backup = game.backup("uncut");
    ns.wait_for("the pause", || game.count("saving is off") == 1);
    backup.cancel();
    backup.ends_as("Cancelled");
    game.wait_until_playing();
    // Nothing can be deleted while the driver is at work on it.
    quirk(ns, "world", "cut-");
    only_remain(&game, 0, 0);

    let backup = game.backup("unprovisioned");
    backup.waits_for("unbound");
    backup.waits_for("-clone-0 is not provisioned: the pool is full");
    ns.kubectl("delete backup unprovisioned").ok();
    only_remain(&game, 0, 0);
    game.wait_until_playing();
}

fn the_operator_can_die_after_each_of_its_writes(ns: &Namespace) {
    let game = server(ns, "csi-restic", GROUPED).create();
    let outage = Outage::begin(ns);
    let operator = || outage.crashing_operator();
    let (backup, mut running, mut crashes) = (game.backup("first"), operator(), 0);
    ns.wait_for("the backup to end", || {
        if running.has_ended() {
            std::mem::replace(&mut running, operator()).wait().exits(99);
            crashes += 1;
        }
        backup.is_finished() && game.holder().is_null()
    });
    assert!(crashes > 12, "only {crashes} crashes");
    game.turn_in_point(&backup.succeeds());
    assert_eq!(game.events("saving"), ["saving is off", "saving is on"]);
    only_remain(&game, 0, 0);
}
