//! Rebuilding from git: `restoreIfEmpty`, a clone, and a dry run.

use std::fs;

use savepoint_cluster_tests::{
    Case, NODE_ADDRESS, Namespace, Server, ServerPlan, cases, condition, merge, text,
};
use savepoint_tests::PASSWORD;
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![
        a_rebuilt_server_waits_for_its_repository_and_is_restored_only_once,
        a_policy_holds_each_new_server_until_it_is_known_whether_it_has_a_point,
        a_server_that_is_not_root_is_restored_onto_fresh_claims_from_its_templates,
        a_repository_that_does_not_answer_holds_the_server_until_the_hold_is_turned_off,
        a_server_that_has_files_needs_no_secret_to_start_and_an_empty_one_names_it,
        a_clone_is_one_resource_and_a_dry_run_changes_nothing,
    ]
}

/// Makes a point of the server `survival`, at turn 7, and takes that server away. Returns its id.
fn lost_server(ns: &Namespace) -> Value {
    let old = ns
        .server("old")
        .asleep()
        .target(&json!({"name": "survival"}))
        .create();
    old.write("world/level.txt", "precious");
    let point = old.backup("last").succeeds()["point"].take();
    old.wait_for_release();
    ns.kubectl("delete sptarget/old statefulset/old").ok();
    point
}

fn successor<'a>(ns: &'a Namespace, name: &str) -> ServerPlan<'a> {
    ns.server(name).target(&json!({
        "name": "survival", "repositoryClaim": "old-repository", "restoreIfEmpty": true, "initRepository": true,
    }))
}

/// In the manual's order: the target before the workload.
fn objects(plan: &ServerPlan) -> Value {
    let rest = [&plan.secret, &plan.target, &plan.workload];
    plan.others.iter().chain(rest).cloned().collect()
}

fn a_rebuilt_server_waits_for_its_repository_and_is_restored_only_once(ns: &Namespace) {
    let point = lost_server(ns);
    let plan = successor(ns, "game").env("RESTIC_PASSWORD", "wrong");
    let plan = plan.target(&json!({"skipCheckup": false, "retention": {"keepLast": 1}}));
    let game = Server::of(ns, &plan.workload);
    ns.with_objects("apply", &objects(&plan)).ok();
    ns.target_says("game", "MayStart", "password");
    assert_eq!((game.pod(), game.count("started")), (Value::Null, 0));

    let plan = plan.env("RESTIC_PASSWORD", PASSWORD);
    ns.with_objects("apply", &objects(&plan)).ok();
    game.wait_for_start(1);
    assert_eq!(game.events("started"), ["started at turn 7"]);
    assert_eq!(game.read("world/level.txt").unwrap(), "precious");
    let status = ns.find("the repository's point to show", || {
        let status = ns.target_status("game");
        (status["lastPoint"]["id"] == point).then_some(status)
    });
    assert_eq!(status["inherited"], true);

    // The same manifests, on a wiped server that sleeps and whose target is made anew.
    game.put_to_sleep();
    assert_eq!(ns.target_status("game")["upkeep"], json!({}));
    game.start("Wipe", "wipe", &json!({"noSafetyPoint": true}))
        .succeeds();
    ns.kubectl("delete sptarget game --cascade=foreground").ok();
    ns.with_objects("apply", &objects(&plan)).ok();
    game.wait_for_start(2);
    assert_eq!(game.read("world/level.txt"), None);
}

fn a_policy_holds_each_new_server_until_it_is_known_whether_it_has_a_point(ns: &Namespace) {
    lost_server(ns);
    let (mut back, mut fresh) = (
        successor(ns, "survival").deployment(),
        successor(ns, "fresh"),
    );
    let mut template = back.take_template();
    fresh.take_template();
    merge(
        &mut template,
        &json!({"name": "$(WORKLOAD)", "repositorySecret": "old"}),
    );
    let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["survival", "fresh"]}]});
    ns.create_policy("all", &json!({"selector": selector, "template": template}));
    ns.policy_counts("all", [0, 0, 0]);
    let (back, fresh) = (back.create(), fresh.create());
    assert_eq!(back.events("started"), ["started at turn 7"]);
    assert_eq!(fresh.events("started"), ["started at turn 0"]);
    let reasons = ns.list("restores").into_iter();
    let reasons =
        reasons.map(|restore| condition(&restore["status"], "Complete")["reason"].clone());
    assert_eq!(Value::from_iter(reasons), json!(["NewServer", "Succeeded"]));

    // A claim that is replaced is new again.
    back.put_to_sleep();
    ns.kubectl("delete pvc/survival-world").ok();
    ns.kubectl(&format!("delete pv/{}-survival-world", ns.name))
        .ok();
    fs::remove_dir_all(back.folder("world")).unwrap();
    ns.target_says("survival", "MayStart", "a new claim survival-world");
    back.scale(1);
    ns.create(&json!(ns.volume("survival-world", "ReadWriteOnce")));
    back.wait_for_start(2);
    assert_eq!(back.read("world/level.txt").unwrap(), "precious");
}

