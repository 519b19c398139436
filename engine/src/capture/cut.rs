//! The cut: catch up with the volumes in rounds, until a whole round finds nothing changed.
//!
//! After such a round, every file was at one instant as we have it.

use std::io::Seek;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use savepoint_repository::Time;

use super::read::{Opened, Pass};
use super::sink::Sink;
use super::source::{Source, label};
use super::spool::Spool;
use super::trust;
use crate::error::{Context, Result};
use crate::tree::{Change, Data, Entry};

/// How long the volumes must have been quiet before each further round. Once a server is seen to
/// write under the pause, a short gap between two of its writes must not pass for the end of them.
pub const PATIENT: &[Duration] = &[
    Duration::from_millis(50),
    Duration::from_millis(500),
    Duration::from_secs(1),
];
/// For a server that nothing holds still, where waiting would earn nothing.
pub const BRIEF: &[Duration] = &[Duration::ZERO];

/// How closely a cut watches a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Regard {
    /// Where its stat proves nothing, its content is compared.
    Content,
    /// Something else keeps it from being written, so a doubtful stat is believed.
    Stat,
    /// It is kept up to date, but its changes do not count.
    None,
}

impl Regard {
    /// The same, but a doubtful stat is not believed.
    pub fn thorough(self) -> Self {
        if self == Self::Stat {
            Self::Content
        } else {
            self
        }
    }
}

/// Says how closely to watch the file at a `volume/path`.
type Regards<'a> = &'a dyn Fn(&str) -> Regard;

#[derive(Clone, Copy)]
pub struct Cut<'a> {
    pub sink: &'a dyn Sink,
    /// Without one, changed files go straight to the sink.
    pub spool: Option<&'a Spool>,
    pub pass: Pass<'a>,
    /// The wait before each further round. With none, the cut has one round.
    pub waits: &'a [Duration],
}

