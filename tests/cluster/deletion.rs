//! Deleting things never frees a lease while its worker runs. Only an administrator's break does.

use savepoint_cluster_tests::{Case, Namespace, Operation, Server, cases, condition, text};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        the_lease_outlives_a_workload_that_is_deleted_and_made_again,
        an_administrator_can_break_a_lease,
        a_swap_that_a_broken_lease_left_blocks_backups_until_a_restore_finishes_it,
        a_namespace_can_be_deleted_during_a_backup,
    ];
    for (name, words) in [
        ("its_operation", "backup first"),
        ("its_job", "jobs --all"),
        ("its_pod", "pods --selector job-name"),
        (
            "its_target_and_the_lease",
            "backuptargets,serverleases --all",
        ),
    ] {
        for (how, flags) in [
            ("deleting", ""),
            ("force_deleting", "--force --grace-period 0"),
        ] {
            let name = format!("a_worker_keeps_the_lease_after_{how}_{name}");
            let body = move |ns: &Namespace| {
                keeps_the_lease(ns, &format!("delete {words} {flags} --wait=false"))
            };
            cases.push(Case::new(module_path!(), &name, body));
        }
    }
    cases
}

/// A game that is paused by a frozen worker, and that worker's pod.
fn paused(ns: &Namespace) -> (Server<'_>, Operation<'_>, Value) {
    let game = ns.server("game").fault("stop:capture.cut").create();
    let backup = game.backup("first");
    let worker = backup.frozen_worker();
    game.fault("");
    (game, backup, worker)
}

/// Has the operator look at the lease again, through a second operation that it must hold back.
fn rival_waits<'a>(game: &Server<'a>, backup: &Operation) -> Operation<'a> {
    let ns = game.ns;
    let mut target = ns.server("game").target;
    target["metadata"]["name"] = json!("other");
    ns.create(&target);
    let rival = game.start("Backup", "rival", &json!({"target": "other"}));
    rival.waits_for("Backup first");
    assert_eq!(game.holder()["operation"]["uid"], backup.uid);
    assert!(rival.workers().is_empty());
    rival
}

fn keeps_the_lease(ns: &Namespace, delete: &str) {
    let (game, backup, worker) = paused(ns);
    // The kubelet soon kills such a worker. From then on the debt, which stays unpaid, holds the lease.
    let kills_it = delete.contains("pods") && delete.contains("--force");
    if kills_it {
        game.misbehave("deaf");
    }
    let outcome = ns.kubectl(delete).run();
    assert!(
        outcome.status.success() || outcome.stderr.contains("Backup first"),
        "{outcome}"
    );
    if !delete.contains("pods") && !delete.contains("serverleases") {
        ns.wait_for("the operator to end the work", || {
            game.holder()["phase"] == "Ending"
        });
    }
    let rival = rival_waits(&game, &backup);
    ns.kubectl("delete pod game-0")
        .exits(1)
        .says("Backup first");

    if kills_it {
        ns.wait_for("a recovery to take over", || {
            assert!(backup.running_workers() <= 1, "two workers run");
            game.holder()["attempt"].as_u64() > Some(0)
        });
        game.behave("deaf");
    } else {
        assert_eq!(backup.workers().len(), 1);
        ns.signal(&worker, "SIGCONT").ok();
    }
    game.turn_in_point(&rival.succeeds());
    assert_eq!(
        game.events("saving"),
        ["saving is off", "saving is on"].repeat(2)
    );
}

fn the_lease_outlives_a_workload_that_is_deleted_and_made_again(ns: &Namespace) {
    let (game, backup, _) = paused(ns);
    let old = game.pod()["metadata"]["uid"].take();
    ns.kubectl("delete statefulset game --force --wait=false")
        .ok();
    ns.wait_for("the workload to go", || {
        ns.get("statefulsets", "game").is_null()
    });
    ns.create(&ns.server("game").workload);
    let rival = rival_waits(&game, &backup);
    assert_eq!(
        (&game.pod()["metadata"]["uid"], game.count("stopped")),
        (&old, 0)
    );

    rival.cancel();
    rival.ends_as("Cancelled");
    backup.thaw();
    game.turn_in_point(&backup.succeeds());
    game.wait_for_start(2);
}

fn a_namespace_can_be_deleted_during_a_backup(ns: &Namespace) {
    let (game, backup, worker) = paused(ns);
    ns.kubectl(&format!("delete namespace {} --wait=false", ns.name))
        .ok();
    ns.wait_for("the operator to end the work", || {
        game.holder()["phase"] == "Ending"
    });
    assert_eq!(game.holder()["operation"]["uid"], backup.uid);
    ns.signal(&worker, "SIGCONT").ok();
    ns.wait_for("the worker to end", || backup.running_workers() == 0);
    // The namespace controller may by now be sleeping through half of the worker's grace period.
    ns.kubectl(&format!("annotate namespace {} look=again", ns.name))
        .run();
    let path = format!("/api/v1/namespaces/{}", ns.name);
    ns.wait_for("the namespace to go", || ns.cluster.get(&path).is_null());
}

fn an_administrator_can_break_a_lease(ns: &Namespace) {
    let (game, backup, worker) = paused(ns);
    game.misbehave("deaf");
    ns.signal(&worker, "SIGKILL").ok();
    ns.wait_for("the debt to show", || {
        condition(&backup.status(), "Resumed")["reason"] == "DebtUnpaid"
    });

    game.break_lease(text(&game.holder()["operation"]["uid"]));
    assert_eq!(
        condition(&backup.ends_as("Failed"), "Resumed")["status"],
        "False"
    );
    game.wait_for_release();

    game.behave("deaf");
    ns.kubectl("delete pod game-0 --wait=false").ok();
    game.wait_for_start(2);
    // The annotation named one holder, and breaks no later one.
    game.backup("second").succeeds();
}

fn a_swap_that_a_broken_lease_left_blocks_backups_until_a_restore_finishes_it(ns: &Namespace) {
    let game = ns.server("game").asleep().create();
    let files = ["world/level.txt", "extra/mod.cfg"];
    files.iter().for_each(|file| game.write(file, "first"));
    game.backup("first").succeeds();
    files.iter().for_each(|file| game.write(file, "second"));
    game.fault("kill:restore.swap");
    let once = json!({"backup": "first", "once": "rollback"});
    let restore = game.start("Restore", "back", &once);
    restore.waits_for("swap");

    game.break_lease(&restore.uid);
    let status = restore.fails_with("mixture");
    game.wait_for_release();
    assert!(text(&condition(&status, "Resumed")["message"]).contains("scaled to zero"));
    // A break does not wait for workers, and one that lives counts as a user of the claims.
    ns.wait_for("the workers to go", || restore.workers().is_empty());
    game.fault("");
    game.backup("refused").fails_with("unfinished restore");

    game.start("Restore", "repeated", &once)
        .fails_with("AlreadyBegun");
    game.restore("again", "first").succeeds();
    assert_eq!(files.map(|file| game.read(file).unwrap()), ["first"; 2]);
    game.backup("second").succeeds();
}
