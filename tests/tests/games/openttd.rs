//! The real OpenTTD server, which keeps its game in memory until it is told to save.

use savepoint_tests::wait_for;

use crate::real::Game;

const SETTINGS: &str =
    "[network]\nserver_game_type = local\n[game_creation]\nmap_x = 6\nmap_y = 6\n";

fn start(game: &mut Game, load: &[&str]) {
    let (address, settings) = (format!("{}:28310", game.ip), game.path("world/openttd.cfg"));
    let own = ["-D", &address, "-c", settings.to_str().unwrap()];
    game.start("openttd", &[&own, load].concat(), "Listening on");
}

/// By a script, since of two lines that are typed at once the game reads only the first.
fn set_most_trains(game: &Game, most: u32) {
    let script = format!("setting max_trains {most}\nsetting max_trains\n");
    game.write("world/set.scr", script);
    // The change takes effect with a later tick.
    wait_for("the setting", || {
        game.ask("exec set.scr", "Current value");
        game.printed().contains(&format!("'{most}'"))
    });
}

#[test]
fn a_live_point_holds_what_was_only_in_memory_and_the_game_loads_it() {
    let mut game = Game::new("openttd", "");
    game.write("world/openttd.cfg", SETTINGS);
    start(&mut game, &[]);
    set_most_trains(&game, 123);
    let point = game.live_point();
    assert_eq!(point["manifest"]["players"], 0);
    assert!(game.announce("Back \"soon\""));
    wait_for("the chat", || game.printed().contains(": Back \"soon\""));

    set_most_trains(&game, 7);
    game.ask("save savepoint", "successfully saved");
    game.kill();
    game.restore_to(&point);
    start(&mut game, &["-g", "save/savepoint.sav"]);
    game.ask("setting max_trains", "'123'");
}
