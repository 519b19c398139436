//! When the webhook hears, and in which format.

use std::net::TcpListener;

use savepoint_tests::{Signal, wait_for};

use crate::server;
use crate::webhook::webhook;

const FAILS_ON_REQUEST: &str = "hooks: {before: [{exec: [test, '!', -e, broken]}]}";

#[test]
fn on_failure_tells_of_trouble_and_once_of_its_end_whoever_backs_up() {
    // The second is what a tool of YAML 1.1 makes of the first.
    for key in ["on", "true"] {
        let (url, posts) = webhook(0);
        let sandbox = server(&format!(
            "{FAILS_ON_REQUEST}\nschedule: {{cron: '* * * * * *'}}\nmonitor: {{webhook: '{url}', failureSuffix: /fail, {key}: failure}}"
        ));
        sandbox.backup();
        sandbox.write("broken", "");
        sandbox.savepoint("backup").exits(1);
        sandbox.remove("broken");
        let mut service = sandbox.savepoint("run").spawn();
        wait_for("three backups", || {
            service.has_ended() || service.stderr().matches("saved point").count() >= 3
        });
        let posts = posts.lock().unwrap();
        let paths = Vec::from_iter(posts.iter().map(|(path, _)| path.as_str()));
        assert_eq!(paths, ["/secret-token/fail", "/secret-token"]);
        let relief = posts[1].1["content"].as_str().unwrap();
        assert!(relief.starts_with("survival: backup is well again"));
    }
}

#[test]
fn ntfy_gets_a_title_a_priority_a_tag_and_the_token() {
    let (url, posts) = webhook(0);
    let sandbox = server(&format!(
        "{FAILS_ON_REQUEST}\nmonitor: {{webhook: '{url}', format: ntfy, tokenEnv: NTFY_TOKEN}}"
    ));
    let backup = || sandbox.savepoint("backup").env("NTFY_TOKEN", "tk_1\r\n");
    backup().ok();
    sandbox.write("broken", "");
    assert!(!backup().exits(1).stderr.contains("tk_1"));
    let without = sandbox.savepoint("backup");
    without.exits(1).says("NTFY_TOKEN, which is not set");
    let posts = posts.lock().unwrap();
    let expected = [
        ("saved point", "succeeded", "low", "white_check_mark"),
        ("the before hook", "FAILED", "high", "rotating_light"),
    ];
    assert_eq!(posts.len(), expected.len());
    for ((_, post), (start, verb, priority, tag)) in posts.iter().zip(expected) {
        assert!(post["text"].as_str().unwrap().starts_with(start), "{post}");
        for line in [
            format!("title: survival: backup {verb}"),
            format!("priority: {priority}"),
            format!("tags: {tag}"),
            "authorization: Bearer tk_1".into(),
        ] {
            assert!(
                post["head"].as_array().unwrap().contains(&line.into()),
                "{post}"
            );
        }
    }
}

#[test]
fn the_end_of_trouble_is_owed_until_it_is_delivered_and_an_interruption_is_no_trouble() {
    let (url, posts) = webhook(0);
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    let sandbox = server(&format!(
        "{FAILS_ON_REQUEST}\nmonitor: {{webhookEnv: HOOK, on: failure}}"
    ));
    let backup = |url: &str| sandbox.savepoint("backup").env("HOOK", url);
    let mut interrupted = backup(&url).frozen_at("capture.live");
    interrupted.signal(Signal::TERM);
    interrupted.resume().exits(1);
    sandbox.write("broken", "");
    backup(&url).exits(1);
    sandbox.remove("broken");
    backup("").ok().says("is not told");
    let down = backup(&format!("http://{}/", closed.unwrap()));
    down.ok().says("was not reached");
    backup(&url).ok();
    backup(&url).ok();
    let posts = posts.lock().unwrap();
    let heard = Vec::from_iter(posts.iter().map(|(_, body)| body["succeeded"] == true));
    assert_eq!(heard, [false, true]);
}
