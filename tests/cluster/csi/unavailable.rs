//! What the cluster lacks for snapshots is named before any pause.

use std::collections::BTreeSet;

use savepoint_cluster_tests::{
    Case, Namespace, Server, cases, cases_alone, condition, manifest, text,
};
use serde_json::{Value, json};

use super::storage::{GROUPED, GROUPS, SEPARATE, SNAPSHOTS, server};
use crate::problems::was_left_alone;

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        a_missing_class_group_or_driver_is_named,
        the_operator_may_delete_no_claim_but_its_clones,
    ];
    cases.extend(cases_alone![
        an_older_group_api_serves_and_with_no_api_only_files_are_copied
    ]);
    cases
}

#[track_caller]
fn is_refused(game: &Server, change: &Value, reason: &str) {
    let ns = game.ns;
    game.retarget(change);
    let backup = game.backup(&reason.to_lowercase());
    ns.wait_for(&format!("the target and a backup to say {reason}"), || {
        let target = ns.get("backuptargets", "game");
        condition(&target["status"], "Ready")["reason"] == reason
            && condition(&backup.status(), "Complete")["reason"] == reason
    });
    assert!(backup.workers().is_empty());
    ns.kubectl(&format!("delete {}", backup.path())).ok();
}

fn a_missing_class_group_or_driver_is_named(ns: &Namespace) {
    let game = server(ns, "csi", SEPARATE).create();
    let group = json!({"csi": {"atomicity": "group"}});
    is_refused(&game, &group, "GroupSnapshotUnavailable");
    let class = json!({"csi": {"atomicity": null, "snapshotClass": "absent"}});
    is_refused(&game, &class, "NoSnapshotClass");
    // The claim `control` is a folder of the node.
    is_refused(&game, &json!({"csi": null, "volumes": null}), "NotCsi");
    was_left_alone(&game);
}

fn the_operator_may_delete_no_claim_but_its_clones(ns: &Namespace) {
    ns.create(&json!(ns.volume("data", "ReadWriteOnce")));
    for words in ["delete pvc data", "label pvc data savepoint.dev/clone=x"] {
        let user = "system:serviceaccount:savepoint-system:savepoint-operator";
        let attempt = ns.kubectl(&format!("{words} --dry-run=server --as {user}"));
        attempt.exits(1).says("only its own clones");
    }
}

/// It leaves the cluster without the snapshot API.
fn an_older_group_api_serves_and_with_no_api_only_files_are_copied(ns: &Namespace) {
    let game = server(ns, "csi-restic", GROUPED).create();
    let definitions = ns.kubectl("get crd -o name").ok().stdout;
    let definitions = definitions.lines();
    let definitions = definitions.filter(|name| name.ends_with("snapshot.storage.k8s.io"));
    let definitions: Vec<_> = definitions.collect();
    let unserve = |index| json!({"op": "add", "path": format!("/spec/versions/{index}/served"), "value": false});
    for name in definitions.iter().filter(|name| name.contains("group")) {
        let patch = ns.kubectl(&format!("patch {name} --type json --patch"));
        patch.arg(json!([unserve(0), unserve(2)]).to_string()).ok();
    }
    ns.wait_for("only v1beta1 to be served", || {
        let api = ns.cluster.get("/apis/groupsnapshot.storage.k8s.io");
        api["versions"].as_array().is_some_and(|all| all.len() == 1)
    });
    let status = game.backup("old").succeeds();
    assert_eq!(manifest(&status)["atomicity"], "group");

    // The stand-in must still be able to let the snapshots of earlier cases go.
    for kind in [GROUPS, SNAPSHOTS] {
        let (api, plural) = kind.rsplit_once('/').unwrap();
        let all = || ns.cluster.get(&format!("/apis/{kind}"))["items"].take();
        let objects = all();
        let objects = objects.as_array().unwrap().iter();
        let namespaces = objects.map(|object| text(&object["metadata"]["namespace"]));
        for namespace in BTreeSet::from_iter(namespaces) {
            let path = format!("/apis/{api}/namespaces/{namespace}/{plural}");
            ns.kubectl("delete --raw").arg(path).ok();
        }
        ns.wait_for("the snapshots to go", || all() == json!([]));
    }
    ns.kubectl("delete").args(definitions).ok();
    is_refused(&game, &json!({"strategy": "csi"}), "SnapshotsNotServed");
    assert_eq!(game.count("saving is off"), 1);
    game.retarget(&json!({"strategy": "restic"}));
    game.turn_in_point(&game.backup("files").succeeds());
}
