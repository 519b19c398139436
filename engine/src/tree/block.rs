//! A few neighbouring files of one folder, which stay packed until one of them is needed.

use std::ffi::OsStr;
use std::sync::OnceLock;

use savepoint_repository::Id;

use super::entry::{Body, Data, Entry};
use super::packed::{pack, unpack};

/// In one block. The mask of a [`Chosen`] has one bit for each.
pub const MOST_FILES: usize = 64;

/// Bytes to spare for numbers that grow.
const SLACK: usize = 16;

/// Never empty, and sorted by name.
#[derive(Clone)]
pub struct Block {
    first_name: Box<OsStr>,
    packed: Vec<u8>,
    /// Whether none of the `packed` files is unread, spooled or in doubt.
    is_settled: bool,
    /// Set once a file has been lent out. It may have been changed, so `packed` then does not count.
    open: OnceLock<Vec<Entry>>,
}

/// Which files to choose from.
#[derive(Clone, Copy, PartialEq)]
pub enum Among {
    All,
    /// All but those that have their blobs and a stat that is trusted. That passes over most blocks.
    Unsettled,
}

/// Some files of a block.
pub struct Chosen<'a> {
    block: &'a mut Block,
    mask: u64,
}

impl Block {
    /// `files` are sorted by name.
    pub fn all_of(files: Vec<Entry>) -> Vec<Self> {
        let mut blocks = Vec::with_capacity(files.len().div_ceil(MOST_FILES));
        let mut files = files.into_iter();
        while let Some(first) = files.as_slice().first() {
            let mut block = Self {
                first_name: first.name.clone(),
                packed: Vec::new(),
                is_settled: false,
                open: Vec::from_iter(files.by_ref().take(MOST_FILES)).into(),
            };
            block.close();
            blocks.push(block);
        }
        blocks
    }

    pub fn first_name(&self) -> &OsStr {
        &self.first_name
    }

    /// Copies, which leave the block as it is.
    pub fn to_vec(&self) -> Vec<Entry> {
        let mut files = Vec::with_capacity(MOST_FILES);
        match self.open.get() {
            Some(open) => files.extend_from_slice(open),
            None => files.extend(unpack(&self.packed)),
        }
        files
    }

    pub fn each(&self, visit: &mut impl FnMut(&Entry)) {
        match self.open.get() {
            Some(open) => open.iter().for_each(visit),
            None => unpack(&self.packed).for_each(|file| visit(&file)),
        }
    }

    /// The block stays unpacked until it is next edited, or its folder scanned.
    pub fn open(&self) -> &[Entry] {
        self.open.get_or_init(|| unpack(&self.packed).collect())
    }

    /// `change` must leave the names alone.
    pub fn edit(&mut self, change: impl FnMut(&mut Entry)) {
        self.open_mut().iter_mut().for_each(change);
        self.close();
    }

    /// `None` if no file is wanted. Entries that are not plain files are never offered.
    pub fn choose(&mut self, among: Among, wanted: impl Fn(&Entry) -> bool) -> Option<Chosen<'_>> {
        if among == Among::Unsettled && self.is_settled && self.open.get().is_none() {
            return None;
        }
        let (mut mask, mut bit) = (0, 1);
        self.each(&mut |file| {
            let is_offered = file.data().is_some() && (among == Among::All || !is_settled(file));
            if is_offered && wanted(file) {
                mask |= bit;
            }
            bit <<= 1;
        });
        (mask != 0).then_some(Chosen { block: self, mask })
    }

    /// Whether both are packed, and to the same bytes.
    pub fn is_packed_like(&self, other: &Self) -> bool {
        self.open.get().is_none() && other.open.get().is_none() && self.packed == other.packed
    }

    fn open_mut(&mut self) -> &mut [Entry] {
        self.open();
        self.open.get_mut().map_or(&mut [], Vec::as_mut_slice)
    }

    fn close(&mut self) {
        let Some(open) = self.open.get() else { return };
        let Some(packed) = pack(open) else { return };
        self.is_settled = open.iter().all(is_settled);
        if packed.len() > self.packed.capacity() {
            // Most files come to have one blob. With room for that, the block need not move and
            // leave a hole in the heap.
            let unread = open.iter().filter(|file| file.is_unread()).count();
            self.packed = Vec::with_capacity(packed.len() + unread * size_of::<Id>() + SLACK);
        }
        self.packed.clear();
        self.packed.extend(packed);
        self.open.take();
    }
}

impl<'a> Chosen<'a> {
    pub fn count(&self) -> usize {
        self.mask.count_ones() as usize
    }

    /// They are unpacked only while `change` runs.
    pub fn edit<T>(self, change: impl FnOnce(Vec<&mut Entry>) -> T) -> T {
        let outcome = change(masked(self.block.open_mut(), self.mask).collect());
        self.block.close();
        outcome
    }

    /// Their block stays unpacked.
    pub fn into_files(self) -> impl Iterator<Item = &'a mut Entry> {
        masked(self.block.open_mut(), self.mask)
    }
}

fn masked(files: &mut [Entry], mask: u64) -> impl Iterator<Item = &mut Entry> {
    let numbered = files.iter_mut().enumerate();
    numbered.filter_map(move |(at, file)| ((mask >> at) & 1 == 1).then_some(file))
}

fn is_settled(entry: &Entry) -> bool {
    match &entry.body {
        Body::File { data, trusted } => *trusted && matches!(data, Data::Blobs(_)),
        _ => true,
    }
}
