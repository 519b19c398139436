//! Drills, in a Job and a second pod from the server's image.
//!
//! This cluster enforces no NetworkPolicy. A firewall rule for each pod that the policy selects
//! stands in for a network plugin that does.

use std::collections::BTreeSet;

use savepoint_cluster_tests::{Case, Namespace, cases, text};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![a_drill_boots_only_once_cut_off_and_a_point_that_does_not_boot_is_suspect]
}

/// It has a sign of life only on the restored files, and it writes to its volumes.
const GAME: &str = "grep -q sound /world/sign || exit 1; echo drilled >/world/sign; \
    touch /control/drilled; echo Done; sleep 600";

fn a_drill_boots_only_once_cut_off_and_a_point_that_does_not_boot_is_suspect(ns: &Namespace) {
    let mut plan = ns.server("game").asleep();
    plan.workload["spec"]["template"]["spec"]["containers"][0]["command"] =
        json!(["sh", "-c", GAME]);
    let schedule = json!({"cron": "* * * * * *"});
    let game = plan.target(&json!({"drill": {"ready": "^Done$", "schedule": schedule}}));
    let game = game.create();
    game.write("world/sign", "sound");
    let sound = game.backup("sound").succeeds();
    game.write("world/sign", "ruined");
    let status = || ns.target_status("game");

    let pod = ns.find("the game's pod", || drill_pods(ns).pop());
    game.retarget(&json!({"drill": {"schedule": null}}));
    assert_eq!(pod["metadata"]["labels"].as_object().unwrap().len(), 1);
    assert!(!pod["spec"].to_string().contains("persistentVolumeClaim"));
    let refused = ns.find("the first drill", || {
        status()["upkeep"].get("drill").cloned()
    });
    assert!(
        text(&refused["message"]).contains("not cut off"),
        "{refused}"
    );
    assert_eq!(
        [&status()["suspect"], &status()["lastProven"]],
        [&Value::Null; 2]
    );

    let mut blocked = BTreeSet::new();
    let mut drill = || {
        let before = status()["upkeep"]["drill"].take();
        let now = ns
            .cluster
            .command("date")
            .args(["-u", "+%FT%T.%NZ"])
            .ok()
            .stdout;
        let annotations = json!({"metadata": {"annotations": {"savepoint.dev/drill": now}}});
        ns.change("backuptargets", "game", &annotations);
        ns.find("the drill to end", || {
            enforce_policies(ns, &mut blocked);
            Some(status()).filter(|now| now["upkeep"]["drill"] != before)
        })
    };
    let passed = drill();
    assert_eq!(passed["lastProven"]["result"], "booted", "{passed}");
    assert_eq!(passed["lastProven"]["id"], sound["point"]);
    assert_eq!(game.read("world/sign").as_deref(), Some("ruined"));
    assert_eq!(game.read("control/drilled"), None);

    let ruined = game.backup("ruined").succeeds();
    ns.wait_for("the new point", || {
        status()["lastPoint"]["id"] == ruined["point"]
    });
    let failed = drill();
    assert_eq!(failed["suspect"]["id"], ruined["point"], "{failed}");
    assert_eq!(failed["lastPoint"]["id"], sound["point"]);
    ns.wait_for("the game's pod to go", || drill_pods(ns).is_empty());
    assert_eq!(status()["lastProven"]["id"], sound["point"]);
    for address in &blocked {
        firewall(ns, "-D", address);
    }
}

fn drill_pods(ns: &Namespace) -> Vec<Value> {
    ns.list("pods?labelSelector=savepoint.dev%2Fdrill")
}

fn enforce_policies(ns: &Namespace, blocked: &mut BTreeSet<String>) {
    let policies = ns.list("networking.k8s.io/v1/networkpolicies");
    for pod in drill_pods(ns) {
        let selector = json!({"matchLabels": pod["metadata"]["labels"]});
        let denies_all = json!({"podSelector": selector, "policyTypes": ["Ingress", "Egress"]});
        let address = text(&pod["status"]["podIP"]);
        if policies.iter().any(|policy| policy["spec"] == denies_all)
            && !address.is_empty()
            && blocked.insert(address.to_owned())
        {
            firewall(ns, "-I", address);
        }
    }
}

fn firewall(ns: &Namespace, verb: &str, address: &str) {
    let rule = ["-w", verb, "INPUT", "-s", address, "-j", "DROP"];
    ns.cluster.command("iptables").args(rule).ok();
}
