//! `savepoint run` with one target.

use rustix::process::Signal;
use savepoint_tests::{project_root, wait_for};

use crate::webhook::webhook;
use crate::{VOLUMES, ids, server};

#[test]
fn the_service_recovers_backs_up_forgets_verifies_and_tells_when_backups_stop() {
    let (url, posts) = webhook(0);
    let every_second = "{cron: '* * * * * *'}";
    let rest = format!(
        "schedule: {{cron: '*/2 * * * * *'}}\nretention: {{keepLast: 2, keepSafety: 0h}}\nverification: {{schedule: {every_second}}}\nmonitor: {{webhookEnv: HOOK, failureSuffix: /fail, maxAge: 1h}}"
    );
    let sandbox = server(&rest);
    sandbox.backup();
    sandbox.write("data/world/level.dat", "later");
    sandbox.restore("latest").killed_at("restore.swap");
    sandbox.savepoint("health").exits(1).says("never run");
    sandbox.savepoint("run").exits(2).says("HOOK");

    let mut service = sandbox.savepoint("run").env("HOOK", &url).spawn();
    let heard = |path: &str| {
        posts
            .lock()
            .unwrap()
            .iter()
            .filter(|(at, body)| at == path && body["job"] == "backup")
            .count()
    };
    wait_for("three backups", || heard("/secret-token") >= 3);
    assert_eq!(sandbox.read("data/world/level.dat"), "level");
    wait_for("a verification", || {
        sandbox.savepoint("health").json()["upkeep"]["verify"]["succeeded"] == true
    });

    sandbox.run("mv data/extra data/unmounted").ok();
    wait_for("a failure", || heard("/secret-token/fail") >= 1);
    wait_for("the retention", || ids(&sandbox).len() == 2);
    sandbox.savepoint("health").ok();

    sandbox.target(&format!(
        "{VOLUMES}\n{}",
        rest.replace("maxAge: 1h", "maxAge: 1ms")
            .replace("keepLast: 2", "keepLast: 9")
    ));
    wait_for("the failure to be recorded", || {
        sandbox
            .savepoint("health")
            .exits(1)
            .stderr
            .contains("does not exist")
    });

    sandbox.run("mv data/unmounted data/extra").ok();
    wait_for("the edited retention to be followed", || {
        ids(&sandbox).len() >= 5
    });

    service.signal(Signal::TERM);
    assert!(!service.wait().exits(0).stderr.contains("secret-token"));
}

#[test]
fn the_examples_target_files_are_valid_and_schedule_everything() {
    let sandbox = server("");
    for example in ["compose", "systemd"] {
        let text =
            std::fs::read_to_string(project_root().join(format!("examples/{example}/target.yaml")))
                .unwrap();
        assert!(
            ["schedule:", "retention:", "verification:"]
                .iter()
                .all(|key| text.contains(key))
        );
        sandbox.write("example.yaml", text);
        sandbox.write("password", savepoint_tests::PASSWORD);
        sandbox
            .savepoint_without_target("-f example.yaml -r repo list")
            .ok();
    }
}

#[test]
fn backups_that_take_longer_than_their_interval_leave_turns_for_the_chores() {
    let always = "schedule: {cron: '* * * * * *'}";
    let slow = "hooks: {flush: [{exec: [sleep, '1']}]}";
    let sandbox = server(&format!("{always}\n{slow}\nverification: {{{always}}}"));
    let service = sandbox.savepoint("run").spawn();
    wait_for("a verification", || service.stderr().contains("verify: "));
    assert!(service.stderr().contains("backup: saved point"));
}

#[test]
fn a_webhook_that_is_added_while_the_service_runs_is_called_and_outlasts_a_bad_edit() {
    let always = "schedule: {cron: '* * * * * *'}";
    let sandbox = server(always);
    let service = sandbox.savepoint("run").spawn();
    wait_for("a backup", || service.stderr().contains("saved point"));
    let (url, posts) = webhook(0);
    sandbox.target(&format!(
        "{VOLUMES}\n{always}\nmonitor: {{webhook: '{url}'}}"
    ));
    wait_for("a post", || !posts.lock().unwrap().is_empty());
    assert_eq!(posts.lock().unwrap()[0].1["job"], "backup");

    sandbox.target(&format!(
        "{VOLUMES}\n{always}\nmonitor: {{webhookEnv: NOT_SET}}"
    ));
    wait_for("a warning", || service.stderr().contains("NOT_SET"));
    posts.lock().unwrap().clear();
    wait_for("another post", || !posts.lock().unwrap().is_empty());
}
