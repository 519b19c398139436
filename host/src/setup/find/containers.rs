//! The containers of Docker and Podman.

use std::path::{Path, PathBuf};

use savepoint_manifest::{ContainerName, Labelled, Problem, Profile, Socket};

use super::candidate::{Candidate, Evidence};
use crate::runtime::{Container, Docker, Mount, USUAL_SOCKET};
use crate::setup::games::Games;
use crate::setup::look;
use crate::setup::server::{Manager, Server, Volume, WORLD};

const SHORT_ID: usize = 12;

/// Each engine's socket and containers. An engine that is not installed is no cause for a note.
pub fn list(notes: &mut Vec<Problem>) -> Vec<(PathBuf, Vec<Container>)> {
    let mut engines: Vec<(PathBuf, Vec<Container>)> = Vec::new();
    for socket in [Socket::Docker, Socket::Podman] {
        let listed = Docker::find(&socket).and_then(|docker| {
            let (socket, real) = (docker.socket(), look::place(docker.socket()));
            let is_listed = engines.iter().any(|(other, _)| look::place(other) == real);
            if socket.exists() && !is_listed {
                engines.push((socket.to_owned(), Vec::new()));
                let last = engines.len() - 1;
                engines[last].1 = docker.containers(&[])?;
            }
            Ok(())
        });
        if let Err(error) = listed {
            let message = format!("containers were not searched: {error}");
            notes.push(Problem::warning("not-searched", message, ""));
        }
    }
    engines
}

/// Those that a panel owns are left to `panels`.
pub fn candidates(socket: &Path, all: &[Container], games: &Games) -> Vec<Candidate> {
    let own = all.iter().filter(|container| container.panel().is_none());
    own.map(|container| candidate(container, manager(socket, container, all), games))
        .collect()
}

/// Compose's names outlast the container's own, unless the service has several.
fn manager(socket: &Path, container: &Container, all: &[Container]) -> Manager {
    let siblings = all
        .iter()
        .filter(|other| other.compose() == container.compose());
    let compose = container.compose().filter(|_| siblings.count() == 1);
    Manager::Container {
        name: compose.map_or(
            ContainerName::Plain(container.name.clone()),
            ContainerName::Compose,
        ),
        socket: (socket != Path::new(USUAL_SOCKET)).then(|| socket.to_owned()),
        environment: container.environment.clone(),
        is_labelled: Labelled::new(&container.name, &container.labels).is_some(),
    }
}

fn candidate(container: &Container, manager: Manager, games: &Games) -> Candidate {
    let mounts = Vec::from_iter(container.mounts.iter().filter(|mount| holds_data(mount)));
    let by_files = || {
        mounts
            .iter()
            .find_map(|mount| games.of_world(&mount.source))
    };
    let (game, evidence) = match games.of_image(&container.image) {
        Some(game) => (Some(game), Evidence::Program),
        None => by_files().map_or((None, Evidence::None), |game| (Some(game), Evidence::Files)),
    };
    let mut names = vec![container.name.clone(), container.id.clone()];
    names.push(container.id.chars().take(SHORT_ID).collect());
    if let Some(compose) = container.compose() {
        names.extend([
            format!("{}/{}", compose.project, compose.service),
            compose.service,
        ]);
    }
    let server = server(container, manager, &mounts, game, games);
    Candidate {
        names,
        evidence,
        is_running: container.status.is_up(),
        server,
    }
}

/// A volume of the engine's may be closed to this user. `doctor` then says so.
fn holds_data(mount: &Mount) -> bool {
    mount.is_writable
        && !mount.is_system_mount()
        && (mount.volume.is_some() || mount.source.is_dir())
}

fn server(
    container: &Container,
    manager: Manager,
    mounts: &[&Mount],
    game: Option<&Profile>,
    games: &Games,
) -> Result<Server, Problem> {
    let name = &container.name;
    let usual = game.into_iter().flat_map(|game| &game.volumes);
    let usual = Vec::from_iter(
        usual
            .filter(|v| v.name == WORLD)
            .flat_map(|v| &v.mount_paths),
    );
    let remedy = format!(
        "mount a volume {}, after you have saved what is there with `docker cp`",
        usual
            .first()
            .map_or("where the game saves".into(), |path| format!("at {path}"))
    );
    let is_usual = |mount: &Mount| {
        usual
            .iter()
            .any(|path| Path::new(path) == Path::new(&mount.destination))
    };
    let has_world = |mount: &Mount| game.is_some_and(|game| games.is_world(game, &mount.source));
    let found = (mounts.iter().find(|mount| is_usual(mount)))
        .or_else(|| mounts.iter().find(|mount| has_world(mount)));
    let Some(world) = found.or(mounts.first()) else {
        let message = format!(
            "the container {name} cannot be backed up: it has no writable volume, so its world is lost with it"
        );
        return Err(Problem::error("no-mount", message, remedy));
    };

    let mut notes = Vec::new();
    if game.is_some() && found.is_none() {
        let message = "none of its volumes is known to hold the world, which may not be covered";
        notes.push(Problem::warning("no-world", message, remedy));
    }
    if game.is_some() && games.of_image(&container.image).is_none() {
        notes.push(Problem::warning(
            "unknown-image",
            format!("the container {name} is taken for the server because it has the game's files"),
            "if something else runs the game, correct `runtime` in its target",
        ));
    }
    if world.volume.as_deref().is_some_and(is_anonymous) {
        notes.push(Problem::warning(
            "anonymous-volume",
            "its volume has no name, so a new container may start with an empty one",
            "give it a named volume, and restore into that",
        ));
    }
    let volume = |mount: &Mount, name: Option<&str>| Volume {
        name: name.map(String::from),
        place: look::place(&mount.source),
        mount_path: Some(mount.destination.clone()),
        left_to: None,
        may_be_empty: mount.destination != world.destination && look::has_no_file(&mount.source),
    };
    let others = mounts
        .iter()
        .filter(|mount| mount.destination != world.destination);
    Ok(Server {
        label: label(container),
        game: game.cloned(),
        manager,
        world: volume(world, found.filter(|mount| !is_usual(mount)).map(|_| WORLD)),
        others: others.map(|mount| volume(mount, None)).collect(),
        notes,
    })
}

/// Compose calls a container `PROJECT-SERVICE-1` unless it is told a name.
fn label(container: &Container) -> String {
    let made_up = |project, service| {
        container.name.replace('_', "-") == format!("{project}-{service}-1").replace('_', "-")
    };
    match container.compose() {
        Some(of) if !made_up(&of.project, &of.service) => container.name.clone(),
        Some(of) if of.project == of.service => of.service,
        Some(of) => format!("{}-{}", of.project, of.service),
        None => container.name.clone(),
    }
}

fn is_anonymous(volume: &str) -> bool {
    volume.len() == 64 && volume.bytes().all(|byte| byte.is_ascii_hexdigit())
}
