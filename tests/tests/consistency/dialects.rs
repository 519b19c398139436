//! Minecrafts that differ from the English original: Bedrock, Folia, and one that is translated.

use savepoint_tests::id;

use crate::consoles::{Seated, fails, fifo};
use crate::game::{Game, STRICT, label};

const JAVA: &str = "quiesce:
    - {rcon: save-off, expect: disabled|already, optional: true}
    - {rcon: save-all flush, expect: Saved the game, failOn: Saving failed, file: '**/level.dat', optional: true}
  unquiesce: [{rcon: save-on, expect: enabled, optional: true}]";
const BEDROCK: &str = r"quiesce:
    - {console: save hold, expect: Saving|already running}
    - {console: save query, repeat: 500ms, expect: 'ready to be copied\.\n(.+)', lengths: true}
  unquiesce: [{console: save resume, expect: are resumed}]";

#[test]
fn a_point_of_bedrock_holds_the_listed_files_up_to_their_lengths() {
    let seated = Seated::at_a_fifo();
    let game = &seated.game;
    game.configure(&format!("{STRICT}\n{}", fifo(game)), &[BEDROCK]);
    game.misbehave("idle");
    game.misbehave("bedrock");
    savepoint_tests::wait_for("a world", || game.exists("data/world/worlds"));
    let point = game.backup();
    assert_eq!(label(&point)[0], "application-consistent");
    game.assert_resumed();

    game.in_process().extract(id(&point), "copy").exits(0);
    let level = game.path("copy/world/worlds/My world: 2, too");
    for name in ["db/CURRENT", "db/000003.log", "level.dat"] {
        let length = level.join(name).metadata().unwrap().len();
        let listed = format!("listed {name} {length}\n");
        assert!(
            game.read("control/events.log").contains(&listed),
            "{listed}"
        );
    }
    assert_eq!(level.join("db").read_dir().unwrap().count(), 2);
}

#[test]
fn folia_gets_a_crash_consistent_point_in_any_language() {
    let game = Game::new("builtin", "", &[JAVA]);
    for quirk in ["folia", "translated"] {
        game.misbehave(quirk);
        assert_eq!(label(&game.backup())[0], "crash-consistent");
        game.assert_resumed();
    }
}

#[test]
fn a_translated_save_is_proved_by_its_file_and_by_nothing_else() {
    let game = Game::new("builtin", "", &[JAVA]);
    game.misbehave("translated");
    assert_eq!(label(&game.backup())[0], "crash-consistent");
    game.misbehave("write-level");
    let point = game.backup();
    assert_eq!(label(&point)[0], "application-consistent");
    assert!(game.is_whole(&point));
    game.assert_resumed();
}

#[test]
fn optional_steps_excuse_neither_a_failed_save_nor_a_server_that_knows_none_of_them() {
    let game = Game::new("builtin", "", &[JAVA]);
    game.misbehave("fail-flush");
    fails(&game, "matches failOn");
    game.misbehave("unknown-command");
    fails(&game, "commands that it knows");
    game.assert_resumed();
}

#[test]
fn a_resume_in_other_words_is_not_believed_of_a_server_that_has_paused_in_the_expected_ones() {
    let game = Game::new("builtin", "", &[JAVA]);
    game.edit_target("rcon: save-on", "rcon: list");
    fails(&game, "may still have saving turned off");
}

#[test]
fn an_optional_flush_without_a_console_only_warns() {
    let game = Game::new("builtin", "", &[]);
    let profile = "console: {stdin: true}\nhooks:
  flush: [{console: save, optional: true}]\n  players: [{rcon: list}]";
    game.write("mine.yaml", profile);
    game.target(&format!(
        "profile: ./mine.yaml\n{}",
        savepoint_tests::TWO_VOLUMES
    ));
    game.misbehave("idle");
    let outcome = game.savepoint("backup --json").ok().says("not confirmed");
    assert_ne!(label(&outcome.json())[1], "flushed");
}
