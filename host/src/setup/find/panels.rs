//! The servers of Pterodactyl and Pelican. Wings, their daemon, keeps a folder for each.

use std::path::{Path, PathBuf};

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{MAX_TARGET_BYTES, Problem};
use serde::Deserialize;

use super::candidate::{Candidate, Evidence};
use crate::files::read_up_to;
use crate::runtime::Container;
use crate::setup::games::{Clues, Games};
use crate::setup::look;
use crate::setup::server::{Manager, Server, Volume, WORLD};

const KINDS: [&str; 2] = ["pterodactyl", "pelican"];
const MOUNTED_AT: &str = "/home/container";

/// One installation of Wings.
pub struct Wings {
    kind: &'static str,
    url: Option<String>,
    volumes: PathBuf,
}

/// The file also holds the node's own key, which is not read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    remote: Option<String>,
    system: System,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct System {
    data: Option<PathBuf>,
}

/// The one that `named` configures, or else those in the usual places.
pub fn installations(named: Option<&Path>) -> Result<Vec<Wings>> {
    let Some(file) = named else {
        let usual = |kind| {
            let config = read(Path::new(&format!("/etc/{kind}/config.yml")));
            wings(kind, config.unwrap_or_default())
        };
        return Ok(KINDS.map(usual).into());
    };
    Ok(vec![wings(kind_of(file), read(file)?)])
}

fn read(file: &Path) -> Result<Config> {
    let bytes = read_up_to(file, MAX_TARGET_BYTES)?;
    let text = savepoint_manifest::decode_text(&bytes).ok();
    // The parser's message could quote the key.
    let config = text.and_then(|text| serde_saphyr::from_str(&text).ok());
    config.ok_or_else(|| {
        let message = format!("{} is not the config.yml of Wings", file.display());
        Error::usage(message)
    })
}

fn wings(kind: &'static str, config: Config) -> Wings {
    let usual = || format!("/var/lib/{kind}/volumes").into();
    Wings {
        kind,
        url: config.remote.filter(|url| !url.is_empty()),
        volumes: config.system.data.unwrap_or_else(usual),
    }
}

/// The two have the same API, so a wrong guess does no harm.
fn kind_of(path: &Path) -> &'static str {
    let is_in_path = |kind: &&str| path.iter().any(|part| part == *kind);
    KINDS.into_iter().find(is_in_path).unwrap_or(KINDS[0])
}

impl Wings {
    /// For a folder that the user names, if it is laid out as Wings does it.
    pub fn at(folder: &Path) -> Option<Self> {
        let has_a_server = || {
            look::matching(folder, "*")
                .iter()
                .any(|path| is_server_folder(path))
        };
        (folder.ends_with("volumes") && has_a_server()).then(|| Self {
            kind: kind_of(folder),
            url: None,
            volumes: folder.to_owned(),
        })
    }

    fn folders(&self, notes: &mut Vec<Problem>) -> Vec<PathBuf> {
        let refusal = self.volumes.read_dir().err();
        if refusal.is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied) {
            let message = format!("{} was not searched", self.volumes.display());
            notes.push(Problem::warning("not-searched", message, "run as root"));
        }
        let mut folders = look::matching(&self.volumes, "*");
        folders.retain(|path| is_server_folder(path));
        folders
    }
}

/// A server has a container only while it runs, and Wings may keep its folder anywhere.
pub fn candidates(
    installations: &[Wings],
    containers: &[&Container],
    games: &Games,
    notes: &mut Vec<Problem>,
) -> Vec<Candidate> {
    let owned = Vec::from_iter(containers.iter().filter(|one| one.panel().is_some()));
    let mounted = owned.iter().filter_map(|container| {
        let mount = container
            .mounts
            .iter()
            .find(|mount| mount.destination == MOUNTED_AT)?;
        let kind = container.panel()?.to_ascii_lowercase();
        let wings = installations.iter().find(|wings| wings.kind == kind);
        Some((
            kind,
            wings.and_then(|wings| wings.url.clone()),
            container.name.clone(),
            mount.source.clone(),
        ))
    });
    let listed = installations.iter().flat_map(|wings| {
        let about = |path: PathBuf| {
            (
                wings.kind.to_owned(),
                wings.url.clone(),
                name_of(&path),
                path,
            )
        };
        wings.folders(notes).into_iter().map(about)
    });
    let mut found: Vec<Candidate> = Vec::new();
    for (kind, url, id, folder) in listed.chain(mounted) {
        if found.iter().all(|earlier| earlier.name() != id) {
            let container = owned.iter().find(|container| container.name == id);
            let ports = container.map(|one| one.ports.clone()).unwrap_or_default();
            let mut names = vec![id.clone(), format!("{id:.8}")];
            names.extend(
                container
                    .iter()
                    .flat_map(|one| [one.id.clone(), format!("{:.12}", one.id)]),
            );
            found.push(Candidate {
                evidence: Evidence::Panel,
                is_running: container.is_some_and(|one| one.status.is_up()),
                server: Ok(server(
                    &names[1],
                    Manager::Panel {
                        kind,
                        id,
                        url,
                        ports,
                    },
                    &folder,
                    games,
                )),
                names,
            });
        }
    }
    found
}

/// The folder is the game's home and its install too, so it is backed up whole.
fn server(label: &str, manager: Manager, folder: &Path, games: &Games) -> Server {
    let layout = games.layout(&Clues {
        folders: vec![folder.to_owned()],
        command: Vec::new(),
        home: Some(folder.to_owned()),
    });
    Server {
        label: label.to_owned(),
        game: layout.map(|layout| layout.game.clone()),
        manager,
        world: Volume {
            mount_path: Some(MOUNTED_AT.into()),
            ..Volume::on_host(WORLD, look::place(folder))
        },
        others: Vec::new(),
        notes: Vec::new(),
    }
}

fn is_server_folder(folder: &Path) -> bool {
    let name = name_of(folder);
    name.contains('-') && uuid::Uuid::try_parse(&name).is_ok() && folder.is_dir()
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
