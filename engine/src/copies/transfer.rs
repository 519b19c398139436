//! Moves the blobs of a tree that another repository lacks.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use savepoint_repository::{BlobKind, ErrorKind, Id, Session, Tree};

use crate::control::Control;
use crate::error::{Error, Result};

/// What has been sent is indexed after this many bytes, so a kill loses no more.
const BATCH_BYTES: u64 = 128 << 20;

pub struct Transfer<'a> {
    from: &'a Session,
    to: &'a Session,
    control: &'a Control,
    /// Trees that this run has sent with all below them. That the copy has a tree does not show
    /// that it has what lies below, since a run may have been killed or a pack lost.
    whole: HashSet<Id>,
}

/// Why a tree was not sent.
pub enum Failure {
    /// The source lacks some of it. Other trees may be sound.
    Damaged(Error),
    Other(Error),
}

impl From<savepoint_repository::Error> for Failure {
    fn from(error: savepoint_repository::Error) -> Self {
        match error.kind() {
            ErrorKind::Damaged => Self::Damaged(error.into()),
            _ => Self::Other(error.into()),
        }
    }
}

impl<'a> Transfer<'a> {
    pub fn new(from: &'a Session, to: &'a Session, control: &'a Control) -> Self {
        let whole = HashSet::new();
        Self {
            from,
            to,
            control,
            whole,
        }
    }

    /// After this and a flush, the copy holds `top` and all below it.
    pub fn send(&mut self, top: Id) -> Result<(), Failure> {
        let (mut level, mut trees, mut data) = (vec![top], HashSet::new(), HashSet::new());
        while !level.is_empty() {
            level.retain(|id| !self.whole.contains(id) && trees.insert(*id));
            let (subtrees, lacking) = self.send_trees(&level)?;
            data.extend(lacking);
            level = subtrees;
        }
        self.send_data(Vec::from_iter(data))?;
        self.whole.extend(trees);
        Ok(())
    }

    /// Returns their subtrees, and the data in them that the copy lacks.
    fn send_trees(&self, ids: &[Id]) -> Result<(Vec<Id>, Vec<Id>), Failure> {
        let found = Mutex::new((Vec::new(), Vec::new()));
        self.from.read_many(BlobKind::Tree, ids, |_, read| {
            let plain = read?;
            let nodes = Tree::decode(plain)?.nodes;
            self.to.put(BlobKind::Tree, plain)?;
            let content = nodes.iter().flat_map(|node| &node.content).copied();
            let lacking = Vec::from_iter(content.filter(|id| !self.to.has(BlobKind::Data, id)));
            let (subtrees, data) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
            subtrees.extend(nodes.iter().filter_map(|node| node.subtree));
            data.extend(lacking);
            Ok::<_, Failure>(())
        })?;
        Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    fn send_data(&self, mut ids: Vec<Id>) -> Result<(), Failure> {
        let length = |id: &Id| u64::from(self.from.blob_len(BlobKind::Data, id).unwrap_or(0));
        let progress = self.control.progress();
        let _activity = progress.begin("copying", ids.iter().map(length).sum());
        // A batch then reads whole packs.
        ids.sort_by_cached_key(|id| self.from.pack_of(BlobKind::Data, id));
        let mut rest = &ids[..];
        while !rest.is_empty() {
            let sums = rest
                .iter()
                .scan(0, |sum, id| Some(std::mem::replace(sum, *sum + length(id))));
            let (batch, later) = rest.split_at(sums.take_while(|sum| *sum < BATCH_BYTES).count());
            self.from.read_many(BlobKind::Data, batch, |_, read| {
                let plain = read?;
                self.to.put(BlobKind::Data, plain)?;
                progress.advance(plain.len());
                self.control.check().map_err(Failure::Other)
            })?;
            if !later.is_empty() {
                self.to.flush()?;
            }
            rest = later;
        }
        Ok(())
    }
}
