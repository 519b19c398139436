//! Schedules, and the cap on a fleet.

use std::collections::BTreeSet;

use savepoint_cluster_tests::{Case, Namespace, Operation, cases, cases_alone, merge, text};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        a_schedule_fires_by_the_clock,
        runs_do_not_overlap_and_only_a_few_are_kept,
        a_suspended_schedule_waits_and_then_catches_up_once,
    ];
    cases.extend(cases_alone![
        backups_that_cannot_start_leave_a_turn_for_a_sound_one,
        of_200_due_servers_only_the_cap_runs_and_a_restore_needs_no_turn
    ]);
    cases
}

/// It does not come due during a test, unless that runs at the turn of a leap day.
const RARELY: &str = "0 0 29 2 *";

/// As if the operator had been down for years.
fn miss_runs(ns: &Namespace, since_year: u32) {
    let status = json!({"status": {"lastScheduled": format!("{since_year}-01-01T00:00:00Z")}});
    ns.patch("backuptarget/game --subresource status", &status)
        .ok();
}

fn names(ns: &Namespace) -> Vec<String> {
    let backups = ns.list("backups?labelSelector=savepoint.dev/scheduled");
    backups
        .iter()
        .map(|backup| text(&backup["metadata"]["name"]).to_owned())
        .collect()
}

fn run_of<'a>(ns: &'a Namespace, prefix: &str) -> Operation<'a> {
    let name = ns.find(&format!("a Backup {prefix}"), || {
        names(ns).into_iter().find(|name| name.starts_with(prefix))
    });
    ns.operation("Backup", &name)
}

fn a_schedule_fires_by_the_clock(ns: &Namespace) {
    let schedule = json!({"cron": "* * * * *", "timeZone": "Europe/Berlin"});
    let game = ns
        .server("game")
        .asleep()
        .target(&json!({"schedule": schedule}))
        .create();
    let status = run_of(ns, "game-").succeeds();
    game.retarget(&json!({"schedule": {"suspend": true}}));
    ns.wait_for("the target to know its point", || {
        ns.target_status("game")["lastPoint"]["id"].is_string()
    });
    assert_eq!(game.turn_in_point(&status), 7);
}

fn a_suspended_schedule_waits_and_then_catches_up_once(ns: &Namespace) {
    let schedule = json!({"cron": RARELY, "suspend": true});
    let game = ns
        .server("game")
        .asleep()
        .target(&json!({"schedule": schedule}))
        .create();
    miss_runs(ns, 2001);
    // Once the target shows this point, the operator has also seen the missed runs.
    let manual = game.backup("manual").succeeds();
    ns.wait_for("the target to know its point", || {
        ns.target_status("game")["lastPoint"]["id"] == manual["point"]
    });
    assert_eq!(
        (names(ns).len(), &ns.target_status("game")["nextRun"]),
        (0, &Value::Null)
    );

    game.retarget(&json!({"schedule": {"suspend": false}}));
    let status = run_of(ns, "game-2004").succeeds();
    ns.wait_for("the target to know its point", || {
        ns.target_status("game")["lastPoint"]["id"] == status["point"]
    });
    assert_eq!(names(ns).len(), 1);
    assert!(text(&ns.target_status("game")["nextRun"]) > text(&status["finishedAt"]));
}

fn runs_do_not_overlap_and_only_a_few_are_kept(ns: &Namespace) {
    // A chart's template leaves an empty name for a value that is not set.
    let target = json!({"schedule": {"cron": RARELY}, "historyLimit": 1, "profileConfigMap": ""});
    let game = ns
        .server("game")
        .asleep()
        .target(&target)
        .fault("stop:capture.live")
        .create();
    miss_runs(ns, 2001);
    let first = run_of(ns, "game-2004");
    first.frozen_worker();
    game.fault("");
    miss_runs(ns, 2005);
    ns.wait_for("the next run to be overdue", || {
        text(&ns.target_status("game")["nextRun"]).starts_with("2008")
    });
    assert_eq!(names(ns).len(), 1);

    first.thaw();
    let second = run_of(ns, "game-2008");
    second.succeeds();
    ns.wait_for("the older Backup to go", || {
        names(ns) == [second.name.clone()]
    });
    assert_eq!(game.points(), 2);
}

