//! One BackupPolicy for many servers.

use savepoint_cluster_tests::{Case, Namespace, Operation, Server, cases, merge, text};
use savepoint_tests::{Cmd, PASSWORD, project_root, tool};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![
        a_shared_repository_is_pruned_once,
        a_policy_yields_to_annotations_and_to_written_targets_and_counts_them,
        each_server_gets_a_repository_that_stock_restic_opens_and_that_outlives_the_policy,
    ]
}

/// A sleeping server with no target, and the template that its target would have made.
fn server<'a>(ns: &'a Namespace, name: &str, workload: &Value) -> (Server<'a>, Value) {
    let mut plan = ns.server(name).asleep();
    merge(
        &mut plan.workload,
        &json!({"metadata": {"labels": {"fleet": "yes"}}}),
    );
    merge(&mut plan.workload, workload);
    let template = plan.take_template();
    (plan.create(), template)
}

fn policy(mut template: Value, patch: &Value) -> Value {
    merge(&mut template, patch);
    json!({"selector": {"matchLabels": {"fleet": "yes"}}, "template": template})
}

fn setting(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {format!("target.savepoint.dev/{key}"): value}}})
}

fn a_policy_yields_to_annotations_and_to_written_targets_and_counts_them(ns: &Namespace) {
    let spec = |name| ns.get("backuptargets", name)["spec"].take();
    let (_, template) = server(ns, "plain", &json!({}));
    let own = json!({"repositoryClaim": "$(WORKLOAD)-repository", "maxPause": "1m"});
    ns.create_policy("all", &policy(template.clone(), &own));
    ns.policy_counts("all", [1, 0, 0]);
    assert_eq!(spec("plain")["repositoryClaim"], "plain-repository");
    assert_eq!(spec("plain")["profile"], Value::Null);

    let mut known = ns.server("known").workload["spec"]["template"].take();
    known["spec"]["containers"][0]["image"] =
        json!("registry.example/itzg/minecraft-server:java21");
    server(ns, "known", &json!({"spec": {"template": known}}));
    server(ns, "own", &setting("maxPause", "2m"));
    server(ns, "typo", &setting("maxPuase", "2m"));
    let mut bare = ns.server("bare").asleep().workload;
    bare["metadata"]["labels"] = json!({"fleet": "yes"});
    bare["spec"]["template"]["spec"] = json!({"containers": [{"name": "web", "image": "none"}]});
    ns.create(&bare);
    let status = ns.policy_counts("all", [3, 1, 1]);
    assert_eq!(
        status["reasons"],
        json!({"BadAnnotation": 1, "NoClaims": 1})
    );
    assert!(text(&status["exceptions"][0]["message"]).contains("maxPause"));
    assert_eq!(spec("known")["profile"], "minecraft-java");
    assert_eq!(
        [&spec("plain")["maxPause"], &spec("own")["maxPause"]],
        ["1m", "2m"]
    );

    // A mistake leaves the target that was there as it was.
    ns.change("statefulsets", "own", &setting("retention", "[oops"));
    ns.policy_counts("all", [2, 2, 1]);
    assert_eq!(spec("own")["maxPause"], "2m");
    ns.change("statefulsets", "own", &setting("retention", "keepLast: 3"));
    ns.wait_for("the new retention", || {
        spec("own")["retention"]["keepLast"] == 3
    });

    let mut written = ns.server("known").target;
    written["metadata"]["name"] = json!("by-hand");
    ns.create(&written);
    ns.change(
        "backuptargets",
        "plain",
        &json!({"spec": {"maxPause": "9m"}}),
    );
    ns.kubectl("delete statefulset typo").ok();
    let status = ns.policy_counts("all", [1, 0, 3]);
    assert_eq!(status["reasons"], json!({"HandWritten": 2, "NoClaims": 1}));
    ns.wait_for("the policy's target to go", || spec("known").is_null());

    let spec_of_all = json!({"selector": {}, "template": {"name": "$(WORKLOAD)"}});
    let sharing = Operation::object("BackupPolicy", "sharing", &spec_of_all);
    ns.with_objects("create --dry-run=server", &sharing)
        .exits(1)
        .says("cannot share a name");
    ns.create_policy("younger", &policy(template, &json!({})));
    assert_eq!(
        ns.policy_counts("younger", [0, 0, 4])["reasons"]["OtherPolicy"],
        4
    );
    ns.kubectl(&format!("delete sppolicy {0}-younger {0}-all", ns.name))
        .ok();
    ns.wait_for("its last target to go", || spec("own").is_null());
    assert_eq!(spec("plain")["maxPause"], "9m");
}

