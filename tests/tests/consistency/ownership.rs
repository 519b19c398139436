//! One operation owns a server at a time.

use savepoint_tests::Sandbox;

use crate::debt::kill_mover_and_watchdog;
use crate::game::*;

#[test]
fn a_second_operation_is_told_who_holds_the_server() {
    let game = Game::new("builtin", "", ALL);
    game.backup();
    for settings in ["", "skipQuiesce: true"] {
        game.configure(settings, ALL);
        let first = game.savepoint("backup").frozen_at("capture.cut");
        game.forget_events();
        for command in ["backup", "restore latest --yes", "wipe --yes", "recover"] {
            let holder = format!("backup of survival (pid {})", first.pid());
            game.savepoint(command).exits(11).says(&holder);
        }
        assert_eq!(game.commands(), [""; 0]);
        first.resume().exits(0);
    }
}

#[test]
fn a_folder_is_held_under_any_name_and_so_are_those_above_and_below_it() {
    let sandbox = Sandbox::new("builtin");
    sandbox.run("ln -s data/world link").ok();
    sandbox.write("data/sibling/file", "");
    let other =
        |path: &str| sandbox.savepoint_without_target(&format!("-r repo backup volume={path}"));
    let first = sandbox.savepoint("backup").frozen_at("capture.live");
    for path in ["data/extra", "link", "data", "data/world/players"] {
        other(path).exits(11).says("backup of survival");
    }
    let elsewhere = other("data/world").env("SAVEPOINT_STATE_DIR", sandbox.path("other-state"));
    elsewhere.exits(11).says(&format!("pid {}", first.pid()));
    other("data/sibling").ok();

    drop(first);
    other("data").ok();
}

#[test]
fn servers_of_one_name_with_different_volumes_share_no_debt() {
    let game = Game::new("builtin", "", ALL);
    game.edit_target("name: survival", "name: default");
    kill_mover_and_watchdog(&game);
    game.write("elsewhere/file", "");
    game.savepoint_without_target("-r repo backup volume=elsewhere")
        .ok();
    assert_eq!(game.commands(), [""; 0]);
    game.savepoint("recover --check").exits(22);
}
