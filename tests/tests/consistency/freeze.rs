//! A plain process is frozen by signal, and always runs again.

use rustix::process::{Pid, kill_process};
use savepoint_tests::{Signal, have_root, id, share_steps, wait_for};
use serde_json::Value;

use crate::game::*;

const PID_FILE: &str = "runtime: {pidFile: control/pid}\nsaves: {settle: 1ms}";

fn game(settings: &str, hooks: &[&str]) -> Game {
    Game::new("builtin", &format!("{PID_FILE}\n{settings}"), hooks)
}

fn strict() -> Game {
    game("consistency: crash-consistent\nmaxFreeze: 1m", &[FLUSH])
}

fn is_frozen(game: &Game) -> bool {
    let status = format!("/proc/{}/status", game.pid().unwrap());
    std::fs::read_to_string(status)
        .unwrap()
        .contains("State:\tT")
}

/// At any instant, the world is at the extra volume's turn or at the next.
fn is_of_one_instant(game: &Game, point: &Value) -> bool {
    game.in_process().extract(id(point), "copy").exits(0);
    let turn = |volume| {
        game.read(&format!("copy/{volume}/ledger"))
            .trim()
            .parse::<i64>()
            .unwrap()
    };
    let lead = turn("world") - turn("extra");
    game.remove("copy");
    (0..=1).contains(&lead)
}

#[test]
fn a_game_that_never_rests_is_flushed_frozen_and_taken_at_one_instant() {
    let game = strict();
    game.stop();
    game.start_with("--turn-ms 0");
    for _ in 0..5 {
        let point = game.in_process().backup().exits(0).json();
        assert_eq!(label(&point), ["crash-consistent", "frozen"]);
        assert_eq!(point["manifest"]["consistency"]["held"]["flushed"], true);
        assert!(is_of_one_instant(&game, &point) && !is_frozen(&game));
    }
    assert_eq!(game.commands(), ["rcon save-all"; 5]);
    game.savepoint("doctor").ok().says("by freezing it");
}

#[test]
fn best_effort_freezes_only_if_that_is_allowed_and_the_policy_needs_a_way_to() {
    let game = game("maxFreeze: 1m", &[]);
    assert_eq!(label(&game.backup()), ["best-effort", "unsupported"]);
    game.edit_target("maxFreeze", "allowFreeze: yes\nmaxFreeze");
    assert_eq!(label(&game.backup()), ["crash-consistent", "frozen"]);

    let refused = |words| {
        game.savepoint("backup --consistency crash-consistent")
            .exits(21)
            .says(words);
    };
    game.edit_target("allowFreeze: yes", "allowFreeze: no");
    refused("may not be frozen");
    game.configure("", &[]);
    refused("pidFile");
    assert_eq!(game.points().len(), 2);
}

#[test]
fn a_kill_at_any_step_leaves_the_game_running() {
    let frozen_at = share_steps(|steps| {
        let (game, mut frozen_at) = (strict(), 0);
        for number in steps {
            let outcome = game
                .savepoint("backup")
                .fault(&format!("kill:{number}"))
                .run();
            game.await_resume();
            assert!(!is_frozen(&game), "{outcome}");
            if !outcome.fault_fired() {
                outcome.exits(0);
                break;
            }
            frozen_at += usize::from(outcome.stderr.contains("runtime.freeze"));
        }
        frozen_at
    });
    assert!(frozen_at.iter().sum::<usize>() > 0);
}

#[test]
fn whoever_is_left_thaws_it() {
    let game = strict();
    let backup = game.savepoint("backup").frozen_at("runtime.freeze");
    assert!(is_frozen(&game));
    game.kill_watchdog();
    backup.resume().exits(0);
    assert!(!is_frozen(&game));

    let backup = game.savepoint("backup").frozen_at("runtime.freeze");
    game.kill_watchdog();
    drop(backup);
    assert!(is_frozen(&game));
    game.savepoint("recover --check").exits(22);
    game.savepoint("recover").ok();
    assert!(!is_frozen(&game));
}

