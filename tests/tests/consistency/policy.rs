//! Each row of the policy table.

use savepoint_tests::with_both_engines;

use crate::game::*;

with_both_engines!(
    a_full_sequence_earns_application_consistent,
    a_stopped_server_is_backed_up_without_a_hook_or_a_wake_up,
    an_unreachable_server_gets_no_copy_and_blocks_no_later_backup,
);

const UNSUPPORTED: [&[&str]; 4] = [&[], &[QUIESCE], &[UNQUIESCE], &[FLUSH]];

fn a_full_sequence_earns_application_consistent(engine: &str) {
    let game = Game::new(engine, "", ALL);
    let point = game.backup();
    assert_eq!(label(&point), ["application-consistent", "quiesced"]);
    assert_eq!(point["manifest"]["consistency"]["requested"], "best-effort");
    assert!(point["manifest"]["consistency"]["pauseMs"].as_u64() > Some(0));
    assert_eq!(game.commands(), FULL_SEQUENCE);
    game.assert_resumed();
    let volumes = game.extract_with_restic(&point);
    game.ctl("check")
        .args([volumes.join("world"), volumes.join("extra")])
        .ok();
}

#[test]
fn best_effort_shows_the_lower_level_when_quiesce_is_unsupported() {
    let game = Game::new("builtin", "", &[]);
    for hooks in UNSUPPORTED {
        game.configure("", hooks);
        let outcome = game.savepoint("backup --json").ok();
        let (preparation, commands) = match hooks == [FLUSH] {
            true => ("flushed", &["rcon save-all"][..]),
            false => ("unsupported", &[][..]),
        };
        assert_eq!(label(&outcome.json()), ["best-effort", preparation]);
        assert!(
            outcome.stderr.contains("best-effort"),
            "no warning: {outcome}"
        );
        assert_eq!(game.commands(), commands);
    }
}

#[test]
fn strict_policies_refuse_before_copying_when_quiesce_is_unsupported() {
    let game = Game::new("builtin", "", &[]);
    for hooks in UNSUPPORTED {
        for policy in [STRICT, "consistency: stopped"] {
            game.configure(policy, &[hooks, &[STATUS, STOP, START]].concat());
            game.savepoint("backup").exits(21).says("allowStop");
        }
    }
    // A stop that cannot be proved is no stop.
    game.configure(STOPPED, &[STOP, START]);
    game.savepoint("backup").exits(21).says("status");
    game.assert_nothing_copied();
    assert_eq!(game.commands(), [""; 0]);
}

#[test]
fn strict_policies_stop_the_server_when_allowed() {
    let game = Game::new("builtin", "", &[]);
    for (policy, hooks) in [
        (STRICT_MAY_STOP, &[QUIESCE, FLUSH, STATUS, STOP, START][..]),
        (STOPPED, ALL),
    ] {
        game.configure(policy, hooks);
        game.forget_events();
        let point = game.backup();
        assert_eq!(label(&point), ["stopped", "stopped"]);
        assert_eq!(game.commands(), ["service stop", "service start"]);
        assert!(game.is_whole(&point));
        game.assert_resumed();
    }
}

#[test]
fn skip_quiesce_calls_no_hook_and_claims_nothing() {
    let game = Game::new("builtin", "skipQuiesce: true", ALL);
    assert_eq!(label(&game.backup()), ["best-effort", "not-requested"]);
    game.savepoint("backup --consistency application-consistent")
        .exits(21)
        .says("skipQuiesce");
    assert_eq!(game.commands(), [""; 0]);
}

fn a_stopped_server_is_backed_up_without_a_hook_or_a_wake_up(engine: &str) {
    let game = Game::new(engine, "allowStop: true", ALL);
    game.stop();
    let before = game.tree("data");
    for policy in ["best-effort", "application-consistent", "stopped"] {
        let point = game.savepoint("backup --consistency").arg(policy).json();
        assert_eq!(label(&point), ["stopped", "already-stopped"]);
    }
    game.write("data/world/ledger", "damaged");
    game.savepoint("restore latest --yes").ok();
    assert_eq!(game.tree("data"), before);
    assert_eq!((game.commands(), game.pid()), (vec![], None));

    game.start();
    assert_eq!(
        label(&game.backup()),
        ["application-consistent", "quiesced"]
    );
}

fn an_unreachable_server_gets_no_copy_and_blocks_no_later_backup(engine: &str) {
    let game = Game::new(engine, "", ALL);
    game.misbehave("deaf");
    game.savepoint("backup").exits(1);
    game.behave("deaf");
    for hooks in [&[QUIESCE, UNQUIESCE, STATUS][..], &[AGENT, STATUS]] {
        for policy in ["", STRICT] {
            game.configure(policy, hooks);
            // Nothing listens on these ports.
            game.edit_target(":28", ":29");
            game.savepoint("backup").exits(1).says("Connection refused");
        }
    }
    game.assert_nothing_copied();

    game.configure("", ALL);
    assert_eq!(
        label(&game.backup()),
        ["application-consistent", "quiesced"]
    );
    game.edit_target(":28", ":29");
    game.stop();
    assert_eq!(label(&game.backup()), ["stopped", "already-stopped"]);
}

#[test]
fn a_server_whose_hook_is_unreachable_is_stopped_only_under_the_stopped_policy() {
    let game = Game::new("builtin", STRICT_MAY_STOP, ALL);
    game.misbehave("deaf");
    game.savepoint("backup").exits(1);
    assert_eq!(game.commands(), [""; 0]);
    game.configure(STOPPED, ALL);
    assert_eq!(label(&game.backup()), ["stopped", "stopped"]);
}

#[test]
fn a_broken_or_hanging_status_never_counts_as_stopped() {
    let game = Game::new("builtin", "", &[]);
    for step in [
        "{exec: [no-such-program]}",
        "{exec: ['false']}",
        "{exec: [echo, not running]}",
        "{exec: [sh, -c, 'echo stopped >&2']}",
        "{exec: [sh, -c, 'echo Failed to connect to bus; exit 1']}",
        "{exec: [sh, -c, 'echo stopped; kill -9 $$']}",
        "{exec: [sh, -c, 'echo stopped; sleep 600'], timeout: 1s}",
    ] {
        game.configure(STOPPED, &[&format!("status: [{step}]"), STOP, START]);
        // The RCON port would give the running game away.
        game.edit_target(":28", ":29");
        game.savepoint("backup").exits(21);
        game.assert_nothing_copied();
    }
    assert_eq!(game.commands(), [""; 0]);
    let point = game.savepoint("backup --consistency best-effort").json();
    assert_eq!(label(&point), ["best-effort", "unsupported"]);
}

#[test]
fn an_rcon_port_that_answers_outweighs_a_status_that_says_stopped() {
    let game = Game::new(
        "builtin",
        "",
        &[QUIESCE, UNQUIESCE, "status: [{exec: [echo, stopped]}]"],
    );
    assert_eq!(
        label(&game.backup()),
        ["application-consistent", "quiesced"]
    );
    game.restore("latest").exits(20);
}