fn backups_that_cannot_start_leave_a_turn_for_a_sound_one(ns: &Namespace) {
    const CROWD: usize = 50;
    let sound = ns.server("sound").asleep().create();
    ns.cluster.install(&["maxConcurrent=2"]);
    // They share a claim. So one keeps a slot, and all the others try the second slot in turn.
    let mut crowd = fleet(ns, CROWD);
    for object in crowd.as_array_mut().unwrap() {
        let volume = "/spec/template/spec/volumes/0/persistentVolumeClaim/claimName";
        if let Some(claim) = object.pointer_mut(volume) {
            *claim = json!("s-000");
        }
    }
    ns.create(&crowd);
    let names = (0..CROWD).map(|n| format!("s-{n:03}"));
    let backups = names.map(|name| Operation::object("Backup", &name, &json!({"target": name})));
    ns.create(&backups.collect());
    ns.wait_for("the first to hold the claim", || ns.list("jobs").len() == 1);

    sound.backup("sound").succeeds();
    let has_ended = |backup: &&Value| backup["status"]["finishedAt"].is_string();
    assert_eq!(ns.list("backups").iter().filter(has_ended).count(), 1);
    ns.delete_all("backups");
    ns.cluster.install(&[]);
}

fn of_200_due_servers_only_the_cap_runs_and_a_restore_needs_no_turn(ns: &Namespace) {
    const CAP: usize = 8;
    let urgent = ns.server("urgent").asleep().create();
    urgent
        .savepoint("--server first backup")
        .arg(format!("world={}", urgent.folder("world").display()))
        .ok();
    urgent.write("world/griefed.txt", "for the restore to remove");
    let awake = ns.server("zz-awake").create();
    ns.cluster.install(&[&format!("maxConcurrent={CAP}")]);
    ns.create(&fleet(ns, 199));
    let due = (0..199)
        .map(|n| format!("s-{n:03}"))
        .chain([awake.name.clone()]);
    ns.create(
        &due.map(|name| Operation::object("Backup", &name, &json!({"target": name})))
            .collect(),
    );

    let holders = || {
        let leases = ns.list("serverleases");
        let holders = leases
            .iter()
            .filter_map(|lease| lease["spec"]["holder"]["operation"]["name"].as_str());
        let holders: BTreeSet<String> = holders.map(String::from).collect();
        let backups = holders.iter().filter(|name| *name != "urgent");
        assert!(backups.count() <= CAP, "{holders:?}");
        holders
    };
    let queued = || {
        ns.list("backups")
            .iter()
            .filter(|backup| backup["status"]["waitingFor"] == "a free slot")
            .count()
    };
    ns.wait_for("the queue to form", || {
        holders().len() == CAP && queued() == 200 - CAP
    });
    let first = holders();
    assert_eq!((awake.count("rcon"), awake.holder()), (0, Value::Null));
    ns.kubectl("delete pod zz-awake-0 --dry-run=server").ok();
    assert!(ns.list("jobs").len() <= CAP);

    urgent.fault("stop:restore.staged");
    let restore = urgent.start(
        "Restore",
        "urgent",
        &json!({"point": point_of(&urgent), "accept": ["server"]}),
    );
    restore.frozen_worker();
    assert_eq!(holders().len(), CAP + 1);
    for name in first.iter().take(2) {
        ns.operation("Backup", name).cancel();
    }
    ns.wait_for("the next backup to be let in", || {
        holders()
            .difference(&first)
            .any(|name| name.starts_with("s-"))
    });

    ns.delete_all("backups");
    restore.thaw();
    restore.succeeds();
    ns.wait_for("the leases to be free", || holders().is_empty());
}

fn point_of(server: &savepoint_cluster_tests::Server) -> Value {
    server.savepoint("list").json()[0]["id"].take()
}

/// Sleeping servers whose claims have no volumes, so their workers hold a slot and cost nothing.
fn fleet(ns: &Namespace, size: usize) -> Value {
    let model = ns.server("model").asleep();
    let server = |number: usize| {
        let name = format!("s-{number:03}");
        let (mut workload, mut target, [_, mut claim]) = (
            model.workload.clone(),
            model.target.clone(),
            ns.volume("model-world", "ReadWriteOnce"),
        );
        let named = json!({"metadata": {"name": name}});
        let pod = &mut workload["spec"]["template"]["spec"];
        pod["volumes"] = json!([{"name": "world", "persistentVolumeClaim": {"claimName": name}}]);
        pod["containers"][0]["volumeMounts"] = json!([{"name": "world", "mountPath": "/world"}]);
        merge(
            &mut target["spec"],
            &json!({"workloadRef": {"name": name}, "volumes": null}),
        );
        merge(&mut claim["spec"], &json!({"volumeName": null}));
        [claim, workload, target].map(|mut object| {
            merge(&mut object, &named);
            object
        })
    };
    (0..size).flat_map(server).collect()
}
