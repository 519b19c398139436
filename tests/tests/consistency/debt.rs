//! Saving is turned on again, whatever fails and whoever dies.

use std::collections::BTreeMap;

use rustix::process::kill_process;
use savepoint_tests::{FullDisk, Signal, share_steps, wait_for, with_both_engines};

use crate::game::*;

with_both_engines!(
    a_kill_at_any_step_is_followed_by_save_on,
    a_failure_at_any_step_is_followed_by_save_on
);

/// Injects the fault at each step of a backup. Returns the steps at which the game had been paused,
/// in their order.
pub fn fault_every_step(
    engine: &str,
    settings: &str,
    action: &str,
    pausing_command: &str,
) -> Vec<String> {
    let shares = share_steps(|steps| {
        let game = Game::new(engine, settings, ALL);
        let mut paused_at = Vec::new();
        for number in steps {
            game.forget_events();
            let outcome = match (engine, action) {
                ("builtin", "fail") => game.in_process().with(FullDisk::at(number)).backup(),
                _ => game
                    .savepoint("backup")
                    .fault(&format!("{action}:{number}"))
                    .run(),
            };
            game.await_resume();
            let Some((_, rest)) = outcome
                .stderr
                .split_once(&format!("injected fault at step {number}: "))
            else {
                outcome.exits(0);
                break;
            };
            if game.saw(pausing_command) {
                paused_at.push((number, rest.lines().next().unwrap().to_owned()));
            }
        }
        paused_at
    });
    let in_order = BTreeMap::from_iter(shares.concat());
    let paused_at = Vec::from_iter(in_order.into_values());
    assert!(
        paused_at.iter().any(|step| step == "capture.cut"),
        "{paused_at:?}"
    );
    paused_at
}

fn a_kill_at_any_step_is_followed_by_save_on(engine: &str) {
    fault_every_step(engine, "", "kill", "rcon save-off");
}

fn a_failure_at_any_step_is_followed_by_save_on(engine: &str) {
    fault_every_step(engine, "", "fail", "rcon save-off");
}

#[test]
fn the_pause_does_not_wait_for_the_repository() {
    let steps = fault_every_step("builtin", "", "fail", "rcon save-off");
    let resume = steps.iter().position(|step| step == "debt.pay").unwrap();
    let is_local = |step: &String| {
        ["hook.", "capture.", "debt.", "spool."]
            .iter()
            .any(|kind| step.starts_with(kind))
    };
    assert!(steps[..resume].iter().all(is_local), "{steps:?}");
    assert!(!steps[resume..].iter().all(is_local), "{steps:?}");
}

#[test]
fn changes_that_overflow_the_spool_are_still_captured() {
    let game = Game::new("builtin", STRICT, ALL);
    let point = game
        .savepoint("backup")
        .env("SAVEPOINT_TEST_SPOOL_BYTES", "0")
        .json();
    assert!(game.is_whole(&point));
}

#[test]
fn a_signal_in_the_pause_resumes_the_game_and_does_not_end_the_watchdog() {
    let game = Game::new("builtin", "", ALL);
    for signal in [Signal::INT, Signal::TERM] {
        let mut backup = game.savepoint("backup").frozen_at("hook.quiesce");
        backup.signal(signal);
        backup.resume().exits(1);
        game.assert_resumed();
    }
    let backup = game.savepoint("backup").frozen_at("capture.cut");
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        kill_process(game.watchdog(), signal).unwrap();
    }
    assert!(!game.is_saving());
    drop(backup);
    game.await_resume();
    assert!(game.points().is_empty());
}

#[test]
fn the_resume_comes_after_a_pausing_step_that_was_in_flight() {
    let game = Game::new("builtin", "", &[]);
    for (hooks, command) in [
        (ALL, "rcon save-off"),
        (&[AGENT][..], "agent POST /quiesce"),
    ] {
        game.configure("", hooks);
        game.misbehave("hold-save-off");
        let backup = game.savepoint("backup").spawn();
        wait_for(command, || game.saw(command));
        game.forget_events();
        drop(backup);

        let next = game.savepoint("recover").spawn();
        wait_for("the next command to wait", || {
            next.stderr().contains("waiting for the watchdog")
        });
        assert_eq!(game.commands(), [""; 0]);
        game.behave("hold-save-off");
        next.wait().exits(0);
        assert!(game.saw("saving is off"));
        game.assert_resumed();
    }
}

