//! The real DDNet server, whose records are in SQLite.

use savepoint_tests::{tool, wait_for};

use crate::real::Game;

fn start(game: &mut Game) {
    let settings = format!(
        "sv_register 0; sv_ipv4only 1; bindaddr {}; sv_port 28330; sv_input_fifo fifo",
        game.ip
    );
    game.start("DDNet-Server", &[&settings], "load best time done");
}

fn query(game: &Game, sql: &str) -> String {
    let sqlite = game
        .command(tool("sqlite3"))
        .args(["world/ddnet-server.sqlite", sql]);
    sqlite.ok().stdout.trim().to_owned()
}

/// Only a client can finish a race, so the record is put in from outside.
#[test]
fn a_live_point_holds_the_records_and_the_game_loads_them() {
    let mut game = Game::new("ddnet", "allowFreeze: true");
    // The game makes its own pipe, and the profile knows its log.
    let target = game.read("target.yaml");
    let console = target.lines().find(|line| line.starts_with("console:"));
    let own = format!("console: {{fifo: {:?}}}", game.path("world/fifo"));
    let world = format!("path: {:?}", game.path("world"));
    game.write(
        "target.yaml",
        target
            .replace(console.unwrap(), &own)
            .replace("path: world", &world),
    );
    game.write(
        "world/storage.cfg",
        "add_path $CURRENTDIR\nadd_path $DATADIR\n",
    );
    start(&mut game);
    query(
        &game,
        "insert into record_race (Map, Name, Time) values ('Tutorial', 'tee', 61.5)",
    );
    let point = game.live_point();
    assert_eq!(point["manifest"]["players"], 0);
    assert!(game.announce("Back; shutdown"));
    wait_for("the chat", || game.printed().contains("*** Back; shutdown"));

    game.kill();
    game.write("world/ddnet-server.sqlite", "ruined");
    game.restore_to(&point);
    start(&mut game);
    assert_eq!(
        query(
            &game,
            "pragma integrity_check; select Name from record_race"
        ),
        "ok\ntee"
    );
}
