//! However a backup ends, earlier points stay whole and no partial point appears.

use savepoint_host::tasks::backup::Request;
use savepoint_tests::{
    FullDisk, Mount, Outcome, Sandbox, Signal, id, noise, share_steps, with_both_engines,
};
use serde_json::Value;

use crate::common::{
    Checkpoint, MIB, kill_at_many_moments, play, repository_files, volume, volumes, volumes_in,
};

with_both_engines!(
    a_kill_at_any_step_leaves_whole_points_only,
    a_full_disk_at_any_step_leaves_whole_points_only,
    a_kill_from_outside_leaves_whole_points_only,
    a_really_full_disk_fails_the_backup_and_the_next_one_works,
    sigint_and_sigterm_stop_a_backup_cleanly,
);

/// A sandbox with one point, and changes since.
fn played(engine: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::new(engine);
    let earlier = sandbox.backup();
    play(&sandbox);
    (sandbox, earlier)
}

/// Returns whether the backup got as far as a point.
fn assert_whole_points_only(sandbox: &Sandbox, earlier: &Value) -> bool {
    sandbox.check_repository();
    let points = sandbox.in_process().points();
    assert_eq!(
        (id(&points[0]), &points[0]["state"]),
        (id(earlier), &"pinned".into())
    );
    assert!(points.len() <= 2, "{points:#?}");
    if let Some(new) = points.get(1) {
        assert_eq!(new["state"], "pinned");
        volumes_in(sandbox, new).assert_eq(&volumes(sandbox));
    }
    points.len() == 2
}

fn at_every_step(engine: &str, backup: impl Fn(&Sandbox, usize) -> Outcome + Sync) {
    let builtin = Request {
        engine: "builtin".parse().ok(),
        ..Request::default()
    };
    let ends = share_steps(|mut steps| {
        let (sandbox, earlier) = played(engine);
        let start = Checkpoint::take(&sandbox, "start");
        steps.find(|step| {
            let backup = backup(&sandbox, *step);
            println!("{backup}");
            let committed = assert_whole_points_only(&sandbox, &earlier);
            assert!(
                committed || !backup.status.success(),
                "success without a point"
            );
            if !backup.fault_fired() {
                assert!(committed);
                return true;
            }
            // What was left must neither block the next backup nor mislead it.
            let next = sandbox.in_process().backup_with(&builtin).exits(0).json();
            assert_eq!(volume(&next, "world")["files"], 2);
            sandbox.in_process().extract("latest", "copy").exits(0);
            sandbox
                .tree("copy/world")
                .assert_eq(&sandbox.tree("data/world"));
            sandbox.remove("copy");
            start.rewind();
            false
        })
    });
    assert!(ends.iter().all(|end| *end > Some(5)), "only {ends:?} steps");
}

fn a_kill_at_any_step_leaves_whole_points_only(engine: &str) {
    at_every_step(engine, |sandbox, step| {
        sandbox
            .savepoint("backup")
            .fault(&format!("kill:{step}"))
            .run()
    });
}

fn a_full_disk_at_any_step_leaves_whole_points_only(engine: &str) {
    at_every_step(engine, |sandbox, step| match engine {
        "builtin" => sandbox
            .in_process()
            .with(FullDisk::starting_at(step))
            .backup(),
        _ => sandbox
            .savepoint("backup")
            .fault(&format!("full:{step}"))
            .run(),
    });
}

fn a_kill_from_outside_leaves_whole_points_only(engine: &str) {
    let (sandbox, earlier) = played(engine);
    sandbox.write("data/world/region.mca", noise(1, 2 * MIB));
    let start = Checkpoint::take(&sandbox, "start");
    kill_at_many_moments(
        &sandbox,
        || sandbox.savepoint("backup"),
        || {
            assert_whole_points_only(&sandbox, &earlier);
            start.rewind();
        },
    );
}

fn a_really_full_disk_fails_the_backup_and_the_next_one_works(engine: &str) {
    let sandbox = Sandbox::without_repository(engine);
    let Some(disk) = Mount::tmpfs(&sandbox.path("repo"), "1m") else {
        return;
    };
    let earlier = sandbox.savepoint("backup --init").json();
    sandbox.write("data/world/region.mca", noise(1, 2 * MIB));
    sandbox.savepoint("backup").exits(1).says("space left");
    assert!(!assert_whole_points_only(&sandbox, &earlier));

    disk.resize("16m");
    sandbox.backup();
    assert!(assert_whole_points_only(&sandbox, &earlier));
}

fn sigint_and_sigterm_stop_a_backup_cleanly(engine: &str) {
    let (sandbox, earlier) = played(engine);
    for (signal, step) in [
        (Signal::INT, "capture.scanned"),
        (Signal::TERM, "capture.live"),
    ] {
        let mut backup = sandbox.savepoint("backup --json").frozen_at(step);
        backup.signal(signal);
        assert_eq!(
            backup.resume().exits(1).json()["error"]["code"],
            "interrupted"
        );
        assert!(repository_files(&sandbox, "locks").is_empty());
        assert_eq!(repository_files(&sandbox, "snapshots").len(), 1);
    }
    assert!(!assert_whole_points_only(&sandbox, &earlier));
}
