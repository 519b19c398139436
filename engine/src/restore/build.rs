//! Writes entries of a point to disk. Every byte has been checked against its blob's id.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::num::NonZeroU64;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;
use rustix::fs::{Advice, AtFlags, FileType, Mode, fadvise, linkat, mknodat, symlinkat};
use savepoint_repository::{Id, NodeKind};

use super::blobs::{Blobs, damaged};
use super::clones::Cloned;
use crate::capture::{Source, Splitter};
use crate::control::Control;
use crate::disk::{self, Dir, Handle};
use crate::error::{Context, Error, Result};
use crate::tree::{Body, Entry};

/// Runs of zeros at least this long stay holes.
const HOLE: usize = 32 << 10;
/// Smaller pieces reach the disk faster together.
const WRITE_EARLY: usize = 256 << 10;

pub struct Build<'a> {
    blobs: &'a dyn Blobs,
    into: &'a Dir,
    shown_as: &'a Path,
    donor: Option<(&'a Source, &'a Splitter)>,
    sync_each: bool,
    control: &'a Control,
}

pub struct Item<'a> {
    pub path: PathBuf,
    pub entry: &'a Entry,
}

/// One blob's place in one file.
struct Piece {
    id: Id,
    file: usize,
    offset: u64,
    is_written: AtomicBool,
}

/// The entries at `tops` and below them, each folder before what it holds.
pub fn items<'a, 'p>(root: &'a Entry, tops: impl Iterator<Item = &'p Path>) -> Vec<Item<'a>> {
    let mut items = Vec::new();
    for (top, entry) in tops.filter_map(|top| Some((top, root.find(top)?))) {
        entry.walk(&mut top.to_owned(), &mut |path, entry| {
            items.push(Item {
                path: path.to_owned(),
                entry,
            })
        });
    }
    items
}

impl<'a> Build<'a> {
    /// Entries go to their own paths below `into`, where none may exist yet, except folders.
    pub fn new(
        blobs: &'a dyn Blobs,
        into: &'a Dir,
        shown_as: &'a Path,
        control: &'a Control,
    ) -> Self {
        Self {
            blobs,
            into,
            shown_as,
            donor: None,
            control,
            sync_each: into.needs_sync_per_file(),
        }
    }

    /// The chunks that the files of `live` have already are not fetched.
    pub fn reusing(self, live: &'a Source, splitter: &'a Splitter) -> Self {
        let donor = Some((live, splitter));
        Self { donor, ..self }
    }

    /// Like [`Self::run`], with the data from where an earlier run staged the same items.
    pub fn copy(&self, stage: Dir, shown_as: PathBuf, items: &[Item]) -> Result<()> {
        let files = items.iter().map(|item| (item.path.as_path(), item.entry));
        let staged = Cloned::of_files(stage, shown_as, files, |id| self.length(id))?;
        Build {
            blobs: &staged,
            ..*self
        }
        .run(items)
    }

