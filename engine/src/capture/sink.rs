//! Where the content of files goes. The walk, the selection and the trees are the same for all.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use savepoint_repository::{BlobKind, Id, Session};

use super::chunks::Splitter;
use super::read::Pass;
use super::source::Source;
use crate::control::Control;
use crate::error::{Context, Result};
use crate::tree::{Data, Entry};

/// Turns files into blobs.
pub trait Sink: Sync {
    /// Where it cuts them.
    fn splitter(&self) -> &Splitter;

    /// Takes one chunk.
    fn put(&self, chunk: &[u8]) -> Result<Id>;

    /// What stock restic has added to the repository. The session counts the rest.
    fn added_by_restic(&self) -> u64 {
        0
    }

    /// Leaves no file of `source` unread.
    fn store_unread(&self, source: &mut Source, pass: Pass) -> Result<()> {
        let is_unread = |_: &Path, file: &Entry| file.is_unread();
        pass.each_file(source, is_unread, |opened| {
            // Bounded, or a log that grows as fast as we read would never end.
            let reader = (&opened.file).take(opened.entry.stat.size);
            let (blobs, size) = store(self, reader, || opened.unreadable(), pass.control)?;
            opened.finish(Data::Blobs(blobs), size)
        })
        .map(drop)
    }

    /// Stores files of our own, which nothing else changes.
    fn store_copies(&self, paths: &[PathBuf], control: &Control) -> Result<Vec<Box<[Id]>>> {
        let store = |path: &PathBuf| self.store_copy(path, control);
        paths.par_iter().map(store).collect()
    }

    /// Stores one such file.
    fn store_copy(&self, path: &Path, control: &Control) -> Result<Box<[Id]>> {
        let mut file = File::open(path).context(|| format!("cannot read {}", path.display()))?;
        Ok(self.store_stream(&mut file, path, control)?.0)
    }

    /// Stores all that `reader` gives of the file at `path`, and returns its length too.
    fn store_stream(
        &self,
        reader: &mut dyn Read,
        path: &Path,
        control: &Control,
    ) -> Result<(Box<[Id]>, u64)> {
        let unreadable = || format!("cannot read {}", path.display());
        store(self, reader, unreadable, control)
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
            source.tree.walk_mut(&mut |entry| {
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

fn store(
    sink: &(impl Sink + ?Sized),
    reader: impl Read,
    unreadable: impl FnOnce() -> String,
    control: &Control,
) -> Result<(Box<[Id]>, u64)> {
    sink.splitter().split(reader, control, unreadable, |chunk| {
        control.progress().advance(chunk.len());
        sink.put(chunk)
    })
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
}

/// Gives each file the ids that it would have in this repository, and stores nothing.
pub fn hash_all(session: &Session, sources: &mut [Source], control: &Control) -> Result<()> {
    let splitter = Splitter::of(session);
    let read = HashOnly(&splitter).store_all("comparing", sources, Pass::under(control));
    read.map(drop)
}
