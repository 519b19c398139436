//! A server that we stop is started again, unless a restore is unfinished.

use savepoint_tests::{Steps, share_steps, wait_for, with_both_engines};

use crate::debt::{fault_every_step, kill_mover_and_watchdog};
use crate::game::*;

with_both_engines!(restore_and_wipe_stop_the_server_and_start_it_again);

#[test]
fn a_kill_at_any_step_is_followed_by_a_start() {
    fault_every_step("builtin", STOPPED, "kill", "service stop");
}

#[test]
fn a_failure_at_any_step_is_followed_by_a_start() {
    fault_every_step("builtin", STOPPED, "fail", "service stop");
}

#[test]
fn the_next_command_starts_the_server_when_mover_and_watchdog_both_died() {
    let game = Game::new("builtin", STOPPED, ALL);
    kill_mover_and_watchdog(&game);
    assert_eq!(game.pid(), None);
    game.savepoint("recover").ok();
    game.assert_resumed();
}

#[test]
fn a_server_that_is_still_shutting_down_when_the_mover_dies_is_started_afterwards() {
    let game = Game::new("builtin", "", &[]);
    for stop in [
        STOP,
        "stop: [{exec: [./game, stop, --no-wait]}]",
        "stop: [{rcon: stop}]",
    ] {
        game.configure(STOPPED, &[stop, START, STATUS]);
        game.forget_events();
        game.misbehave("hold-shutdown");
        let (before, backup) = (game.pid(), game.savepoint("backup").spawn());
        wait_for("the stop", || !game.commands().is_empty());
        drop(backup);

        let next = game.savepoint("recover").spawn();
        wait_for("the next command to wait", || {
            next.stderr().contains("waiting for the watchdog")
        });
        game.behave("hold-shutdown");
        next.wait().exits(0);
        game.assert_resumed();
        assert_ne!(game.pid(), before);
    }
}

#[test]
fn a_shutdown_that_was_ordered_is_awaited_for_max_pause_and_not_only_the_steps_timeout() {
    let hooks = ["stop: [{rcon: stop, timeout: 20s}]", START, STATUS];
    let game = Game::new("builtin", &format!("{STOPPED}\nmaxPause: 2h"), &hooks);
    game.misbehave("hold-shutdown");
    game.savepoint("backup").killed_at("hook.stop");
    let until = game.debt().unwrap()["stage"]["stopping"]["until"].take();
    let soon = game.run("date -u -d 1hour +%FT%T").ok().stdout;
    assert!(until.as_str().unwrap() > soon.as_str(), "{until}");
    game.behave("hold-shutdown");
    game.await_resume();
}

#[test]
fn a_stop_that_outlasts_max_pause_gives_no_point_and_the_server_comes_back() {
    let game = Game::new("builtin", &format!("{STOPPED}\nmaxPause: 5s"), ALL);
    game.misbehave("hold-shutdown");
    let (before, backup) = (game.pid(), game.savepoint("backup").spawn());
    wait_for("the hook to be given up", || {
        backup.stderr().contains("on its way down")
    });
    game.behave("hold-shutdown");
    backup.wait().exits(1).says("timed out");
    game.assert_resumed();
    assert_ne!(game.pid(), before);
    assert!(game.points().is_empty());
}

#[test]
fn a_server_that_goes_down_after_its_stop_script_gave_up_comes_back() {
    let impatient = "stop: [{exec: [sh, -c, './game stop --no-wait; sleep 2; exit 1']}]";
    let game = Game::new("builtin", STOPPED, &[impatient, START, STATUS]);
    game.misbehave("hold-shutdown");
    let (before, backup) = (game.pid(), game.savepoint("backup").spawn());
    wait_for("the hook to fail", || {
        backup.stderr().contains("on its way down")
    });
    game.behave("hold-shutdown");
    backup.wait().exits(1).says("stop hook");
    game.assert_resumed();
    assert_ne!(game.pid(), before);
}

#[test]
fn a_stop_hook_that_fails_gives_no_point_and_no_second_server() {
    let game = Game::new(
        "builtin",
        STOPPED,
        &["stop: [{exec: ['false']}]", START, STATUS],
    );
    game.savepoint("backup").exits(1).says("stop hook");
    assert_eq!(game.commands(), [""; 0]);
    game.assert_resumed();
    assert!(game.points().is_empty());
}

#[test]
fn a_start_counts_only_when_the_status_says_running() {
    let game = Game::new(
        "builtin",
        STOPPED,
        &[STOP, "start: [{exec: ['true'], timeout: 3s}]", STATUS],
    );
    game.savepoint("backup").exits(22).says("not seen to run");
    assert_eq!(game.debt().unwrap()["debt"], "start");
    game.start();
    game.await_resume();
}

#[test]
fn a_stop_that_ended_in_sigkill_is_not_called_stopped() {
    let game = Game::new(
        "builtin",
        STOPPED,
        &[STOP, START, "status: [{exec: [./status]}]"],
    );
    game.write_script("status", "./game status | sed 's/stopped/exited 137/'");
    game.savepoint("backup").exits(21);
    game.assert_resumed();
}

