//! The real Freeciv server, which keeps its game in memory until it is told to save.

use std::net::TcpStream;

use savepoint_tests::wait_for;

use crate::real::Game;

const PORT: u16 = 28320;

fn start(game: &mut Game, load: &[&str]) {
    let (ip, port) = (game.ip.clone(), PORT.to_string());
    let own = ["--bind", &ip, "--port", &port, "--Announce", "none"];
    game.start(
        "freeciv-server",
        &[&own, load].concat(),
        "accepting new client",
    );
}

#[test]
fn a_live_point_holds_what_was_only_in_memory_and_the_game_loads_it() {
    let mut game = Game::new("freeciv", "");
    start(&mut game, &[]);
    game.ask(
        "set aifill 2\nset minplayers 0\nset size 1\nstart",
        "Game saved as",
    );
    game.ask("set endturn 1234", "set to 1234");
    let point = game.live_point();
    assert_eq!(point["manifest"]["players"], 0);

    let _client = TcpStream::connect((game.ip.as_str(), PORT)).unwrap();
    wait_for("the client to be counted", || game.players() == Some(1));
    assert!(game.announce("Back soon"));
    game.ask("set endturn 77\nsave savepoint", "Game saved as savepoint");
    assert!(!game.printed().contains("Unknown command"));

    game.kill();
    game.restore_to(&point);
    start(&mut game, &["--file", "savepoint.sav.xz"]);
    game.ask("show endturn", "1234");
}
