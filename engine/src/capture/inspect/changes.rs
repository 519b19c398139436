//! Finds the files of a volume that no baseline has as they are now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use savepoint_repository::{Id, Node, Session};
use savepoint_worlds::owner_of;

use crate::capture::source::Source;
use crate::capture::trust::was_quiet;
use crate::tree::{Data, Entries, Entry};
use crate::verdict::{Baseline, Baselines, Reference, Sort};

/// A file that is due for a check, since it or one that belongs to it has changed.
pub struct Changed<'a> {
    pub folder: Arc<Listing<'a>>,
    pub name: Box<str>,
    /// The names of the files that belong to it, such as a database's WAL.
    parts: Box<[Box<str>]>,
    /// Its own and that of its parts.
    size: u64,
}

/// A folder, now and in each baseline.
pub struct Listing<'a> {
    pub path: PathBuf,
    pub now: &'a Entry,
    pub pasts: Vec<Past>,
}

pub enum Past {
    /// Empty if the baseline lacks the folder. So are its subfolders.
    Known(Entries),
    Unreadable,
}

/// Where a baseline has a folder.
#[derive(Clone, Copy)]
enum Then<'a> {
    Absent,
    Unreadable,
    Tree(Id, &'a Reference),
}

/// Hands each to `found`, in no order. `baselines` is `None` if they could not be read.
pub fn find<'a>(
    session: &Session,
    source: &'a Source,
    baselines: Option<&Baselines>,
    found: &(dyn Fn(Changed<'a>) + Sync),
) {
    let all = baselines.map(|all| all.of(&source.volume.name));
    let thens = match all {
        None => vec![Then::Unreadable],
        Some(all) => Vec::from_iter(all.iter().filter_map(|baseline| match baseline {
            // No good point has the volume, but a restored one does: compare with that alone.
            Baseline::None if all.len() > 1 => None,
            Baseline::None | Baseline::Anything => Some(Then::Absent),
            Baseline::Point(earlier) => Some(Then::at(earlier.root, earlier.point)),
        })),
    };
    Walk {
        session,
        source,
        found,
    }
    .folder(Path::new(""), &source.tree, &thens)
}

struct Walk<'s, 'a> {
    session: &'s Session,
    source: &'a Source,
    found: &'s (dyn Fn(Changed<'a>) + Sync),
}

impl<'a> Walk<'_, 'a> {
    fn folder(&self, path: &Path, now: &'a Entry, thens: &[Then]) {
        let trees = Vec::from_iter(thens.iter().map(|then| self.read(*then)));
        let inner = |child: &'a Entry| {
            let each = thens.iter().zip(&trees).map(|(then, nodes)| {
                let Some(nodes) = nodes else {
                    return Some(Then::Unreadable);
                };
                let name = child.name.as_encoded_bytes();
                let found = nodes.binary_search_by(|node| node.name.as_slice().cmp(name));
                match (*then, found.map(|at| &nodes[at])) {
                    (Then::Tree(_, point), Ok(node)) => {
                        (!self.is_untouched(child, node, point)).then(|| Then::at(node, point))
                    }
                    _ => Some(Then::Absent),
                }
            });
            Some((child, each.collect::<Option<Vec<_>>>()?))
        };
        let touched: Vec<_> = now.subfolders().par_iter().filter_map(inner).collect();
        let past = |nodes: Option<Vec<Node>>| match nodes {
            Some(nodes) => Past::Known(nodes.into_iter().map(Entry::from).collect()),
            None => Past::Unreadable,
        };
        let listing = Arc::new(Listing {
            path: path.to_owned(),
            now,
            pasts: trees.into_iter().map(past).collect(),
        });
        // Logs and the game's own archives come and go, and may well be caught half written.
        let counts = |file: &Changed| {
            let path = file.path();
            !self.source.volatile.matches(&path, false) && Sort::of(&path) != Sort::Passing
        };
        due(&listing)
            .into_iter()
            .filter(counts)
            .for_each(self.found);
        drop(listing);
        (touched.into_par_iter())
            .for_each(|(child, thens)| self.folder(&path.join(&*child.name), child, &thens));
    }

    /// `None` if the folder cannot be read.
    fn read(&self, then: Then) -> Option<Vec<Node>> {
        match then {
            Then::Absent => Some(Vec::new()),
            Then::Unreadable => None,
            Then::Tree(id, _) => Some(self.session.read_tree(&id).ok()?.nodes),
        }
    }

    /// Whether the stats prove that nothing in this folder has changed since `point`, by the rules
    /// that a backup trusts a file by. That spares reading its trees again.
    fn is_untouched(&self, folder: &Entry, then: &Node, point: &Reference) -> bool {
        fn is_older(entry: &Entry, scan: jiff::Timestamp) -> bool {
            !entry.is_in_doubt()
                && !entry.stat.is_mount_root
                && was_quiet(entry.stat.ctime, scan)
                && entry.entries().files().all(|file| is_older(&file, scan))
                && entry
                    .subfolders()
                    .iter()
                    .all(|folder| is_older(folder, scan))
        }
        let source = self.source;
        let record = (point.records.iter()).find(|record| record.name == source.volume.name);
        source.mount_id.is_some()
            && record.is_some_and(|record| record.mount_id == source.mount_id)
            && (folder.stat.inode, folder.stat.ctime) == (then.inode, then.ctime)
            && (point.scan_started_at).is_some_and(|scan| is_older(folder, scan))
    }
}

