//! Who turns files into blobs. The walk, the selection and the trees are the same for all.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use savepoint_repository::{BlobKind, Id, Session};

use super::read::{Opened, Pass};
use super::stock::{Stock, Stored};
use super::{Source, chunks};
use crate::control::Control;
use crate::disk::Stat;
use crate::error::{Context, Result};
use crate::job::Job;
use crate::tree::{Body, Data, Entry};

pub enum Engine<'a> {
    Builtin(&'a Session),
    Restic(Stock<'a>),
    /// Computes the blobs' ids and stores nothing, to compare files with a point.
    HashOnly(&'a Session),
}

impl<'a> Engine<'a> {
    pub fn of(job: &'a Job) -> Result<Self> {
        Ok(match job.target.engine {
            savepoint_manifest::Engine::Builtin => Self::Builtin(job.session),
            savepoint_manifest::Engine::Restic => Self::Restic(Stock::find(job)?),
        })
    }

    /// What this job has added to the repository, whoever wrote it.
    pub fn added_bytes(&self) -> u64 {
        match self {
            Self::Builtin(session) | Self::HashOnly(session) => session.added_bytes(),
            Self::Restic(stock) => stock.added_bytes(),
        }
    }

    /// Stores what is unread, showing progress. Returns how many files and bytes that was.
    pub fn store_all(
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

    /// Leaves no file of `source` unread.
    pub fn store_unread(&self, source: &mut Source, pass: Pass) -> Result<()> {
        match self {
            Self::Restic(stock) => {
                store_with_restic(stock, source, pass)?;
                Self::Builtin(stock.session).store_unread(source, pass)
            }
            Self::Builtin(session) | Self::HashOnly(session) => pass
                .each_file(
                    source,
                    |_, file| file.is_unread(),
                    |opened| {
                        // Bounded, or a log that grows as fast as we read would never end.
                        let reader = (&opened.file).take(opened.entry.stat.size);
                        let (blobs, size) = chunks::split(
                            session,
                            reader,
                            pass.control,
                            || opened.unreadable(),
                            |chunk| self.put(chunk, pass.control),
                        )?;
                        opened.finish(Data::Blobs(blobs), size)
                    },
                )
                .map(drop),
        }
    }

    /// Stores files of our own, which nothing else changes.
    pub fn store_copies(&self, paths: &[PathBuf], control: &Control) -> Result<Vec<Box<[Id]>>> {
        match self {
            Self::Restic(stock) => {
                let stored = stock.back_up(paths, control)?;
                let blobs = |(stored, path): (Stored, &PathBuf)| match stored {
                    Stored::Whole(node) => Ok(node.content.into()),
                    _ => self.store_copy(path, control),
                };
                stored.into_iter().zip(paths).map(blobs).collect()
            }
            Self::Builtin(_) | Self::HashOnly(_) => paths
                .par_iter()
                .map(|path| self.store_copy(path, control))
                .collect(),
        }
    }

    /// Stores all that `reader` gives, and returns its length too. restic could only take a path.
    pub fn store_stream(
        &self,
        reader: impl Read,
        path: &Path,
        control: &Control,
    ) -> Result<(Box<[Id]>, u64)> {
        match self {
            Self::Restic(stock) => Self::Builtin(stock.session).store_stream(reader, path, control),
            Self::Builtin(session) | Self::HashOnly(session) => {
                let unreadable = || format!("cannot read {}", path.display());
                let put = |chunk: &[u8]| self.put(chunk, control);
                chunks::split(session, reader, control, unreadable, put)
            }
        }
    }

    fn store_copy(&self, path: &Path, control: &Control) -> Result<Box<[Id]>> {
        let file = File::open(path).context(|| format!("cannot read {}", path.display()))?;
        Ok(self.store_stream(file, path, control)?.0)
    }

    fn put(&self, chunk: &[u8], control: &Control) -> Result<Id> {
        control.progress().advance(chunk.len());
        match self {
            Self::Builtin(session) => Ok(session.put(BlobKind::Data, chunk)?),
            _ => Ok(Id::of(chunk)),
        }
    }
}

/// Leaves unread the files that restic would rest [on damage](Stored::OnDamage).
///
/// restic fails if a listed file vanishes under it. Such a run is thrown away and repeated.
fn store_with_restic(stock: &Stock, source: &mut Source, pass: Pass) -> Result<()> {
    const ATTEMPTS: usize = 3;
    // Each run costs restic's start-up, and each path some of its memory.
    const FILES_PER_RUN: usize = 50_000;
    let settle = |opened: &mut Opened| {
        opened.entry.set_data(Data::Unread, opened.is_settled);
        Ok(())
    };
    let mut failures = 0;
    'attempt: loop {
        pass.each_file(source, |_, file| file.is_unread(), settle)?;
        let groups = source
            .tree
            .files_mut(&|_, file| file.is_unread())
            .into_iter();
        let in_folder = |(folder, files): (PathBuf, Vec<_>)| {
            let folder = source.path.join(folder);
            files
                .into_iter()
                .map(move |file: &mut Entry| (folder.join(&*file.name), file))
        };
        let (paths, mut files): (Vec<PathBuf>, Vec<&mut Entry>) =
            groups.flat_map(in_folder).unzip();
        for (paths, files) in paths
            .chunks(FILES_PER_RUN)
            .zip(files.chunks_mut(FILES_PER_RUN))
        {
            match stock.back_up(paths, pass.control) {
                Ok(stored) => files
                    .iter_mut()
                    .zip(stored)
                    .for_each(|(file, stored)| graft(file, stored, pass.control)),
                Err(_) if failures + 1 < ATTEMPTS && paths.iter().any(|path| !path.exists()) => {
                    failures += 1;
                    continue 'attempt;
                }
                Err(error) => return Err(error),
            }
        }
        return Ok(());
    }
}

fn graft(file: &mut Entry, stored: Stored, control: &Control) {
    let node = match stored {
        Stored::Whole(node) => *node,
        Stored::Gone => return file.set_data(Data::Gone, false),
        Stored::OnDamage => return,
    };
    let (ours, theirs) = (file.stat, Stat::from(&node));
    let is_same = (ours.inode, ours.size, ours.ctime) == (theirs.inode, theirs.size, theirs.ctime);
    let was_settled = matches!(file.body, Body::File { trusted: true, .. });
    // Our stat stays, so that a change since then is seen by the next walk.
    file.stat.size = theirs.size;
    control.progress().advance(theirs.size as usize);
    file.set_data(Data::Blobs(node.content.into()), was_settled && is_same);
}
