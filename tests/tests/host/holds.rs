//! Retention spares what an unfinished restore needs, wherever `forget` runs.

use savepoint_tests::{Sandbox, TWO_VOLUMES, id};
use serde_json::Value;

use crate::common::{play, repository_files, volumes};

/// Returns the point of a killed restore, which is not the newest.
fn killed(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.target(&format!("{TWO_VOLUMES}retention: {{keepLast: 1}}"));
    let point = sandbox.backup();
    play(sandbox);
    sandbox.backup();
    sandbox
        .restore(&format!("{} {flags}", id(&point)))
        .killed_at("restore.swap");
    point
}

fn forget_from_afar(sandbox: &Sandbox, point: &Value) {
    let line = format!("-r repo --server survival forget {} --yes", id(point));
    let forget = sandbox.savepoint_without_target(&line);
    forget.env("SAVEPOINT_STATE_DIR", "other-state").run();
}

fn is_listed(sandbox: &Sandbox, point: &Value) -> bool {
    sandbox.points().iter().any(|it| it["id"] == point["id"])
}

#[test]
fn the_point_and_its_safety_point_stay_until_recover_has_used_them() {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox).without_folder_times();
    let point = killed(&sandbox, "--low-space");
    let points = sandbox.points();
    assert_eq!(points.len(), 3, "a hold is not a point");

    sandbox.savepoint("forget").ok().says("unfinished restore");
    forget_from_afar(&sandbox, &point);
    forget_from_afar(&sandbox, &points[2]);
    sandbox.savepoint("prune").ok();
    // A prune may change the repository's size, which is listed with each point.
    let without_size = |mut points: Vec<Value>| {
        points
            .iter_mut()
            .for_each(|point| drop(point["repositoryBytes"].take()));
        points
    };
    assert_eq!(without_size(sandbox.points()), without_size(points));

    sandbox.savepoint("recover").ok();
    volumes(&sandbox).without_folder_times().assert_eq(&saved);
    assert_eq!(repository_files(&sandbox, "snapshots").len(), 3);
    forget_from_afar(&sandbox, &point);
    assert!(!is_listed(&sandbox, &point));
}

#[test]
fn a_hold_that_nobody_released_ends_with_the_next_backup() {
    let sandbox = Sandbox::new("builtin");
    let point = killed(&sandbox, "--no-safety-point");
    sandbox.savepoint("forget").ok();
    assert!(is_listed(&sandbox, &point));
    let recover = sandbox.savepoint("recover");
    recover.without_env("RESTIC_PASSWORD").ok();
    sandbox.backup();
    forget_from_afar(&sandbox, &point);
    assert!(!is_listed(&sandbox, &point));
    assert_eq!(
        repository_files(&sandbox, "snapshots").len(),
        sandbox.points().len()
    );
}

#[test]
fn another_server_of_the_same_name_does_not_end_a_hold() {
    let sandbox = Sandbox::new("builtin");
    let point = killed(&sandbox, "--low-space");
    sandbox.write("staging/level.dat", "a copy of the target runs here");
    sandbox.write(
        "staging.yaml",
        "{name: survival, repository: repo, volumes: [{name: world, path: staging}]}",
    );
    for line in ["backup", "wipe --yes --assume-stopped"] {
        let line = format!("-f staging.yaml {line}");
        sandbox.savepoint_without_target(&line).ok();
    }
    sandbox.savepoint("forget").ok().says("unfinished restore");
    assert!(is_listed(&sandbox, &point));
}
