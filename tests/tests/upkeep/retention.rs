//! `savepoint forget` and `savepoint prune`.

use std::collections::BTreeSet;

use savepoint_repository::{BlobKind, Id, Snapshot};
use savepoint_tests::{Sandbox, id, noise, wait_for};
use serde_json::{Value, json};

use crate::{VOLUMES, ids, server};

/// Commits copies of `point` that claim to be older by so many seconds.
pub fn backdate(sandbox: &Sandbox, point: &Value, ages: impl Iterator<Item = i64>) {
    let session = sandbox.open_repository().session().unwrap();
    let snapshot = session
        .load_snapshot(&point["snapshot"].as_str().unwrap().parse::<Id>().unwrap())
        .unwrap();
    for seconds in ages {
        let time = snapshot.time - jiff::SignedDuration::from_secs(seconds);
        let mut manifest = point["manifest"].clone();
        (manifest["capturedAt"], manifest["scanStartedAt"]) = (json!(time), json!(time));
        let mut top = session.read_tree(&snapshot.tree).unwrap();
        top.nodes[0].content = vec![
            session
                .put(BlobKind::Data, manifest.to_string().as_bytes())
                .unwrap(),
        ];
        let tree = session.put(BlobKind::Tree, &top.encode()).unwrap();
        session
            .commit(&Snapshot {
                time,
                tree,
                tags: Vec::new(),
                ..snapshot.clone()
            })
            .unwrap();
    }
}

#[test]
fn every_keep_rule_keeps_what_restic_keeps() {
    let sandbox = server("");
    let point = sandbox.backup();
    // From minutes to years ago, denser towards now.
    let ages = noise(7, 70)
        .into_iter()
        .enumerate()
        .map(|(index, byte)| (index as i64 + 1).pow(4) * 4 + i64::from(byte) * 61);
    backdate(&sandbox, &point, ages);
    let policies = [
        ("keepLast: 5", "--keep-last 5"),
        (
            "keepHourly: 6, keepDaily: 7",
            "--keep-hourly 6 --keep-daily 7",
        ),
        (
            "keepWeekly: 9, keepMonthly: 12, keepYearly: 10",
            "--keep-weekly 9 --keep-monthly 12 --keep-yearly 10",
        ),
        ("keepMonthly: -1", "--keep-monthly unlimited"),
        ("keepWithin: 1y2m3d4h", "--keep-within 1y2m3d4h"),
        (
            "keepWithinHourly: 2d, keepWithinDaily: 1m",
            "--keep-within-hourly 2d --keep-within-daily 1m",
        ),
        (
            "keepWithinWeekly: 5m, keepWithinMonthly: 2y, keepWithinYearly: 9y",
            "--keep-within-weekly 5m --keep-within-monthly 2y --keep-within-yearly 9y",
        ),
    ];
    for (ours, theirs) in policies {
        sandbox.target(&format!("{VOLUMES}\nretention: {{{ours}}}"));
        let verdicts = sandbox.savepoint("forget --dry-run").json();
        let kept = verdicts["points"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|point| point["keep"] == true);
        let kept: BTreeSet<String> = kept.map(|point| point["snapshot"].to_string()).collect();
        let groups = sandbox
            .restic(&format!("forget --dry-run --no-lock --json {theirs}"))
            .json();
        let expected: BTreeSet<String> = groups[0]["keep"]
            .as_array()
            .unwrap()
            .iter()
            .map(|snapshot| snapshot["id"].to_string())
            .collect();
        assert_eq!(kept, expected, "{ours}");
        assert!((2..71).contains(&kept.len()), "{ours} keeps {}", kept.len());
    }
    assert_eq!(ids(&sandbox).len(), 71);
}

#[test]
fn only_this_servers_unkept_points_go_and_safety_points_take_no_slot() {
    let sandbox = server("");
    sandbox.restic("backup data/extra --host survival").ok();
    let other = sandbox.savepoint("--server other backup").json();
    let points: Vec<Value> = (0..4).map(|_| sandbox.backup()).collect();
    sandbox.savepoint(&format!("keep {}", id(&points[0]))).ok();
    sandbox.write("data/world/level.dat", "played on");
    let safety = sandbox.restore("latest").json()["safetyPoint"].clone();
    let before = ids(&sandbox);

    sandbox.savepoint("forget").ok().says("no keep rule");
    assert_eq!(ids(&sandbox), before);

    sandbox.target(&format!("{VOLUMES}\nretention: {{keepLast: 2}}"));
    sandbox
        .savepoint("forget")
        .ok()
        .says("keepLast")
        .says("kept")
        .says("1 forgotten");
    let left = ids(&sandbox);
    for stays in [
        "legacy",
        id(&points[0]),
        id(&points[2]),
        id(&points[3]),
        safety.as_str().unwrap(),
    ] {
        assert!(left.iter().any(|id| id == stays), "{stays} is gone");
    }
    sandbox
        .savepoint(&format!("manifest validate {} --accept server", id(&other)))
        .ok();
    sandbox
        .savepoint(&format!("forget {} --yes", id(&other)))
        .exits(20);

    sandbox
        .savepoint(&format!("forget {} --yes", id(&points[0])))
        .exits(1)
        .says("kept");
    sandbox
        .savepoint(&format!("keep {} --release", id(&points[0])))
        .ok();
    sandbox
        .savepoint(&format!("forget {}", id(&points[0])))
        .exits(20)
        .says("--yes");
    sandbox.target(&format!(
        "{VOLUMES}\nretention: {{keepLast: 1, keepSafety: 0h}}"
    ));
    sandbox.savepoint("forget").ok();
    assert_eq!(
        ids(&sandbox)
            .iter()
            .filter(|id| *id != "legacy" && **id != *savepoint_tests::id(&other))
            .collect::<Vec<_>>(),
        [id(&points[3])]
    );
}

