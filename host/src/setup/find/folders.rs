//! A folder that the user names, and that nothing known runs.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use savepoint_manifest::Problem;

use super::units::INSTALL;
use crate::setup::games::{Clues, Games, Layout};
use crate::setup::look;
use crate::setup::server::{Manager, Place, Server, Volume, WORLD};

/// Such a folder is named after the one above it, as in `/srv/survival/data`.
const NAMELESS: [&str; 6] = ["data", "_data", "server", "serverfiles", "saves", "config"];

pub fn server(place: Place, games: &Games) -> Server {
    let folder = place.path.clone();
    let owner = folder.metadata().map(|found| found.uid().to_string());
    let layout = games.layout(&Clues {
        folders: vec![folder.clone()],
        command: Vec::new(),
        home: owner.ok().and_then(|owner| look::home_of(&owner)),
    });
    let mut server = Server {
        label: label(&folder),
        game: None,
        manager: Manager::Unknown,
        world: Volume::on_host(WORLD, place.clone()),
        others: Vec::new(),
        notes: Vec::new(),
    };
    match layout {
        Some(Layout {
            game,
            world: Some(world),
            install,
        }) => {
            server.game = Some(game.clone());
            server.notes.extend(install.as_ref().map(|_| {
                Problem::warning(
                    "guessed-world",
                    format!("its world is taken to be {}, the game's usual place", world.display()),
                    "if the game is started with another folder, give the target's volume `world` that path",
                )
            }));
            server.world.place = look::place(&world);
            server
                .others
                .extend(install.map(|_| Volume::on_host(INSTALL, place)));
        }
        Some(_) => server.notes.push(Problem::warning(
            "no-world",
            "the folder has a game's program, but its world was not found and may not be covered",
            "if the world lies elsewhere, add that folder to the target's `volumes`",
        )),
        None => server.notes.extend(servers_inside(&folder, games)),
    }
    server
}

fn label(folder: &Path) -> String {
    let mut names = folder.iter().rev().map(|name| name.to_string_lossy());
    let own = names.next().unwrap_or_default();
    let above = names.next().filter(|_| NAMELESS.contains(&own.as_ref()));
    above
        .filter(|above| above != "/")
        .unwrap_or(own)
        .into_owned()
}

fn servers_inside(folder: &Path, games: &Games) -> Option<Problem> {
    let inside = look::matching(folder, "*");
    let world = inside.iter().find(|path| games.of_world(path).is_some())?;
    Some(Problem::warning(
        "server-inside",
        format!(
            "{} is a server of its own, and is not paused for this backup",
            world.display()
        ),
        "for that, delete this target and run setup on each server's own folder",
    ))
}
