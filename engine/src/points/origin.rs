//! Which installation made a point. Two of them can share a name, as when a target is copied.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use jiff::Timestamp;
use savepoint_manifest::{Claim, Role, Target, Volume, VolumeRecord};
use savepoint_repository::{Id, Snapshot};
use serde::{Deserialize, Serialize};

use super::point::Point;

/// A field of the snapshot that restic ignores. It is not in the manifest, which people pass on.
const FIELD: &str = "savepoint_origin";

/// Where a server's required volumes are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// For messages.
    pub place: String,
    /// An id for each folder or claim. It stays the same after a rename, and in a new container.
    pub folders: BTreeSet<String>,
    /// Tells the folders of cloned disks apart. Most containers have none.
    pub machine: Option<String>,
    /// Equal where equal paths mean the same: on one host, in one container, or in one workload.
    pub view: String,
    /// The paths of the folders, or the names of the claims.
    pub paths: BTreeSet<String>,
    /// A digest of the view, the paths and the state folder. It stays the same if the folders are
    /// deleted and made anew.
    pub seat: String,
    /// When it made its first backup, which retention may have forgotten.
    pub since: Timestamp,
}

/// Whose points are meant.
#[derive(Clone, Default)]
pub struct Owner {
    /// The server's, which is its snapshots' host name.
    pub name: String,
    /// Unknown without volumes.
    pub(super) origin: Option<Origin>,
    /// The folders that exist, as [`Origin::guessed_from`] would name them.
    inodes: BTreeSet<String>,
    /// One of its points, for an owner that is known in no other way.
    pub(super) point: Option<String>,
}

/// What can be seen from here of another installation's volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Gone,
    Unknown,
    There,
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
        let folder = |record: &VolumeRecord| match &record.claim {
            Some(claim) => claim.uid.clone(),
            None => Some(point.volume(&record.name)?.inode)
                .filter(|inode| *inode != 0)
                .map(by_inode),
        };
        let folders: BTreeSet<String> = required.filter_map(folder).collect();
        (!folders.is_empty()).then(|| Self {
            place: "another folder or claim".into(),
            folders,
            since: point.snapshot.time,
            ..Self::default()
        })
    }

    pub fn is_same_server(&self, other: &Self) -> bool {
        let may_share_disks =
            self.machine.is_none() || other.machine.is_none() || self.machine == other.machine;
        (!self.seat.is_empty() && self.seat == other.seat)
            || (may_share_disks && one_within_other(&self.folders, &other.folders))
    }
}

impl Owner {
    /// Whichever server uses this name, for a caller that has no volumes to look at.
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

    /// `state_folder` is the one that the user named, if any.
    pub fn on_host(target: &Target, state_folder: Option<&Path>) -> Self {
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
        let state = state_folder.unwrap_or(Path::new(""));
        let (mut origin, mut inodes) = (Origin::default(), BTreeSet::new());
        for path in identifying(target).filter_map(|volume| volume.path.as_ref()) {
            let found = path.metadata().ok();
            let path = path.canonicalize().unwrap_or(path.clone());
            let path = path.to_string_lossy().into_owned();
            let place = format!("{host}:{path}");
            origin.folders.insert(digest(&[&found
                .as_ref()
                .and_then(birth)
                .unwrap_or(place.clone())]));
            inodes.extend(found.map(|found| by_inode(found.ino())));
            origin.paths.insert(path);
            if origin.place.is_empty() {
                origin.place = place;
            }
        }
        let paths = Vec::from_iter(origin.paths.iter().map(String::as_str)).join("\0");
        let origin = Origin {
            machine,
            seat: digest(&[&view, &state.to_string_lossy(), &paths]),
            view,
            ..origin
        };
        Self::at(target, origin, inodes)
    }

    /// A server that is known by its claims.
    pub fn in_cluster(target: &Target, namespace: &str) -> Self {
        let claims = Vec::from_iter(identifying(target).filter_map(|volume| volume.claim.as_ref()));
        let folder = |claim: &&Claim| {
            claim
                .uid
                .clone()
                .unwrap_or_else(|| digest(&[namespace, &claim.name]))
        };
        let main = claims.first().map_or("", |claim| &claim.name);
        let origin = Origin {
            place: format!("claim {namespace}/{main}"),
            folders: claims.iter().map(folder).collect(),
            view: target.server_uid.clone().unwrap_or_default(),
            paths: claims.iter().map(|claim| claim.name.clone()).collect(),
            ..Origin::default()
        };
        let folders = origin.folders.clone();
        Self::at(target, origin, folders)
    }

    fn at(target: &Target, origin: Origin, inodes: BTreeSet<String>) -> Self {
        let since = Timestamp::now();
        Self {
            origin: (!origin.paths.is_empty()).then_some(Origin { since, ..origin }),
            inodes,
            ..Self::named(&target.name)
        }
    }

    /// False where the volumes are not, as on a machine that only looks after the repository.
    pub fn is_at_home(&self) -> bool {
        !self.inodes.is_empty()
    }

    pub(super) fn made(&self, origin: &Origin) -> bool {
        let own = self.origin.as_ref();
        own.is_some_and(|own| own.is_same_server(origin))
            || one_within_other(&self.inodes, &origin.folders)
    }

    pub(super) fn stands_in_place_of(&self, origin: &Origin) -> bool {
        self.seeing(origin)
            .is_some_and(|own| one_within_other(&own.paths, &origin.paths))
    }

    /// Whether another installation's folders are still there. An empty folder proves nothing: its
    /// disk may only be unmounted.
    pub(super) fn presence_of(&self, origin: &Origin) -> Presence {
        let Some(own) = self.seeing(origin) else {
            return Presence::Unknown;
        };
        if self.stands_in_place_of(origin) {
            return Presence::Gone;
        }
        let look = |path: &Path| match path.read_dir().map(|mut entries| entries.next()) {
            _ if path.is_relative() => Presence::Unknown,
            Ok(Some(_)) => Presence::There,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Presence::Gone,
            _ => Presence::Unknown,
        };
        let theirs = origin.paths.difference(&own.paths);
        theirs
            .map(|path| look(path.as_ref()))
            .max()
            .unwrap_or(Presence::Unknown)
    }

    /// Its own origin, if the other's paths mean the same here.
    fn seeing(&self, other: &Origin) -> Option<&Origin> {
        let own = self.origin.as_ref();
        own.filter(|own| !own.view.is_empty() && own.view == other.view)
    }
}

/// Whether they overlap and one contains the other, as when a server gains or drops a volume. Two
/// servers that only share one, such as `mods`, each have another too, and do not match.
fn one_within_other(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    !one.is_disjoint(other) && (one.is_subset(other) || other.is_subset(one))
}

/// The required volumes, `world` first. A target with none is known by what it captures.
fn identifying(target: &Target) -> impl Iterator<Item = &Volume> {
    let mut volumes = Vec::from_iter(target.volumes.iter().filter(|volume| volume.is_captured()));
    if volumes.iter().any(|volume| volume.role == Role::Required) {
        volumes.retain(|volume| volume.role == Role::Required);
    }
    volumes.sort_by_key(|volume| volume.name != "world");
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
