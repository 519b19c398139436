//! How snapshots are taken, and what they earn.

use savepoint_cluster_tests::{Case, Namespace, cases, condition, manifest, text};
use serde_json::json;

use super::storage::{
    GROUPED, GROUPS, SEPARATE, SNAPSHOTS, change, on_block_device, only_remain, pinned, quirk,
    server, turn_in_snapshots,
};

pub fn cases() -> Vec<Case> {
    cases![
        retention_deletes_old_points_but_none_that_is_kept_or_wanted,
        without_a_pause_only_one_instant_is_crash_consistent,
        a_block_snapshot_has_unsynced_writes_and_its_clone_is_not_read_twice,
        a_snapshot_that_fails_for_good_leaves_no_partial_set,
        the_server_resumes_at_the_last_cut_and_errors_that_pass_are_waited_out,
        snapshots_go_with_their_backup_if_the_target_says_so,
    ]
}

fn without_a_pause_only_one_instant_is_crash_consistent(ns: &Namespace) {
    // No worker could mount this claim beside the server.
    let mut plan = server(ns, "csi", GROUPED).target(&json!({"skipQuiesce": true}));
    for kind in ["PersistentVolume", "PersistentVolumeClaim"] {
        let modes = json!({"accessModes": ["ReadWriteOncePod"]});
        change(&mut plan, "world", kind, &modes);
    }
    let game = plan.create();
    let earns = |name: &str| {
        let manifest = manifest(&game.backup(name).succeeds());
        let achieved = text(&manifest["consistency"]["achieved"]);
        format!("{} {achieved}", text(&manifest["atomicity"]))
    };
    assert_eq!(earns("together"), "group crash-consistent");
    game.retarget(&json!({"csi": {"atomicity": "per-volume"}}));
    assert_eq!(earns("apart"), "per-volume best-effort");
    let excluded = |name| json!({"name": name, "role": "excluded", "reason": "not needed"});
    game.retarget(&json!({"volumes": [excluded("extra"), excluded("control")]}));
    assert_eq!(earns("alone"), "per-volume crash-consistent");
    assert_eq!((ns.list(GROUPS).len(), game.count("rcon")), (1, 0));
    only_remain(&game, 3, 5);
}

fn the_server_resumes_at_the_last_cut_and_errors_that_pass_are_waited_out(ns: &Namespace) {
    let game = server(ns, "csi", SEPARATE).create();
    quirk(ns, "extra", "cut=fail");
    quirk(ns, "world", "ready=fail");
    let backup = game.backup("first");
    ns.wait_for("one snapshot to be cut, and both to fail", || {
        let snapshots = ns.list(SNAPSHOTS);
        let statuses = snapshots.iter().map(|snapshot| &snapshot["status"]);
        statuses.filter(|s| s["error"].is_object()).count() == 2
    });
    assert_eq!(game.events("saving"), ["saving is off"]);

    quirk(ns, "extra", "cut-");
    game.wait_until_playing();
    ns.wait_for("the progress to show", || {
        let words = r#"snapshots ready: 1 of 2; the storage reports "the array is on fire""#;
        backup.status()["progress"] == words
    });
    assert!(backup.status()["point"].is_null() && !backup.is_finished());

    quirk(ns, "world", "ready-");
    let status = backup.succeeds();
    assert_eq!(status["consistency"]["achieved"], "application-consistent");
    assert_eq!(manifest(&status)["atomicity"], "per-volume");
    assert!(turn_in_snapshots(&status) < game.turn());
    let pinned = pinned(&status, "extra");
    let snapshot = ns.get(SNAPSHOTS, text(&pinned["name"]));
    let found = &snapshot["status"];
    assert_eq!(pinned["uid"], snapshot["metadata"]["uid"]);
    assert_eq!(pinned["content"], found["boundVolumeSnapshotContentName"]);
    assert_eq!(pinned["cutAt"], found["creationTime"]);
}

