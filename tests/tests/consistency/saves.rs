//! A cut falls between two saves, and the label says when it may not have.

use std::cell::{Cell, RefCell};

use savepoint_tests::{Running, Sandbox, TWO_VOLUMES, id, wait_for};
use serde_json::Value;

use crate::game::*;

/// Runs `script` as the game, below a shell as a start script would.
fn play(script: &str, settings: &str) -> (Sandbox, Running) {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!(
        "{TWO_VOLUMES}consistency: crash-consistent\nruntime: {{pidFile: pid}}\nmaxFreeze: 1m\n{settings}"
    ));
    sandbox.write_script("game", &format!("echo $$ > pid; cd data/world\n{script}"));
    let game = sandbox.command(sandbox.path("game")).spawn();
    wait_for("the game", || sandbox.exists("data/world/save"));
    (sandbox, game)
}

fn saved(sandbox: &Sandbox, point: &Value) -> String {
    sandbox.in_process().extract(id(point), "copy").exits(0);
    sandbox.read("copy/world/save")
}

#[test]
fn a_save_that_begins_just_before_the_freeze_is_waited_out() {
    // The test is the game: it begins a save at the freeze, and ends it after the thaw.
    for (begun, settle) in [("save", "2s"), ("save.tmp", "1ms")] {
        let script = "echo old > save; exec sleep 600";
        let (sandbox, _game) = play(script, &format!("saves: {{settle: {settle}}}"));
        let step = Cell::new(0);
        let outcome = sandbox.savepoint("backup --json").crawl("debt.", || {
            match step.replace(step.get() + 1) {
                0 => sandbox.write(format!("data/world/{begun}"), "half"),
                // The steps of a freeze are record, recorded and pay.
                2 => {
                    sandbox.remove(format!("data/world/{begun}"));
                    sandbox.write("data/world/save", "whole");
                }
                _ => {}
            }
        });
        let point = outcome.exits(0).json();
        let held = &point["manifest"]["consistency"]["held"];
        assert_eq!(
            (&held["tries"], &held["settled"]),
            (&2.into(), &true.into())
        );
        assert_eq!(saved(&sandbox, &point), "whole");
    }
}

#[test]
fn so_is_one_that_shows_only_in_a_broken_file() {
    let script = "echo {} > save.json; echo old > save; exec sleep 600";
    let (sandbox, _game) = play(script, "saves: {settle: 1us}");
    sandbox.backup();
    sandbox.write("data/world/save.json", "{\"half\": ");
    let step = Cell::new(0);
    let outcome = sandbox.savepoint("backup --json").crawl("debt.", || {
        if step.replace(step.get() + 1) == 2 {
            sandbox.write("data/world/save.json", "{\"half\": 2}");
        }
    });
    let point = outcome.exits(0).json();
    assert_eq!(point["manifest"]["consistency"]["held"]["tries"], 2);
    assert!(point["suspect"].is_null());
}

#[test]
fn a_game_that_is_never_quiet_gets_a_point_that_says_so() {
    let script = "while :; do date +%N > save; done";
    let (sandbox, _game) = play(script, "saves: {settle: 1s}");
    let consistency = &sandbox.backup()["manifest"]["consistency"];
    assert_eq!(consistency["achieved"], "crash-consistent");
    assert_eq!(consistency["held"]["settled"], false);
    assert!(
        consistency["reason"]
            .as_str()
            .unwrap()
            .contains("world/save")
    );
}

#[test]
fn a_file_that_is_written_after_the_save_costs_another_try_and_then_the_label() {
    let game = Game::new("builtin", "saves: {unpaused: [level.dat]}", ALL);
    let autosaving = |times: usize, policy: &str| {
        game.forget_events();
        let backup = game.savepoint("backup --json --consistency").arg(policy);
        let steps = RefCell::new([0; 10]);
        backup.crawl("", || {
            let saves = game
                .commands()
                .iter()
                .filter(|line| line.contains("save-off"))
                .count();
            let step = &mut steps.borrow_mut()[saves];
            *step += 1;
            // After each of the two quiesce steps, and after the cut's first round.
            if (1..=times).contains(&saves) && *step <= 3 {
                game.write("data/world/level.dat", format!("{policy} {saves} {step}"));
            }
        })
    };
    let point = autosaving(1, "application-consistent").exits(0).json();
    assert_eq!(label(&point), ["application-consistent", "quiesced"]);
    assert_eq!(game.commands(), [FULL_SEQUENCE; 2].concat());

    let point = autosaving(9, "best-effort").exits(0).json();
    assert_eq!(label(&point), ["crash-consistent", "quiesced"]);
    autosaving(9, "application-consistent")
        .exits(21)
        .says("level.dat after its save");
    game.assert_resumed();
}

#[test]
fn a_game_that_ignores_its_quiesce_is_frozen_instead() {
    let settings = "consistency: crash-consistent\nruntime: {pidFile: control/pid}\nmaxFreeze: 1m\nsaves: {settle: 1ms}";
    let game = Game::new("builtin", settings, &[QUIESCE, UNQUIESCE]);
    assert_eq!(
        label(&game.backup()),
        ["application-consistent", "quiesced"]
    );
    game.misbehave("keep-writing");
    assert_eq!(label(&game.backup()), ["crash-consistent", "frozen"]);
    game.assert_resumed();
}

#[test]
fn only_an_idle_and_unchanged_server_is_not_paused() {
    let game = Game::new(
        "builtin",
        STRICT,
        &[QUIESCE, UNQUIESCE, "players: [{exec: [cat, players]}]"],
    );
    game.edit_target("mountPath: /data", "volatile: [logs]");
    game.misbehave("idle");
    game.misbehave("chatty");
    let is_paused = |players: &str| {
        game.write("players", players);
        game.forget_events();
        let point = game.in_process().backup().exits(0).json();
        assert_eq!(point["manifest"]["players"].as_u64(), players.parse().ok());
        let [level, preparation] = label(&point);
        assert_eq!(level, "application-consistent");
        assert_eq!(preparation == "unchanged", game.commands().is_empty());
        preparation != "unchanged"
    };
    let counts = ["2", "0", "0", "0", "1", "0", "?", "0"];
    assert_eq!(
        counts.map(is_paused),
        [true, true, false, false, true, true, true, true]
    );
    game.write("data/extra/mod.cfg", "difficulty=hard");
    assert_eq!(["0", "0"].map(is_paused), [true, false]);
    game.remove("data/world/players/alex.dat");
    assert!(is_paused("0"));
    game.run("touch -d yesterday data/world/.paused").ok();
    assert!(is_paused("3"));
}

#[test]
fn a_save_that_nothing_holds_back_is_not_application_consistent() {
    let quiesce =
        "quiesce: [{rcon: hold, optional: true}, {rcon: save-all, expect: Saved, optional: true}]";
    let game = Game::new("builtin", "", &[quiesce, UNQUIESCE]);
    game.misbehave("idle");
    assert_eq!(label(&game.backup())[0], "crash-consistent");
    game.edit_target("rcon: hold,", "rcon: save-off, expect: other words,");
    assert_eq!(label(&game.backup())[0], "crash-consistent");
}
