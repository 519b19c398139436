//! The fence against drains and force, and what happens without it.

use savepoint_cluster_tests::{Case, Namespace, cases, cases_alone, merge, text};
use serde_json::{Value, json};

use crate::problems::was_left_alone;

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        a_pod_that_is_deleted_by_force_is_not_taken_for_stopped_while_it_writes,
        a_marked_pod_cannot_be_changed_in_place,
        without_the_fence_an_operation_refuses_to_run,
        a_webhook_that_is_down_fails_the_operation_and_frees_the_lease,
    ];
    cases.extend(cases_alone![
        a_drain_waits_for_the_copy,
        a_fence_that_cannot_read_leases_blocks_no_other_namespace,
        the_fence_holds_after_the_chart_is_installed_again
    ]);
    cases
}

fn a_pod_that_is_deleted_by_force_is_not_taken_for_stopped_while_it_writes(ns: &Namespace) {
    let game = ns
        .server("game")
        .pod(&json!({"terminationGracePeriodSeconds": 120}))
        .create();
    game.write("world/level.txt", "");
    game.misbehave("hold-shutdown");
    let wipe = game.wipe("wipe");
    ns.wait_for("the stop to begin", || game.count("asked to stop") == 1);
    let force = "delete pod game-0 --force --grace-period 0 --wait=false";
    ns.kubectl(force).exits(1).says("Wipe wipe");
    // Where the policy lets a deletion pass, the finalizer still keeps the pod in sight.
    let worker = format!("system:serviceaccount:{}:savepoint-{}", ns.name, wipe.uid);
    ns.kubectl(&format!("{force} --as {worker}")).ok();

    let turn = game.turn();
    ns.wait_for("the game to play on for a while", || {
        assert!(
            !game.pod().is_null() && game.read("world/level.txt").is_some() && !wipe.is_finished()
        );
        game.turn() > turn + 200
    });
    game.behave("hold-shutdown");
    wipe.succeeds();
    game.wait_for_start(2);
    // A writer that outlived the wipe would have left its turn behind.
    assert_eq!(game.events("started")[1], "started at turn 0");
}

fn a_marked_pod_cannot_be_changed_in_place(ns: &Namespace) {
    let game = ns.server("game").fault("stop:capture.live").create();
    let backup = game.backup("first");
    backup.frozen_worker();
    for words in [
        "delete pod game-0 --force --grace-period 0",
        "set image pod/game-0 game=localhost/busybox:test",
        "label pod game-0 savepoint.dev/operation-",
        r#"patch pod game-0 --type merge --patch {"metadata":{"finalizers":null}}"#,
        r#"patch pod game-0 --patch {"spec":{"activeDeadlineSeconds":1}}"#,
        "debug game-0 --image localhost/busybox:test --profile baseline",
    ] {
        ns.kubectl(words).exits(1).says("Backup first");
    }
    ns.kubectl("annotate pod game-0 harmless=yes").ok();
    backup.thaw();
    backup.succeeds();
    game.wait_for_release();
    ns.kubectl("delete pod game-0 --wait=false").ok();
}

/// The operator has its rights in this namespace, but the chart's policy is not bound to it.
fn without_the_fence_an_operation_refuses_to_run(ns: &Namespace) {
    let outside = ns.beside("unfenced");
    for mut binding in ns.list("rolebindings") {
        binding["metadata"] = json!({"name": binding["metadata"]["name"]});
        binding["apiVersion"] = json!("rbac.authorization.k8s.io/v1");
        binding["kind"] = json!("RoleBinding");
        outside.create(&binding);
    }
    let game = outside.server("game").create();
    game.wipe("wipe").fails_with("FenceNotEnforced");
    was_left_alone(&game);
    game.put_to_sleep();
}

