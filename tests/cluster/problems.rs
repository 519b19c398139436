//! What cannot work says why, never pauses the server, and holds no other server up.

use savepoint_cluster_tests::{Case, Namespace, Operation, Server, cases, condition, merge};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![
        a_missing_secret_is_named,
        a_worker_that_cannot_be_scheduled_fails_by_its_deadline,
        a_volume_that_does_not_mount_is_named,
        a_read_write_once_pod_claim_needs_a_sleeping_server,
        a_bad_target_shows_its_cause_and_holds_no_other_up,
        a_wrong_password_fails_before_the_pause,
        an_operation_that_overruns_its_deadline_is_stopped,
        a_spec_and_a_manifest_cannot_change,
        a_schedule_whose_backups_are_denied_says_so,
    ]
}

#[track_caller]
pub fn was_left_alone(game: &Server) {
    game.wait_for_release();
    assert_eq!(game.events(""), ["started at turn 0"]);
    game.ns.kubectl("delete pod game-0 --dry-run=server").ok();
}

fn a_missing_secret_is_named(ns: &Namespace) {
    let target = json!({"repositorySecret": "absent"});
    let game = ns.server("game").target(&target).create();
    let backup = game.backup("first");
    ns.server("other")
        .asleep()
        .create()
        .backup("other")
        .succeeds();
    backup.fails_with("absent");
    was_left_alone(&game);
    ns.wait_for("the target to tell", || {
        let status = ns.target_status("game");
        condition(&status, "BackedUp")
            .to_string()
            .contains("absent")
    });
}

fn a_worker_that_cannot_be_scheduled_fails_by_its_deadline(ns: &Namespace) {
    let worker = json!({"startDeadline": "10s", "resources": {"requests": {"cpu": "4000"}}});
    let game = ns
        .server("game")
        .target(&json!({"worker": worker}))
        .create();
    game.backup("first").fails_with("Insufficient cpu");
    was_left_alone(&game);
}

fn a_volume_that_does_not_mount_is_named(ns: &Namespace) {
    let mut plan = ns.server("game").target(&json!({"repositoryClaim": "nas"}));
    let [mut volume, claim] = ns.volume("nas", "ReadWriteMany");
    volume["spec"]["hostPath"] =
        json!({"path": ns.folder("nas").join("unplugged"), "type": "Directory"});
    plan.others.extend([volume, claim]);
    let game = plan.create();
    let backup = game.backup("first");
    backup.waits_for("unplugged");
    backup.cancel();
    backup.ends_as("Cancelled");
    was_left_alone(&game);
}

fn a_wrong_password_fails_before_the_pause(ns: &Namespace) {
    let game = ns
        .server("game")
        .env("RESTIC_PASSWORD", "not-this-one")
        .create();
    let status = game.backup("first").fails_with("password");
    assert!(!status.to_string().contains("not-this-one"));
    was_left_alone(&game);
}

fn a_read_write_once_pod_claim_needs_a_sleeping_server(ns: &Namespace) {
    let mut plan = ns.server("game");
    plan.others
        .splice(0..2, ns.volume("game-world", "ReadWriteOncePod"));
    let game = plan.create();
    let backup = game.backup("first");
    assert_eq!(
        condition(&backup.waits_for("scale the server to zero"), "Complete")["reason"],
        "ReadWriteOncePod"
    );
    was_left_alone(&game);
    game.put_to_sleep();
    assert_eq!(game.turn_in_point(&backup.succeeds()), game.turn());
}

fn an_operation_that_overruns_its_deadline_is_stopped(ns: &Namespace) {
    let game = ns
        .server("game")
        .target(&json!({"worker": {"deadline": "12s"}}))
        .create();
    game.misbehave("hold-flush");
    let backup = game.backup("first");
    ns.wait_for("the worker to be told", || {
        backup.is_finished()
            || backup
                .workers()
                .iter()
                .any(|pod| pod["metadata"]["deletionTimestamp"].is_string())
    });
    game.behave("hold-flush");
    backup.fails_with("DeadlineExceeded");
    game.wait_until_playing();
    assert_eq!(game.points(), 0);
}