#[test]
fn a_freeze_ends_at_its_limit_and_is_tried_again() {
    let game = game("consistency: crash-consistent\nmaxFreeze: 3s", &[]);
    let backup = game.savepoint("backup --json").frozen_at("runtime.freeze");
    wait_for("the watchdog's thaw", || !is_frozen(&game));
    let point = backup.resume().exits(0).json();
    assert!(point["manifest"]["consistency"]["held"]["tries"].as_u64() > Some(1));
    assert!(is_of_one_instant(&game, &point));

    game.edit_target("3s", "1us");
    game.savepoint("backup").exits(21).says("maxFreeze");
    game.assert_resumed();
    assert!(!is_frozen(&game));
}

#[test]
fn a_server_that_was_found_frozen_stays_so() {
    let game = strict();
    let pid = Pid::from_raw(game.pid().unwrap()).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    wait_for("the freeze", || is_frozen(&game));
    let outcome = game.savepoint("backup --json").run();
    let is_left_so = is_frozen(&game);
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(
        label(&outcome.exits(0).json()),
        ["crash-consistent", "frozen"]
    );
    assert!(is_left_so && game.commands().is_empty());
}

#[test]
fn freezing_another_process_than_the_writer_earns_nothing() {
    let game = strict();
    let bystander = game.run("sleep 600").spawn();
    game.write("other.pid", format!("\u{feff}{}\r\n", bystander.pid()));
    game.edit_target("control/pid", "other.pid");
    game.misbehave("idle");
    let turn = std::cell::Cell::new(0);
    let write = || game.write("data/world/x", turn.replace(turn.get() + 1).to_string());
    game.write("data/world/x", "");
    let outcome = game.savepoint("backup").crawl("", write);
    outcome.exits(21).says("kept changing");
}

#[test]
fn a_pid_file_that_may_name_a_stranger_is_not_believed() {
    let game = strict();
    let refused = |words| drop(game.savepoint("backup").exits(21).says(words));
    game.edit_target("control/pid", "stale.pid");
    refused("names no running process");
    for text in ["1", "-1", "0", "java"] {
        game.write("stale.pid", text);
        refused("does not hold a process id");
    }
    game.write("stale.pid", game.pid().unwrap().to_string());
    game.run("touch -d yesterday stale.pid").ok();
    refused("is older than the process");
    if have_root("give a file away") {
        game.run("touch stale.pid").ok();
        game.run("chown 65534 stale.pid").ok();
        refused("another user's process");
    }
    game.assert_nothing_copied();
}

#[test]
fn the_hooks_stop_and_start_what_a_pid_file_observes() {
    let game = game(STOPPED, &[STOP, START]);
    let point = game.backup();
    assert_eq!(label(&point), ["stopped", "stopped"]);
    assert!(game.is_whole(&point));
    game.assert_resumed();
    game.stop();
    assert_eq!(label(&game.backup()), ["stopped", "already-stopped"]);
}

#[test]
fn a_launcher_runs_on_after_a_freeze_and_a_terminals_job_is_not_frozen() {
    let game = strict();
    game.misbehave("idle");
    game.edit_target("control/pid", "other.pid");
    game.write_script(
        "play",
        "echo $$ > new.pid; mv new.pid other.pid; exec sleep 600",
    );
    let end = |pid_file| game.run("kill").arg(game.read(pid_file).trim()).ok();
    if have_root("change the user") {
        let launcher = game.run("runuser -u root -- ./play").spawn();
        wait_for("the game", || game.exists("other.pid"));
        assert_eq!(label(&game.backup())[1], "frozen");
        end("other.pid");
        launcher.wait();
        game.remove("other.pid");
    }
    let session = game
        .run("screen -DmS frozen ./play")
        .env("SCREENDIR", game.path("screens"))
        .spawn();
    wait_for("the game", || game.exists("other.pid"));
    game.write("screen.pid", session.pid().to_string());
    game.savepoint("backup").exits(21).says("Ctrl-Z");
    game.edit_target("other.pid", "screen.pid");
    game.savepoint("backup").exits(21).says("Ctrl-Z");
    end("other.pid");
}
