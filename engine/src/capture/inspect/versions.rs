//! Opens a folder's files as the new point has them, or an earlier one. The server runs again by now,
//! so a live file stands in for the captured bytes only where it is proved to hold them.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::rc::Rc;

use savepoint_repository::Session;
use savepoint_worlds::{Content, Folder};

use super::changes::{Listing, Past};
use crate::capture::source::Source;
use crate::capture::spool::Spool;
use crate::disk::Stat;
use crate::tree::{Data, Entry, Local};
use crate::verdict::{OtherVersion, StoredFile};

/// A folder of the new point.
pub struct Captured<'a> {
    session: &'a Session,
    spool: Option<&'a Spool>,
    source: &'a Source,
    listing: &'a Listing<'a>,
    trusts_live_files: bool,
    /// The live files that were read on the strength of these stats.
    trusted: RefCell<Vec<(Rc<File>, Stat)>>,
}

impl<'a> Captured<'a> {
    pub fn new(
        session: &'a Session,
        spool: Option<&'a Spool>,
        source: &'a Source,
        listing: &'a Listing<'a>,
    ) -> Self {
        Self {
            session,
            spool,
            source,
            listing,
            trusts_live_files: true,
            trusted: RefCell::default(),
        }
    }

    /// Whether a live file changed while it was read, so that what was found means nothing.
    pub fn has_moved_on(&self) -> bool {
        let trusted = self.trusted.borrow();
        !trusted.iter().all(|(file, stat)| is_as(file, stat))
    }

    /// From now on, a part of a live file is used only if it has the hash of the stored blob.
    pub fn distrust_live_files(&mut self) {
        self.trusts_live_files = false;
    }

    fn live(&self, entry: &Entry) -> io::Result<Local> {
        let folder = self.source.dir.descend(&self.listing.path)?;
        Ok(Local::new(folder.open_file(&entry.name)?, entry))
    }
}

impl Folder for Captured<'_> {
    fn size_of(&self, name: &str) -> Option<u64> {
        self.listing.file(name).map(|file| file.stat.size)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Content + '_>> {
        let entry = self.listing.file(name).ok_or(io::ErrorKind::NotFound)?;
        let blobs = match (entry.data(), self.spool) {
            (Some(Data::Spooled(number)), Some(spool)) => {
                let live = || self.source.open_file(&self.listing.path.join(name));
                return spool.open(*number, entry, live, self.session);
            }
            (Some(Data::Blobs(blobs)), _) => blobs,
            _ => return Err(io::Error::other("it was not read")),
        };
        let is_trusted = self.trusts_live_files && entry.is_trusted();
        let other = match self.live(entry) {
            Ok(live) if is_trusted && is_as(&live.file, &entry.stat) => {
                (self.trusted.borrow_mut()).push((Rc::clone(&live.file), entry.stat));
                return Ok(Box::new(live));
            }
            live => live.ok().map(|live| OtherVersion {
                content: Box::new(live),
                blobs: None,
            }),
        };
        Ok(Box::new(StoredFile::open(self.session, blobs, other)?))
    }
}

/// The same folder in a baseline.
pub struct Earlier<'a> {
    pub past: &'a Past,
    pub now: &'a Captured<'a>,
}

impl Folder for Earlier<'_> {
    fn size_of(&self, name: &str) -> Option<u64> {
        self.past.file(name).map(|old| old.stat.size)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Content + '_>> {
        let old = self.past.file(name).ok_or(io::ErrorKind::NotFound)?;
        let blobs = match self.now.listing.file(name).and_then(Entry::data) {
            Some(Data::Blobs(blobs)) => Some(&blobs[..]),
            _ => None,
        };
        let other = self
            .now
            .open(name)
            .map(|content| OtherVersion { content, blobs });
        let file = StoredFile::open(self.now.session, old.blobs(), other.ok())?;
        Ok(Box::new(file))
    }
}

fn is_as(file: &File, stat: &Stat) -> bool {
    Stat::of(file).is_ok_and(|now| now == *stat)
}
