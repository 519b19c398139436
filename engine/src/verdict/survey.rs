//! Walks one volume of a new point beside the same volume of an earlier one.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use savepoint_manifest::{Globs, Role, Suspicion};
use savepoint_repository::{ErrorKind, Id, Node, NodeKind, Session};

use super::baseline::{Baseline, Earlier};
use super::census::{Censuses, Fate, Sort, is_log};
use super::essentials::{Essentials, Found, Seen};
use super::fate::Fates;
use super::held::Held;
use super::inventory::Inventory;
use super::{fingerprint, links, rules};
use crate::disk::MAX_DEPTH;
use crate::error::{Error, Result};
use crate::tree::{Body, Entry};

/// Each link costs a walk of the folder that it leads to.
const MOST_FOLLOWED_LINKS: usize = 100;

pub struct Survey<'a> {
    /// `None` if the files were not read, and no earlier point is walked.
    stored: Option<Stored<'a>>,
    volumes: &'a [Held<'a>],
    held: &'a Held<'a>,
    volatile: Globs,
    essentials: Essentials<'a>,
    fates: Fates<'a>,
}

/// The repository that has both points.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub session: &'a Session,
    /// The ids of the new point's trees.
    pub trees: &'a HashSet<Id>,
}

pub struct Findings {
    pub reasons: Vec<Suspicion>,
    /// A digest of the names and contents of the files, logs and volatile ones aside.
    pub content: u128,
}

/// A folder as the earlier point has it.
#[derive(Clone, Copy)]
enum Then<'a> {
    Absent,
    Same,
    Tree(Id, Earlier<'a>),
}

#[derive(Default)]
struct Totals {
    then: Censuses,
    now: Censuses,
    seen: Seen,
    /// With volatile and passing ones.
    files: u64,
    content: u128,
    /// Symlinks that do not lead to a file, if there are essentials to look for.
    links: Vec<PathBuf>,
}

/// Counts volumes that were scanned and not read. Their links may lead from one to another.
pub fn inventories(volumes: &[Held]) -> Result<BTreeMap<String, Inventory>> {
    let take = |held: &Held| {
        Ok((
            held.volume.name.clone(),
            Survey::new(None, volumes, held)?.inventory()?,
        ))
    };
    volumes.iter().map(take).collect()
}

