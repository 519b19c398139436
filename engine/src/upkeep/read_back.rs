//! Reads points back. What several points share is read once.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use savepoint_manifest::Problem;
use savepoint_repository::{BlobKind, ErrorKind, Id, Session, Tree};
use serde::Serialize;

use crate::control::Control;
use crate::disk::MAX_DEPTH;
use crate::error::Result;
use crate::points::{Point, VOLUMES};

/// Of each point's damaged files, this many are named.
const NAMED: usize = 100;

/// What `read_back` has seen.
pub struct Read {
    pub bytes: u64,
    pub damaged: Vec<Damage>,
    pub repository_files: Vec<String>,
}

/// What is wrong with one point.
#[derive(Clone, Serialize)]
pub struct Damage {
    /// `None` if it has no readable manifest.
    pub point: Option<Id>,
    /// Its id for restic.
    pub snapshot: Id,
    /// What a user types to name it.
    pub label: String,
    /// With its manifest or its snapshot.
    pub problems: Vec<String>,
    /// How many of its files are damaged.
    pub count: u64,
    /// The first of them. A folder here is lost with all that it held.
    pub files: Vec<String>,
}

pub fn read_back(
    session: &Session,
    points: &[Point],
    sample: u8,
    control: &Control,
) -> Result<Read> {
    let mut check = Check {
        session,
        control,
        bad_trees: HashSet::new(),
        bad_data: HashSet::new(),
        blamed: HashMap::new(),
    };
    let readable = || {
        points
            .iter()
            .filter(|point| point.snapshot.tree != Id::default())
    };
    let data = check.trees(readable().map(|point| point.snapshot.tree).collect())?;
    let bytes_read = check.data(data, sample)?;
    let mut damaged = Vec::new();
    for point in points {
        let flaws = point
            .problem
            .iter()
            .cloned()
            .chain(point.manifest.iter().flat_map(|manifest| manifest.check()));
        let problems: Vec<String> = flaws
            .filter(Problem::is_error)
            .map(|problem| problem.message)
            .collect();
        let is_whole = (check.bad_trees.is_empty() && check.bad_data.is_empty())
            || point.snapshot.tree == Id::default();
        let (count, paths) = if is_whole {
            (0, Vec::new())
        } else {
            check.blame(point.snapshot.tree, 0)?
        };
        if count > 0 || !problems.is_empty() {
            let files = paths
                .iter()
                .map(|path| {
                    path.strip_prefix(VOLUMES)
                        .unwrap_or(path)
                        .display()
                        .to_string()
                })
                .collect();
            damaged.push(Damage {
                point: point.id(),
                snapshot: point.snapshot_id,
                label: point.label(),
                problems,
                count,
                files,
            });
        }
    }
    let bad = check
        .bad_trees
        .iter()
        .map(|id| (BlobKind::Tree, id))
        .chain(check.bad_data.iter().map(|id| (BlobKind::Data, id)));
    let bad: Vec<(BlobKind, Id)> = bad.map(|(kind, id)| (kind, *id)).collect();
    session.remember_damage(&bad)?;
    let packs = bad
        .iter()
        .filter_map(|(kind, id)| session.pack_of(*kind, id))
        .map(|pack| format!("data/{pack}"));
    let mut repository_files: Vec<String> = packs.chain(session.damaged_files()).collect();
    repository_files.sort();
    repository_files.dedup();
    Ok(Read {
        bytes: bytes_read,
        damaged,
        repository_files,
    })
}

struct Check<'a> {
    session: &'a Session,
    control: &'a Control,
    bad_trees: HashSet<Id>,
    bad_data: HashSet<Id>,
    /// For each tree, how many damaged entries lie below it, and the first of them.
    blamed: HashMap<Id, (u64, Vec<PathBuf>)>,
}

impl Check<'_> {
    /// Reads the trees level by level, and returns the data that they name.
    fn trees(&mut self, mut level: Vec<Id>) -> Result<HashSet<Id>> {
        let mut seen: HashSet<Id> = level.iter().copied().collect();
        let mut data = HashSet::new();
        while !level.is_empty() {
            let found = Mutex::new((Vec::new(), &mut seen, &mut data));
            let bad = self.read(BlobKind::Tree, &level, |bytes| {
                let Ok(tree) = Tree::decode(bytes) else {
                    return false;
                };
                let (next, seen, data) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
                for node in tree.nodes {
                    next.extend(node.subtree.filter(|id| seen.insert(*id)));
                    data.extend(node.content);
                }
                true
            })?;
            self.bad_trees.extend(bad);
            level = found.into_inner().unwrap_or_else(PoisonError::into_inner).0;
        }
        Ok(data)
    }

    /// Returns the number of bytes read.
    fn data(&mut self, all: HashSet<Id>, sample: u8) -> Result<u64> {
        let (mut listed, missing): (Vec<Id>, Vec<Id>) = all
            .into_iter()
            .partition(|id| self.session.has(BlobKind::Data, id));
        self.bad_data.extend(missing);
        // Shuffled by pack, so that a sample is a few long reads and not many short ones.
        let shuffle = RandomState::new();
        listed.sort_by_cached_key(|id| shuffle.hash_one(self.session.pack_of(BlobKind::Data, id)));
        listed.truncate((listed.len() * usize::from(sample)).div_ceil(100));
        let bytes = listed
            .iter()
            .filter_map(|id| self.session.blob_len(BlobKind::Data, id))
            .map(u64::from)
            .sum();
        let _activity = self.control.progress().begin("verifying", bytes);
        let bad = self.read(BlobKind::Data, &listed, |data| {
            self.control.progress().advance(data.len());
            true
        })?;
        self.bad_data.extend(bad);
        Ok(bytes)
    }

    /// Returns the blobs that are damaged, or that `is_sound` rejects.
    fn read(
        &self,
        kind: BlobKind,
        ids: &[Id],
        is_sound: impl Fn(&[u8]) -> bool + Sync,
    ) -> Result<Vec<Id>> {
        let bad = Mutex::new(Vec::new());
        self.session.read_many(kind, ids, |id, read| {
            match read {
                Ok(bytes) if is_sound(bytes) => {}
                Err(error) if error.kind() != ErrorKind::Damaged => return Err(error.into()),
                _ => bad.lock().unwrap_or_else(PoisonError::into_inner).push(*id),
            }
            self.control.check()
        })?;
        Ok(bad.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn blame(&mut self, tree: Id, depth: usize) -> Result<(u64, Vec<PathBuf>)> {
        self.control.check()?;
        if self.bad_trees.contains(&tree) || depth > 2 * MAX_DEPTH {
            return Ok((1, vec![PathBuf::new()]));
        }
        if let Some(known) = self.blamed.get(&tree) {
            return Ok(known.clone());
        }
        let (mut count, mut paths) = (0u64, Vec::new());
        for node in self.session.read_tree(&tree)?.nodes {
            let name = Path::new(OsStr::from_bytes(&node.name));
            if let Some(subtree) = node.subtree {
                let (more, below) = self.blame(subtree, depth + 1)?;
                count = count.saturating_add(more);
                paths.extend(below.iter().map(|path| name.join(path)));
            } else if node.content.iter().any(|id| self.bad_data.contains(id)) {
                count = count.saturating_add(1);
                paths.push(name.to_owned());
            }
            paths.truncate(NAMED);
        }
        self.blamed.insert(tree, (count, paths.clone()));
        Ok((count, paths))
    }
}
