//! Where the content of files goes. The walk, the selection and the trees are the same for all.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use savepoint_repository::{BlobKind, Id, Session};

use super::chunks::Splitter;
use super::read::{Opened, Pass};
use super::source::Source;
use crate::control::Control;
use crate::error::{Context, Result};
use crate::tree::{Data, Entry};

/// A copy of our own, which nothing else changes.
pub struct Copied {
    pub at: PathBuf,
    /// The original's name, which decides where the copy is cut into chunks.
    pub name: Box<OsStr>,
}

/// Turns files into blobs.
pub trait Sink: Sync {
    /// Where it cuts them.
    fn splitter(&self) -> &Splitter;

    /// Takes one chunk.
    fn put(&self, chunk: &[u8]) -> Result<Id>;

    /// Whether this chunk need not be put.
    fn has(&self, id: &Id) -> bool;

    /// What stock restic has added to the repository. The session counts the rest.
    fn added_by_restic(&self) -> u64 {
        0
    }

    /// Leaves no file of `source` unread.
    fn store_unread(&self, source: &mut Source, pass: Pass) -> Result<()> {
        let is_unread = |_: &Path, file: &Entry| file.is_unread();
        pass.each_unsettled_file(source, is_unread, |opened| {
            let keep = |id: &Id, chunk: &[u8]| match self.has(id) {
                true => Ok(()),
                false => self.put(chunk).map(drop),
            };
            let put = counted_put(self, pass.control);
            let (blobs, size) = self
                .splitter()
                .split_file(opened, pass.control, keep, put)?;
            opened.finish(Data::Blobs(blobs), size)
        })
        .map(drop)
    }

    /// Returns the blobs of each.
    fn store_copies(&self, copies: &[Copied], control: &Control) -> Result<Vec<Box<[Id]>>> {
        let store = |copy: &Copied| self.store_copy(copy, control);
        copies.par_iter().map(store).collect()
    }

    /// Likewise for one.
    fn store_copy(&self, copy: &Copied, control: &Control) -> Result<Box<[Id]>> {
        let unreadable = || format!("cannot read {}", copy.at.display());
        let (file, put) = (File::open(&copy.at), counted_put(self, control));
        let file = file.context(unreadable)?;
        let stored = (self.splitter()).split(&copy.name, file, control, unreadable, put);
        Ok(stored?.0)
    }

    /// Stores all that `reader` gives of the file at `path`, and returns its length too.
    fn store_stream(
        &self,
        reader: &mut dyn Read,
        path: &Path,
        control: &Control,
    ) -> Result<(Box<[Id]>, u64)> {
        let unreadable = || format!("cannot read {}", path.display());
        let (name, put) = (path.file_name(), counted_put(self, control));
        (self.splitter()).split(name.unwrap_or_default(), reader, control, unreadable, put)
    }

    /// Stores an open file, up to the size of its entry, and gives the entry its blobs.
    fn store_opened(&self, opened: &mut Opened, control: &Control) -> Result<()> {
        let reader = &mut (&opened.file).take(opened.entry.stat.size);
        let (blobs, size) = self.store_stream(reader, &opened.full_path(), control)?;
        opened.finish(Data::Blobs(blobs), size)
    }

    /// Another live pass, for what has changed since the last.
    fn catch_up(&self, sources: &mut [Source], control: &Control) -> Result<()> {
        for source in sources.iter_mut() {
            source.refresh(false, control)?;
        }
        let read = self.store_all("catching up", sources, Pass::under(control));
        read.map(drop)
    }

    /// Stores what is unread, showing progress. Returns how many files and bytes that was.
    fn store_all(
        &self,
        activity: &'static str,
        sources: &mut [Source],
        pass: Pass,
    ) -> Result<(u64, u64)> {
        let (mut files, mut bytes) = (0, 0);
        for source in sources.iter_mut() {
            source.tree.walk(&mut PathBuf::new(), &mut |_, entry| {
                if entry.is_unread() {
                    files += 1;
                    bytes += entry.stat.size;
                }
            });
        }
        let _activity = pass.control.progress().begin(activity, bytes);
        sources
            .iter_mut()
            .try_for_each(|source| self.store_unread(source, pass))?;
        Ok((files, bytes))
    }
}

fn counted_put(sink: &(impl Sink + ?Sized), control: &Control) -> impl Fn(&[u8]) -> Result<Id> {
    |chunk| {
        control.progress().advance(chunk.len());
        sink.put(chunk)
    }
}

/// Writes the blobs to the repository itself.
#[derive(Clone, Copy)]
pub struct Builtin<'a> {
    pub session: &'a Session,
    pub splitter: &'a Splitter,
}

impl Sink for Builtin<'_> {
    fn splitter(&self) -> &Splitter {
        self.splitter
    }

    fn put(&self, chunk: &[u8]) -> Result<Id> {
        Ok(self.session.put(BlobKind::Data, chunk)?)
    }

    fn has(&self, id: &Id) -> bool {
        self.session.has(BlobKind::Data, id)
    }
}

/// Computes the blobs' ids and stores nothing, to compare files with a point.
pub struct HashOnly<'a>(pub &'a Splitter);

impl Sink for HashOnly<'_> {
    fn splitter(&self) -> &Splitter {
        self.0
    }

    fn put(&self, chunk: &[u8]) -> Result<Id> {
        Ok(Id::of(chunk))
    }

    fn has(&self, _: &Id) -> bool {
        true
    }
}

/// Gives each file the ids that it would have in this repository, and stores nothing.
pub fn hash_all(splitter: &Splitter, sources: &mut [Source], control: &Control) -> Result<()> {
    let read = HashOnly(splitter).store_all("comparing", sources, Pass::under(control));
    read.map(drop)
}