impl Cut<'_> {
    /// Returns the paths, as `volume/path`, that were still changing in the last round.
    pub fn take(&self, sources: &mut [Source]) -> Result<Vec<String>> {
        self.take_regarding(sources, &|_| Regard::Content)
    }

    /// Like [`Self::take`], where some files are watched less closely.
    pub fn take_regarding(&self, sources: &mut [Source], regard: Regards) -> Result<Vec<String>> {
        let mut waits = self.waits.iter();
        let mut is_first = true;
        let began = Timestamp::now();
        loop {
            let mut changes = Vec::new();
            for source in sources.iter_mut() {
                let found = self.round(source, is_first, regard)?;
                changes.extend(that_count(source, found, regard));
            }
            // Only once all are walked, since a folder can move from one volume to another.
            if changes.is_empty() {
                for source in sources.iter() {
                    changes.extend(that_count(source, source.missed(), regard));
                }
            }
            let newest = changes.iter().map(|(_, at)| *at).max();
            self.pass.control.step("capture.round")?;
            // The server has written since the cut began, so the shortest wait would prove little.
            if is_first
                && waits.len() > 1
                && newest.is_some_and(|at| trust::age(at, began).is_negative())
            {
                waits.next();
            }
            let (Some(newest), Some(wait)) = (newest, waits.next()) else {
                let mut paths: Vec<String> = changes.into_iter().map(|(path, _)| path).collect();
                paths.sort_unstable();
                paths.dedup();
                return Ok(paths);
            };
            // A write through mmap moves no timestamp, so only the first wait counts from the change.
            let waited = if is_first {
                trust::age(newest, Timestamp::now()).try_into().ok()
            } else {
                None
            };
            std::thread::sleep(wait.saturating_sub(waited.unwrap_or_default()));
            is_first = false;
        }
    }

    /// Walks one volume, copies what has changed, and returns those changes.
    fn round(&self, source: &mut Source, is_first: bool, regard: Regards) -> Result<Vec<Change>> {
        source.watch();
        let mut changes = source.refresh(!is_first, self.pass.control)?;
        let (volatile, name) = (source.volatile.clone(), source.volume.name.clone());
        let rewritten = Mutex::new(Vec::new());
        let is_wanted = |folder: &Path, file: &Entry| {
            file.is_in_doubt() && {
                let path = folder.join(&*file.name);
                file.is_unread()
                    || ((is_first || !volatile.matches(&path, false))
                        && regard(&label(&name, &path)) != Regard::Stat)
            }
        };
        let gone = self.pass.each_unsettled_file(source, is_wanted, |opened| {
            if let Some(spool) = self.spool
                && volatile.matches(&opened.path, false)
                && spool.defer(opened)?
            {
                return Ok(());
            }
            if self.is_unchanged(opened)? {
                return Ok(());
            }
            let change = Change {
                path: opened.path.clone(),
                is_dir: false,
                at: opened.entry.stat.ctime,
            };
            rewritten
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(change);
            opened.entry.set_data(Data::Unread, false);
            opened.file.rewind().context(|| opened.unreadable())?;
            self.spool.map_or(Ok(()), |spool| {
                spool.take(opened, self.sink, self.pass.control)
            })
        })?;
        self.sink.store_unread(source, self.pass)?;
        changes.extend(
            gone.into_iter().chain(
                rewritten
                    .into_inner()
                    .unwrap_or_else(PoisonError::into_inner),
            ),
        );
        Ok(changes)
    }

    /// Copies the wanted files as they are now, each up to its `length` if it has one.
    pub(super) fn copy_files(
        &self,
        source: &mut Source,
        is_wanted: impl Fn(&Path, &Entry) -> bool,
        length: impl Fn(&Path) -> Option<u64> + Sync,
    ) -> Result<()> {
        let control = self.pass.control;
        let is_wanted = |folder: &Path, file: &Entry| is_wanted(&folder.join(&*file.name), file);
        let copy = |opened: &mut Opened| {
            let size = opened.entry.stat.size;
            opened.entry.stat.size = length(&opened.path).map_or(size, |most| most.min(size));
            opened.entry.set_data(Data::Unread, false);
            self.spool
                .map_or(Ok(()), |spool| spool.take(opened, self.sink, control))?;
            if !opened.entry.is_unread() {
                return Ok(());
            }
            self.sink.store_opened(opened, control)
        };
        self.pass.each_file(source, is_wanted, copy).map(drop)
    }

    /// Whether those of `paths` that we have are still so. One that is not must be copied again.
    pub(super) fn are_unchanged(&self, source: &mut Source, paths: &[PathBuf]) -> Result<bool> {
        let has_changed = AtomicBool::new(false);
        let is_wanted = |folder: &Path, file: &Entry| {
            file.is_kept() && paths.contains(&folder.join(&*file.name))
        };
        let gone = self.pass.each_file(source, is_wanted, |opened| {
            let is_same = (opened.entry.is_trusted() && opened.entry.stat == opened.scanned)
                || self.is_unchanged(opened)?;
            has_changed.fetch_or(!is_same, Ordering::Relaxed);
            // The entry goes on describing the copy that we have.
            opened.entry.stat = opened.scanned;
            Ok(())
        })?;
        Ok(gone.is_empty() && !has_changed.into_inner())
    }

    /// Judges by content, for a file whose stat proves nothing.
    fn is_unchanged(&self, opened: &Opened) -> Result<bool> {
        let control = self.pass.control;
        match (opened.entry.data(), self.spool) {
            _ if opened.entry.stat != opened.scanned => Ok(false),
            (Some(Data::Spooled(number)), Some(spool)) => {
                spool.matches(*number, opened, self.sink, control)
            }
            (Some(Data::Blobs(blobs)), _) => {
                self.sink.splitter().consists_of(opened, blobs, control)
            }
            _ => Ok(false),
        }
    }
}

/// The changes outside `volatile`, as `volume/path`, each with its time.
fn that_count(source: &Source, changes: Vec<Change>, regard: Regards) -> Vec<(String, Time)> {
    changes
        .into_iter()
        .filter(|change| !source.volatile.matches(&change.path, change.is_dir))
        .map(|change| (source.label(&change.path), change.at))
        .filter(|(label, _)| regard(label) != Regard::None)
        .collect()
}
