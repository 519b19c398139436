//! The operator's own deployment.

use savepoint_cluster_tests::{Case, Namespace, SYSTEM, cases, cases_alone, text};
use savepoint_tests::binary;

use crate::crashes::Outage;
use crate::problems::was_left_alone;

pub fn cases() -> Vec<Case> {
    let mut cases = cases![the_operator_reads_no_secret_and_changes_only_its_pin];
    cases.extend(cases_alone![
        a_standby_takes_over_from_the_leader_during_a_backup,
        a_worker_image_that_is_missing_fails_by_the_deadline,
    ]);
    cases
}

fn the_operator_reads_no_secret_and_changes_only_its_pin(ns: &Namespace) {
    let operator = |words: &str| {
        ns.kubectl(&format!(
            "{words} --as system:serviceaccount:{SYSTEM}:savepoint-operator"
        ))
    };
    operator("auth can-i create jobs").ok();
    for words in [
        "get secrets",
        "list secrets",
        "create jobs -n default",
        "delete pods -n default",
    ] {
        operator(&format!("auth can-i {words}")).exits(1).says("no");
    }
    ns.server("game").create();
    operator("label pod game-0 savepoint.dev/operation=some --dry-run=server").ok();
    for words in [
        "label pod game-0 role=database",
        "label pod game-0 app-",
        "annotate pod game-0 a=b",
    ] {
        operator(words).exits(1).says("only its own label");
    }
    operator("set env statefulset/game A=b")
        .exits(1)
        .says("only metadata");
}

fn a_standby_takes_over_from_the_leader_during_a_backup(ns: &Namespace) {
    let game = ns.server("game").fault("stop:capture.cut").create();
    ns.cluster.install(&["operator.replicas=2"]);
    let lease =
        format!("/apis/coordination.k8s.io/v1/namespaces/{SYSTEM}/leases/savepoint-operator");
    let leader = || {
        ns.cluster.get(&lease)["spec"]["holderIdentity"]
            .as_str()
            .map(String::from)
    };
    let backup = game.backup("first");
    backup.frozen_worker();

    let old = leader().unwrap();
    let pods = ns.cluster.get(&format!(
        "/api/v1/namespaces/{SYSTEM}/pods?fieldSelector=metadata.name!%3D{old}"
    ));
    for standby in pods["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
    {
        let log = ns
            .cluster
            .kubectl(&format!(
                "-n {SYSTEM} logs {}",
                text(&standby["metadata"]["name"])
            ))
            .ok();
        assert!(!log.stdout.contains("Backup first"), "{log}");
    }
    ns.cluster
        .kubectl(&format!("-n {SYSTEM} delete pod {old} --wait=false"))
        .ok();
    ns.wait_for("a new leader", || leader().is_some_and(|new| new != old));
    backup.thaw();
    game.turn_in_point(&backup.succeeds());
    assert_eq!((game.count("saving is off"), game.points()), (1, 1));
}

fn a_worker_image_that_is_missing_fails_by_the_deadline(ns: &Namespace) {
    let game = ns.server("game").create();
    let _outage = Outage::begin(ns);
    let flags = "--image localhost/absent:test --image-pull-policy Never".split(' ');
    let _operator = ns
        .cluster
        .command(binary("savepoint-operator"))
        .args(flags)
        .spawn();
    game.backup("first").fails_with("localhost/absent:test");
    was_left_alone(&game);
}
