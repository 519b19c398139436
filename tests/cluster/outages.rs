//! Savepoint's own trouble keeps no server down, and stands in the way of no rescue.

use savepoint_cluster_tests::{Case, NODE_ADDRESS, Namespace, cases, cases_alone, condition, text};
use serde_json::json;

pub fn cases() -> Vec<Case> {
    let mut cases = cases![
        a_stalled_backup_gives_way_to_a_wake_and_to_a_restore,
        an_injected_sidecar_does_not_outlast_the_work,
        a_restore_passes_a_backup_that_waits_for_a_crashing_server,
    ];
    cases.extend(cases_alone![a_pause_ends_while_the_api_server_hangs]);
    cases
}

fn a_stalled_backup_gives_way_to_a_wake_and_to_a_restore(ns: &Namespace) {
    // It takes connections, and never answers.
    let silent = "nc -ll -p 9100 -e sleep 600".split(' ');
    let _silent = ns.cluster.command("busybox").args(silent).spawn();
    let [woken, restored] = ["woken", "restored"].map(|name| ns.server(name).asleep().create());
    restored.backup("sound").succeeds();
    let address = format!("rest:http://{NODE_ADDRESS}:9100/");
    let backups = [&woken, &restored].map(|server| {
        server.retarget(&json!({"repository": address, "repositoryClaim": null}));
        server.backup(&server.name)
    });
    for backup in &backups {
        ns.wait_for("the stall to show", || backup.status()["stalled"] == true);
    }
    // As long as nothing waits, it is left to try.
    assert_eq!(woken.holder()["phase"], "Working");

    woken.scale(1);
    restored.retarget(&json!({"repository": null, "repositoryClaim": "restored-repository"}));
    let restore = restored.restore("back", "sound");
    backups[0].fails_with("gave way to the server's start");
    backups[1].fails_with("gave way to Restore back");
    woken.wait_for_start(1);
    restore.succeeds();
}

fn an_injected_sidecar_does_not_outlast_the_work(ns: &Namespace) {
    let api = "admissionregistration.k8s.io/v1beta1";
    let sidecar = r#"[JSONPatch{op: "add", path: "/spec/containers/-", value: Object.spec.containers{
        name: "proxy", image: "localhost/busybox:test", command: ["sh", "-c", "trap '' TERM; sleep 9999"]}}]"#;
    ns.create(&json!([
        {"apiVersion": api, "kind": "MutatingAdmissionPolicy", "metadata": {"name": ns.name}, "spec": {
            "reinvocationPolicy": "Never",
            "matchConstraints": {
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns.name}},
                "objectSelector": {"matchLabels": {"app.kubernetes.io/name": "savepoint-worker"}},
                "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            },
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": sidecar}}]}},
        {"apiVersion": api, "kind": "MutatingAdmissionPolicyBinding", "metadata": {"name": ns.name}, "spec": {"policyName": ns.name}},
    ]));
    let stops = json!({"consistency": "stopped", "allowStop": true, "retention": {"keepLast": 1}});
    let game = ns.server("game").target(&stops).create();
    ns.wait_for("workers to get the sidecar", || {
        let pod = "run any --image any --labels app.kubernetes.io/name=savepoint-worker --dry-run=server -o json";
        ns.kubectl(pod).ok().stdout.contains("proxy")
    });

    game.backup("first").succeeds();
    game.wait_for_start(2);
    // The target has retention and no schedule.
    ns.wait_for("the forget to be done, and its Job to go", || {
        let status = ns.target_status("game");
        status["upkeep"]["forget"]["succeeded"] == true && ns.list("jobs").is_empty()
    });
    ns.delete_all("jobs");
}

fn a_restore_passes_a_backup_that_waits_for_a_crashing_server(ns: &Namespace) {
    let mut plan = ns.server("game").asleep();
    let command = &mut plan.workload["spec"]["template"]["spec"]["containers"][0]["command"];
    let words: Vec<&str> = command.as_array().unwrap().iter().map(text).collect();
    let fussy = format!("test ! -e /world/corrupt && exec {}", words.join(" "));
    *command = json!(["sh", "-c", fussy]);
    let container = &mut plan.workload["spec"]["template"]["spec"]["containers"][0];
    container["readinessProbe"] = json!({"tcpSocket": {"port": 25575}, "periodSeconds": 1});
    let game = plan.create();
    let good = game.backup("good").succeeds();
    game.write("world/corrupt", "");
    game.scale(1);
    ns.wait_for("the server's pod", || !game.pod().is_null());
    let backup = game.backup("waiting");
    backup.waits_for("keeps crashing");

    let restore = game.start("Restore", "rescue", &json!({"point": "latest"}));
    let restored = restore.succeeds();
    assert_eq!(restored["point"], good["point"]);
    game.wait_for_start(1);
    assert!(text(&backup.succeeds()["startedAt"]) > text(&restored["finishedAt"]));
}

fn a_pause_ends_while_the_api_server_hangs(ns: &Namespace) {
    struct Hang<'a>(&'a Namespace, String);
    impl Hang<'_> {
        fn signal(&self, signal: &str) {
            self.0.cluster.command("kill").args([signal, &self.1]).ok();
        }
    }
    impl Drop for Hang<'_> {
        fn drop(&mut self) {
            self.signal("-CONT");
        }
    }

    let game = ns
        .server("game")
        .target(&json!({"maxPause": "6s"}))
        .create();
    let found = ns
        .cluster
        .command("pgrep")
        .args(["-x", "kube-apiserver"])
        .ok();
    let hang = Hang(ns, found.stdout.trim().into());
    game.misbehave("hold-flush");
    let backup = game.backup("first");
    ns.wait_for("the pause", || game.count("saving is off") == 1);
    hang.signal("-STOP");
    game.behave("hold-flush");
    game.wait_until_playing();
    drop(hang);

    // Nothing could show that the paused process was still the same.
    let status = backup.finishes();
    assert_ne!(status["consistency"]["achieved"], "application-consistent");
    assert_eq!(condition(&status, "Resumed")["status"], "True");
}
