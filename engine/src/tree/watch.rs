//! Notices names that came or went while a walk was under way.
//!
//! A walk lists one folder after another. So it misses what moves from a folder that it has yet to
//! list into one that it has listed, and only the timestamps of those folders show that.
//! Those also move for names that do not count, such as an excluded temporary file. In folders
//! where that is likely, inotify tells which names they were.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use savepoint_manifest::Selection;
use savepoint_repository::Time;

use super::entry::Entry;
use crate::disk::{Dir, Stat, now};

/// An entry that has come, gone or been written.
pub struct Change {
    pub path: PathBuf,
    pub is_dir: bool,
    pub at: Time,
}

/// A folder that changed this lately is likely to change again.
const BUSY_SECONDS: i64 = 60;
/// All of a user's programs share one supply of watches.
const MAX_WATCHES: usize = 512;
/// So that a writer who is faster than we are cannot hold us up.
const MAX_EVENTS: usize = 1 << 16;

#[derive(Default)]
pub struct Watch {
    /// Without it, every change to a folder counts.
    inotify: Option<OwnedFd>,
    folders: Mutex<HashMap<i32, PathBuf>>,
}

impl Watch {
    /// Call this before the walk.
    pub fn begin(&mut self) {
        if self.inotify.is_none() {
            self.inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        }
        self.take_events();
    }

    /// The walk calls this before it lists a folder.
    pub(super) fn enter(&self, dir: &Dir, path: &Path, stat: &Stat) {
        let Some(inotify) = &self.inotify else {
            return;
        };
        if stat.ctime.secs < now().secs - BUSY_SECONDS {
            return;
        }
        let mut folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        if folders.len() < MAX_WATCHES
            && let Ok(number) = inotify::add_watch(inotify, dir.path_by_handle(), names)
        {
            folders.insert(number, path.to_owned());
        }
    }

    /// What the walk that gave `tree` may have missed. If nothing, all its listings hold at once.
    pub fn missed(&self, root: &Dir, tree: &Entry, selection: &Selection) -> Vec<Change> {
        let mut folders = changed_folders(root, Path::new(""), tree);
        let mut names = self.take_events().unwrap_or_default();
        let explained: HashSet<&Path> =
            names.iter().filter_map(|(path, _)| path.parent()).collect();
        folders.retain(|folder| !explained.contains(folder.as_path()));
        names.retain(|(path, is_dir)| !selection.scope(path, *is_dir).is_skipped());
        let at = now();
        let folders = folders.into_iter().map(|folder| (folder, true));
        let change = |(path, is_dir)| Change { path, is_dir, at };
        folders.chain(names).map(change).collect()
    }

    /// The paths that came or went, and whether each is a folder. `None` if any was lost.
    fn take_events(&self) -> Option<HashSet<(PathBuf, bool)>> {
        let folders = self.folders.lock().unwrap_or_else(PoisonError::into_inner);
        let mut buffer = vec![MaybeUninit::uninit(); 32 << 10];
        let mut events = inotify::Reader::new(self.inotify.as_ref()?, &mut buffer);
        let (mut names, mut is_whole) = (HashSet::new(), true);
        for _ in 0..MAX_EVENTS {
            let event = match events.next() {
                Err(Errno::AGAIN) => return is_whole.then_some(names),
                other => other.ok()?,
            };
            is_whole &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
            if let Some((folder, name)) = folders.get(&event.wd()).zip(event.file_name()) {
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                names.insert((path, event.events().contains(ReadFlags::ISDIR)));
            }
        }
        None
    }
}

/// The folders whose timestamps have moved since the walk, or that no longer open.
fn changed_folders(dir: &Dir, path: &Path, folder: &Entry) -> Vec<PathBuf> {
    let mut changed: Vec<PathBuf> = (folder.subfolders().par_iter())
        .flat_map_iter(|child| {
            let path = path.join(&*child.name);
            match dir.child(&child.name) {
                Ok(dir) => changed_folders(&dir, &path, child),
                Err(_) => vec![path],
            }
        })
        .collect();
    let then = (folder.stat.mtime, folder.stat.ctime);
    if !Stat::of(dir).is_ok_and(|stat| (stat.mtime, stat.ctime) == then) {
        changed.push(path.to_owned());
    }
    changed
}
