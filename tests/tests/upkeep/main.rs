//! Points over time: retention, verification, browsing, archives and the service.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic fails the test")]

mod archives;
mod areas;
mod around;
mod brought_archives;
mod browse;
mod copies;
mod countdown;
mod damage;
mod drill_walls;
mod drills;
mod finding;
mod folder;
mod listing;
mod many;
mod mutations;
mod notices;
mod one_player;
mod outcomes;
mod players;
mod retention;
mod rivals;
mod service;
mod suspect;
mod webhook;
mod worlds;

use savepoint_tests::Sandbox;

fn ids(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .points()
        .iter()
        .map(|point| point["id"].as_str().unwrap_or("legacy").to_owned())
        .collect()
}

const VOLUMES: &str = "volumes: [{name: world, path: data/world}, {name: extra, path: data/extra}]";

/// Two small volumes, and `rest` in the target file.
fn server(rest: &str) -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("{VOLUMES}\n{rest}"));
    sandbox.write("data/world/level.dat", "level");
    sandbox.write(
        "data/world/region/r.0.0.mca",
        savepoint_tests::noise(1, 3 << 20),
    );
    sandbox.write("data/extra/mod.jar", "mod");
    sandbox
}
