//! Leases that version 0.1 took, in the hands of today's operator and worker.

use savepoint_cluster_tests::{Case, Namespace, Operation, Server, cases, condition, merge, text};
use savepoint_tests::project_root;
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![
        a_backup_and_a_wipe_run_by_the_plans_of_the_last_version,
        a_lease_whose_plan_cannot_be_read_says_so_and_can_be_broken,
    ]
}

/// Creates the stored operation and its lease, for this server's pod and with `changes` to the holder.
/// The operation's target does not exist, so only the lease can run it.
fn take_over<'a>(game: &Server<'a>, fixture: &str, changes: &Value) -> Operation<'a> {
    let path = project_root().join(format!("tests/fixtures/0.1/cluster/{fixture}.json"));
    let mut stored: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let mut lease = stored["lease"].take();
    let holder = &mut lease["spec"]["holder"];
    let [kind, name] = ["kind", "name"].map(|key| text(&holder["operation"][key]));
    let operation = game.start(kind, name, &json!({"target": "absent"}));
    let pod = json!({"uid": game.pod()["metadata"]["uid"]});
    merge(
        holder,
        &json!({"operation": {"uid": operation.uid}, "preparation": {"pod": pod}}),
    );
    merge(holder, changes);
    let anew = json!({"namespace": null, "uid": null, "resourceVersion": null});
    let unaged = json!({"heldSince": null, "changedAt": null});
    merge(&mut lease, &json!({"metadata": anew, "spec": unaged}));
    game.ns.create(&lease);
    operation
}

fn a_backup_and_a_wipe_run_by_the_plans_of_the_last_version(ns: &Namespace) {
    let game = ns.server("game").create();
    game.write("world/level.txt", "");
    let status = take_over(&game, "backup-fenced", &json!({})).succeeds();
    assert_eq!(status["consistency"]["achieved"], "application-consistent");
    game.turn_in_point(&status);

    game.wait_for_release();
    ns.kubectl("delete serverleases --all").ok();
    take_over(&game, "wipe-fenced", &json!({})).succeeds();
    game.wait_for_start(2);
    assert_eq!((game.read("world/level.txt"), game.points()), (None, 2));
}

fn a_lease_whose_plan_cannot_be_read_says_so_and_can_be_broken(ns: &Namespace) {
    let game = ns.server("game").create();
    let pod = game.pod();
    let container = &pod["status"]["containerStatuses"][0]["containerID"];
    let debt = json!({"podUid": pod["metadata"]["uid"], "containerId": container});
    let backup = take_over(&game, "backup-paused", &json!({"plan": "{}", "debt": debt}));
    backup.waits_for("cannot be read");

    game.break_lease(&backup.uid);
    let status = backup.fails_with("LeaseBroken");
    assert_eq!(condition(&status, "Resumed")["status"], "False");
    game.wait_for_release();
    ns.kubectl("delete pod game-0 --dry-run=server").ok();
}
