//! A server that was found, before it has a target.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Bus, ContainerName, Problem, Profile};

use crate::runtime::Port;

/// What a profile calls the volume that holds the world.
pub(super) const WORLD: &str = "world";

/// It has no `Debug`, since a container's environment holds passwords.
#[derive(Clone)]
pub struct Server {
    /// What its host calls it. It may not be fit for a file's name.
    pub(super) label: String,
    pub(super) game: Option<Profile>,
    pub(super) manager: Manager,
    /// The folder that makes it this server. Another with the same one is the same server.
    pub(super) world: Volume,
    pub(super) others: Vec<Volume>,
    /// What a user should know of it.
    pub notes: Vec<Problem>,
}

#[derive(Clone)]
pub(super) enum Manager {
    /// Only its folder is known.
    Unknown,
    Container {
        name: ContainerName,
        /// `None` for Docker's usual one.
        socket: Option<PathBuf>,
        environment: BTreeMap<String, String>,
        /// Its labels ask `savepoint run --docker` to back it up.
        is_labelled: bool,
    },
    Unit {
        name: String,
        bus: Bus,
    },
    Panel {
        /// `pterodactyl` or `pelican`.
        kind: String,
        id: String,
        url: Option<String>,
        /// Those of its container, if that runs.
        ports: Vec<Port>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Volume {
    /// `None` for a container's mount that may keep the name which it is discovered under.
    pub name: Option<String>,
    pub place: Place,
    pub mount_path: Option<String>,
    /// The server that backs it up, or a part of it.
    pub left_to: Option<String>,
    /// It has no file yet, as a mount for plugins may not. That must not make each point suspect.
    pub may_be_empty: bool,
}

/// A folder, however it was spelled.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    /// Free of symlinks.
    pub path: PathBuf,
    /// Its device and inode, which a bind mount shares.
    pub inode: Option<(u64, u64)>,
}

impl Server {
    /// The name of its profile.
    pub fn game(&self) -> Option<&str> {
        self.game.as_ref()?.name.as_deref()
    }

    /// The folder that holds its world.
    pub fn folder(&self) -> &Path {
        &self.world.place.path
    }

    /// What runs it, such as `container mc`.
    pub fn run_by(&self) -> String {
        self.manager.to_string()
    }

    /// Whether only its folder is known, so that nothing can stop it for a restore.
    pub fn is_only_a_folder(&self) -> bool {
        matches!(self.manager, Manager::Unknown)
    }

    pub(super) fn is_labelled(&self) -> bool {
        matches!(
            self.manager,
            Manager::Container {
                is_labelled: true,
                ..
            }
        )
    }

    /// Those that it backs up itself.
    pub(super) fn places(&self) -> impl Iterator<Item = &Place> {
        let own = self.others.iter().filter(|other| other.left_to.is_none());
        std::iter::once(&self.world).chain(own).map(|v| &v.place)
    }
}

impl Volume {
    pub fn on_host(name: &str, place: Place) -> Self {
        Self {
            name: Some(name.to_owned()),
            place,
            mount_path: None,
            left_to: None,
            may_be_empty: false,
        }
    }
}

impl Place {
    pub fn is(&self, other: &Self) -> bool {
        self.path == other.path || (self.inode.is_some() && self.inode == other.inode)
    }

    /// Whether `other` is this folder, or lies in it.
    pub fn holds(&self, other: &Self) -> bool {
        self.is(other) || other.path.starts_with(&self.path)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.holds(other) || other.holds(self)
    }
}

impl fmt::Display for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => write!(f, "folder"),
            Self::Container { name, .. } => match name {
                ContainerName::Plain(name) => write!(f, "container {name}"),
                ContainerName::Compose(of) => write!(f, "compose {}/{}", of.project, of.service),
            },
            Self::Unit { name, .. } => write!(f, "unit {name}"),
            Self::Panel { kind, id, .. } => write!(f, "{kind} {id:.8}"),
        }
    }
}

#[cfg(test)]
impl Server {
    pub(super) fn at(label: &str, world: &str, others: &[&str]) -> Self {
        let volume = |name, path: &str| {
            let (path, inode) = (path.into(), None);
            Volume::on_host(name, Place { path, inode })
        };
        Self {
            label: label.into(),
            game: None,
            manager: Manager::Unknown,
            world: volume(WORLD, world),
            others: others.iter().map(|path| volume("more", path)).collect(),
            notes: Vec::new(),
        }
    }
}
