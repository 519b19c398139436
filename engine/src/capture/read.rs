//! Opens the files of a volume for reading, in parallel, under the rules of [`super::trust`].

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rayon::prelude::*;
use savepoint_repository::NodeKind;

use super::source::Source;
use super::trust::was_quiet;
use crate::control::Control;
use crate::disk::{self, Dir, FileSystem, Handle, Stat, is_vanished};
use crate::error::{Context, Result};
use crate::tree::{Among, Change, Chosen, Data, Entry};

/// From this many files on, one sync of the file system is quicker than one for each.
const SYNC_ALL_FROM: usize = 200;

/// The conditions that files are read under.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub control: &'a Control,
    /// Set in the cut, to when the scan began. A sync would lengthen the pause, so there only files
    /// older than this get one: the next backup is going to trust those.
    pub sync_only_before: Option<Timestamp>,
    /// Mark a file that cannot be read, and go on.
    pub skip_unreadable: bool,
}

pub struct Opened<'a> {
    pub file: File,
    /// Its stat and xattrs are those of `file`.
    pub entry: &'a mut Entry,
    /// Relative to the root.
    pub path: PathBuf,
    /// The stat that the entry had before.
    pub scanned: Stat,
    /// Quiet and synced: from here on, any write moves its ctime.
    pub is_settled: bool,
    root: &'a Path,
}

impl Opened<'_> {
    /// Records the content that was read, which was `size` bytes long.
    pub fn finish(&mut self, data: Data, size: u64) -> Result<()> {
        let after = Stat::of(&self.file).context(|| self.unreadable())?;
        let trusted = self.is_settled && after == self.entry.stat && size == after.size;
        self.entry.stat.size = size;
        self.entry.set_data(data, trusted);
        Ok(())
    }

    pub fn unreadable(&self) -> String {
        unreadable(&self.full_path())
    }

    pub fn full_path(&self) -> PathBuf {
        self.root.join(&self.path)
    }
}

impl<'a> Pass<'a> {
    /// Every file that is read is synced first, and one that cannot be read fails the pass.
    pub fn under(control: &'a Control) -> Self {
        Self {
            control,
            sync_only_before: None,
            skip_unreadable: false,
        }
    }

    /// Calls `read` for each wanted file that still exists, and marks the others as gone. Returns those.
    pub fn each_file(
        self,
        source: &mut Source,
        wanted: impl Fn(&Path, &Entry) -> bool,
        read: impl Fn(&mut Opened) -> Result<()> + Sync,
    ) -> Result<Vec<Change>> {
        self.each(source, Among::All, wanted, read)
    }

    /// Like [`Self::each_file`], but never offers a file that has its blobs and a trusted stat, which
    /// makes it far quicker.
    pub fn each_unsettled_file(
        self,
        source: &mut Source,
        wanted: impl Fn(&Path, &Entry) -> bool,
        read: impl Fn(&mut Opened) -> Result<()> + Sync,
    ) -> Result<Vec<Change>> {
        self.each(source, Among::Unsettled, wanted, read)
    }

    fn each(
        self,
        source: &mut Source,
        among: Among,
        wanted: impl Fn(&Path, &Entry) -> bool,
        read: impl Fn(&mut Opened) -> Result<()> + Sync,
    ) -> Result<Vec<Change>> {
        let Source {
            dir,
            path: root,
            tree,
            file_system,
            ..
        } = source;
        let groups = tree.choose(among, &wanted);
        let count: usize = groups
            .iter()
            .flat_map(|(_, all)| all)
            .map(Chosen::count)
            .sum();
        let now = Timestamp::now();
        let sync_all = count >= SYNC_ALL_FROM
            && self.sync_only_before.is_none()
            && file_system.has_reliable_times();
        let all_synced_at = (sync_all && dir.sync_file_system().is_ok()).then_some(now);
        let opener = Opener {
            pass: self,
            root,
            all_synced_at,
            file_system: *file_system,
            gone: Mutex::default(),
        };
        groups.into_par_iter().try_for_each(|(path, chosen)| {
            let folder = match dir.descend(&path) {
                Err(error) if is_vanished(&error) => None,
                other => Some(other.context(|| unreadable(&root.join(&path)))?),
            };
            let read_one = |entry: &mut Entry| {
                self.control.check()?;
                match opener.read(folder.as_ref(), &path, entry, &read) {
                    Err(error) if self.skip_unreadable && self.control.check().is_ok() => {
                        tracing::warn!("{error}");
                        entry.set_data(Data::Unreadable, true);
                        Ok(())
                    }
                    other => other,
                }
            };
            (chosen.into_par_iter().with_max_len(1)).try_for_each(|some| {
                some.edit(|files| files.into_par_iter().try_for_each(read_one))
            })
        })?;
        Ok(opener
            .gone
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner))
    }
}

struct Opener<'a> {
    pass: Pass<'a>,
    root: &'a Path,
    all_synced_at: Option<Timestamp>,
    file_system: FileSystem,
    gone: Mutex<Vec<Change>>,
}

impl Opener<'_> {
    fn read(
        &self,
        folder: Option<&Dir>,
        path: &Path,
        entry: &mut Entry,
        read: &impl Fn(&mut Opened) -> Result<()>,
    ) -> Result<()> {
        let path = path.join(&*entry.name);
        let scanned = entry.stat;
        let opened = folder.map_or(Ok(None), |folder| self.open(folder, entry));
        let Some((file, is_settled)) = opened.context(|| unreadable(&self.root.join(&path)))?
        else {
            entry.set_data(Data::Gone, false);
            let change = Change {
                path,
                is_dir: false,
                at: scanned.ctime,
            };
            self.gone
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(change);
            return Ok(());
        };
        read(&mut Opened {
            file,
            entry,
            path,
            scanned,
            is_settled,
            root: self.root,
        })
    }

    fn open(&self, folder: &Dir, entry: &mut Entry) -> io::Result<Option<(File, bool)>> {
        let file = match folder.open_file(&entry.name) {
            Err(error) if is_vanished(&error) => return Ok(None),
            other => other?,
        };
        // Taken first: a file counts as quiet only if it was so before we looked.
        let quiet_by = self.pass.sync_only_before.unwrap_or_else(Timestamp::now);
        let file_system = match entry.stat.is_mount_root {
            true => FileSystem::of(&file),
            false => self.file_system,
        };
        let is_being_written = file_system.is_being_written(&file);
        let mut stat = Stat::of(&file)?;
        if stat.kind != NodeKind::File {
            return Ok(None);
        }
        if is_being_written {
            // The file is changing now, whatever its stat says. With these times, the next round
            // and the next backup both see a change.
            stat.ctime = disk::now();
            stat.mtime = stat.ctime;
        }
        file_system.forget_cached(&file);
        entry.stat = stat;
        entry.xattrs = Handle::Open(file.as_fd()).xattrs()?;
        let is_settled = file_system.has_reliable_times() && was_quiet(stat.ctime, quiet_by);
        if is_settled
            && !self
                .all_synced_at
                .is_some_and(|at| was_quiet(stat.ctime, at) && !stat.is_mount_root)
        {
            disk::sync_data(&file)?;
        }
        Ok(Some((file, is_settled)))
    }
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
