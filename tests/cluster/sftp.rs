//! A repository on a real SSH server, with the image's own ssh and the key in the Secret.

use savepoint_cluster_tests::{Case, Namespace, cases};
use savepoint_tests::Sshd;
use serde_json::json;

pub fn cases() -> Vec<Case> {
    cases![a_user_without_a_name_backs_up_and_prunes_over_sftp]
}

/// The node's own address, inside the cluster's private network namespace.
const SSH: &str = "10.244.0.1:2222";

fn a_user_without_a_name_backs_up_and_prunes_over_sftp(ns: &Namespace) {
    let sshd = Sshd::prepare("");
    let words = sshd.words(SSH);
    let _sshd = ns.cluster.command(&words[0]).args(&words[1..]).spawn();
    let rarely = json!({"cron": "0 0 29 2 *"});
    let spec = json!({
        "repositoryClaim": null, "initRepository": true, "repository": format!("sftp://{}@{SSH}/repo", sshd.user),
        "worker": {"runAsUser": 4711}, "retention": {"keepLast": 1, "prune": rarely},
    });
    let server = ns
        .server("game")
        .target(&spec)
        .env("SAVEPOINT_SSH_KEY_CONTENT", &sshd.read("client"))
        .env("SAVEPOINT_SSH_KNOWN_HOSTS_CONTENT", &sshd.known_hosts())
        .create();
    server.backup("first").succeeds();
    assert!(sshd.path("files/repo/config").exists());

    let upkeep = || ns.target_status("game")["upkeep"].take();
    ns.wait_for("the first forget", || {
        upkeep()["forget"]["succeeded"] == true
    });
    let long_ago = json!({"time": "2001-01-01T00:00:00Z", "succeeded": false, "message": ""});
    let status = json!({"status": {"upkeep": {"prune": long_ago}}});
    ns.patch("backuptarget/game --subresource status", &status)
        .ok();
    ns.wait_for("a prune", || upkeep()["prune"]["message"] != "");
    assert_eq!(upkeep()["prune"]["succeeded"], true, "{}", upkeep());
}
