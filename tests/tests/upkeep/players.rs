//! `schedule.whilePlaying` and `schedule.waitForEmpty`, as the service follows them.

use savepoint_tests::{Sandbox, Signal, wait_for};
use serde_json::Value;

use crate::webhook::webhook;
use crate::{ids, server};

/// The file `players` says how many are on. Each hook logs its name, and fails if there is a file
/// `NAME-fails`.
pub fn game(rest: &str) -> Sandbox {
    let sandbox = server(&format!(
        "{rest}
hooks:
  players: [{{exec: [./hook, players]}}]
  announce: [{{exec: [./hook, announce, '${{MESSAGE}}']}}]
  before: [{{exec: [./hook, before]}}]
  status: [{{exec: [cat, runs]}}]
  stop: [{{exec: [./hook, stop]}}]
  start: [{{exec: [./hook, start]}}]"
    ));
    sandbox.write_script(
        "hook",
        r#"[ $1 != players ] || cat players
echo "$@" >>log
case $1 in stop) echo stopped >runs ;; start) echo running >runs ;; esac
[ ! -e $1-fails ]"#,
    );
    sandbox.write("runs", "running");
    sandbox.write("log", "");
    set_players(&sandbox, 0);
    sandbox
}

/// By a rename, so that no look finds the file empty.
pub fn set_players(sandbox: &Sandbox, players: u32) {
    sandbox.write("next", players.to_string());
    sandbox.run("mv next players").ok();
}

pub fn calls(sandbox: &Sandbox, hook: &str) -> usize {
    let log = sandbox.read("log");
    log.lines().filter(|line| line.starts_with(hook)).count()
}

fn await_looks(sandbox: &Sandbox, more: usize) {
    let wanted = calls(sandbox, "players") + more;
    wait_for("more looks", || calls(sandbox, "players") >= wanted);
}

fn record(sandbox: &Sandbox) -> Value {
    sandbox.savepoint("health --json").run().json()
}

#[test]
fn points_are_made_only_during_play_and_once_after_it_whatever_fails_in_between() {
    let (url, posts) = webhook(0);
    let sandbox = game(&format!(
        "schedule: {{cron: '0 0 29 2 *', whilePlaying: '* * * * * *'}}\nmonitor: {{webhook: '{url}'}}"
    ));
    let mut service = sandbox.savepoint("run").spawn();
    await_looks(&sandbox, 3);
    assert_eq!((calls(&sandbox, "before"), ids(&sandbox).len()), (0, 0));
    assert!(posts.lock().unwrap().is_empty() && record(&sandbox)["lastBackup"].is_null());

    set_players(&sandbox, 2);
    wait_for("a point", || service.stderr().contains("saved point"));
    sandbox.write("before-fails", "");
    wait_for("a failure", || service.stderr().contains("backup failed"));
    set_players(&sandbox, 0);
    await_looks(&sandbox, 2);
    service.signal(Signal::TERM);
    service.wait().exits(0);

    sandbox.remove("before-fails");
    let before = ids(&sandbox).len();
    let service = sandbox.savepoint("run").spawn();
    wait_for("the last point", || {
        service.stderr().contains("saved point")
    });
    await_looks(&sandbox, 3);
    assert_eq!(ids(&sandbox).len(), before + 1);

    sandbox.write("players-fails", "");
    wait_for("a point in doubt", || ids(&sandbox).len() > before + 1);
    assert!(service.stderr().contains("cannot be counted"));
}

fn stopping(wait: &str) -> Sandbox {
    let sandbox = game(&format!(
        "consistency: stopped\nallowStop: true\nstopWarning: 1s\nschedule: {{cron: '* * * * * *', waitForEmpty: {wait}}}"
    ));
    set_players(&sandbox, 2);
    sandbox
}

#[test]
fn a_scheduled_stop_waits_for_an_empty_server_and_holds_up_no_backup_by_hand() {
    let sandbox = stopping("90s");
    let service = sandbox.savepoint("run").spawn();
    wait_for("the wait", || {
        service.stderr().contains("waits for the players")
    });
    await_looks(&sandbox, 1);
    assert_eq!(calls(&sandbox, "before"), 0);
    sandbox.backup();
    assert_eq!(calls(&sandbox, "stop"), 1);

    set_players(&sandbox, 0);
    wait_for("a point", || service.stderr().contains("saved point"));
    assert!(!service.stderr().contains("waits no longer"));
}

#[test]
fn a_scheduled_stop_goes_ahead_with_a_countdown_when_its_time_is_up() {
    let sandbox = stopping("2s");
    let service = sandbox.savepoint("run").spawn();
    wait_for("a point", || service.stderr().contains("saved point"));
    let said = service.stderr();
    assert!(said.contains("waits for the players") && said.contains("waits no longer"));
    let log = sandbox.read("log");
    let (before_stop, _) = log.split_once("\nstop").unwrap();
    assert!(before_stop.contains("The server stops for a backup in 1 second"));
}
