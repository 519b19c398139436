//! What a first backup would fail at shows when the target is created.

use savepoint_cluster_tests::{Case, Namespace, cases, condition};
use serde_json::json;

use crate::problems::was_left_alone;

pub fn cases() -> Vec<Case> {
    cases![a_missing_secret_a_wrong_password_and_a_deaf_hook_show_without_a_backup]
}

fn a_missing_secret_a_wrong_password_and_a_deaf_hook_show_without_a_backup(ns: &Namespace) {
    let flawed = json!({"skipCheckup": false, "repositorySecret": "absent"});
    let mut plan = ns.server("game").target(&flawed);
    let wrong = ns.server("wrong").env("RESTIC_PASSWORD", "not-this-one");
    plan.others.push(wrong.secret);
    let game = plan.create();
    let status = ns.target_says("game", "Ready", "absent");
    assert_eq!(condition(&status, "Ready")["reason"], "CheckupFailed");

    game.retarget(&json!({"repositorySecret": "wrong"}));
    let status = ns.target_says("game", "Ready", "password");
    assert!(!status.to_string().contains("not-this-one"));

    game.retarget(&json!({"worker": {"labels": {"team": "game ops"}}}));
    ns.target_says("game", "Ready", "its Job was refused");

    game.retarget(
        &json!({"repositorySecret": "game", "worker": null, "rcon": {"address": "localhost:9"}}),
    );
    ns.target_says("game", "Ready", "onnection refused");

    game.retarget(&json!({"rcon": {"address": "localhost:25575"}}));
    ns.wait_for("a checkup to pass, and its Job to go", || {
        let status = ns.target_status("game");
        status["checkup"]["done"]["succeeded"] == true
            && status["checkup"]["metServer"] == true
            && condition(&status, "Ready")["status"] == "True"
            && ns.list("jobs").is_empty()
    });
    assert_eq!((ns.list("backups").len(), game.points()), (0, 0));
    was_left_alone(&game);
}
