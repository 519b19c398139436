//! The backups in which a file or folder changed.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Period, Selection, printable};
use savepoint_repository::{self as repository, ErrorKind, Node, NodeKind, Session};

use super::lookup::{Lookup, children, remedy};
use crate::control::Control;
use crate::disk::MAX_DEPTH;
use crate::error::{Error, Result};
use crate::points::{self, Owner, Point};
use crate::tree::Difference;

/// How many of a folder's changed files are named.
const NAMED: usize = 20;

/// How a path differs from the backup before.
pub struct Revision {
    /// The first backup that shows the change.
    pub point: Point,
    /// Never `Metadata`. What the oldest backup holds counts as added.
    pub change: Difference,
    /// What the path is now or, if it was removed, what it was.
    pub kind: NodeKind,
    /// Of a file that is there.
    pub size: Option<u64>,
    /// What changed at the path or below it.
    pub files: ChangedFiles,
}

/// Folders are not counted.
#[derive(Default)]
pub struct ChangedFiles {
    /// How many are new.
    pub added: u64,
    /// How many have other content.
    pub modified: u64,
    /// How many are gone.
    pub removed: u64,
    /// The first few, in name order. Each path begins with the volume's name.
    pub first: Vec<(PathBuf, Difference)>,
}

/// Oldest first. `path` begins with a volume's name. A backup that does not cover it is passed over.
pub fn history(
    session: &Session,
    server: Option<&Owner>,
    path: &Path,
    period: Period,
    control: &Control,
) -> Result<Vec<Revision>> {
    let mut lookup = Lookup::new(session, path)?;
    let backups = points::backups(session, server)?;
    let mut covering = Vec::from_iter(backups.iter().filter_map(|point| {
        let selection = selection(point, &lookup.path)?;
        let is_in = |is_dir| covers(&selection, &lookup.path, is_dir);
        (is_in(false) || is_in(true)).then_some((point, selection))
    }));
    // The last one before the period is what the first one in it is compared with.
    let earlier = covering.partition_point(|(point, _)| period.begins_after(point.snapshot.time));
    covering.drain(..earlier.saturating_sub(1));
    let (mut revisions, mut before, mut is_known) = (Vec::new(), None, false);
    for (point, selection) in &covering {
        control.check()?;
        let is_listed = period.contains(point.snapshot.time);
        if !is_listed && !period.begins_after(point.snapshot.time) {
            break;
        }
        let compared = lookup.find(point).and_then(|now| {
            let mut walk = Walk {
                session,
                selection,
                files: ChangedFiles::default(),
            };
            if is_listed {
                walk.compare(&lookup.path, before.as_ref(), now.as_ref())?;
            }
            Ok((now, walk.files))
        });
        let (now, files) = match compared {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                let why = printable(&Error::from(error).to_string());
                tracing::warn!("passing over the damaged point {}: {why}", point.label());
                continue;
            }
            other => other?,
        };
        let is_out = |old: &Node| !covers(selection, &lookup.path, old.kind == NodeKind::Dir);
        if now.is_none() && before.as_ref().is_some_and(is_out) {
            continue;
        }
        is_known |= now.is_some();
        let revision = revision(point, before.as_ref(), now.as_ref(), files);
        revisions.extend(revision.filter(|_| is_listed));
        before = now;
    }
    if is_known || (period != Period::default() && !covering.is_empty()) {
        return Ok(revisions);
    }
    let message = format!("no backup holds {}", lookup.path.display());
    let remedy = backups
        .last()
        .map_or("`savepoint list` shows the points".into(), remedy);
    Err(Error::refusal("no-match", message, remedy))
}

fn revision(
    point: &Point,
    old: Option<&Node>,
    new: Option<&Node>,
    files: ChangedFiles,
) -> Option<Revision> {
    let (change, node) = match (old, new) {
        (None, Some(new)) => (Difference::Added, new),
        (Some(old), None) => (Difference::Removed, old),
        (Some(_), Some(new)) if !files.first.is_empty() => (Difference::Modified, new),
        _ => return None,
    };
    Some(Revision {
        point: point.clone(),
        change,
        kind: node.kind,
        size: new
            .filter(|new| new.kind == NodeKind::File)
            .map(|new| new.size),
        files,
    })
}

/// What the point covers of the path's volume, if it holds that.
fn selection(point: &Point, path: &Path) -> Option<Selection> {
    let record = point.pinned()?.volume(path.iter().next()?.to_str()?)?;
    Selection::new(&record.coverage)
        .ok()
        .filter(|_| record.included)
}

fn covers(selection: &Selection, path: &Path, is_dir: bool) -> bool {
    let (mut names, mut inside) = (path.iter().skip(1).peekable(), PathBuf::new());
    let mut scope = selection.root();
    while let Some(name) = names.next() {
        inside.push(name);
        scope = selection.child(scope, &inside, is_dir || names.peek().is_some());
    }
    !scope.is_skipped()
}

struct Walk<'a> {
    session: &'a Session,
    /// The newer point's. What that leaves out was not removed.
    selection: &'a Selection,
    files: ChangedFiles,
}

impl Walk<'_> {
    fn compare(
        &mut self,
        path: &Path,
        old: Option<&Node>,
        new: Option<&Node>,
    ) -> repository::Result<()> {
        match (old.and_then(content), new.and_then(content)) {
            (None, Some(_)) => self.note(path, Difference::Added),
            (Some(_), None) if covers(self.selection, path, false) => {
                self.note(path, Difference::Removed)
            }
            (Some(old), Some(new)) if old != new => self.note(path, Difference::Modified),
            _ => {}
        }
        let trees = [old, new].map(|node| node.and_then(|node| node.subtree));
        if trees[0] == trees[1] || path.iter().count() > MAX_DEPTH + 1 {
            return Ok(());
        }
        let mut pairs = BTreeMap::<_, [Option<Node>; 2]>::new();
        for (side, tree) in trees.iter().enumerate() {
            let Some(tree) = tree else { continue };
            for node in children(self.session, tree)? {
                let pair = pairs.entry(node.name.clone()).or_default();
                pair[side] = Some(node);
            }
        }
        pairs.iter().try_for_each(|(name, [old, new])| {
            self.compare(
                &path.join(OsStr::from_bytes(name)),
                old.as_ref(),
                new.as_ref(),
            )
        })
    }

    fn note(&mut self, path: &Path, change: Difference) {
        let files = &mut self.files;
        match change {
            Difference::Added => files.added += 1,
            Difference::Removed => files.removed += 1,
            Difference::Modified | Difference::Metadata => files.modified += 1,
        }
        if files.first.len() < NAMED {
            files.first.push((path.to_owned(), change));
        }
    }
}

/// A folder has none of its own.
fn content(node: &Node) -> Option<impl PartialEq> {
    (node.kind != NodeKind::Dir).then_some((
        node.kind,
        &node.content,
        &node.link_target,
        node.device,
    ))
}