fn a_bad_target_shows_its_cause_and_holds_no_other_up(ns: &Namespace) {
    let flaws = [
        (
            "workload",
            json!({"workloadRef": {"name": "absent"}}),
            "WorkloadNotFound",
            "absent",
        ),
        (
            "volume",
            json!({"volumes": [{"name": "wrold"}]}),
            "BadTarget",
            "wrold",
        ),
        (
            "cron",
            json!({"schedule": {"cron": "every hour"}}),
            "BadTarget",
            "every hour",
        ),
        (
            "zone",
            json!({"schedule": {"cron": "0 * * * *", "timeZone": "Mars/Base"}}),
            "BadTarget",
            "Mars/Base",
        ),
        (
            "runtime",
            json!({"runtime": {"docker": "mc"}}),
            "BadTarget",
            "on a host",
        ),
        ("pause", json!({"maxPause": "soon"}), "BadTarget", "soon"),
        (
            "profile",
            json!({"profileConfigMap": "absent"}),
            "ProfileNotFound",
            "absent",
        ),
        (
            "name",
            json!({"profileConfigMap": "games/mine"}),
            "BadTarget",
            "games/mine",
        ),
        (
            "account",
            json!({"worker": {"serviceAccountName": "default"}}),
            "BadTarget",
            "the server's own account",
        ),
        (
            "path",
            json!({"repository": "/backups", "repositoryClaim": null}),
            "BadTarget",
            "repositoryClaim",
        ),
    ];
    let mut plan = ns.server("game").asleep();
    for (name, flaw, ..) in &flaws {
        let mut target = plan.target.clone();
        merge(
            &mut target,
            &json!({"metadata": {"name": name}, "spec": flaw}),
        );
        plan.others.extend([
            target,
            Operation::object("Backup", name, &json!({"target": name})),
        ]);
    }
    let game = plan.create();
    for (name, _, reason, words) in flaws {
        let ready = ns.find(&format!("target {name} to name {words}"), || {
            let ready = condition(&ns.target_status(name), "Ready").clone();
            ready.to_string().contains(words).then_some(ready)
        });
        assert_eq!(
            (&ready["status"], &ready["reason"]),
            (&json!("False"), &json!(reason))
        );
    }
    let orphan = ns.operation("Backup", "workload");
    ns.wait_for("its Backup to tell too", || {
        condition(&orphan.status(), "Complete")["reason"] == "WorkloadNotFound"
    });
    game.start("Backup", "stray", &json!({"target": "unknown"}))
        .waits_for("no BackupTarget unknown");
    game.backup("good").succeeds();
    for name in ["volume", "pause"] {
        assert!(ns.operation("Backup", name).workers().is_empty());
    }

    game.scale(2);
    game.retarget(&json!({"historyLimit": 1}));
    ns.wait_for("two replicas to be refused", || {
        condition(&ns.target_status("game"), "Ready")["reason"] == "TooManyReplicas"
    });
}

fn a_spec_and_a_manifest_cannot_change(ns: &Namespace) {
    let game = ns.server("game").asleep().create();
    game.backup("first").succeeds();
    ns.patch("backup/first", &json!({"spec": {"target": "other"}}))
        .exits(1)
        .says("the spec cannot change");
    let status = |patch: Value| {
        ns.patch(
            "backup/first --subresource status",
            &json!({"status": patch}),
        )
        .exits(1)
    };
    status(json!({"manifest": "{}"})).says("the manifest cannot change");
    status(json!({"manifest": null})).says("the manifest cannot change");
    status(json!({"phase": "Pending"})).says("stays finished");
    let both = json!({"target": "game", "backup": "first", "point": "latest"});
    ns.with_objects("create", &Operation::object("Restore", "both", &both))
        .exits(1)
        .says("exactly one");
    ns.patch(
        "backuptarget/game",
        &json!({"spec": {"consistency": "perfect"}}),
    )
    .exits(1)
    .says("application-consistent");
}

fn a_schedule_whose_backups_are_denied_says_so(ns: &Namespace) {
    ns.kubectl("create quota none --hard count/backups.savepoint.dev=0")
        .ok();
    let rarely = json!({"schedule": {"cron": "0 0 29 2 *"}});
    ns.server("game").asleep().target(&rarely).create();
    let missed = json!({"status": {"lastScheduled": "2001-01-01T00:00:00Z"}});
    ns.patch("backuptarget/game --subresource status", &missed)
        .ok();
    ns.wait_for("the target to name the quota", || {
        let status = ns.target_status("game");
        let ready = condition(&status, "Ready");
        ready["status"] == "False" && ready.to_string().contains("quota")
    });
    ns.kubectl("delete quota none").ok();
    ns.wait_for("the run to be made up", || ns.list("backups").len() == 1);
}
