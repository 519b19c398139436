//! A point's content never contradicts its label.

use savepoint_tests::{Outcome, wait_for, with_both_engines};

use crate::game::*;

with_both_engines!(
    a_game_that_keeps_writing_is_never_called_consistent,
    a_game_that_restarts_in_the_cut_is_never_called_consistent,
    a_growing_volatile_log_does_not_fail_a_strict_backup,
    the_invariant_check_catches_torn_points_when_quiesce_is_skipped,
);

/// Sees to it that the game writes `file` before each round of the cut, however little CPU it gets.
fn back_up_while_writing(game: &Game, flags: &str, file: &str) -> Outcome {
    let content = || std::fs::read(game.path(file)).ok();
    let backup = game.savepoint(&format!("backup --json {flags}"));
    backup.crawl("capture.", || {
        let before = content();
        wait_for("a write", || content() != before);
    })
}

fn a_game_that_keeps_writing_is_never_called_consistent(engine: &str) {
    let game = Game::new(engine, STRICT, ALL);
    game.misbehave("keep-writing");
    let back_up = |flags| back_up_while_writing(&game, flags, "data/world/ledger");
    back_up("").exits(21).says("/ledger");
    assert!(game.points().is_empty());
    game.assert_resumed();

    let point = back_up("--consistency best-effort").exits(0).json();
    assert_eq!(label(&point), ["best-effort", "quiesced"]);
    let changed = &point["manifest"]["consistency"]["changedDuringCopy"];
    assert!(
        changed["paths"]
            .as_array()
            .unwrap()
            .contains(&"world/ledger".into()),
        "{changed}"
    );
}

fn a_game_that_restarts_in_the_cut_is_never_called_consistent(engine: &str) {
    let game = Game::new(engine, "", &[]);
    // The RCON connection alone notices, and so does the status alone.
    for hooks in [&[QUIESCE, UNQUIESCE][..], &[AGENT, STATUS]] {
        for policy in ["", STRICT] {
            game.configure(policy, hooks);
            // The volumes are quiet from here on, so only the process gives the restart away.
            let backup = game.savepoint("backup --json").frozen_at("capture.cut");
            game.stop();
            game.misbehave("idle");
            game.start();
            match policy {
                STRICT => drop(backup.resume().exits(21)),
                _ => assert_eq!(
                    label(&backup.resume().exits(0).json()),
                    ["best-effort", "quiesced"]
                ),
            }
            game.assert_resumed();
            game.behave("idle");
        }
    }
    assert_eq!(game.points().len(), 2);
}

#[test]
fn a_server_that_is_started_during_the_backup_is_never_called_stopped() {
    let game = Game::new("builtin", STOPPED, ALL);
    game.misbehave("idle");
    for already_stopped in [false, true] {
        if already_stopped {
            game.stop();
        }
        let backup = game.savepoint("backup").frozen_at("capture.cut");
        game.start();
        backup.resume().exits(21);
        game.assert_resumed();
    }
    assert!(game.points().is_empty());
}

fn a_growing_volatile_log_does_not_fail_a_strict_backup(engine: &str) {
    let game = Game::new(engine, STRICT, ALL);
    game.misbehave("chatty");
    let back_up = || back_up_while_writing(&game, "", "data/world/logs/latest.log");
    back_up().exits(21).says("world/logs/latest.log");

    game.edit_target("mountPath: /data", "mountPath: /data, volatile: [logs/]");
    let point = back_up().exits(0).json();
    assert_eq!(label(&point), ["application-consistent", "quiesced"]);
    let log = game
        .extract_with_restic(&point)
        .join("world/logs/latest.log");
    assert!(game.read(log.to_str().unwrap()).starts_with("still here"));
}

/// Takes backups under the busy writer, by RCON, by the agent and by a stop in turn.
fn assert_whole_points(engine: &str, count: usize) {
    let game = Game::new(engine, "", &[]);
    let ways = [
        ("", ALL, "application-consistent"),
        (STRICT, &[AGENT, STATUS][..], "application-consistent"),
        (STRICT, ALL, "application-consistent"),
        (STOPPED, ALL, "stopped"),
    ];
    for (settings, hooks, level) in ways.iter().cycle().take(count) {
        game.configure(settings, hooks);
        let point = game.backup();
        assert_eq!(label(&point)[0], *level);
        assert!(game.is_whole(&point), "torn: {point}");
    }
    game.assert_resumed();
    game.check_repository();
}

#[test]
fn two_hundred_backups_in_a_row_under_a_busy_writer_hold_the_invariant() {
    assert_whole_points("builtin", 200);
}

#[test]
fn backups_by_restic_under_a_busy_writer_hold_the_invariant() {
    assert_whole_points("restic", 8);
}

fn the_invariant_check_catches_torn_points_when_quiesce_is_skipped(engine: &str) {
    let game = Game::new(engine, "skipQuiesce: true", ALL);
    let torn = (0..50)
        .map(|_| game.backup())
        .find(|point| !game.is_whole(point));
    assert_eq!(label(&torn.unwrap()), ["best-effort", "not-requested"]);
}