#[test]
fn a_start_hook_may_check_that_no_recovery_is_needed() {
    let savepoint = savepoint_tests::binary("savepoint");
    let start = format!(
        "start: [{{exec: ['{}', -f, target.yaml, recover, --check]}}, {{exec: [./start]}}]",
        savepoint.display()
    );
    let game = Game::new("builtin", STOPPED, &[STOP, &start, STATUS]);
    game.backup();
    game.savepoint("restore latest --yes").ok();
    game.assert_resumed();
}

fn restore_and_wipe_stop_the_server_and_start_it_again(engine: &str) {
    let game = Game::new(engine, "", ALL);
    let point = game.backup();
    let turn: u64 = game
        .read(
            game.extract_with_restic(&point)
                .join("world/ledger")
                .to_str()
                .unwrap(),
        )
        .trim()
        .parse()
        .unwrap();

    for (command, turn) in [("restore latest --yes", turn), ("wipe --yes", 0)] {
        game.forget_events();
        game.savepoint(command).ok();
        assert_eq!(game.commands(), ["service stop", "service start"]);
        game.assert_resumed();
        wait_for("the game's first line", || game.saw("started"));
        assert!(
            game.read("control/events.log")
                .contains(&format!("started at turn {turn}\n"))
        );
        let safety = game.points().pop().unwrap();
        assert_eq!(
            (&safety["manifest"]["kind"], label(&safety)[0]),
            (&"safety".into(), "stopped")
        );
        assert!(game.is_whole(&safety));
    }
}

#[test]
fn restore_and_wipe_leave_a_stopped_server_stopped() {
    let game = Game::new("builtin", "", ALL);
    game.backup();
    game.stop();
    game.savepoint("wipe --yes").ok();
    assert!(!game.exists("data/world/ledger"));
    game.savepoint("restore latest --yes").ok();
    game.ctl("check data/world data/extra").ok();
    assert_eq!((game.commands(), game.pid()), (vec![], None));
}

#[test]
fn a_killed_restore_never_starts_the_server_on_a_mixture() {
    let left_stopped = share_steps(kill_restores);
    assert!(left_stopped.iter().sum::<usize>() > 0);
}

/// Returns how many of the kills left the server stopped.
fn kill_restores(steps: &Steps) -> usize {
    let game = Game::new("builtin", "", ALL);
    let mark = |text: &str| {
        ["world", "extra"].map(|volume| game.write(format!("data/{volume}/mark"), text))
    };
    // Like a service with no check of its own, it starts on whatever is there.
    game.write_script(
        "start-and-tell",
        "cat data/world/mark data/extra/mark > started-on; exec ./start",
    );
    game.edit_target("./start]", "./start-and-tell]");
    mark("point ");
    game.backup();

    let mut left_stopped = 0;
    for number in steps {
        mark("later ");
        game.write("started-on", "");
        let outcome = game
            .savepoint("restore latest --yes")
            .fault(&format!("kill:{number}"))
            .run();
        if game.debt().is_some() {
            let watchdog = game
                .debt()
                .map(|debt| debt["watchdogPid"].as_i64().unwrap() as i32);
            wait_for("the watchdog to end", || !watchdog.is_some_and(is_alive));
        }
        left_stopped += usize::from(game.pid().is_none());
        game.savepoint("recover").ok();
        game.assert_resumed();
        let started_on = game.read("started-on");
        assert!(
            ["", "point point ", "later later "].contains(&&*started_on),
            "{started_on}: {outcome}"
        );
        if !outcome.fault_fired() {
            break;
        }
    }
    left_stopped
}

#[test]
fn the_server_is_not_started_while_a_half_restored_volume_is_away() {
    let game = Game::new("builtin", "", ALL);
    game.backup();
    game.write("data/world/later", "not in the point");
    game.savepoint("restore latest --yes")
        .killed_at("restore.swap");
    let watchdog = game.watchdog().as_raw_nonzero().get();
    wait_for("the watchdog to end", || !is_alive(watchdog));
    game.run("mv data away").ok();
    game.run("mkdir -p data/world data/extra").ok();
    game.savepoint("recover").exits(22).says("mount it");
    assert_eq!(game.pid(), None);
    game.remove("data");
    game.run("mv away data").ok();
    game.savepoint("recover").ok();
    game.assert_resumed();
}

#[test]
fn the_check_before_a_start_may_run_as_the_games_own_user() {
    if !savepoint_tests::have_root("run a hook as another user") {
        return;
    }
    let start = "start: [{exec: [./check]}, {exec: [./start]}]";
    let game = Game::new("builtin", "", &[STOP, start, STATUS]);
    let savepoint = savepoint_tests::binary("savepoint");
    game.run("install -D").arg(savepoint).arg("bin/copy").ok();
    game.run("install -d -o 65534 its-state").ok();
    game.chmod(".", 0o755);
    game.write_script(
        "check",
        "SAVEPOINT_STATE_DIR=its-state exec setpriv --reuid 65534 --regid 65534 --clear-groups bin/copy -f target.yaml recover --check",
    );
    game.backup();
    game.savepoint("restore latest --yes").ok();
    game.assert_resumed();
}