fn a_webhook_that_is_down_fails_the_operation_and_frees_the_lease(ns: &Namespace) {
    let game = ns.server("game").create();
    ns.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": ns.name},
        "webhooks": [{
            "name": "absent.savepoint.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": ns.name, "name": "absent"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }],
    }));
    ns.wait_for("the webhook to apply", || {
        let pod = ns.kubectl("run any --image localhost/busybox:test --dry-run=server");
        pod.run().stderr.contains("absent.savepoint.test")
    });
    game.backup("first").fails_with("absent.savepoint.test");
    was_left_alone(&game);
}

fn a_drain_waits_for_the_copy(ns: &Namespace) {
    struct Uncordon<'a>(&'a Namespace);
    impl Drop for Uncordon<'_> {
        fn drop(&mut self) {
            self.0.kubectl("uncordon node").run();
        }
    }

    let game = ns.server("drained").fault("stop:capture.cut").create();
    let backup = game.backup("first");
    let worker = backup.frozen_worker();
    let _uncordon = Uncordon(ns);
    // The operator has no other node to go to, so it is left out.
    let pods = format!("savepoint.dev/operation={}", backup.uid);
    let drain = ns
        .kubectl(&format!(
            "drain node --delete-emptydir-data --pod-selector {pods}"
        ))
        .spawn();
    for pod in ["drained-0", text(&worker["metadata"]["name"])] {
        let is_refusal = |line: &str| line.contains(pod) && line.contains("disruption budget");
        ns.wait_for(&format!("the eviction of {pod} to be put off"), || {
            drain.stderr().lines().any(is_refusal)
        });
    }
    assert_eq!(game.count("stopped"), 0);

    backup.thaw();
    game.turn_in_point(&backup.succeeds());
    drain.wait().exits(0);
    assert_eq!(game.count("stopped"), 1);
}

fn the_fence_holds_after_the_chart_is_installed_again(ns: &Namespace) {
    let game = ns.server("game").fault("stop:capture.cut").create();
    ns.cluster.uninstall();
    ns.kubectl("run unrelated --image localhost/busybox:test --dry-run=server")
        .ok();
    ns.cluster.install(&[]);

    let backup = game.backup("first");
    backup.frozen_worker();
    for refused in [
        ns.cluster.upgrade(&["namespaces={default}"]),
        ns.cluster.upgrade(&["namespaces=null"]),
        ns.cluster.helm("uninstall savepoint"),
    ] {
        refused.exits(1).says("Backup first holds the lease");
    }
    ns.kubectl("delete pod game-0")
        .exits(1)
        .says("Backup first");
    // Helm has marked the release as uninstalling. This also shows that a harmless change passes.
    ns.cluster.helm("rollback savepoint 1").ok();
    backup.thaw();
    game.turn_in_point(&backup.succeeds());
}

/// A copy of the fence whose parameter is of no known kind, as the real one's is while the API server
/// starts, or once the CRDs are deleted.
fn a_fence_that_cannot_read_leases_blocks_no_other_namespace(ns: &Namespace) {
    let api = "/apis/admissionregistration.k8s.io/v1";
    let copy = |plural: &str, spec: Value| {
        let mut object = ns.cluster.get(&format!("{api}/{plural}/savepoint-fence"));
        object["metadata"] = json!({"name": "blind"});
        merge(&mut object, &json!({"spec": spec, "status": null}));
        object
    };
    let blind = json!([
        copy(
            "validatingadmissionpolicies",
            json!({"paramKind": {"kind": "Unknown"}})
        ),
        copy(
            "validatingadmissionpolicybindings",
            json!({"policyName": "blind"})
        ),
    ]);
    let pod_in = |namespace: &str| {
        let run = format!("-n {namespace} run any --image localhost/busybox:test --dry-run=server");
        ns.cluster.kubectl(&run).run()
    };
    ns.create(&blind);
    ns.wait_for("the copy to deny", || {
        pod_in(&ns.name).stderr.contains("blind")
    });
    let elsewhere = pod_in("kube-system");
    ns.with_objects("delete", &blind).ok();
    ns.wait_for("the copy to go", || pod_in(&ns.name).status.success());
    elsewhere.exits(0);
}
