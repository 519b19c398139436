//! Stores the trees of captured volumes, has them judged, and commits the point.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use rustix::process::{getegid, geteuid};
use savepoint_manifest::{Kind, Role, VolumeRecord};
use savepoint_repository::{BlobKind, ErrorKind, Id, Node, NodeKind, Session};

use super::draft::{Draft, Medium};
use super::parents::Parents;
use super::source::Source;
use crate::control::Control;
use crate::disk::Stat;
use crate::error::Result;
use crate::points::{self, Extras, Point};
use crate::subject::Subject;
use crate::tree::{self, Entry};
use crate::verdict::{Evidence, Held, Inspection};

/// The last step of a point that is kept in a repository.
pub struct Commit<'a> {
    pub subject: &'a Subject<'a>,
    pub session: &'a Session,
    pub medium: Medium,
    pub extras: Extras<'a>,
    /// The earlier points that this one is judged against. A safety point is not judged.
    pub parents: Option<&'a Parents>,
    /// What parsing its changed files found. A safety point has none.
    pub inspection: Option<&'a Inspection>,
    pub old_trees: OldTrees,
    pub control: &'a Control,
}

/// Whether the new point may rest on trees that the repository has already.
#[derive(Clone, Copy, PartialEq)]
pub enum OldTrees {
    /// They were read in this session.
    Sound,
    /// One is damaged, or they were not read. Each is read back first.
    InDoubt,
}

impl Commit<'_> {
    pub fn run(&self, draft: Draft, sources: &[Source]) -> Result<Point> {
        let (subject, session) = (self.subject, self.session);
        let (mut volumes, mut roots) = (Vec::new(), Vec::new());
        let (nothing, mut held) = (missing_root(), Vec::new());
        let trees = Mutex::new(HashSet::new());
        let put = |tree: &[u8]| {
            let id = match self.old_trees {
                OldTrees::Sound => session.put(BlobKind::Tree, tree)?,
                OldTrees::InDoubt => put_checked(session, tree)?,
            };
            trees
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(id);
            Ok(id)
        };
        for volume in &subject.target.volumes {
            let source = sources
                .iter()
                .find(|source| source.volume.name == volume.name);
            let (volume, root) = match source {
                Some(source) => (&source.volume, &source.tree),
                // Only --allow-empty lets a backup come this far without a required root.
                None if draft.kind == Kind::Backup && volume.role == Role::Required => {
                    (volume, &nothing)
                }
                None => {
                    volumes.push(draft.left_out(volume));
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
        let mut manifest = draft.finish(subject, self.medium, volumes);
        if let Some(parents) = self.parents {
            let evidence = Evidence {
                session,
                baselines: parents.baselines(subject, session)?,
                volumes: held,
                trees: trees.into_inner().unwrap_or_else(PoisonError::into_inner),
            };
            evidence.judge(&mut manifest)?;
        }
        if let Some(inspection) = self.inspection {
            inspection.record_in(&mut manifest);
        }
        self.control.step("capture.commit")?;
        self.control.check()?;
        subject.server.confirm_ownership()?;
        let bytes = manifest.to_bytes();
        let extras = Extras {
            target: subject.target.stored.as_deref(),
            ..self.extras
        };
        points::commit(session, bytes, roots, extras, &subject.owner)
    }
}

/// Stores a tree, and stores it again if the copy that the repository has is damaged.
pub fn put_checked(session: &Session, tree: &[u8]) -> Result<Id> {
    let id = Id::of(tree);
    if session.has(BlobKind::Tree, &id) && !session.wrote(BlobKind::Tree, &id) {
        match session.read_own(BlobKind::Tree, &id) {
            Ok(_) => return Ok(id),
            Err(error) if error.kind() == ErrorKind::Damaged => {
                session.distrust(BlobKind::Tree, &id)
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(session.put(BlobKind::Tree, tree)?)
}

/// An empty folder, which stands in the point for a required volume that is missing.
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