#[test]
fn a_point_from_a_clock_that_was_ahead_takes_no_slot_and_is_not_restored_as_latest() {
    const YEAR: i64 = 365 * 86_400;
    let sandbox = server("retention: {keepLast: 2}");
    let first = sandbox.backup();
    backdate(&sandbox, &first, [60, -YEAR].into_iter());
    sandbox.write("data/world/level.dat", "later");
    let second = sandbox.backup();
    let ahead = ids(&sandbox).pop().unwrap();

    sandbox.savepoint("forget").ok().says("in the future");
    assert_eq!(ids(&sandbox), [id(&first), id(&second), &ahead]);
    sandbox.restore("latest").exits(20).says("in the future");
    assert_eq!(sandbox.read("data/world/level.dat"), "later");

    sandbox.target(&format!("{VOLUMES}\nschedule: {{cron: '0 0 1 1 *'}}"));
    let service = sandbox.savepoint("run").spawn();
    wait_for("a warning", || service.stderr().contains("in the future"));
    drop(service);

    sandbox.savepoint(&format!("forget {ahead} --yes")).ok();
    let latest = sandbox.savepoint("manifest show latest").json();
    assert_eq!(latest, second["manifest"]);
}

#[test]
fn a_point_that_is_being_restored_survives() {
    let sandbox = server("retention: {keepLast: 1}");
    let old = sandbox.backup();
    sandbox.write("data/world/level.dat", "later");
    sandbox.backup();
    let restore = sandbox.restore(id(&old)).frozen_at("restore.staged");
    sandbox
        .savepoint("forget")
        .ok()
        .says("being read")
        .says("0 forgotten");
    restore.resume().exits(0);
    sandbox.savepoint("forget").ok().says("1 forgotten");
}

#[test]
fn backups_from_changing_hosts_and_volume_lists_find_their_parents_and_share_the_slots() {
    let sandbox = server("");
    let is_root = savepoint_tests::have_root("change the host name");
    savepoint_tests::wait_for("the files to be trusted", || {
        sandbox.backup()["filesRead"] == 0
    });
    for round in 0..10 {
        let extra = if round % 2 == 0 {
            ""
        } else {
            ", {name: extra, path: data/extra}"
        };
        sandbox.target(&format!(
            "volumes: [{{name: world, path: data/world}}{extra}]\nretention: {{keepLast: 3}}"
        ));
        let rename = if is_root {
            format!("unshare --uts sh -c 'hostname job-{round} && exec \"$@\"' -")
        } else {
            String::new()
        };
        sandbox.write_script(
            "job",
            &format!("exec {rename} \"$1\" -f target.yaml backup --json"),
        );
        let point = sandbox
            .command(sandbox.path("job"))
            .arg(savepoint_tests::binary("savepoint"))
            .json();
        assert_eq!(point["filesRead"], 0, "round {round}");
    }
    sandbox.savepoint("forget").ok();
    assert_eq!(ids(&sandbox).len(), 3);
}

#[test]
fn prune_clears_a_dead_lock_frees_the_space_and_waits_for_a_live_backup() {
    let sandbox = server("retention: {keepLast: 1}");
    let size = || -> u64 {
        walkdir::WalkDir::new(sandbox.path("repo/data"))
            .into_iter()
            .map(|file| file.unwrap().metadata().unwrap())
            .filter(|file| file.is_file())
            .map(|file| file.len())
            .sum()
    };
    sandbox.backup();
    sandbox.remove("data/world/region");
    let backup = sandbox.savepoint("backup").frozen_at("capture.live");
    sandbox.savepoint("prune --lock-wait 0s").exits(11);
    backup.resume().exits(0);
    sandbox.savepoint("backup").killed_at("capture.live");
    sandbox.savepoint("accept latest").ok();
    sandbox.savepoint("forget").ok();
    assert!(size() > 3 << 20);
    sandbox.savepoint("prune --lock-wait 0s").ok();
    assert!(size() < 1 << 20);
    sandbox.check_repository();
    sandbox.savepoint("verify").ok();
}
