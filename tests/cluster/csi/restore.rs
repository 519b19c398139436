//! What was snapshotted comes back, and only from the snapshots that were pinned.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::path::Path;

use savepoint_cluster_tests::{Case, Namespace, Server, cases, condition, manifest, text};
use savepoint_tests::{Tree, noise, tool};
use serde_json::{Value, json};

use super::storage::{
    GROUPED, SEPARATE, SNAPSHOTS, only_remain, pinned, quirk, server, turn_in_snapshots,
};
use crate::problems::was_left_alone;

pub fn cases() -> Vec<Case> {
    cases![
        both_volumes_come_back_from_snapshots_and_undo_brings_back_what_they_replaced,
        both_volumes_come_back_from_a_copy_of_clones,
        a_snapshot_that_is_not_clonable_not_ready_replaced_or_missing_refuses_the_restore,
        folders_of_one_claim_share_a_snapshot_and_only_what_is_asked_for_comes_back,
        a_point_outlives_its_server_and_fills_new_claims,
    ]
}

/// More than one chunk, and all kinds of entries.
fn build(game: &Server) {
    fs::create_dir_all(game.path("world/region/empty")).unwrap();
    fs::write(game.path("world/region/r.0.0"), noise(1, 5 << 20)).unwrap();
    fs::hard_link(game.path("world/region/r.0.0"), game.path("world/twin")).unwrap();
    symlink("/etc/passwd", game.path("world/link")).unwrap();
    game.write("world/nothing", "");
    game.write("extra/mod.cfg", "first");
    chown(game.path("extra/mod.cfg"), Some(1234), Some(4321)).unwrap();
    fs::set_permissions(game.path("extra/mod.cfg"), PermissionsExt::from_mode(0o640)).unwrap();
}

fn damage(game: &Server) {
    let mut region = noise(1, 5 << 20);
    region[4 << 20] ^= 1;
    fs::write(game.path("world/region/r.0.0"), region).unwrap();
    for path in ["world/link", "world/nothing", "world/twin"] {
        fs::remove_file(game.path(path)).unwrap();
    }
    game.write("world/later.txt", "later");
    game.write("extra/mod.cfg", "other");
}

/// The game goes on writing its ledger, so that is judged by the turn at which it starts.
fn tree(root: &Path) -> Tree {
    Tree::read(root).without("ledger").without_folder_times()
}

fn trees(game: &Server) -> [Tree; 2] {
    ["world", "extra"].map(|volume| tree(&game.folder(volume)))
}

#[track_caller]
fn assert_holds(game: &Server, wanted: &[Tree; 2]) {
    for (found, wanted) in trees(game).iter().zip(wanted) {
        found.assert_eq(wanted);
    }
}

fn both_volumes_come_back_from_snapshots_and_undo_brings_back_what_they_replaced(ns: &Namespace) {
    let control = json!({"name": "control", "role": "excluded", "reason": "switches"});
    let volumes = json!({"volumes": [control, {"name": "world", "exclude": ["/cache"]}]});
    let game = server(ns, "csi", GROUPED).target(&volumes).create();
    build(&game);
    game.write("world/cache", "old");
    let status = game.backup("first").succeeds();
    assert_eq!(status["consistency"]["achieved"], "application-consistent");
    assert_eq!(manifest(&status)["atomicity"], "group");
    game.write("world/cache", "the snapshot has it, but the point does not");
    let (before, turn) = (trees(&game), turn_in_snapshots(&status));
    damage(&game);
    let damaged = trees(&game);
    let claim = || ns.get("persistentvolumeclaims", "game-world")["metadata"]["uid"].take();
    let uid = claim();

    ns.kubectl("delete backup first").ok();
    let back = game.start("Restore", "back", &json!({"point": "latest"}));
    let restored = back.succeeds();
    assert_eq!(restored["manifest"], status["manifest"]);
    assert!(restored["safetyPoint"].is_string());
    game.wait_for_start(2);
    assert_eq!(game.events("started")[1], format!("started at turn {turn}"));
    assert_holds(&game, &before);
    assert_eq!(claim(), uid);

    let undo = json!({"point": "undo", "noSafetyPoint": true});
    let undone = game.start("Restore", "undo", &undo).succeeds();
    assert_eq!(undone["point"], restored["safetyPoint"]);
    assert_eq!(undone["consistency"]["achieved"], "stopped");
    assert_holds(&game, &damaged);
    only_remain(&game, 2, 4);
}

fn both_volumes_come_back_from_a_copy_of_clones(ns: &Namespace) {
    let plan = server(ns, "csi-restic", SEPARATE);
    let game = plan.fault("stop:csi.cloned").create();
    build(&game);
    let before = trees(&game);
    let backup = game.backup("first");
    backup.frozen_worker();
    game.wait_until_playing();
    damage(&game);
    backup.thaw();
    let status = backup.succeeds();
    assert_eq!(status["consistency"]["achieved"], "application-consistent");
    assert_eq!(manifest(&status)["strategy"], "csi-restic");
    only_remain(&game, 0, 0);

    game.restore("back", "first").succeeds();
    game.wait_for_start(2);
    let turn = game.turn_in_point(&status);
    assert_eq!(game.events("started")[1], format!("started at turn {turn}"));
    assert_holds(&game, &before);
    game.on_repository(tool("restic"), "check --read-data --no-cache")
        .ok();
}

