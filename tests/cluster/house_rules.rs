//! What real clusters demand of a worker.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use savepoint_cluster_tests::{Case, Namespace, cases, merge, text};
use savepoint_tests::binary;
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![
        a_restricted_namespace_with_a_quota_and_a_fresh_claim_takes_a_pod_that_names_no_user,
        a_read_write_once_pod_claim_is_reached_by_stopping_the_server,
        a_worker_runs_under_a_lasting_account_and_its_log_outlives_it,
        a_sleeping_servers_worker_takes_its_user_from_the_assigned_range_and_has_rclone,
    ]
}

fn a_restricted_namespace_with_a_quota_and_a_fresh_claim_takes_a_pod_that_names_no_user(
    ns: &Namespace,
) {
    let image = "localhost/game-of-1234:test";
    let load = ns
        .cluster
        .script("image")
        .arg(image)
        .arg(binary("test-game"));
    load.env("IMAGE_USER", "1234:4321").ok();
    let level = "pod-security.kubernetes.io/enforce=restricted";
    ns.kubectl(&format!("label --overwrite namespace {} {level}", ns.name))
        .ok();
    ns.kubectl("create quota all --hard limits.cpu=8,limits.memory=16Gi,requests.cpu=4")
        .ok();

    let security = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let plan = ns.server("game").pod(&json!({"securityContext": security}));
    let mut plan = plan.target(&json!({"skipCheckup": false, "initRepository": true}));
    let confined = json!({
        "image": image, "resources": {"limits": {"cpu": "1", "memory": "1Gi"}, "requests": {"cpu": "10m"}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    merge(
        &mut plan.workload["spec"]["template"]["spec"]["containers"][0],
        &confined,
    );
    plan.others.splice(0..2, ns.fresh_volume("game-world"));
    plan.others.splice(6..8, ns.fresh_volume("game-repository"));
    chown(ns.folder("game-world"), Some(1234), Some(4321)).unwrap();
    let game = plan.create();
    game.write("world/private", "only for its owner");
    chown(game.path("world/private"), Some(1234), Some(4321)).unwrap();
    fs::set_permissions(
        game.path("world/private"),
        fs::Permissions::from_mode(0o600),
    )
    .unwrap();

    let status = game.backup("first").succeeds();
    assert_eq!(status["consistency"]["achieved"], "application-consistent");
    assert_eq!(
        fs::metadata(game.path("repository/config")).unwrap().uid(),
        1234
    );
    assert_eq!(
        fs::metadata(game.path("world/private")).unwrap().gid(),
        4321
    );

    // Now only the checkup's memory tells who the server is.
    game.put_to_sleep();
    fs::remove_file(game.path("world/private")).unwrap();
    game.restore("back", "first").succeeds();
    let restored = fs::metadata(game.path("world/private")).unwrap();
    assert_eq!((restored.uid(), restored.gid()), (1234, 4321));
}

fn a_sleeping_servers_worker_takes_its_user_from_the_assigned_range_and_has_rclone(ns: &Namespace) {
    let range = "openshift.io/sa.scc.uid-range=1000620000/10000";
    ns.kubectl(&format!("annotate namespace {} {range}", ns.name))
        .ok();
    let plan = ns.server("game").asleep();
    let plan = plan.env("RCLONE_CONFIG_DISK_TYPE", "local");
    // The remote is the pod's own scratch space, which is enough to show that rclone runs.
    let through_rclone = json!({"repository": "rclone:disk:/tmp/remote", "repositoryClaim": null, "initRepository": true});
    let game = plan
        .target(&through_rclone)
        .fault("stop:worker.committed")
        .create();
    let backup = game.backup("first");
    let worker = backup.frozen_worker();
    assert_eq!(
        worker["spec"]["containers"][0]["securityContext"]["runAsUser"],
        1_000_620_000
    );
    backup.thaw();
    backup.succeeds();
}

fn a_worker_runs_under_a_lasting_account_and_its_log_outlives_it(ns: &Namespace) {
    let worker = json!({
        "serviceAccountName": "cloud", "priorityClassName": ns.name,
        "labels": {"team": "games", "savepoint.dev/operation": "mine"}, "annotations": {"cloud/role": "backup"},
    });
    let mut plan = ns
        .server("game")
        .target(&json!({"worker": worker, "retention": {"keepLast": 5}}));
    plan.others.extend([
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "cloud"}, "automountServiceAccountToken": false}),
        json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": ns.name}, "value": 7}),
    ]);
    let game = plan.fault("stop:capture.cut").create();
    let backup = game.backup("first");
    let pod = backup.frozen_worker();
    let seen = [
        "/spec/serviceAccountName",
        "/spec/priority",
        "/metadata/labels/team",
        "/metadata/annotations/cloud~1role",
    ];
    assert_eq!(
        json!(seen.map(|path| pod.pointer(path))),
        json!(["cloud", 7, "games", "backup"])
    );
    // The account has the worker's rights, but only the worker's own pod passes the fence.
    let as_account = format!("--as system:serviceaccount:{}:cloud", ns.name);
    ns.kubectl(&format!("delete pod game-0 {as_account}"))
        .exits(1)
        .says("Savepoint holds");
    game.fault("");
    backup.thaw();
    backup.succeeds();
    ns.wait_for("upkeep under that account", || {
        ns.target_status("game")["upkeep"]["forget"]["succeeded"] == true
    });
    game.restore("back", "first").succeeds();
    game.wait_for_start(2);

    game.fault("kill:capture.round");
    let killed = game.backup("killed");
    killed.fails_with("WorkerLost");
    ns.wait_for("its pods to go", || killed.workers().is_empty());
    assert!(text(&killed.status()["log"]).contains("injected fault"));
    game.wait_until_playing();
    game.wait_for_release();
    ns.wait_for("the account to lose its rights", || {
        let bindings = ns.list("rolebindings").into_iter();
        !bindings
            .map(|mut it| it["subjects"][0]["name"].take())
            .any(|name| name == "cloud")
    });
    assert_ne!(ns.get("serviceaccounts", "cloud"), Value::Null);
}

fn a_read_write_once_pod_claim_is_reached_by_stopping_the_server(ns: &Namespace) {
    let mut plan = ns.server("game").target(&json!({"allowStop": true}));
    plan.others
        .splice(0..2, ns.volume("game-world", "ReadWriteOncePod"));
    let game = plan.create();
    game.write("world/level.txt", "before");
    let status = game.backup("first").succeeds();
    assert_eq!(
        [
            &status["consistency"]["achieved"],
            &status["consistency"]["preparation"]
        ],
        ["stopped"; 2]
    );
    game.turn_in_point(&status);
    game.wait_for_start(2);

    let mistyped = game.start("Restore", "typo", &json!({"point": "0123abcd"}));
    mistyped.fails_with("no point matches");
    game.start("Wipe", "typo", &json!({"volumes": ["wrold"]}))
        .fails_with("wrold");
    assert_eq!(game.count("stopped"), 1);

    game.write("world/level.txt", "after");
    assert!(game.restore("back", "first").succeeds()["safetyPoint"].is_string());
    game.wait_for_start(3);
    assert_eq!(game.read("world/level.txt").unwrap(), "before");
}
