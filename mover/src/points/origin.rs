//! Which installation made a point. Two of them can share a name, as when a target is copied.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jiff::Timestamp;
use savepoint_manifest::{Role, Target, Volume};
use savepoint_repository::{Id, Snapshot};
use serde::{Deserialize, Serialize};

use super::Point;

/// A field of the snapshot that restic ignores. It is not in the manifest, which people pass on.
const FIELD: &str = "savepoint_origin";

/// Where a server's main volume is. All but `place` and `path` are digests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// For messages.
    pub place: String,
    /// The folder or claim itself. It outlasts a rename, and a container that is made anew.
    pub folder: String,
    /// Tells the folders of cloned disks apart. Most containers have none.
    pub machine: Option<String>,
    /// Equal where equal paths mean the same: on one host, in one container, or in one workload.
    pub view: String,
    pub path: String,
    /// The view, the path and the state folder. It outlasts a folder that is made anew.
    pub seat: String,
    /// When it made its first point, which retention may have forgotten.
    pub since: Timestamp,
}

/// Whose points are meant.
#[derive(Clone, Default)]
pub struct Owner {
    pub name: String,
    /// Unknown without volumes.
    pub(super) origin: Option<Origin>,
    /// The `folder` and `path` of each of its volumes, since any of them may once have been the main one.
    pub(super) folders: Vec<String>,
    pub(super) paths: Vec<String>,
    /// One of its points, for an owner that is known in no other way.
    pub(super) point: Option<String>,
}

/// What can be seen from here of another installation's volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    There,
    Gone,
    Unknown,
}

impl Origin {
    pub fn recorded_in(snapshot: &Snapshot) -> Option<Self> {
        Self::deserialize(snapshot.other.get(FIELD)?).ok()
    }

    pub fn record_in(&self, snapshot: &mut Snapshot) {
        snapshot.other.insert(FIELD.into(), serde_json::json!(self));
    }

    /// For a point of version 0.1, or one that `restic copy` or `restic tag` has rewritten.
    pub fn guessed_from(point: &Point) -> Option<Self> {
        let required = point.pinned()?.volumes.iter();
        let required = required.filter(|record| record.included && record.role == Role::Required);
        let main = required.min_by_key(|record| record.name != "world")?;
        let folder = match main.claim.as_ref().and_then(|claim| claim.uid.clone()) {
            Some(uid) => uid,
            None => by_inode(Some(point.volume(&main.name)?.inode).filter(|inode| *inode != 0)?),
        };
        Some(Self {
            place: "another folder or claim".into(),
            folder,
            since: point.snapshot.time,
            ..Self::default()
        })
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        (!self.seat.is_empty() && self.seat == other.seat)
            || (self.folder == other.folder && self.may_share_disks(other))
    }

    fn may_share_disks(&self, other: &Self) -> bool {
        self.machine.is_none() || other.machine.is_none() || self.machine == other.machine
    }
}

impl Owner {
    pub fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// The installation that made the point with this id.
    pub fn of_point(name: &str, id: Option<&str>) -> Self {
        Self {
            point: id.map(String::from),
            ..Self::named(name)
        }
    }

    pub fn on_host(target: &Target) -> Self {
        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let machine = std::fs::read_to_string("/etc/machine-id").ok();
        let machine = machine
            .filter(|id| !id.trim().is_empty())
            .map(|id| digest(&[id.trim()]));
        let root = Path::new("/").metadata().ok().and_then(|root| birth(&root));
        let view = digest(&[
            &host,
            machine.as_deref().unwrap_or(""),
            &root.unwrap_or_default(),
        ]);
        let state = std::env::var_os("SAVEPOINT_STATE_DIR").map(PathBuf::from);
        let state = target.state_dir.clone().or(state).unwrap_or_default();
        let mut owner = Self::named(&target.name);
        for path in main_first(target).filter_map(|volume| volume.path.as_ref()) {
            let found = path.metadata().ok();
            let path = path.canonicalize().unwrap_or(path.clone());
            let path = path.to_string_lossy().into_owned();
            let folder = digest(&[&found
                .as_ref()
                .and_then(birth)
                .unwrap_or(format!("{host}:{path}"))]);
            owner.origin.get_or_insert_with(|| Origin {
                place: format!("{host}:{path}"),
                folder: folder.clone(),
                machine: machine.clone(),
                view: view.clone(),
                path: path.clone(),
                seat: digest(&[&view, &path, &state.to_string_lossy()]),
                since: Timestamp::now(),
            });
            if let Some(found) = found {
                owner.folders.extend([folder, by_inode(found.ino())]);
            }
            owner.paths.push(path);
        }
        owner
    }

    pub fn in_cluster(target: &Target, namespace: &str) -> Self {
        let mut owner = Self::named(&target.name);
        for claim in main_first(target).filter_map(|volume| volume.claim.as_ref()) {
            let folder = claim
                .uid
                .clone()
                .unwrap_or_else(|| digest(&[namespace, &claim.name]));
            owner.origin.get_or_insert_with(|| Origin {
                place: format!("claim {namespace}/{}", claim.name),
                folder: folder.clone(),
                view: target.server_uid.clone().unwrap_or_default(),
                path: claim.name.clone(),
                since: Timestamp::now(),
                ..Origin::default()
            });
            owner.folders.push(folder);
            owner.paths.push(claim.name.clone());
        }
        owner
    }

    /// False where the volumes are not, as on a machine that only looks after the repository.
    pub fn is_at_home(&self) -> bool {
        !self.folders.is_empty()
    }

    pub(super) fn made(&self, origin: &Origin) -> bool {
        self.origin.as_ref().is_some_and(|own| {
            own.is_same_server(origin)
                || (self.folders.contains(&origin.folder) && own.may_share_disks(origin))
        })
    }

    pub(super) fn stands_in_place_of(&self, origin: &Origin) -> bool {
        self.shares_view(origin) && self.paths.contains(&origin.path)
    }

    /// An empty folder proves nothing: its disk may only be unmounted.
    pub(super) fn presence_of(&self, origin: &Origin) -> Presence {
        if self.stands_in_place_of(origin) {
            return Presence::Gone;
        }
        let path = Path::new(&origin.path);
        if !self.shares_view(origin) || path.is_relative() {
            return Presence::Unknown;
        }
        match path.read_dir().map(|mut entries| entries.next()) {
            Ok(Some(_)) => Presence::There,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Presence::Gone,
            _ => Presence::Unknown,
        }
    }

    fn shares_view(&self, origin: &Origin) -> bool {
        let own = self.origin.as_ref();
        own.is_some_and(|own| !own.view.is_empty() && own.view == origin.view)
    }
}

/// The required volumes. `world` comes first, since servers may share one such as `mods`.
fn main_first(target: &Target) -> impl Iterator<Item = &Volume> {
    let mut volumes = Vec::from_iter(target.volumes.iter().filter(|volume| volume.is_captured()));
    volumes.sort_by_key(|volume| (volume.role != Role::Required, volume.name != "world"));
    volumes.into_iter()
}

/// Device numbers change at a reboot, so a folder is known by its inode and its birth.
fn birth(folder: &Metadata) -> Option<String> {
    let born = folder.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    (!born.is_zero()).then(|| format!("{}@{}", folder.ino(), born.as_nanos()))
}

fn by_inode(inode: u64) -> String {
    format!("inode {inode}")
}

fn digest(parts: &[&str]) -> String {
    format!("{:.16}", Id::of(parts.join("\0").as_bytes()))
}
