//! Where the snapshot controller treats a group worse than single snapshots.

use savepoint_cluster_tests::{Case, Namespace, cases, condition, manifest, text};
use serde_json::json;

use super::storage::{GROUPED, GROUPS, SNAPSHOTS, claims_are_unmarked, only_remain, quirk, server};

pub fn cases() -> Vec<Case> {
    cases![
        a_controller_whose_gate_is_off_is_named_long_before_max_pause,
        a_group_that_is_cancelled_early_leaves_nothing,
        a_group_holds_the_claims_that_were_asked_for_and_no_other,
    ]
}

fn a_controller_whose_gate_is_off_is_named_long_before_max_pause(ns: &Namespace) {
    let patient = json!({"maxPause": "1h"});
    let game = server(ns, "csi", GROUPED).target(&patient).create();
    quirk(ns, "world", "controller=hold");
    let status = game.backup("ignored").fails_with("CSIVolumeGroupSnapshot");
    assert!(text(&condition(&status, "Complete")["message"]).contains("snapshot controller"));
    assert_eq!(game.events("saving"), ["saving is off", "saving is on"]);
    // It comes back when the claims have lost their labels, and so takes none of them.
    ns.wait_for("the labels to go", || claims_are_unmarked(ns));
    quirk(ns, "world", "controller-");
    only_remain(&game, 0, 0);
}

fn a_group_that_is_cancelled_early_leaves_nothing(ns: &Namespace) {
    let tied = json!({"csi": {"deleteWithBackup": true}});
    let game = server(ns, "csi", GROUPED).asleep().target(&tied).create();
    let cancel_at = |step: &str, has_come: &dyn Fn() -> bool| {
        quirk(ns, "world", &format!("{step}=hold"));
        game.backup(step);
        ns.wait_for(step, has_come);
        ns.kubectl(&format!("delete backup {step} --wait=false"))
            .ok();
    };

    cancel_at("member", &|| ns.list(SNAPSHOTS).len() == 2);
    ns.wait_for("the sweep to begin", || claims_are_unmarked(ns));
    quirk(ns, "world", "member-");
    only_remain(&game, 0, 0);

    // This time the controller stays away for longer than a lease may wait.
    cancel_at("finalizer", &|| {
        ns.list(GROUPS)
            .iter()
            .any(|group| group["status"].is_object())
    });
    only_remain(&game, 0, 0);
}

fn a_group_holds_the_claims_that_were_asked_for_and_no_other(ns: &Namespace) {
    let mut plan = server(ns, "csi", GROUPED).asleep();
    let [mut volume, mut claim] = ns.volume("stranger", "ReadWriteOnce");
    volume["spec"]["csi"] = json!({"driver": GROUPED, "volumeHandle": ns.folder("stranger")});
    volume["spec"]["hostPath"].take();
    plan.others.extend([volume, claim.clone()]);
    claim["metadata"]["name"] = json!("pending");
    claim["spec"]["volumeName"] = json!("absent");
    plan.others.push(claim);
    let game = plan.create();
    let stranger = || ns.get("persistentvolumeclaims", "stranger");
    ns.wait_for("the claim to be bound", || {
        stranger()["status"]["phase"] == "Bound"
    });
    let before = stranger();
    assert_eq!(
        manifest(&game.backup("first").succeeds())["atomicity"],
        "group"
    );
    only_remain(&game, 1, 2);
    assert_eq!(stranger(), before);

    quirk(ns, "world", "controller=hold");
    let backup = game.backup("joined");
    let label = format!("label pvc stranger savepoint.dev/group={}", backup.uid);
    ns.kubectl(&label).ok();
    quirk(ns, "world", "controller-");
    backup.fails_with("holds the claims [game-extra, game-world, stranger]");
    ns.kubectl("label pvc stranger savepoint.dev/group-").ok();
    only_remain(&game, 1, 2);
}
