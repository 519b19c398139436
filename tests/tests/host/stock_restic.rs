//! Points are ordinary restic snapshots, whichever engine wrote them.

use savepoint_tests::{Sandbox, id, noise, sha256, snapshot, with_both_engines};

use crate::common::{MIB, play, volume, volumes, volumes_in};
use crate::metadata::add_oddities;

with_both_engines!(
    restic_checks_restores_and_shares_our_data,
    points_outlive_restic_tag_and_prune,
    an_id_is_the_digest_of_a_manifest_that_pins_the_trees,
);

fn restic_checks_restores_and_shares_our_data(engine: &str) {
    let sandbox = Sandbox::new(engine);
    // Not a region or a database, which restic cuts in another way.
    sandbox.write("data/world/save.bin", noise(1, 9 * MIB));
    sandbox.write("data/world/zeros", vec![0; MIB]);
    let point = sandbox.backup();
    sandbox.check_repository();
    volumes_in(&sandbox, &point).assert_eq(&volumes(&sandbox));
    assert_eq!(
        sandbox
            .restic("snapshots --no-lock")
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );

    let summary = sandbox.restic("backup --quiet data").json();
    assert_eq!(summary["total_files_processed"], 5);
    assert_eq!(summary["data_blobs"], 0);
}

fn points_outlive_restic_tag_and_prune(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let saved = volumes(&sandbox);
    let point = sandbox.backup();
    play(&sandbox);
    let unwanted = sandbox.backup();
    sandbox
        .restic("tag --add holiday")
        .arg(snapshot(&point))
        .ok();
    sandbox
        .restic("forget --prune --max-unused 0")
        .arg(snapshot(&unwanted))
        .ok();

    let [listed] = &sandbox.points()[..] else {
        panic!("expected one point")
    };
    assert_ne!(snapshot(listed), snapshot(&point));
    assert_eq!(
        (id(listed), &listed["state"]),
        (id(&point), &"pinned".into())
    );
    sandbox.restore(id(&point)).ok();
    volumes(&sandbox).assert_eq(&saved);
    sandbox.check_repository();
}

fn an_id_is_the_digest_of_a_manifest_that_pins_the_trees(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let point = sandbox.backup();
    let stored = sandbox
        .restic("dump --no-lock latest /manifest.json")
        .ok()
        .stdout;
    assert_eq!(sha256(stored.as_bytes()), id(&point));
    assert_eq!(
        sandbox.savepoint("manifest show latest --json").ok().stdout,
        stored
    );

    let tree = sandbox
        .restic(&format!("cat tree --no-lock {}:/volumes", snapshot(&point)))
        .json();
    let nodes = tree["nodes"].as_array().unwrap();
    assert_eq!(nodes.len(), 2);
    for node in nodes {
        assert_eq!(
            node["subtree"],
            volume(&point, node["name"].as_str().unwrap())["tree"]
        );
    }
    assert_eq!(
        sandbox.restic("snapshots --no-lock").json()[0]["hostname"],
        "survival"
    );
}

#[test]
fn both_engines_give_the_same_tree_ids() {
    let sandbox = Sandbox::new("builtin");
    add_oddities(&sandbox);
    sandbox.write("data/extra/pack.zip", noise(2, 4 * MIB));
    // Two repositories with one chunking polynomial, so neither engine borrows the other's work.
    sandbox.run("cp -a repo other").ok();
    let builtin = sandbox.backup();
    let stock = sandbox.savepoint("-r other backup --engine restic").json();
    assert_eq!(sandbox.points().len(), 1);
    for name in ["world", "extra"] {
        assert!(volume(&builtin, name)["tree"].is_string());
        assert_eq!(volume(&builtin, name), volume(&stock, name));
    }
    // restic refuses to rewrite a tree that it would not have encoded in the same way.
    sandbox
        .restic("rewrite --exclude level.dat")
        .ok()
        .says("modified 1 snapshots");
}

#[test]
fn an_old_restic_gets_a_message_that_names_the_version_needed() {
    let sandbox = Sandbox::new("restic");
    sandbox.write_script(
        "bin/restic",
        "echo 'restic 0.14.0 compiled with go1.19.8 on linux/amd64'",
    );
    sandbox
        .savepoint("backup")
        .exits(1)
        .says("0.14")
        .says("0.17")
        .says("builtin");
    assert!(sandbox.points().is_empty());
}

#[test]
fn only_the_restic_engine_needs_restic() {
    let sandbox = Sandbox::new("restic");
    let backup = |line| sandbox.savepoint(line).env("PATH", sandbox.path("nothing"));
    backup("backup").exits(1).says("restic").says("builtin");
    backup("backup --engine builtin").ok();
}