impl<'a> Survey<'a> {
    pub fn new(
        stored: Option<Stored<'a>>,
        volumes: &'a [Held<'a>],
        held: &'a Held<'a>,
    ) -> Result<Self> {
        let invalid = |problem| Error::failed("a glob is not valid").with_problems(vec![problem]);
        Ok(Self {
            stored,
            volumes,
            held,
            volatile: Globs::new(&held.volume.volatile).map_err(invalid)?,
            essentials: Essentials::new(&held.volume.essential).map_err(invalid)?,
            fates: Fates::new(held),
        })
    }

    pub fn against(&self, baseline: Baseline) -> Result<Findings> {
        let (volume, tree, root) = (self.held.volume, Some(self.held.tree), Path::new(""));
        let (then, earlier) = match baseline {
            Baseline::Point(earlier) => {
                (self.then(earlier, earlier.root, tree), Some(earlier.point))
            }
            _ => (Then::Absent, None),
        };
        let (mut totals, is_damaged) = match self.folder(root, then, tree) {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                (self.folder(root, Then::Absent, tree)?, true)
            }
            walked => (walked?, false),
        };
        let record =
            earlier.and_then(|point| point.records.iter().find(|each| each.name == volume.name));
        let change = match (baseline, record) {
            (Baseline::Point(Earlier { point, .. }), Some(record)) if is_damaged => rules::shrunk(
                &volume.name,
                "volume",
                &point.label,
                record.into(),
                totals.now.volume.all,
            ),
            (Baseline::Point(Earlier { point, .. }), _) => {
                rules::against(&volume.name, &point.label, &totals.then, &totals.now)
            }
            (Baseline::None, _) => self
                .is_wrongly_empty(&totals)
                .then(|| rules::empty(&volume.name)),
            (Baseline::Anything, _) => None,
        };
        let mut reasons = Vec::from_iter(change.filter(|_| volume.role == Role::Required));
        // A wiped volume lacks its essentials until the game has made a new world.
        let was_wiped = matches!(baseline, Baseline::Anything)
            || record.is_some_and(|record| record.files == 0);
        if !(was_wiped && totals.now.volume.all.files == 0) {
            reasons.extend(self.lacking_essentials(&mut totals));
        }
        Ok(Findings {
            reasons,
            content: totals.content,
        })
    }

    fn inventory(&self) -> Result<Inventory> {
        let mut totals = self.folder(Path::new(""), Then::Absent, Some(self.held.tree))?;
        Ok(Inventory {
            is_empty: self.is_wrongly_empty(&totals),
            lacks_essentials: self.lacking_essentials(&mut totals),
            digest: totals.content,
            census: totals.now,
        })
    }

    fn is_wrongly_empty(&self, totals: &Totals) -> bool {
        // Only a glob that makes everything volatile, such as `*`, matches this made-up name.
        let may_be_empty = self.held.volume.allow_empty || self.volatile.matches("any file", false);
        totals.files == 0 && !may_be_empty
    }

    fn lacking_essentials(&self, totals: &mut Totals) -> Vec<Suspicion> {
        let (name, outward) = (&self.held.volume.name, self.look_behind_links(totals));
        self.essentials
            .reasons(name, &totals.seen, outward.as_deref())
    }

    /// A folder need not be read if it has kept its inode and the new point has its old tree. A tree
    /// records its files' inodes, so no other folder can have the same one.
    fn then<'e>(&self, earlier: Earlier<'e>, node: &Node, now: Option<&Entry>) -> Then<'e> {
        let is_in_place = now.is_some_and(|now| now.stat.inode == node.inode && node.inode != 0);
        match node.subtree {
            Some(id) if is_in_place && self.stored.is_some_and(|all| all.trees.contains(&id)) => {
                Then::Same
            }
            Some(id) => Then::Tree(id, earlier),
            None => Then::Absent,
        }
    }

    fn folder(
        &self,
        path: &Path,
        then: Then,
        now: Option<&Entry>,
    ) -> savepoint_repository::Result<Totals> {
        let (nodes, earlier) = match (then, self.stored) {
            (Then::Tree(id, earlier), Some(stored)) if path.iter().count() <= MAX_DEPTH => {
                (stored.session.read_tree(&id)?.nodes, Some(earlier))
            }
            _ => (Vec::new(), None),
        };
        let children = now.map(Entry::children).unwrap_or_default();
        let child = |name: &OsStr| children.get(name).filter(|child| child.is_kept());
        let node = |name: &OsStr| {
            let found = nodes.binary_search_by(|node| node.name.as_slice().cmp(name.as_bytes()));
            nodes.get(found.ok()?)
        };
        let (mut totals, mut subfolders) = (Totals::default(), Vec::new());
        let (mut had_essential, mut has_essential) = (false, false);
        for (old, earlier) in nodes.iter().zip(earlier.into_iter().cycle()) {
            let name = OsStr::from_bytes(&old.name);
            let (path, new) = (path.join(name), child(name));
            if old.kind == NodeKind::Dir {
                let new = new.filter(|new| new.stat.is_dir());
                subfolders.push((path, self.then(earlier, old, new), new));
                continue;
            }
            had_essential |= self.essentials.matches(&path);
            if now.is_some() && new.is_none_or(|new| new.stat.is_dir()) {
                self.essentials
                    .note(&mut totals.seen, &path, Found::Missing, true);
            }
            if !self.volatile.matches(&path, false) {
                let fate = self.fates.of(earlier, &path, old, new);
                totals
                    .then
                    .volume
                    .add(&path, Sort::of(&path), old.size, fate);
            }
        }
        let is_same = matches!(then, Then::Same);
        for new in children.iter().filter(|child| child.is_kept()) {
            let (path, old) = (path.join(&*new.name), node(&new.name));
            if !new.stat.is_dir() {
                has_essential |=
                    self.file(&mut totals, path, new, old.is_some_and(|old| old.size > 0));
            } else if old.is_none_or(|old| old.kind != NodeKind::Dir) {
                subfolders.push((path, if is_same { then } else { Then::Absent }, Some(new)));
            }
        }
        if is_same {
            (totals.then, had_essential) = (totals.now.clone(), has_essential);
            totals.then.volume.shared = totals.then.volume.data;
        }
        let below = subfolders
            .into_par_iter()
            .map(|(path, then, now)| self.folder(&path, then, now));
        for inner in below.collect::<Result<Vec<_>, _>>()? {
            totals.absorb(inner);
        }
        for (census, is_home) in [
            (&mut totals.then, had_essential),
            (&mut totals.now, has_essential),
        ] {
            if is_home {
                census.around_essentials = census.volume.clone();
            }
        }
        Ok(totals)
    }

    /// Counts a file of the new point, and returns whether it is essential.
    fn file(&self, totals: &mut Totals, path: PathBuf, file: &Entry, had_content: bool) -> bool {
        totals.files += 1;
        if !self.volatile.matches(&path, false) {
            totals
                .now
                .volume
                .add(&path, Sort::of(&path), size(file), Fate::Unknown);
            if !is_log(&path) {
                totals.content = totals.content.wrapping_add(fingerprint::of_file(
                    &path,
                    file,
                    self.stored.is_some(),
                ));
            }
        }
        if self.held.volume.essential.is_empty() {
            return false;
        }
        let end = match file.body {
            Body::Symlink(_) => links::follow(self.volumes, self.held, &path),
            _ => Some(file),
        };
        let is_essential = self.essentials.matches(&path);
        if is_essential && end.is_none_or(|end| !end.stat.is_dir()) {
            self.essentials
                .note(&mut totals.seen, &path, found(end), had_content);
        }
        if end.is_none_or(|end| end.stat.is_dir()) {
            totals.links.push(path);
        }
        is_essential
    }

    /// Looks for what is still missing in folders that are captured under another path. Returns a
    /// link that leads to nothing captured.
    fn look_behind_links(&self, totals: &mut Totals) -> Option<PathBuf> {
        let mut outward = None;
        for link in totals.links.iter().take(MOST_FOLLOWED_LINKS) {
            if self.essentials.are_all_found(&totals.seen) {
                break;
            }
            match links::follow(self.volumes, self.held, link) {
                Some(folder) => folder.walk(&mut link.clone(), &mut |path, entry| {
                    if entry.is_kept_file() {
                        self.essentials
                            .note(&mut totals.seen, path, found(Some(entry)), false);
                    }
                }),
                None => outward = outward.or(Some(link.clone())),
            }
        }
        outward
    }
}

impl Totals {
    fn absorb(&mut self, other: Self) {
        self.then += other.then;
        self.now += other.now;
        self.seen += other.seen;
        self.files += other.files;
        self.content = self.content.wrapping_add(other.content);
        self.links.extend(other.links);
    }
}

fn found(end: Option<&Entry>) -> Found {
    match end.map(size) {
        None => Found::Elsewhere,
        Some(0) => Found::Empty,
        Some(_) => Found::Content,
    }
}

/// As a node records it: a symlink has none.
fn size(entry: &Entry) -> u64 {
    entry.data().map_or(0, |_| entry.stat.size)
}
