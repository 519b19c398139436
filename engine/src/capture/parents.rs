//! Takes over the content of unchanged files from a volume's last point.

use std::iter::Peekable;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use rayon::prelude::*;
use savepoint_repository::{BlobKind, ErrorKind, Id, Node, Session};

use super::commit::OldTrees;
use super::source::Source;
use super::trust::Trust;
use crate::disk::Stat;
use crate::error::{Error, Result};
use crate::points::{self, History, Point};
use crate::subject::Subject;
use crate::tree::{Data, Entry};
use crate::verdict::{Baselines, Replacement};

/// How many points back to look for a volume. Without a limit, a new one would have us read every
/// manifest.
const DEPTH: usize = 32;

/// The points before the one that is being made.
pub struct Parents {
    /// Back to the last good point.
    pub history: History,
    /// Its backups, newest first.
    pub points: Vec<Point>,
    baselines: OnceLock<Baselines>,
}

impl Parents {
    pub fn find(subject: &Subject, session: &Session) -> Result<Self> {
        let history = History::until(session, &subject.owner, |history| {
            let mut captured = subject.target.volumes.iter().filter(|v| v.is_captured());
            let is_found = |name| history.backups().any(|point| point.volume(name).is_some());
            history.reaches_a_good_point()
                && (history.points.len() >= DEPTH || captured.all(|volume| is_found(&volume.name)))
        })?;
        let points = history.backups().take(DEPTH).cloned().collect();
        Ok(Self {
            history,
            points,
            baselines: OnceLock::new(),
        })
    }

    /// What the new point is compared with. Finding that may read manifests, so the answer is kept.
    /// A failure is not: the next caller tries again.
    pub fn baselines(&self, subject: &Subject, session: &Session) -> Result<Baselines> {
        if let Some(known) = self.baselines.get() {
            return Ok(known.clone());
        }
        let replacement = Replacement::load(&subject.scratch);
        let found = points::baselines(session, &self.history, replacement.as_ref())?;
        Ok(self.baselines.get_or_init(|| found).clone())
    }

    /// The snapshot that restic shows as the new one's parent.
    pub fn newest(&self) -> Option<Id> {
        self.points.first().map(|point| point.snapshot_id)
    }

    /// Gives each unchanged file of `sources` the blobs that it has in its volume's last point.
    pub fn adopt(
        &self,
        session: &Session,
        sources: &mut [Source],
        trust: Trust,
    ) -> Result<OldTrees> {
        let in_doubt = AtomicBool::new(false);
        for source in sources {
            let name = &source.volume.name;
            let last = (self.points.iter())
                .find_map(|point| Some((point.pinned()?, point.volume(name)?.subtree?)));
            let Some((manifest, tree)) = last else {
                continue;
            };
            let then = (manifest.volume(name)).and_then(|record| record.mount_id.as_ref());
            if then.is_none() || then != source.mount_id.as_ref() {
                if source.mount_id.is_some() {
                    tracing::info!(
                        "volume {name} is read whole, since it may not have stayed mounted since its last point"
                    );
                }
                in_doubt.store(true, Ordering::Relaxed);
                continue;
            }
            let parent = Parent {
                session,
                scan_started: manifest.scan_started_at,
                trust,
                damaged: &in_doubt,
            };
            parent.adopt(&mut source.tree, &tree)?;
        }
        Ok(match in_doubt.into_inner() {
            true => OldTrees::InDoubt,
            false => OldTrees::Sound,
        })
    }
}

/// One volume's last point.
struct Parent<'a> {
    session: &'a Session,
    scan_started: Timestamp,
    trust: Trust,
    /// Set when a tree could not be read. Those below it may be damaged too.
    damaged: &'a AtomicBool,
}

impl Parent<'_> {
    fn adopt(&self, folder: &mut Entry, tree: &Id) -> Result<()> {
        let mut nodes = match self.session.read_tree(tree) {
            Ok(tree) => tree.nodes,
            Err(error) if error.kind() == ErrorKind::Damaged => {
                tracing::warn!(
                    "the last point is damaged, so part of it is read again: {}",
                    Error::from(error)
                );
                self.session.distrust(BlobKind::Tree, tree);
                self.damaged.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        let Some(entries) = folder.entries_mut() else {
            return Ok(());
        };
        let subtrees = nodes.extract_if(.., |node| node.subtree.is_some());
        let mut subtrees = Vec::from_iter(subtrees).into_iter().peekable();
        let mut nodes = nodes.into_iter().peekable();
        entries.edit_files(|file| {
            if let Some(node) = skip_to(&mut nodes, file) {
                self.adopt_file(file, node);
            }
        });
        drop(nodes);
        let subfolders = entries.folders_mut().iter_mut();
        let subfolders =
            subfolders.filter_map(|child| Some((skip_to(&mut subtrees, child)?.subtree?, child)));
        Vec::from_iter(subfolders)
            .into_par_iter()
            .try_for_each(|(tree, child)| self.adopt(child, &tree))
    }

    fn adopt_file(&self, file: &mut Entry, node: Node) {
        if file.is_unread()
            && self
                .trust
                .is_unchanged(&Stat::from(&node), self.scan_started, &file.stat)
            && node
                .content
                .iter()
                .all(|id| self.session.has(BlobKind::Data, id))
        {
            file.xattrs = node.xattrs.into();
            file.set_data(Data::Blobs(node.content.into()), true);
        }
    }
}

/// The node with the name of `entry`, if the sorted `nodes` have one.
fn skip_to(nodes: &mut Peekable<impl Iterator<Item = Node>>, entry: &Entry) -> Option<Node> {
    let name = entry.name.as_bytes();
    while nodes.next_if(|node| node.name.as_slice() < name).is_some() {}
    nodes.next_if(|node| node.name == name)
}
