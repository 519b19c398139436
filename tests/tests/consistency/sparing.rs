//! A restore stops the server only if it must, and says beforehand whether it will.

use savepoint_tests::binary;
use serde_json::json;

use crate::game::*;

/// It has one point, and has played no turn since.
fn idle_game(hooks: &[&str]) -> Game {
    let game = Game::new("builtin", "", ALL);
    game.stop();
    game.misbehave("idle");
    game.start();
    game.backup();
    game.configure("", hooks);
    game.forget_events();
    game
}

#[test]
fn a_restore_that_changes_nothing_has_the_server_save_and_stops_nothing() {
    let game = idle_game(ALL);
    let (pid, report) = (game.pid(), game.savepoint("restore latest --yes").json());
    assert_eq!(report["unchanged"], true);
    assert_eq!(report["warnings"], json!([]));
    assert_eq!(game.commands(), FULL_SEQUENCE);
    game.assert_resumed();
    assert_eq!((game.pid(), game.points().len()), (pid, 1));

    game.configure("", &[STATUS, STOP, START]);
    game.savepoint("restore latest --yes")
        .ok()
        .says("only in memory");
    assert_eq!(game.pid(), pid);
}

#[test]
fn what_shows_only_when_the_server_saves_is_undone_and_so_is_a_hook_that_fails() {
    let saves = "flush: [{exec: [sh, -c, 'echo griefed >data/world/level.dat']}]";
    for flush in [saves, "flush: [{exec: ['false']}]"] {
        let game = idle_game(&[flush, STATUS, STOP, START]);
        let report = game.savepoint("restore latest --yes").json();
        assert!(report["safetyPoint"].is_string());
        assert_eq!(game.commands(), ["service stop", "service start"]);
        assert_eq!(game.read("data/world/level.dat"), "level 1");
    }
}

#[test]
fn undo_passes_over_a_restore_that_changed_nothing() {
    let game = idle_game(ALL);
    game.stop();
    game.write("data/world/level.dat", "level 2");
    game.savepoint("restore latest --yes").ok();
    game.savepoint("restore latest --yes")
        .ok()
        .says("already equal");
    game.savepoint("restore undo --yes").ok();
    assert_eq!(game.read("data/world/level.dat"), "level 2");
}

#[test]
fn the_question_names_what_changes_and_a_stop_only_if_there_will_be_one() {
    let game = idle_game(ALL);
    game.write("data/world/later.dat", "later");
    game.write("answer", "n\n");
    let question = || {
        let restore = format!("{:?} -f target.yaml restore latest", binary("savepoint"));
        let terminal = game.run("script --quiet --return /dev/null --command");
        let asked = terminal.arg(restore).stdin(game.path("answer")).exits(20);
        asked.says("remove world/later.dat").stdout
    };
    assert!(question().contains("will be stopped"));
    assert_eq!(game.commands(), [""; 0]);
    game.stop();
    assert!(!question().contains("will be stopped"));
}

#[test]
fn a_dry_run_works_beside_a_playing_server_and_says_what_a_real_run_would_need() {
    let game = Game::new("builtin", "", ALL);
    game.backup();
    game.write("data/world/later.dat", "later");
    game.forget_events();
    for (hooks, obstacle) in [
        (ALL, None),
        (&[STATUS], Some("server-running")),
        (&[], Some("server-running")),
    ] {
        game.configure("", hooks);
        let preview = game.savepoint("restore latest --dry-run").json();
        assert_eq!(preview["obstacles"][0]["code"].as_str(), obstacle);
        assert_eq!(preview["stopsServer"], obstacle.is_none());
        assert!(preview["steps"].to_string().contains("later.dat"));
    }
    game.edit_target("rcon: ", "# ");
    game.savepoint("restore latest --dry-run")
        .ok()
        .says("--assume-stopped");
    assert_eq!(game.commands(), [""; 0]);
}
