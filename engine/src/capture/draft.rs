//! Turns captured volumes into a manifest and a committed point.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rustix::process::{getegid, geteuid};
use savepoint_manifest::{
    Atomicity, Consistency, Kind, Manifest, Role, SCHEMA_VERSION, Strategy, Volume, VolumeRecord,
};
use savepoint_repository::{BlobKind, ErrorKind, Id, Node, NodeKind, Session};

use super::Source;
use crate::disk::Stat;
use crate::error::Result;
use crate::job::Job;
use crate::points::{self, History, Point};
use crate::tree::{self, Entry};
use crate::verdict::{Evidence, Held, Replacement};

pub struct Draft<'a> {
    pub kind: Kind,
    pub scan_started_at: Timestamp,
    pub captured_at: Timestamp,
    pub note: Option<String>,
    pub consistency: Consistency,
    pub parent: Option<Id>,
    /// Of the CSI snapshots that the sources are clones of, if they are.
    pub atomicity: Option<Atomicity>,
    /// What the point is judged against. A safety point is not judged.
    pub history: Option<&'a History>,
}

impl Draft<'_> {
    /// `put` stores one encoded tree.
    pub fn commit(
        self,
        job: &Job,
        sources: &[Source],
        put: &(impl Fn(&[u8]) -> Result<Id> + Sync),
    ) -> Result<Point> {
        let (mut volumes, mut roots) = (Vec::new(), Vec::new());
        let (nothing, mut held) = (missing_root(), Vec::new());
        let trees = Mutex::new(HashSet::new());
        let put = |tree: &[u8]| {
            let id = put(tree)?;
            trees
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(id);
            Ok(id)
        };
        for volume in &job.target.volumes {
            let source = sources
                .iter()
                .find(|source| source.volume.name == volume.name);
            let (volume, root) = match source {
                Some(source) => (&source.volume, &source.tree),
                // Only --allow-empty lets a backup come this far without a required root.
                None if self.kind == Kind::Backup && volume.role == Role::Required => {
                    (volume, &nothing)
                }
                None => {
                    volumes.push(self.left_out(volume));
                    continue;
                }
            };
            held.push(Held {
                volume,
                tree: root,
                root: source.map(|source| source.path.as_path()),
            });
            let stored = tree::store(root, &put)?;
            let tree = stored.node.subtree.map(|id| id.to_string());
            volumes.push(VolumeRecord {
                included: true,
                tree,
                mount_id: source.and_then(|source| source.mount_id.clone()),
                files: stored.files,
                bytes: stored.bytes,
                ..volume.record()
            });
            roots.push(Node {
                name: volume.name.clone().into(),
                ..stored.node
            });
        }
        let mut manifest = Manifest {
            schema_version: SCHEMA_VERSION,
            kind: self.kind,
            scan_started_at: self.scan_started_at,
            captured_at: self.captured_at,
            server: job.identity.clone(),
            operation: job.operation.clone(),
            versions: job.target.versions.clone(),
            strategy: self
                .atomicity
                .map_or(Strategy::Restic, |_| Strategy::CsiRestic),
            atomicity: self.atomicity,
            engine: Some(job.target.engine),
            note: self.note,
            consistency: self.consistency,
            suspect: Vec::new(),
            fingerprint: None,
            volumes,
            prerequisites: if self.kind == Kind::Safety {
                Vec::new()
            } else {
                job.target.prerequisites()
            },
        };
        if let Some(history) = self.history {
            let evidence = Evidence {
                session: job.session,
                history,
                replacement: Replacement::load(&job.scratch),
                volumes: held,
                trees: trees.into_inner().unwrap_or_else(PoisonError::into_inner),
            };
            evidence.judge(&mut manifest)?;
        }
        job.control.step("capture.commit")?;
        job.control.check()?;
        job.server.confirm_ownership()?;
        points::commit(
            job.session,
            manifest.to_bytes(),
            roots,
            self.parent,
            &job.owner,
        )
    }

    fn left_out(&self, volume: &Volume) -> VolumeRecord {
        let record = VolumeRecord {
            included: false,
            ..volume.record()
        };
        match self.kind {
            Kind::Safety => VolumeRecord {
                role: Role::Excluded,
                reason: Some("it was not going to be changed".into()),
                ..record
            },
            _ => record,
        }
    }
}

/// Stores a tree, and stores it again if the copy that the repository has is damaged.
pub fn put_checked(session: &Session, tree: &[u8]) -> Result<Id> {
    let id = Id::of(tree);
    if session.has(BlobKind::Tree, &id) && !session.wrote(BlobKind::Tree, &id) {
        match session.read(BlobKind::Tree, &id) {
            Ok(_) => return Ok(id),
            Err(error) if error.kind() == ErrorKind::Damaged => {
                session.distrust(BlobKind::Tree, &id)
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(session.put(BlobKind::Tree, tree)?)
}

fn missing_root() -> Entry {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    Entry::empty_root(Stat::from(&Node {
        kind: NodeKind::Dir,
        mode: 0o755,
        uid,
        gid,
        ..Node::default()
    }))
}