/// Leaves the game paused, with nobody to resume it.
pub fn kill_mover_and_watchdog(game: &Game) {
    let backup = game.savepoint("backup").frozen_at("capture.cut");
    game.kill_watchdog();
    drop(backup);
    game.savepoint("recover --check").exits(22);
    game.forget_events();
}

#[test]
fn the_next_command_pays_when_mover_and_watchdog_both_died() {
    let game = Game::new("builtin", "", ALL);
    kill_mover_and_watchdog(&game);
    assert!(!game.debt().unwrap().to_string().contains(RCON_PASSWORD));
    game.backup();
    assert_eq!(
        game.commands(),
        [&["rcon save-on"][..], &FULL_SEQUENCE].concat()
    );
    game.savepoint("recover --check").ok();
}

#[test]
fn a_debt_is_paid_after_the_volumes_and_hooks_were_edited() {
    let game = Game::new("builtin", "", ALL);
    game.write("data/other/file", "");
    for volume in ["data/world", "data/other"] {
        game.configure("", ALL);
        kill_mover_and_watchdog(&game);
        game.target(&format!("volumes: [{{name: only, path: {volume}}}]"));
        game.savepoint("recover").ok();
        assert_eq!(game.commands(), ["rcon save-on"]);
        game.assert_resumed();
    }
}

#[test]
fn a_repaired_hook_pays_what_the_broken_one_could_not() {
    let game = Game::new("builtin", "", &[QUIESCE, "unquiesce: [{rcon: save-onn}]"]);
    game.savepoint("backup").exits(22);
    game.edit_target("save-onn", "save-on");
    game.savepoint("recover").ok();
    game.assert_resumed();
}

#[test]
fn a_stopped_server_is_owed_no_save_on() {
    let game = Game::new("builtin", "", ALL);
    kill_mover_and_watchdog(&game);
    game.stop();
    assert_eq!(label(&game.backup()), ["stopped", "already-stopped"]);
    assert_eq!((game.commands(), game.debt()), (vec![], None));
}

#[test]
fn the_mover_resumes_the_game_itself_when_only_the_watchdog_died() {
    let game = Game::new("builtin", STRICT, ALL);
    let backup = game.savepoint("backup").frozen_at("capture.cut");
    game.kill_watchdog();
    backup.resume().exits(21);
    game.assert_resumed();
}

#[test]
fn a_failed_save_on_is_retried_and_stays_visible() {
    let game = Game::new("builtin", "", ALL);
    game.misbehave("fail-save-on");
    game.savepoint("backup").exits(22).says("savepoint recover");
    assert!(
        game.commands()
            .iter()
            .filter(|command| *command == "rcon save-on")
            .count()
            >= 4
    );
    assert_eq!(game.points().len(), 1, "the cut itself was good");
    game.savepoint("recover --check").exits(22);
    game.savepoint("backup").exits(22);
    assert!(!game.is_saving());

    // Nobody runs a command: the first backup's watchdog is still trying.
    game.behave("fail-save-on");
    game.await_resume();
    game.savepoint("recover --check").ok();
}

#[test]
fn a_hook_that_hangs_times_out_and_is_undone() {
    let hanging = "quiesce: [{rcon: save-off}, {rcon: save-all flush, timeout: 1s}]";
    let game = Game::new(
        "builtin",
        "",
        &[hanging, "unquiesce: [{rcon: save-on, timeout: 5s}]"],
    );
    game.misbehave("hold-flush");
    game.savepoint("backup").exits(1).says("timed out");
    assert_eq!(game.commands(), FULL_SEQUENCE);
    game.assert_resumed();
    assert!(game.points().is_empty());
}

#[test]
fn max_pause_ends_a_slow_hook() {
    let slow = "quiesce: [{rcon: save-off}, {exec: [sleep, '600'], timeout: 1h}]";
    let game = Game::new("builtin", "maxPause: 5s", &[slow, UNQUIESCE]);
    game.savepoint("backup").exits(1).says("maxPause");
    assert_eq!(game.commands(), ["rcon save-off", "rcon save-on"]);
    game.assert_resumed();
}

#[test]
fn max_pause_holds_even_if_the_mover_is_stuck() {
    let game = Game::new("builtin", "maxPause: 10s", ALL);
    let backup = game.savepoint("backup").frozen_at("capture.cut");
    game.await_resume();
    backup.resume().exits(1).says("maxPause");
    assert!(game.points().is_empty());
}
