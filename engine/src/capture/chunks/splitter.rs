//! Cuts files on many threads at once.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use savepoint_manifest::Engine;
use savepoint_repository::{BlobKind, Chunker, Id, Session};
use savepoint_worlds::{GRAIN, has_grain, may_have_grain};

use super::digests::Digests;
use super::pieces::Grid;
use super::versions::Versions;
use crate::capture::read::Opened;
use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::tree::Entry;

pub struct Splitter {
    model: Chunker,
    /// A chunker owns a large buffer, so each is used again.
    idle: Mutex<Vec<Chunker>>,
    uses_grids: bool,
    versions: Versions,
    pub digests: Digests,
    /// Whether each piece is put into `digests` as it is cut.
    is_before_a_pause: bool,
}

enum Failure {
    Reading(io::Error),
    Handling(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Reading(error)
    }
}

impl Splitter {
    /// Cuts as `engine` does in this repository, so that equal data gets the ids that it has there.
    pub fn of(session: &Session, engine: Engine) -> Self {
        Self::like(session.repository().chunker(), engine == Engine::Builtin)
    }

    /// For comparing files with each other.
    pub fn without_repository() -> Result<Self> {
        Ok(Self::like(Chunker::without_repository()?, false))
    }

    fn like(model: Chunker, uses_grids: bool) -> Self {
        Self {
            model,
            idle: Mutex::default(),
            uses_grids,
            versions: Versions::default(),
            digests: Digests::new(),
            is_before_a_pause: false,
        }
    }

    /// Spends a little on each piece now, so that a cut can tell quickly which have changed.
    pub fn before_a_pause(self) -> Self {
        Self {
            is_before_a_pause: true,
            ..self
        }
    }

    /// Whether such a file may be cut on a grid in one point, and as restic cuts it in another.
    pub fn has_a_choice(name: &OsStr, size: u64) -> bool {
        size > Chunker::SMALLEST_CHUNK as u64 && may_have_grain(&name.to_string_lossy(), size)
    }

    /// A file at `path` that equals `blobs` is to get those, however they were cut.
    pub fn expect(&self, session: &Session, path: &Path, blobs: &[Id]) {
        let first = (blobs.first()).and_then(|id| session.blob_len(BlobKind::Data, id));
        // A version that was cut on our grid is left out: cutting again gives the same blobs.
        if first.is_some_and(|length| length as usize > GRAIN || !self.uses_grids) {
            self.versions.add(session, path, blobs);
        }
    }

    /// Likewise for each file of a volume in a point.
    pub fn expect_all(&self, session: &Session, root: &Entry) {
        root.walk(&mut PathBuf::new(), &mut |path, file| {
            if file.stat.size > Chunker::SMALLEST_CHUNK as u64 {
                self.expect(session, path, file.blobs());
            }
        });
    }

    /// `None` for a file that is cut as restic cuts it.
    pub fn grid_of(&self, opened: &Opened) -> Option<Grid> {
        let (name, size) = (&opened.entry.name, opened.entry.stat.size);
        if !self.uses_grids || !Self::has_a_choice(name, size) {
            return None;
        }
        let mut head = [0; 512];
        opened.file.read_exact_at(&mut head, 0).ok()?;
        has_grain(&name.to_string_lossy(), &head).then_some(Grid { size })
    }

    /// Hands each chunk of the file `name` to `identify`. Returns the ids that it gave, and the
    /// number of bytes read.
    pub fn split(
        &self,
        name: &OsStr,
        reader: impl Read,
        control: &Control,
        unreadable: impl FnOnce() -> String,
        mut identify: impl FnMut(&[u8]) -> Result<Id>,
    ) -> Result<(Box<[Id]>, u64)> {
        let (mut ids, mut size) = (Vec::with_capacity(1), 0);
        let is_on_grid = std::cell::Cell::new(false);
        let grain = |head: &[u8]| {
            is_on_grid.set(self.uses_grids && has_grain(&name.to_string_lossy(), head));
            is_on_grid.get().then_some(GRAIN)
        };
        let mut chunker = self.idle().pop().unwrap_or_else(|| self.model.another());
        let outcome = chunker.split_with(reader, grain, |chunk| {
            let id = control.check().and_then(|()| identify(chunk));
            let id = id.map_err(Failure::Handling)?;
            if self.is_before_a_pause && is_on_grid.get() {
                self.digests.remember(self.digests.of(chunk), id);
            }
            ids.push(id);
            size += chunk.len() as u64;
            Ok(())
        });
        self.idle().push(chunker);
        match outcome {
            Ok(()) => Ok((ids.into(), size)),
            Err(Failure::Reading(error)) => Err(error).context(unreadable),
            Err(Failure::Handling(error)) => Err(error),
        }
    }

    /// Like [`Self::split`], for a live file. It is first compared with the versions that are
    /// [expected](Self::expect): each chunk that matches goes to `keep`, and a file that matches
    /// whole counts as progress. Only a file that matches none is cut, and goes to `put`.
    pub fn split_file(
        &self,
        opened: &Opened,
        control: &Control,
        keep: impl Fn(&Id, &[u8]) -> Result<()>,
        put: impl Fn(&[u8]) -> Result<Id>,
    ) -> Result<(Box<[Id]>, u64)> {
        let (name, size) = (&opened.entry.name, opened.entry.stat.size);
        if size > Chunker::SMALLEST_CHUNK as u64
            && let Some(blobs) = self.versions.find(opened, control, keep)?
        {
            control.progress().advance(size as usize);
            return Ok((blobs, size));
        }
        // Bounded, or a log that grows as fast as we read would never end.
        let reader = (&opened.file).take(size);
        self.split(name, reader, control, || opened.unreadable(), put)
    }

    /// Whether the file consists of `blobs`, which this splitter or a point gave it.
    pub fn consists_of(&self, opened: &Opened, blobs: &[Id], control: &Control) -> Result<bool> {
        match self.grid_of(opened) {
            Some(grid) if grid.count() == blobs.len() => {
                let compare = |index: usize, piece: &[u8]| {
                    Ok((self.digests.identify(piece).1 == blobs[index]).then_some(()))
                };
                Ok(grid.read(opened, control, compare)?.is_some())
            }
            _ => {
                let now =
                    self.split_file(opened, control, |_, _| Ok(()), |chunk| Ok(Id::of(chunk)));
                Ok(*now?.0 == *blobs)
            }
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Chunker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
