//! The target's `engine`: who writes the data of its files to the repository.

use std::path::PathBuf;

use savepoint_manifest::{Engine, Target};
use savepoint_repository::{Access, Id};

use super::chunks::Splitter;
use super::read::{Opened, Pass};
use super::sink::{Builtin, Copied, Sink};
use super::source::Source;
use super::stock::{Stock, Stored};
use crate::control::Control;
use crate::disk::Stat;
use crate::error::Result;
use crate::tree::{Among, Data, Entry};

/// Fails if the target wants stock restic and that cannot be run.
pub fn sink_of<'a>(
    target: &Target,
    access: &'a Access,
    builtin: Builtin<'a>,
) -> Result<Box<dyn Sink + 'a>> {
    Ok(match target.engine {
        Engine::Builtin => Box::new(builtin),
        Engine::Restic => Box::new(ByRestic {
            stock: Stock::find(&target.name, access, builtin.session)?,
            builtin,
        }),
    })
}

struct ByRestic<'a> {
    stock: Stock<'a>,
    /// For what restic cannot do: read an open file, and store a damaged blob again.
    builtin: Builtin<'a>,
}

impl Sink for ByRestic<'_> {
    fn splitter(&self) -> &Splitter {
        self.builtin.splitter
    }

    fn put(&self, chunk: &[u8]) -> Result<Id> {
        self.builtin.put(chunk)
    }

    fn has(&self, id: &Id) -> bool {
        self.builtin.has(id)
    }

    fn added_by_restic(&self) -> u64 {
        self.stock.added_bytes()
    }

    fn store_unread(&self, source: &mut Source, pass: Pass) -> Result<()> {
        store_with_restic(&self.stock, source, pass)?;
        self.builtin.store_unread(source, pass)
    }

    fn store_copies(&self, copies: &[Copied], control: &Control) -> Result<Vec<Box<[Id]>>> {
        let paths = Vec::from_iter(copies.iter().map(|copy| copy.at.clone()));
        let stored = self.stock.back_up(&paths, control)?;
        let blobs = |(stored, copy): (Stored, &Copied)| match stored {
            Stored::Whole(node) => Ok(node.content.into()),
            _ => self.store_copy(copy, control),
        };
        stored.into_iter().zip(copies).map(blobs).collect()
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
        pass.each_unsettled_file(source, |_, file| file.is_unread(), settle)?;
        let groups = source
            .tree
            .files_mut(Among::Unsettled, &|_, file| file.is_unread())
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

/// Gives `file` the blobs that restic has stored for it.
fn graft(file: &mut Entry, stored: Stored, control: &Control) {
    let node = match stored {
        Stored::Whole(node) => *node,
        Stored::Gone => return file.set_data(Data::Gone, false),
        Stored::OnDamage => return,
    };
    let (ours, theirs) = (file.stat, Stat::from(&node));
    let is_same = (ours.inode, ours.size, ours.ctime) == (theirs.inode, theirs.size, theirs.ctime);
    let was_settled = file.is_trusted();
    // Our stat stays, so that a change since then is seen by the next walk.
    file.stat.size = theirs.size;
    control.progress().advance(theirs.size as usize);
    file.set_data(Data::Blobs(node.content.into()), was_settled && is_same);
}
