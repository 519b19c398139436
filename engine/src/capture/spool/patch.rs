//! A copy of only those pieces of a file that the repository lacks.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;
use savepoint_repository::{Id, Session};
use savepoint_worlds::Content;

use crate::capture::chunks::{Digest, Digests, Grid};
use crate::capture::read::Opened;
use crate::capture::sink::Sink;
use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::verdict::StoredFile;

pub struct Patch {
    grid: Grid,
    pieces: Vec<Piece>,
}

struct Piece {
    digest: Digest,
    id: Id,
    /// Its offset in the copy. `None` if the repository has it already.
    copied_at: Option<u64>,
}

impl Patch {
    /// `None` if the file has shrunk, or `reserve` denies the room for a piece.
    pub fn take(
        opened: &Opened,
        grid: Grid,
        copy: &File,
        reserve: impl Fn(u64) -> bool + Sync,
        sink: &dyn Sink,
        control: &Control,
    ) -> Result<Option<Self>> {
        let end = AtomicU64::new(0);
        let pieces = grid.read(opened, control, |_, bytes| {
            let (digest, id) = sink.splitter().digests.identify(bytes);
            let mut copied_at = None;
            if !sink.has(&id) {
                if !reserve(bytes.len() as u64) {
                    return Ok(None);
                }
                let at = *copied_at.insert(end.fetch_add(bytes.len() as u64, Relaxed));
                let cannot =
                    || format!("cannot copy {} to the state folder", opened.path.display());
                copy.write_all_at(bytes, at).context(cannot)?;
            }
            Ok(Some(Piece {
                digest,
                id,
                copied_at,
            }))
        })?;
        Ok(pieces.map(|pieces| Self { grid, pieces }))
    }

    /// Whether the file is still as it was taken.
    pub fn matches(&self, opened: &Opened, digests: &Digests, control: &Control) -> Result<bool> {
        let compare = |index: usize, bytes: &[u8]| {
            Ok((digests.of(bytes) == self.pieces[index].digest).then_some(()))
        };
        Ok(opened.entry.stat.size == self.grid.size
            && self.grid.read(opened, control, compare)?.is_some())
    }

    /// Stores what was copied to the file `at`, and returns all of the file's blobs.
    pub fn upload(&self, at: &Path, sink: &dyn Sink, control: &Control) -> Result<Box<[Id]>> {
        let unreadable = || format!("cannot read the temporary copy {}", at.display());
        let copy = File::open(at).context(unreadable)?;
        let store = |(index, piece): (usize, &Piece)| {
            control.check()?;
            control.progress().advance(self.grid.length(index));
            let Some(offset) = piece.copied_at else {
                return Ok(piece.id);
            };
            let mut bytes = vec![0; self.grid.length(index)];
            copy.read_exact_at(&mut bytes, offset).context(unreadable)?;
            match sink.put(&bytes)? == piece.id {
                true => Ok(piece.id),
                false => Err(Error::failed(format!(
                    "the temporary copy {} has changed; check the state folder's disk",
                    at.display()
                ))),
            }
        };
        let blobs: Result<Vec<Id>> = self.pieces.par_iter().enumerate().map(store).collect();
        blobs.map(Vec::into_boxed_slice)
    }
}

/// The whole file as it was taken, for a parser to read.
pub struct Patched<'a> {
    patch: Arc<Patch>,
    copy: File,
    /// It spares the repository a read wherever it still has a piece.
    live: Option<File>,
    session: &'a Session,
    /// The piece that was read last: its index and its bytes.
    held: RefCell<(Option<usize>, Vec<u8>)>,
}

impl<'a> Patched<'a> {
    pub fn new(patch: Arc<Patch>, copy: File, live: Option<File>, session: &'a Session) -> Self {
        Self {
            patch,
            copy,
            live,
            session,
            held: RefCell::default(),
        }
    }

    fn load(&self, index: usize, bytes: &mut Vec<u8>) -> io::Result<()> {
        let (grid, piece) = (self.patch.grid, &self.patch.pieces[index]);
        bytes.resize(grid.length(index), 0);
        if let Some(at) = piece.copied_at {
            return self.copy.read_exact_at(bytes, at);
        }
        if let Some(live) = &self.live
            && live.read_exact_at(bytes, grid.offset(index)).is_ok()
            && Id::of(bytes) == piece.id
        {
            return Ok(());
        }
        StoredFile::open(self.session, &[piece.id], None)?.read_at(0, bytes)
    }
}

impl Content for Patched<'_> {
    fn size(&self) -> u64 {
        self.patch.grid.size
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        let (grid, (held, bytes)) = (self.patch.grid, &mut *self.held.borrow_mut());
        if offset.saturating_add(buffer.len() as u64) > grid.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let index = grid.index_of(offset);
            if held.take() != Some(index) {
                self.load(index, bytes)?;
            }
            *held = Some(index);
            let rest = &bytes[(offset - grid.offset(index)) as usize..];
            let length = rest.len().min(buffer.len());
            buffer[..length].copy_from_slice(&rest[..length]);
            (offset, buffer) = (offset + length as u64, &mut buffer[length..]);
        }
        Ok(())
    }
}
