//! Marks on a server that deletes nothing.

use crate::store::Store;

fn snapshots(store: &Store) -> usize {
    store.sandbox.tree("repo/snapshots").files().len()
}

#[test]
fn a_marked_point_is_shown_counted_and_forgotten_as_one() {
    let store = Store::append_only();
    let sandbox = &store.sandbox;
    for file in 0..40 {
        sandbox.write(format!("data/world/region/{file}"), vec![file; 50_000]);
    }
    store.savepoint("backup --init").ok();
    sandbox.remove("data/world/region");
    store.savepoint("backup").run();
    let before = store.points().remove(1);
    assert!(before["suspect"].is_array(), "{before}");
    let [id, first] = ["id", "snapshot"].map(|key| before[key].as_str().unwrap());

    // Each command sees only the unmarked snapshot, as if they ran at the same moment.
    let kept = store.savepoint("keep latest").json();
    let kept = format!("repo/snapshots/{}", kept["snapshot"].as_str().unwrap());
    let with_full_access = |line: &str| sandbox.savepoint(&format!("-r repo {line}"));
    sandbox.run(&format!("mv {kept} aside")).ok();
    sandbox
        .run(&format!("cp repo/snapshots/{first} unmarked"))
        .ok();
    with_full_access("accept latest").ok();
    sandbox.run(&format!("mv aside {kept}")).ok();
    sandbox
        .run(&format!("mv unmarked repo/snapshots/{first}"))
        .ok();
    assert_eq!(snapshots(&store), 4);

    let listed = with_full_access("list").json();
    let [_, point] = &listed.as_array().unwrap()[..] else {
        panic!("{listed}");
    };
    assert!(point["id"] == id && point["kept"] == true && point["accepted"] == true);
    assert!(point["suspect"].is_null());
    assert_eq!(with_full_access("verify").json()["points"], 2);
    // The id of any of its snapshots names it, and a mark that it has is not written again.
    assert_eq!(with_full_access(&format!("keep {first}")).json()["id"], id);
    assert_eq!(snapshots(&store), 4);
    with_full_access(&format!("forget {first} --yes"))
        .exits(1)
        .says("kept");

    with_full_access("keep latest --release").ok();
    assert_eq!(snapshots(&store), 2);
    let point = &with_full_access("list").json()[1];
    assert!(point["kept"] == false && point["accepted"] == true);
}

#[test]
fn only_full_access_takes_a_mark_off_or_forgets_all_snapshots_of_a_point() {
    let store = Store::append_only();
    store.savepoint("backup --init").ok();
    store.savepoint("keep latest").ok();
    store
        .savepoint("doctor")
        .ok()
        .says("the server is append-only");
    let directly = store.sandbox.savepoint("-r repo doctor").ok();
    directly.says("could destroy the repository: they may delete");
    store
        .savepoint("keep latest --release")
        .exits(1)
        .says("the mark stays");
    let [point] = &store.points()[..] else {
        panic!("the point is listed more than once");
    };
    assert_eq!(point["kept"], true);

    // With the marked snapshot gone, two unmarked ones are left.
    let marked = point["snapshot"].as_str().unwrap();
    store.sandbox.remove(format!("repo/snapshots/{marked}"));
    assert_eq!(snapshots(&store), 2);
    store.sandbox.savepoint("-r repo forget latest --yes").ok();
    assert_eq!(snapshots(&store), 0);
}