fn a_snapshot_that_fails_for_good_leaves_no_partial_set(ns: &Namespace) {
    let impatient = json!({"maxPause": "20s", "csi": {"readyTimeout": "10s"}});
    let game = server(ns, "csi", SEPARATE).target(&impatient).create();
    for (step, limit) in [("cut", "maxPause"), ("ready", "readyTimeout")] {
        quirk(ns, "extra", &format!("{step}=fail"));
        let status = game.backup(step).fails_with("the array is on fire");
        let message = text(&condition(&status, "Complete")["message"]);
        assert!(
            message.contains(limit) && !message.contains("raise"),
            "{message}"
        );
        game.wait_until_playing();
        only_remain(&game, 0, 0);
        quirk(ns, "extra", &format!("{step}-"));
        game.retarget(&json!({"maxPause": null}));
    }
}

fn a_block_snapshot_has_unsynced_writes_and_its_clone_is_not_read_twice(ns: &Namespace) {
    let mut plan = server(ns, "csi-restic", GROUPED);
    on_block_device(ns, &mut plan, "extra");
    let game = plan.create();
    let in_pod = |script: &str| ns.kubectl("exec game-0 -- sh -c").arg(script).ok();
    let read = |name: &str| {
        let status = game.backup(name).succeeds();
        game.turn_in_point(&status);
        let message = text(&condition(&status, "Complete")["message"]);
        let count = message.split("; ").nth(1).unwrap().split(' ').next();
        count.unwrap().parse::<u32>().unwrap()
    };
    in_pod("for n in $(seq 50); do echo $n >/extra/$n; done");
    assert_eq!(read("first"), 52);
    // The same size, and its mtime put back.
    in_pod("cd /extra; touch -r 7 /tmp/then; echo X >7; touch -r /tmp/then 7");
    assert_eq!(read("second"), 3, "the two ledgers and one file changed");

    let out = ns.folder("out");
    game.savepoint("restore latest --to").arg(&out).ok();
    let content = |name| std::fs::read_to_string(out.join("extra").join(name)).unwrap();
    assert_eq!(["7", "50"].map(content), ["X\n", "50\n"]);
    only_remain(&game, 0, 0);
}

fn snapshots_go_with_their_backup_if_the_target_says_so(ns: &Namespace) {
    let game = server(ns, "csi", GROUPED).asleep().create();
    let kept = game.backup("kept").succeeds();
    assert_eq!(kept["consistency"]["achieved"], "stopped");
    game.retarget(&json!({"csi": {"deleteWithBackup": true}}));
    game.backup("tied").succeeds();
    only_remain(&game, 2, 4);
    ns.kubectl("delete backups,backuptargets --all").ok();
    only_remain(&game, 1, 2);
    assert_eq!(turn_in_snapshots(&kept), 7);
}

fn retention_deletes_old_points_but_none_that_is_kept_or_wanted(ns: &Namespace) {
    let last = json!({"retention": {"keepLast": 1}});
    let game = server(ns, "csi", GROUPED).asleep().target(&last).create();
    let kept = game.start("Backup", "kept", &json!({"keep": true}));
    kept.succeeds();
    let record = ns.get("configmaps", &format!("savepoint-{}", kept.uid));
    assert_eq!(
        record["metadata"]["annotations"]["savepoint.dev/keep"],
        "yes"
    );
    let old = game.backup("old").succeeds();

    // The Restore waits only a minute for its target, so it comes at the last moment.
    game.fault("stop:csi.committed");
    let newer = game.backup("newer");
    newer.frozen_worker();
    game.fault("");
    let waiting = json!({"target": "another", "backup": "old"});
    game.start("Restore", "waiting", &waiting);
    newer.thaw();
    newer.succeeds();
    only_remain(&game, 3, 6);
    assert_eq!(turn_in_snapshots(&old), 7);

    ns.kubectl("delete restore waiting").ok();
    let newest = game.backup("newest").succeeds();
    only_remain(&game, 2, 4);

    game.retarget(&json!({"schedule": {"cron": "0 0 1 1 *", "suspend": true}}));
    game.backup("while-suspended").succeeds();
    only_remain(&game, 3, 6);
    for status in [kept.status(), newest] {
        assert_eq!(turn_in_snapshots(&status), 7);
    }
}