    /// Folders are left writable, for a later edit to give them their metadata.
    pub fn run(&self, items: &[Item]) -> Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let (mut files, mut links, mut first_names) = (Vec::new(), Vec::new(), HashMap::new());
        let mut last_folder = Path::new("");
        for item in items {
            let (entry, stat) = (item.entry, &item.entry.stat);
            let folder = if stat.is_dir() {
                &item.path
            } else {
                item.path.parent().unwrap_or(last_folder)
            };
            if std::mem::replace(&mut last_folder, folder) != folder {
                self.into
                    .create_all(folder, 0o700)
                    .context(|| self.unwritable(item))?;
            }
            match entry.body {
                Body::Folder(_) => {}
                Body::File { .. } if stat.is_hard_linked() => match *first_names
                    .entry((stat.device, stat.inode, entry.blobs()))
                    .or_insert(&item.path)
                {
                    first if *first == item.path => files.push(item),
                    first => links.push((first, item)),
                },
                Body::File { .. } => files.push(item),
                _ => self
                    .create_special(item)
                    .context(|| self.unwritable(item))?,
            }
        }
        self.write_files(&files)?;
        for (first, item) in links {
            match self.link(first, &item.path) {
                // On mergerfs the two folders may be on different disks.
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                    tracing::warn!("{} is a copy, not a hard link", item.path.display());
                    self.write_files(&[item])?;
                }
                other => other.context(|| self.unwritable(item))?,
            }
        }
        self.control.step("restore.built")?;
        self.into
            .sync_file_system()
            .context(|| format!("cannot sync {}", self.shown_as.display()))
    }

    /// A file of one blob is written in one go when that arrives. Others are made first and filled in.
    fn write_files(&self, files: &[&Item]) -> Result<()> {
        let _activity = self.control.progress().begin(
            "writing",
            files
                .iter()
                .fold(0, |sum, item| item.entry.stat.size.saturating_add(sum)),
        );
        let in_parts = || {
            files
                .par_iter()
                .enumerate()
                .filter(|(_, item)| item.entry.blobs().len() != 1)
        };
        let mut pieces = Vec::new();
        for (file, item) in files.iter().enumerate() {
            let mut offset = 0;
            for id in item.entry.blobs() {
                pieces.push(Piece {
                    id: *id,
                    file,
                    offset,
                    is_written: AtomicBool::new(false),
                });
                offset += self.length(id)?;
            }
        }
        pieces.sort_unstable_by_key(|piece| piece.id);
        in_parts().try_for_each(|(_, item)| {
            let size = item
                .entry
                .blobs()
                .iter()
                .map(|id| self.length(id))
                .sum::<Result<u64>>()?;
            self.create(item)
                .and_then(|file| file.set_len(size))
                .context(|| self.unwritable(item))
        })?;
        let deliver = |id: &Id, data: &[u8]| {
            self.control.check()?;
            let places = pieces[pieces.partition_point(|piece| piece.id < *id)..]
                .iter()
                .take_while(|piece| piece.id == *id);
            for piece in places.filter(|piece| !piece.is_written.swap(true, Relaxed)) {
                self.write_piece(files[piece.file], piece.offset, data)
                    .context(|| self.unwritable(files[piece.file]))?;
                self.control.progress().advance(data.len());
            }
            Ok(())
        };
        in_parts().try_for_each(|(_, item)| self.reuse(item, &deliver))?;
        let missing: Vec<Id> = pieces
            .iter()
            .filter(|piece| !piece.is_written.load(Relaxed))
            .map(|piece| piece.id)
            .collect();
        self.blobs.read_each(&missing, &deliver)?;
        if pieces.iter().any(|piece| !piece.is_written.load(Relaxed)) {
            return Err(Error::failed(
                "the repository did not return all the data that was asked for",
            ));
        }
        in_parts().try_for_each(|(_, item)| {
            self.edit(item)
                .and_then(|file| self.finish(&file, item))
                .context(|| self.unwritable(item))
        })
    }

    /// Offers the chunks of the live file at the same path.
    fn reuse(&self, item: &Item, deliver: &impl Fn(&Id, &[u8]) -> Result<()>) -> Result<()> {
        let Some((donor, splitter)) = self.donor else {
            return Ok(());
        };
        let wanted: HashSet<&Id> = item.entry.blobs().iter().collect();
        let is_useful = |donor: &&Source| {
            donor
                .tree
                .find(&item.path)
                .is_some_and(|live| live.blobs().iter().any(|id| wanted.contains(id)))
        };
        let open = |donor: &Source| {
            donor
                .dir
                .parent_of(&item.path)
                .and_then(|(dir, name)| dir.open_file(name))
                .ok()
        };
        let Some(file) = Some(donor)
            .filter(is_useful)
            .and_then(open)
            .filter(|file| file.metadata().is_ok_and(|found| found.is_file()))
        else {
            return Ok(());
        };
        let unreadable = || format!("cannot read {}", self.shown_as.join(&item.path).display());
        let offer = |chunk: &[u8]| {
            let id = Id::of(chunk);
            deliver(&id, chunk).map(|()| id)
        };
        splitter
            .split(file, self.control, unreadable, offer)
            .map(drop)
    }

    fn write_piece(&self, item: &Item, offset: u64, data: &[u8]) -> io::Result<()> {
        let is_whole = item.entry.blobs().len() == 1;
        let file = if is_whole {
            self.create(item)?
        } else {
            self.edit(item)?
        };
        let is_hole = |block: &[u8]| block == [0; HOLE];
        if !data.chunks(HOLE).any(is_hole) {
            file.write_all_at(data, offset)?;
        } else {
            if is_whole {
                file.set_len(data.len() as u64)?;
            }
            for (index, block) in data
                .chunks(HOLE)
                .enumerate()
                .filter(|(_, block)| !is_hole(block))
            {
                file.write_all_at(block, offset + (index * HOLE) as u64)?;
            }
        }
        if let Some(length) =
            NonZeroU64::new(data.len() as u64).filter(|_| data.len() >= WRITE_EARLY)
        {
            // This starts the write to disk, which would otherwise all be left for the last sync.
            let _ = fadvise(&file, offset, Some(length), Advice::DontNeed);
        }
        if is_whole {
            self.finish(&file, item)
        } else {
            Ok(())
        }
    }

    fn finish(&self, file: &File, item: &Item) -> io::Result<()> {
        item.entry.meta().apply(Handle::Open(file.as_fd()))?;
        if self.sync_each {
            disk::sync(file)
        } else {
            Ok(())
        }
    }

    fn create_special(&self, item: &Item) -> io::Result<()> {
        let (dir, name) = self.into.parent_of(&item.path)?;
        let node = |kind| {
            mknodat(
                &dir,
                name,
                kind,
                Mode::from_raw_mode(0o600),
                item.entry.stat.represents,
            )
        };
        match (&item.entry.body, item.entry.stat.kind) {
            (Body::Symlink(target), _) => {
                symlinkat(std::ffi::OsStr::from_bytes(target), &dir, name)
            }
            (_, NodeKind::BlockDevice) => node(FileType::BlockDevice),
            (_, NodeKind::CharDevice) => node(FileType::CharacterDevice),
            _ => node(FileType::Fifo),
        }?;
        item.entry.meta().apply(Handle::Named(&dir, name))
    }

    fn link(&self, existing: &Path, new: &Path) -> io::Result<()> {
        let ((from, old_name), (to, name)) =
            (self.into.parent_of(existing)?, self.into.parent_of(new)?);
        Ok(linkat(&from, old_name, &to, name, AtFlags::empty())?)
    }

    fn create(&self, item: &Item) -> io::Result<File> {
        self.into
            .parent_of(&item.path)
            .and_then(|(dir, name)| dir.create_file(name))
    }

    fn edit(&self, item: &Item) -> io::Result<File> {
        self.into
            .parent_of(&item.path)
            .and_then(|(dir, name)| dir.edit_file(name))
    }

    fn length(&self, id: &Id) -> Result<u64> {
        let length = self.blobs.length_of(id);
        length.ok_or_else(|| damaged(Error::failed(format!("the repository lacks blob {id}"))))
    }

    fn unwritable(&self, item: &Item) -> String {
        format!("cannot write {}", self.shown_as.join(&item.path).display())
    }
}