fn a_snapshot_that_is_not_clonable_not_ready_replaced_or_missing_refuses_the_restore(
    ns: &Namespace,
) {
    let plan = server(ns, "csi", SEPARATE).target(&json!({"skipQuiesce": true}));
    let game = plan.create();
    let status = game.backup("first").succeeds();
    game.write("world/later.txt", "later");
    let pinned = pinned(&status, "extra");
    let name = text(&pinned["name"]);
    let set_status = |object: String, status: Value| {
        let object = format!("{object} --subresource status");
        ns.patch(&object, &json!({"status": status})).ok();
    };
    let is_refused = |case: &str, words: &str, reason: &str| {
        let spec = json!({"backup": "first", "noSafetyPoint": true});
        let restore = game.start("Restore", case, &spec);
        let status = restore.waits_for(words);
        assert_eq!(condition(&status, "Complete")["reason"], reason);
        assert!(restore.workers().is_empty());
        ns.kubectl(&format!("delete {}", restore.path())).ok();
    };

    // Another driver's class might hand out an empty clone.
    game.retarget(&json!({"csi": {"cloneStorageClass": GROUPED}}));
    is_refused("foreign", "not a StorageClass of", "NoStorageClass");
    game.retarget(&json!({"csi": null}));

    let content = format!("volumesnapshotcontent/{}", text(&pinned["content"]));
    set_status(content.clone(), json!({"snapshotHandle": "another"}));
    is_refused("rebound", "not the one", "SnapshotReplaced");
    quirk(ns, "extra", "ready=hold");
    set_status(content, json!({"readyToUse": false}));
    set_status(
        format!("volumesnapshot/{name}"),
        json!({"readyToUse": false}),
    );
    is_refused("unready", "not ready", "SnapshotNotReady");
    let mut again = ns.get(SNAPSHOTS, name);
    ns.kubectl(&format!("delete volumesnapshot {name}")).ok();
    is_refused("missing", "has been deleted", "SnapshotMissing");
    again["metadata"] = json!({"name": name});
    ns.create(&again);
    is_refused("namesake", "not the one", "SnapshotReplaced");

    was_left_alone(&game);
    assert_eq!(game.read("world/later.txt").unwrap(), "later");
}

fn a_point_outlives_its_server_and_fills_new_claims(ns: &Namespace) {
    let game = server(ns, "csi", GROUPED).asleep().create();
    build(&game);
    game.backup("first").succeeds();
    let before = trees(&game);
    game.wait_for_release();
    ns.kubectl("delete backup/first statefulset/game pvc/game-world pvc/game-extra")
        .ok();
    let restore = |name: &str, claims: Value| {
        let spec = json!({"point": "latest", "newClaims": claims});
        game.start("Restore", name, &spec)
    };
    for (name, claims, words) in [
        (
            "part",
            json!({"world": "new-world"}),
            "extra has no new claim",
        ),
        (
            "taken",
            json!({"world": "game-control", "extra": "first"}),
            "exists",
        ),
    ] {
        let refused = restore(name, claims);
        refused.waits_for(words);
        refused.cancel();
    }
    assert_eq!(ns.list("persistentvolumeclaims").len(), 2);

    restore("new", json!({"world": "new-world", "extra": "new-extra"})).succeeds();
    for (claim, wanted) in ["new-world", "new-extra"].into_iter().zip(&before) {
        let volume = ns.find("the claim to be bound", || {
            let claim = ns.get("persistentvolumeclaims", claim);
            claim["spec"]["volumeName"].as_str().map(String::from)
        });
        let volume = ns
            .cluster
            .get(&format!("/api/v1/persistentvolumes/{volume}"));
        tree(text(&volume["spec"]["csi"]["volumeHandle"]).as_ref()).assert_eq(wanted);
    }
}

fn folders_of_one_claim_share_a_snapshot_and_only_what_is_asked_for_comes_back(ns: &Namespace) {
    let stop = json!({"consistency": "stopped", "allowStop": true});
    let mut plan = server(ns, "csi", SEPARATE).target(&stop);
    let pod = &mut plan.workload["spec"]["template"]["spec"];
    pod["volumes"].as_array_mut().unwrap().remove(1);
    for (index, folder) in ["world", "extra"].into_iter().enumerate() {
        pod["containers"][0]["volumeMounts"][index] =
            json!({"name": "world", "mountPath": format!("/{folder}"), "subPath": folder});
    }
    let game = plan.create();
    let files = ["world/a", "world/b", "extra/a", "neighbour"].map(|path| format!("world/{path}"));
    files.iter().for_each(|path| game.write(path, "old"));
    let status = game.backup("first").succeeds();
    assert_eq!(status["consistency"]["achieved"], "stopped");
    game.wait_for_start(2);
    only_remain(&game, 1, 1);

    files.iter().for_each(|path| game.write(path, "new"));
    let only = json!({"backup": "first", "only": ["world-world/a", "world-extra"]});
    game.start("Restore", "part", &only).succeeds();
    let contents = files.map(|path| game.read(&path).unwrap());
    assert_eq!(contents, ["old", "new", "old", "new"]);
}
