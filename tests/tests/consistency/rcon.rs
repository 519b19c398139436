//! RCON as games really speak it.

use std::time::Duration;

use savepoint_tests::wait_for;

use crate::game::*;

const HOOKS: &[&str] = &[QUIESCE, UNQUIESCE];

#[test]
fn a_flush_of_seventy_seconds_is_awaited_and_sent_once() {
    let game = Game::new("builtin", STRICT, HOOKS);
    game.misbehave("hold-flush");
    let backup = game.savepoint("backup").spawn();
    wait_for("the flush", || game.saw("rcon save-all"));
    // The length is the point: it outlasts the usual 30 and 60 second socket timeouts.
    std::thread::sleep(Duration::from_secs(70));
    game.behave("hold-flush");
    backup.wait().exits(0);
    assert_eq!(game.commands(), FULL_SEQUENCE);
}

#[test]
fn odd_but_readable_replies_are_understood() {
    let game = Game::new("builtin", STRICT, HOOKS);
    for quirk in [
        "long-replies",
        "latin1",
        "keep-alive",
        "zero-ids",
        "length-too-long",
    ] {
        game.misbehave(quirk);
        game.forget_events();
        assert!(game.is_whole(&game.backup()), "{quirk}");
        assert_eq!(game.commands(), FULL_SEQUENCE, "{quirk}");

        // The words that matter are at the very end of the reply.
        game.misbehave("fail-flush");
        game.savepoint("backup")
            .exits(1)
            .says("matches failOn")
            .says("Saving failed");
        game.assert_resumed();
        game.behave("fail-flush");
        game.behave(quirk);
    }
    assert_eq!(game.points().len(), 5);
}

#[test]
fn an_unreadable_reply_fails_the_backup_and_is_not_sent_again() {
    let game = Game::new("builtin", "", &[QUIESCE, "unquiesce: [{agent: unquiesce}]"]);
    for quirk in ["length-too-short", "length-absurd"] {
        game.misbehave(quirk);
        game.forget_events();
        game.savepoint("backup").exits(1).says("wrong length");
        assert_eq!(game.commands(), ["rcon save-off", "agent POST /unquiesce"]);
        game.assert_resumed();
        game.behave(quirk);
    }
    assert!(game.points().is_empty());
}

#[test]
fn an_unknown_command_or_an_unexpected_reply_is_a_failure() {
    let game = Game::new("builtin", "", &["quiesce: [{rcon: save halt}]", UNQUIESCE]);
    game.savepoint("backup")
        .exits(1)
        .says("Unknown or incomplete command");
    game.configure(
        "",
        &["quiesce: [{rcon: save-off, expect: frozen}]", UNQUIESCE],
    );
    game.savepoint("backup")
        .exits(1)
        .says("does not match expect");
    game.assert_resumed();
    game.configure("", &[FLUSH]);
    game.misbehave("unknown-command");
    game.savepoint("backup").exits(1).says("Unknown command");
    assert!(game.points().is_empty());
}

#[test]
fn a_wrong_or_missing_password_fails_before_any_copying_and_is_not_shown() {
    let game = Game::new("builtin", "", HOOKS);
    game.write("rcon-password", "hunter2");
    let outcome = game
        .savepoint("backup")
        .exits(1)
        .says("RCON password is wrong");
    assert!(!outcome.to_string().contains("hunter2"));
    game.edit_target(
        "passwordFile: rcon-password",
        "passwordEnv: CONSOLE_PASSWORD",
    );
    game.savepoint("backup")
        .exits(1)
        .says("CONSOLE_PASSWORD is not set");
    game.assert_nothing_copied();
    game.savepoint("backup")
        .env("CONSOLE_PASSWORD", RCON_PASSWORD)
        .ok();
}

#[test]
fn the_minecraft_profile_works_from_another_folder_with_a_password_file_saved_on_windows() {
    let game = Game::new("builtin", "profile: minecraft-java", &[]);
    game.write("rcon-password", format!("\u{feff}{RCON_PASSWORD}\r\n"));
    let point = game
        .savepoint_without_target("-f ../target.yaml backup")
        .current_dir(game.path("tmp"))
        .json();
    assert_eq!(label(&point), ["application-consistent", "quiesced"]);
    let mut commands = game.commands();
    commands.retain(|command| command != "rcon list");
    assert_eq!(commands[0], "rcon save-all flush");
    assert_eq!(commands[1..], FULL_SEQUENCE);
}