/// The folder's own files that differ from every baseline.
fn due<'a>(listing: &Arc<Listing<'a>>) -> Vec<Changed<'a>> {
    let now = listing.now.children();
    let pasts = Vec::from_iter(listing.pasts.iter().map(|past| past.entries().children()));
    let file = |name: &str| now.get(name.as_ref()).filter(|child| child.is_kept_file());
    let owner = |name: &str| file(&owner_of(name)?)?.name.to_str();
    let mut groups = BTreeMap::<&str, Vec<&str>>::new();
    let mut differing = vec![BTreeSet::new(); pasts.len()];
    for file in now.iter().filter(|file| file.is_kept_file()) {
        let Some(name) = file.name.to_str() else {
            continue;
        };
        let owner = owner(name);
        if let Some(owner) = owner {
            groups.entry(owner).or_default().push(name);
        }
        for (past, differing) in pasts.iter().zip(&mut differing) {
            // All files of a point have blobs, so one that has none yet differs.
            if past.get(&file.name).and_then(Entry::data) != file.data() {
                differing.insert(owner.unwrap_or(name));
            }
        }
    }
    for (past, differing) in pasts.iter().zip(&mut differing) {
        let names = past.iter().filter_map(|old| old.name.to_str());
        let gone = names.filter(|name| file(name).is_none());
        differing.extend(gone.filter_map(owner));
    }
    let names = (differing.into_iter()).reduce(|all, more| &all & &more);
    let changed = |name: &str| {
        let parts = groups.get(name).map_or(&[][..], Vec::as_slice);
        let files = parts.iter().copied().chain([name]).filter_map(file);
        Changed {
            folder: Arc::clone(listing),
            name: name.into(),
            size: files.map(|file| file.stat.size).sum(),
            parts: parts.iter().copied().map(Box::from).collect(),
        }
    };
    names.into_iter().flatten().map(changed).collect()
}

impl Changed<'_> {
    pub fn path(&self) -> PathBuf {
        self.folder.path.join(&*self.name)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// While this stays the same, so does what a check finds.
    pub fn data(&self) -> Vec<Data> {
        let names = self.parts.iter().chain([&self.name]);
        Vec::from_iter(names.filter_map(|name| self.folder.file(name)?.data().cloned()))
    }
}

impl<'a> Listing<'a> {
    pub fn file(&self, name: &str) -> Option<&'a Entry> {
        self.now
            .child(name.as_ref())
            .filter(|child| child.is_kept_file())
    }
}

impl Past {
    pub fn file(&self, name: &str) -> Option<&Entry> {
        (self.entries().get(name.as_ref())).filter(|old| old.is_kept_file())
    }

    pub fn lacks(&self, name: &str) -> bool {
        matches!(self, Self::Known(_)) && self.file(name).is_none()
    }

    pub fn entries(&self) -> &Entries {
        match self {
            Self::Known(entries) => entries,
            Self::Unreadable => Entries::NONE,
        }
    }
}

impl<'a> Then<'a> {
    fn at(node: &Node, point: &'a Reference) -> Self {
        (node.subtree).map_or(Self::Absent, |id| Self::Tree(id, point))
    }
}
