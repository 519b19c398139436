//! A SQLite database in a live volume. The offsets are those of SQLite's documented file formats.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use savepoint_manifest::{Globs, Holding};
use savepoint_repository::Time;
use savepoint_worlds::has_the_size_of_a_database;

use super::locks;
use crate::capture::source::Source;
use crate::capture::trust::age;
use crate::disk::Stat;
use crate::tree::Entry;

const MAGIC: &[u8] = b"SQLite format 3\0";
const JOURNAL_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
/// A database that was written this lately may be written during the cut.
const IN_USE: SignedDuration = SignedDuration::from_mins(10);

pub const JOURNAL: &str = "-journal";
pub const WAL: &str = "-wal";
/// An index of the WAL, which SQLite makes anew when it first opens the database.
pub const SHM: &str = "-shm";

pub struct Database {
    /// The index of its volume among the sources.
    pub source: usize,
    pub path: PathBuf,
    /// As `volume/path`.
    pub label: String,
    pub is_wal: bool,
    pub written: Time,
    /// Whether a journal or a WAL that the point holds was in use, at the last look.
    pub has_log: bool,
    /// Some of its commits are in a WAL that the point lacks, or holds as of another moment.
    pub lacks_log: bool,
    pub(super) file: File,
}

/// A file that is in use and has the size of a database. Only its header can tell more.
pub struct Candidate {
    source: usize,
    path: PathBuf,
    written: Time,
}

impl Candidate {
    /// By the last walk.
    fn all(sources: &[Source]) -> Vec<Self> {
        let (now, mut found) = (Timestamp::now(), Vec::new());
        for (index, source) in sources.iter().enumerate() {
            source.tree.walk(&mut PathBuf::new(), &mut |path, folder| {
                let may_be_one = |file: &&Entry| {
                    file.data().is_some() && has_the_size_of_a_database(file.stat.size)
                };
                let children = folder.children();
                for file in children.iter().filter(may_be_one) {
                    let beside =
                        |ending| children.get(with(Path::new(&file.name), ending).as_os_str());
                    let has_log = [JOURNAL, WAL]
                        .map(beside)
                        .iter()
                        .flatten()
                        .any(|log| log.is_kept());
                    if has_log || age(file.stat.ctime, now) < IN_USE {
                        found.push(Self {
                            source: index,
                            path: path.join(&*file.name),
                            written: file.stat.ctime,
                        });
                    }
                }
            });
        }
        found
    }

    /// `None` unless it is a database outside `volatile`. A file that cannot be read is left for
    /// the cut to report.
    pub fn open(self, sources: &[Source]) -> Option<Database> {
        let source = &sources[self.source];
        let file = source.open_file(&self.path)?;
        let header: [u8; 20] = start_of(&file)?;
        if !header.starts_with(MAGIC) || source.volatile.matches(&self.path, false) {
            return None;
        }
        let mut database = Database {
            source: self.source,
            label: source.label(&self.path),
            is_wal: header[18] == 2,
            written: self.written,
            has_log: false,
            lacks_log: false,
            path: self.path,
            file,
        };
        database.look_for_logs(source);
        Some(database)
    }
}

impl Database {
    /// No more than this are open at once. A locked one takes two file descriptors, of which a
    /// process often has only 1,024.
    pub const MOST_OPEN: usize = 200;

    /// All that are in use, each opened when its turn comes.
    pub fn each(sources: &[Source]) -> impl Iterator<Item = Self> {
        (Candidate::all(sources).into_iter()).filter_map(|candidate| candidate.open(sources))
    }

    /// Frees its file descriptor, until it is opened again.
    pub fn close(self) -> Candidate {
        Candidate {
            source: self.source,
            path: self.path,
            written: self.written,
        }
    }

    /// A journal may be left over from a time when the game kept one. One that is in use holds a
    /// transaction, or has been cleared since the database was last written.
    pub fn look_for_logs(&mut self, source: &Source) {
        let is_held = |ending| {
            let path = with(&self.path, ending);
            source.covers(&path) && !source.volatile.matches(&path, false)
        };
        let changed = |file: &File| Stat::of(file).ok().map(|stat| stat.ctime);
        let is_in_use = |journal: File| {
            start_of(&journal) == Some(JOURNAL_MAGIC) || changed(&journal) >= changed(&self.file)
        };
        let wal = self.open_beside(source, WAL).filter(|_| self.is_wal);
        self.lacks_log = !is_held(WAL) && wal.as_ref().and_then(start_of::<1>).is_some();
        self.has_log = (wal.is_some() && is_held(WAL))
            || (is_held(JOURNAL) && self.open_beside(source, JOURNAL).is_some_and(is_in_use));
    }

    /// Whether the target lets it be locked.
    pub fn is_lockable(&self, holding: &Holding) -> bool {
        let is_listed = |globs: Globs| globs.matches(&self.path, false);
        holding.sqlite_lock
            && (holding.lockable.is_empty() || Globs::new(&holding.lockable).is_ok_and(is_listed))
    }

    /// Itself first, then the files that it cannot be opened without.
    pub fn family(&self) -> [PathBuf; 3] {
        ["", JOURNAL, WAL].map(|ending| with(&self.path, ending))
    }

    /// What `label` adds to the database's own, if it is one of its files.
    pub fn ending_of<'a>(&self, label: &'a str) -> Option<&'a str> {
        let ending = label.strip_prefix(&self.label)?;
        ["", JOURNAL, WAL, SHM].contains(&ending).then_some(ending)
    }

    pub fn open_beside(&self, source: &Source, ending: &str) -> Option<File> {
        source.open_file(&with(&self.path, ending))
    }

    /// Whether it may be half written with nothing to undo that, as with `journal_mode` OFF or
    /// MEMORY. Asking takes no lock.
    pub fn is_exposed(&self) -> bool {
        !self.has_log && locks::is_being_written(&self.file)
    }
}

pub fn with(path: &Path, ending: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(ending);
    name.into()
}

pub fn start_of<const LENGTH: usize>(file: &File) -> Option<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    file.read_exact_at(&mut bytes, 0).ok().map(|()| bytes)
}
