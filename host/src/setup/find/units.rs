//! The services of systemd.

use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use savepoint_manifest::{Bus, Problem};

use super::candidate::{Candidate, Evidence};
use crate::runtime::{Unit, units};
use crate::setup::games::{Clues, Games, Layout};
use crate::setup::look;
use crate::setup::server::{Manager, Server, Volume, WORLD};

/// What a profile calls the volume that holds the game's program.
pub const INSTALL: &str = "install";

/// The system's units, and those of a user who is not root.
pub fn candidates(games: &Games, notes: &mut Vec<Problem>) -> Vec<Candidate> {
    let mut found = Vec::new();
    let own = (!geteuid().is_root()).then_some(Bus::User);
    for bus in own.into_iter().chain([Bus::System]) {
        match units(bus) {
            Ok(units) => found.extend(units.iter().map(|unit| candidate(unit, bus, games))),
            Err(error) if bus == Bus::System && look::has_systemd() => {
                let message = format!("units were not searched: {error}");
                notes.push(Problem::warning("not-searched", message, ""));
            }
            Err(_) => {}
        }
    }
    found
}

fn candidate(unit: &Unit, bus: Bus, games: &Games) -> Candidate {
    let clues = clues(unit, bus);
    let layout = games.layout(&clues);
    let evidence = match (&layout, games.of_command(&clues.command)) {
        (None, _) => Evidence::None,
        (Some(_), None) => Evidence::Files,
        (Some(_), Some(_)) => Evidence::Program,
    };
    let stem = unit.name.trim_end_matches(".service");
    Candidate {
        names: vec![unit.name.clone(), stem.to_owned()],
        evidence,
        is_running: unit.status.is_up(),
        server: server(unit, bus, layout),
    }
}

/// The running process knows best, since a start script changes folder and fills in variables.
fn clues(unit: &Unit, bus: Bus) -> Clues {
    let process = unit.pid.map(|pid| PathBuf::from(format!("/proc/{pid}")));
    let actual = process
        .as_ref()
        .and_then(|at| std::fs::read(at.join("cmdline")).ok());
    let actual = String::from_utf8_lossy(&actual.unwrap_or_default()).into_owned();
    let mut command = Vec::from_iter(actual.split_terminator('\0').map(String::from));
    command.extend(unit.command.iter().cloned());

    let current = process.and_then(|at| at.join("cwd").read_link().ok());
    let files = command.iter().map(Path::new);
    let files = files.filter(|word| word.is_absolute() && word.is_file());
    let mut folders = Vec::from_iter(current.into_iter().chain(unit.working_directory.clone()));
    folders.extend(files.filter_map(Path::parent).map(Path::to_owned));
    folders.retain(|folder| folder.parent().is_some());
    folders.dedup();

    let default_user = if bus == Bus::User {
        geteuid().as_raw()
    } else {
        0
    };
    Clues {
        folders,
        command,
        home: look::home_of(unit.user.as_ref().unwrap_or(&default_user.to_string())),
    }
}

fn server(unit: &Unit, bus: Bus, layout: Option<Layout>) -> Result<Server, Problem> {
    let name = unit.name.clone();
    let (game, world, install) = match layout {
        Some(layout) => (Some(layout.game), layout.world, layout.install),
        None => (None, unit.working_directory.clone(), None),
    };
    let world = world
        .filter(|world| world.parent().is_some())
        .ok_or_else(|| {
            let message = format!("the unit {name} is left out, because its world was not found");
            Problem::error(
                "no-world",
                message,
                "run `savepoint setup FOLDER` on the folder that holds it",
            )
        })?;
    // Without a profile's rules for it, an install is only the system's own files.
    let has_rules = game.is_some_and(|game| game.volumes.iter().any(|v| v.name == INSTALL));
    let install = install.filter(|_| has_rules);
    Ok(Server {
        label: name.trim_end_matches(".service").to_owned(),
        game: game.cloned(),
        manager: Manager::Unit { name, bus },
        world: Volume::on_host(WORLD, look::place(&world)),
        others: Vec::from_iter(install.map(|path| Volume::on_host(INSTALL, look::place(&path)))),
        notes: Vec::new(),
    })
}
