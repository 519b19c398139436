//! Servers that are neither plainly running nor plainly stopped.

use rustix::process::{Pid, kill_process};
use savepoint_tests::{Sandbox, Signal, TWO_VOLUMES, wait_for};

use crate::game::*;

/// A container whose status is the file `container`. Its hooks are `lines`, with `<STATE>` for
/// steps that put it in that state.
fn container(settings: &str, lines: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("container", "running 10:00 0");
    sandbox.write_script("become", r#"echo "$*" >next; mv next container"#);
    let hooks = lines.join("\n  ");
    let hooks = hooks
        .replace('<', "[{exec: [./become, '")
        .replace('>', "']}]");
    sandbox.target(&format!(
        "{TWO_VOLUMES}{settings}\nhooks:\n  status: [{{exec: [cat, container]}}]\n  {hooks}"
    ));
    sandbox
}

fn state(sandbox: &Sandbox) -> String {
    sandbox.read("container").trim().to_owned()
}

#[test]
fn a_quiesce_that_freezes_the_container_is_no_restart() {
    let thaw = "unquiesce: <running 10:00 0>";
    let same = container(STRICT, &["quiesce: <paused 10:00 0>", thaw]);
    assert_eq!(label(&same.backup())[0], "application-consistent");
    let other = container(STRICT, &["quiesce: <paused 11:00 0>", thaw]);
    other.savepoint("backup").exits(21).says("restarted");
}

#[test]
fn a_container_that_was_found_paused_gets_no_hook() {
    let hooks = ["quiesce: <asked>", "unquiesce: <asked>"];
    let sandbox = container("", &hooks);
    sandbox.write("container", "paused 10:00 0");
    sandbox.savepoint("backup").ok().says("frozen");
    let strict = sandbox.savepoint("backup --consistency application-consistent");
    strict.exits(21).says("frozen");
    assert_eq!(state(&sandbox), "paused 10:00 0");
}

#[test]
fn a_suspended_game_is_backed_up_as_it_is_and_a_stale_mark_changes_nothing() {
    let game = Game::new("builtin", "", ALL);
    game.write("data/world/.paused", "");
    assert_eq!(label(&game.backup())[0], "application-consistent");
    game.forget_events();
    let pid = Pid::from_raw(game.pid().unwrap()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    let backup = game.savepoint("backup --json").run();
    kill_process(pid, Signal::CONT).unwrap();
    let point = backup.exits(0).says("frozen").json();
    assert_eq!(label(&point)[0], "best-effort");
    assert_eq!((game.commands(), game.debt()), (vec![], None));
}

#[test]
fn a_game_without_save_off_is_owed_no_save_on() {
    let game = Game::new("builtin", "", ALL);
    game.misbehave("unknown-command");
    game.savepoint("backup").exits(1).says("skipQuiesce");
    game.savepoint("recover --check").ok();

    game.behave("unknown-command");
    let half = "quiesce: [{rcon: save-off}, {rcon: save-al}]";
    game.configure("", &[half, "unquiesce: [{rcon: save-onn}]"]);
    game.savepoint("backup").exits(22);
    assert!(!game.is_saving() && game.debt().is_some());
}

#[test]
fn a_process_that_was_never_paused_is_owed_nothing() {
    let hooks = [
        "quiesce: <running 10:00 0>",
        "unquiesce: [{exec: ['false']}]",
    ];
    let sandbox = container("", &hooks);
    sandbox.savepoint("backup").exits(22);
    sandbox.write("container", "running 11:00 0");
    sandbox.savepoint("recover").ok();
}

#[test]
fn a_suspended_command_keeps_no_server_down_past_max_pause() {
    let hooks = ["stop: <exited 10:00 0>", "start: <running 10:00 0>"];
    let sandbox = container(STOPPED, &hooks);
    sandbox.backup();
    sandbox.write("data/world/level.dat", "played on");
    sandbox.write(
        "target.yaml",
        sandbox.read("target.yaml") + "\nmaxPause: 5s",
    );
    for (command, step) in [
        ("backup", "debt.stopped"),
        ("restore latest --yes --no-safety-point", "debt.stopped"),
        ("restore latest --yes", "restore.ready"),
    ] {
        let running = sandbox.savepoint(command).frozen_at(step);
        assert_eq!(state(&sandbox), "exited 10:00 0");
        wait_for("the start", || state(&sandbox).starts_with("running"));
        // Even if it is down again by now, what the command knows of the files is stale.
        wait_for("the watchdog to be done", || {
            let mut folders = std::fs::read_dir(sandbox.path("state")).unwrap().flatten();
            folders.all(|folder| !folder.path().join("debt.json").exists())
        });
        sandbox.write("container", "exited 10:00 0");
        running.resume().exits(1).says("maxPause");
        sandbox.write("container", "running 10:00 0");
    }
    assert_eq!(sandbox.read("data/world/level.dat"), "played on");
    let kinds = sandbox
        .points()
        .into_iter()
        .map(|mut point| point["manifest"]["kind"].take());
    assert_eq!(Vec::from_iter(kinds), ["backup", "safety"]);
}

#[test]
fn a_pid_that_a_stopped_server_keeps_is_no_exit_code() {
    let sandbox = container(STOPPED, &["stop: <stopped 57>", "start: <running 58>"]);
    sandbox.write("container", "running 57");
    assert_eq!(label(&sandbox.backup())[0], "stopped");
}

#[test]
fn a_server_that_would_not_start_can_be_restored() {
    let start =
        "start: [{exec: [grep, -q, level, data/world/level.dat]}, {exec: [./become, running]}]";
    let sandbox = container(STOPPED, &["stop: <exited 0>", start]);
    let good = sandbox.backup();
    sandbox.write("data/world/level.dat", "corrupt");
    sandbox.savepoint("backup").exits(22);
    let restore = sandbox.savepoint("restore --yes");
    restore.arg(good["id"].as_str().unwrap()).ok();
    assert_eq!(state(&sandbox), "running");
}

#[test]
fn a_server_that_somebody_else_is_stopping_is_awaited_and_stays_down() {
    let sandbox = container("", &["stop: <asked>", "start: <asked>"]);
    sandbox.backup();
    sandbox.write("container", "deactivating");
    sandbox.write_script("status", "cat container; ./become inactive");
    sandbox.edit_target("cat, container", "./status");
    sandbox.savepoint("doctor").run().says("it is stopped");
    sandbox.write("container", "deactivating");
    sandbox.savepoint("restore latest --yes").ok();
    assert_eq!(state(&sandbox), "inactive");
}
