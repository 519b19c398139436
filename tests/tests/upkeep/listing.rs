//! What a backup records for `list` and for retention.

use savepoint_tests::{Sandbox, id, noise};

use crate::{VOLUMES, ids, server};

#[test]
fn a_backup_with_keep_has_its_mark_in_its_only_snapshot() {
    let sandbox = server("retention: {keepLast: 1}");
    let kept = sandbox.savepoint("backup --keep").json();
    let snapshots = sandbox.restic("snapshots --json --tag savepoint:keep");
    let snapshot = snapshots.ok().json()[0].take();
    assert_eq!(snapshot["id"], kept["snapshot"]);
    assert!(snapshot["original"].is_null());

    sandbox.write("data/world/level.dat", "level 2");
    let newest = sandbox.backup();
    sandbox.savepoint("forget").ok();
    assert_eq!(ids(&sandbox), [id(&kept), id(&newest)]);
    sandbox.savepoint("keep --release").arg(id(&kept)).ok();
    sandbox.savepoint("forget").ok();
    assert_eq!(ids(&sandbox), [id(&newest)]);
}

#[test]
fn list_shows_what_each_point_added_and_the_size_of_the_repository() {
    for engine in ["builtin", "restic"] {
        let sandbox = Sandbox::new(engine);
        sandbox.target(VOLUMES);
        let made = [(1, 1 << 20), (2, 1 << 16)].map(|(seed, size)| {
            sandbox.write(format!("data/world/{seed}.mca"), noise(seed, size));
            let added = sandbox.backup()["bytesAdded"].as_u64().unwrap();
            assert!((size..size + 20_000).contains(&(added as usize)), "{added}");
            added
        });
        sandbox.restic("tag --add other").ok();
        let points = sandbox.points();
        let listed = points.iter().map(|point| point["bytesAdded"].as_u64());
        assert_eq!(Vec::from_iter(listed), made.map(Some));
        let sizes = sandbox
            .run("find repo/data -type f -printf %s,")
            .ok()
            .stdout;
        let sizes = sizes.split_terminator(',').map(|size| size.parse::<u64>());
        let total: u64 = sizes.map(Result::unwrap).sum();
        assert_eq!(points[0]["repositoryBytes"], total);
        let table = sandbox.savepoint("list").ok();
        table.says("ADDED").says("The repository holds 1.1 MiB.");
    }
}