fn a_server_that_is_not_root_is_restored_onto_fresh_claims_from_its_templates(ns: &Namespace) {
    let user = json!({"securityContext": {"runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000}});
    let server = |name: &str| {
        let mut plan = successor(ns, name).pod(&user);
        let claim = format!("world-{name}-0");
        let [volume, claim] = ns.fresh_volume(&claim);
        let template = json!({"metadata": {"name": "world"}, "spec": claim["spec"]});
        plan.others.splice(0..2, [volume]);
        plan.workload["spec"]["volumeClaimTemplates"] = json!([template]);
        plan.workload["spec"]["template"]["spec"]["volumes"]
            .as_array_mut()
            .unwrap()
            .remove(0);
        ns.create(&objects(&plan));
        let server = Server::of(ns, &plan.workload);
        server.wait_for_start(1);
        server
    };
    ns.create(&json!(ns.volume("old-repository", "ReadWriteMany")));
    let first = server("first");
    first.backup("last").succeeds();
    first.wait_for_release();
    ns.kubectl("delete sptarget/first statefulset/first").ok();
    assert_ne!(server("second").events("started"), ["started at turn 0"]);
}

fn a_repository_that_does_not_answer_holds_the_server_until_the_hold_is_turned_off(ns: &Namespace) {
    let nowhere =
        json!({"repository": format!("rest:http://{NODE_ADDRESS}:9/"), "repositoryClaim": null});
    let plan = successor(ns, "game").target(&nowhere);
    ns.create(&objects(&plan));
    let game = Server::of(ns, &plan.workload);
    ns.target_says("game", "MayStart", "Connection refused");
    assert_eq!(game.count("started"), 0);
    game.retarget(&json!({"restoreIfEmpty": false}));
    game.wait_for_start(1);
}

fn a_server_that_has_files_needs_no_secret_to_start_and_an_empty_one_names_it(ns: &Namespace) {
    let flawed = json!({"restoreIfEmpty": true, "repositorySecret": "absent"});
    let mut has_files = ns.server("old").asleep().target(&flawed);
    has_files.workload["spec"]["replicas"] = json!(1);
    for plan in [&has_files, &ns.server("new").target(&flawed)] {
        ns.create(&objects(plan));
    }
    Server::of(ns, &has_files.workload).wait_for_start(1);
    ns.target_says("new", "MayStart", "the Secret absent");
}

fn a_clone_is_one_resource_and_a_dry_run_changes_nothing(ns: &Namespace) {
    let point = lost_server(ns);
    let shared = json!({"repositoryClaim": "old-repository"});
    let game = ns.server("staging").target(&shared).create();
    game.write("world/level.txt", "its own");

    let rehearsal = json!({"from": "survival", "dryRun": true});
    let status = game.start("Restore", "dry", &rehearsal).succeeds();
    assert_eq!(status["point"], point);
    assert!(
        status["changes"]
            .to_string()
            .contains("write world/level.txt")
    );
    assert!(text(&condition(&status, "Complete")["message"]).contains("would stop the server"));
    assert_eq!(game.read("world/level.txt").unwrap(), "its own");
    assert_eq!(game.events(""), ["started at turn 0"]);
    assert_eq!(
        fs::read_dir(ns.folder("old-repository").join("snapshots"))
            .unwrap()
            .count(),
        1
    );

    let unknown = game.start("Restore", "typo", &json!({"from": "survivor"}));
    unknown.fails_with("no good point");
    let status = game
        .start("Restore", "clone", &json!({"from": "survival"}))
        .succeeds();
    assert!(status["safetyPoint"].is_string());
    game.wait_for_start(2);
    assert_eq!(game.read("world/level.txt").unwrap(), "precious");
}
