//! `status`, `health` and the webhook tell of all work, whoever started it.

use jiff::{SignedDuration, Timestamp};
use savepoint_tests::{Sandbox, id, wait_for};

use crate::suspect::world;
use crate::webhook::webhook;
use crate::{VOLUMES, server};

fn concerns(sandbox: &Sandbox) -> String {
    sandbox.savepoint("status").json()["servers"][0]["concerns"].to_string()
}

#[test]
fn a_backup_or_verification_that_fails_by_hand_shows_until_one_succeeds() {
    let sandbox = server("");
    sandbox.backup();
    sandbox
        .savepoint("backup")
        .fault("fail:capture.live")
        .exits(1);
    assert!(concerns(&sandbox).contains("the last backup failed"));
    sandbox.savepoint("health").exits(1);
    sandbox.savepoint("-r elsewhere backup --init").ok();
    assert!(concerns(&sandbox).contains("the last backup failed"));
    sandbox.backup();
    assert_eq!(concerns(&sandbox), "[]");

    sandbox.run("mv repo/data lost").ok();
    sandbox.mkdir("repo/data");
    sandbox.savepoint("verify").exits(1);
    sandbox.remove("repo/data");
    sandbox.run("mv lost repo/data").ok();
    sandbox.savepoint("verify latest").ok();
    assert!(concerns(&sandbox).contains("the last verify failed"));
    sandbox.savepoint("health").exits(1);
    sandbox.savepoint("verify").ok();
    sandbox.savepoint("health").ok();
}

#[test]
fn the_webhook_hears_of_a_backup_by_hand_and_of_a_suspect_one_after_a_429() {
    let (url, posts) = webhook(1);
    let sandbox = world(&format!(
        "monitor: {{webhook: '{url}?a=1', failureSuffix: /fail}}"
    ));
    let good = sandbox.backup();
    sandbox.remove("data/world/region");
    sandbox.backup();
    let posts = posts.lock().unwrap();
    let paths = Vec::from_iter(posts.iter().map(|(path, _)| path.as_str()));
    assert_eq!(paths, ["/secret-token?a=1", "/secret-token/fail?a=1"]);
    let body = &posts[1].1;
    assert_eq!(body["suspect"][0]["code"], "shrunk");
    assert_eq!(body["lastGoodPoint"], good["id"]);
    assert!(body["content"].as_str().unwrap().contains(&id(&good)[..12]));
}

#[test]
fn the_service_forgets_its_last_point_with_the_repository_that_held_it() {
    let yearly = "schedule: {cron: '0 0 1 1 *'}";
    let sandbox = server(yearly);
    let point = sandbox.backup();
    sandbox.savepoint("-r empty init").ok();
    let _service = sandbox.savepoint("run").spawn();
    let health = || sandbox.savepoint("health --json").run();
    wait_for("the service", || health().status.success());
    assert_eq!(health().json()["lastPoint"]["id"], point["id"]);

    let edited = format!("name: survival\nrepository: empty\n{VOLUMES}\n{yearly}");
    sandbox.write("target.yaml", edited);
    assert!(health().json()["lastPoint"].is_null());
    wait_for("the new record", || !health().json()["since"].is_null());
    assert!(health().json()["lastPoint"].is_null());
}

#[test]
fn a_scheduled_backup_that_failed_is_planned_again_soon() {
    let failing = "hooks: {flush: [{exec: ['false']}]}";
    let sandbox = server(&format!("{failing}\nschedule: {{cron: '* * * * * *'}}"));
    let service = sandbox.savepoint("run").spawn();
    wait_for("a failure", || concerns(&sandbox).contains("failed"));
    drop(service);
    let far = Timestamp::now() + SignedDuration::from_hours(100 * 24);
    let cron = far.strftime("0 0 1 %-m *");
    sandbox.target(&format!("{VOLUMES}\nschedule: {{cron: '{cron}'}}"));
    let next = sandbox.savepoint("status").json()["servers"][0]["nextRun"].take();
    let next: Timestamp = serde_json::from_value(next).unwrap();
    assert!(next < Timestamp::now() + SignedDuration::from_hours(7));
}
