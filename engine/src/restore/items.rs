//! The entries of a point that are to be written. There may be millions, so they come in batches.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::tree::Entry;

/// Items in a batch. Each takes a few hundred bytes, and smaller batches would leave connections
/// idle more often.
const BATCH: usize = 1 << 14;

/// An entry to write, and where.
pub struct Item {
    pub path: PathBuf,
    pub entry: Entry,
}

/// Some entries of a tree with all below them, each folder before what it holds.
pub struct Items<'a> {
    root: &'a Entry,
    tops: Vec<&'a Path>,
    /// These are left out, with all below them.
    except: Option<&'a HashSet<PathBuf>>,
    pub(super) batch: usize,
}

impl<'a> Items<'a> {
    pub fn new(root: &'a Entry, tops: impl IntoIterator<Item = &'a Path>) -> Self {
        Self {
            root,
            tops: Vec::from_iter(tops),
            except: None,
            batch: BATCH,
        }
    }

    pub fn except(self, done: &'a HashSet<PathBuf>) -> Self {
        let except = Some(done).filter(|done| !done.is_empty());
        Self { except, ..self }
    }

    pub fn each(&self, mut visit: impl FnMut(&Path, &Entry)) {
        let is_done = |path: &Path| {
            (self.except).is_some_and(|done| path.ancestors().any(|top| done.contains(top)))
        };
        let tops = self.tops.iter().filter(|top| !is_done(top));
        for (top, entry) in tops.filter_map(|top| Some((top, self.root.find(top)?))) {
            entry.walk(&mut top.to_path_buf(), &mut |path, entry| {
                if !is_done(path) {
                    visit(path, entry);
                }
            });
        }
    }

    /// Stops at the first failure. No batch is empty. A folder comes without its children, which
    /// are items of their own.
    pub fn in_batches(&self, mut handle: impl FnMut(&[Item]) -> Result<()>) -> Result<()> {
        let (mut batch, mut outcome) = (Vec::new(), Ok(()));
        self.each(|path, entry| {
            if outcome.is_err() {
                return;
            }
            let entry = match entry.folder() {
                Some(_) => Entry::empty_root(entry.stat),
                None => entry.clone(),
            };
            let path = path.to_owned();
            batch.push(Item { path, entry });
            if batch.len() == self.batch {
                outcome = handle(&batch);
                batch.clear();
            }
        });
        match outcome {
            Ok(()) if !batch.is_empty() => handle(&batch),
            other => other,
        }
    }

    /// The size of the files, of which one with several names counts once. `None` if there are no
    /// entries at all.
    pub fn bytes(&self) -> Option<u64> {
        let (mut sum, mut linked) = (None, HashSet::new());
        self.each(|_, entry| {
            let (stat, sum) = (&entry.stat, sum.get_or_insert(0));
            let is_first = !stat.is_hard_linked() || linked.insert((stat.device, stat.inode));
            if entry.data().is_some() && is_first {
                *sum = stat.size.saturating_add(*sum);
            }
        });
        sum
    }
}