fn each_server_gets_a_repository_that_stock_restic_opens_and_that_outlives_the_policy(
    ns: &Namespace,
) {
    let (first, template) = server(ns, "first", &json!({}));
    let (second, _) = server(ns, "second", &json!({}));
    let each = json!({"repositoryPerServer": true, "initRepository": true});
    ns.create_policy("all", &policy(template, &each));
    ns.policy_counts("all", [2, 0, 0]);
    first.write("world/level.txt", "of the first");
    for backup in [first.backup("first"), second.backup("second")] {
        backup.succeeds();
    }
    let name = |server: &Server| format!("{}.{}", ns.name, server.name);
    let clone = json!({"from": name(&first), "noSafetyPoint": true});
    second.start("Restore", "clone", &clone).succeeds();
    assert_eq!(second.read("world/level.txt").unwrap(), "of the first");

    ns.kubectl(&format!("delete sppolicy {}-all", ns.name)).ok();
    ns.wait_for("the targets to go", || ns.list("backuptargets").is_empty());
    let manual = std::fs::read_to_string(project_root().join("docs/fleets.md")).unwrap();
    let recipe = manual
        .lines()
        .find(|line| line.contains("openssl dgst"))
        .unwrap();
    let restic = |server: &Server, password_of: &Server| {
        let script = format!("{recipe}\n\"$0\" snapshots --json --no-cache");
        Cmd::new("sh")
            .args(["-c", &script])
            .arg(tool("restic"))
            .env("SERVER", name(password_of))
            .env("SHARED_PASSWORD", PASSWORD)
            .env(
                "RESTIC_REPOSITORY",
                first.folder("repository").join(name(server)),
            )
    };
    for server in [&first, &second] {
        let snapshots = restic(server, server).json();
        assert_eq!(snapshots.as_array().unwrap().len(), 1);
        assert_eq!(snapshots[0]["hostname"], name(server));
    }
    restic(&first, &second).exits(12);
}

fn a_shared_repository_is_pruned_once(ns: &Namespace) {
    let (first, template) = server(ns, "first", &json!({}));
    let (second, _) = server(ns, "second", &json!({}));
    first.savepoint("init").ok();
    let retention = json!({"retention": {"keepLast": 1, "prune": {"cron": "0 0 1 1 *"}}});
    ns.create_policy("all", &policy(template, &retention));
    let status = |name| ns.target_status(name);
    for server in [&first, &second] {
        server.backup(&server.name).succeeds();
    }
    ns.wait_for("both to know their repository", || {
        status("first")["repository"].is_string()
            && status("first")["repository"] == status("second")["repository"]
    });
    let long_ago =
        json!({"time": "2001-01-01T00:00:00Z", "succeeded": true, "message": "long ago"});
    for name in ["second", "first"] {
        let overdue = json!({"status": {"upkeep": {"prune": long_ago}}});
        ns.change("backuptargets", &format!("{name}/status"), &overdue);
    }
    let has_pruned = |name| status(name)["upkeep"]["prune"] != long_ago;
    ns.wait_for("the first to prune", || has_pruned("first"));
    assert_eq!(status("first")["upkeep"]["prune"]["succeeded"], true);
    // A Job of the second has come and gone, and would have pruned if that were its part.
    let forgot = status("second")["upkeep"]["forget"].take();
    second.backup("again").succeeds();
    ns.wait_for("the second to forget", || {
        status("second")["upkeep"]["forget"] != forgot
    });
    assert!(!has_pruned("second"));

    ns.kubectl("delete statefulset first").ok();
    ns.wait_for("the second to take over", || has_pruned("second"));
}
