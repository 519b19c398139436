//! The record on disk. The service and commands run by hand all write to it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use savepoint_engine::disk::write_whole;
use savepoint_engine::error::{Context, Result};
use savepoint_manifest::local_path;
use savepoint_repository::Id;

use super::Record;

const FILE: &str = "run.json";
const LOCK: &str = "run.lock";

/// The place of one server's record for one repository.
#[derive(Clone)]
pub struct Logbook {
    folder: PathBuf,
    /// A digest of the server's name and of the repository's location, if that is known.
    subject: Option<String>,
}

impl Logbook {
    /// `location` is `None` if only a file or a command would tell which repository it is.
    pub(crate) fn new(state_dir: &Path, server: &str, location: Option<&str>) -> Self {
        let digest = |location: &str| {
            let local = local_path(location).and_then(|path| std::path::absolute(path).ok());
            let local = local.map(|path| path.components().collect::<PathBuf>());
            let place = local
                .as_deref()
                .map_or(location.into(), Path::to_string_lossy);
            format!("{:.16}", Id::of(format!("{server}\0{place}").as_bytes()))
        };
        Self {
            folder: state_dir.to_owned(),
            subject: location.map(digest),
        }
    }

    /// Whether both would read and write the same record.
    pub(crate) fn is_the_same_as(&self, other: &Self) -> bool {
        self.folder == other.folder && self.subject == other.subject
    }

    /// One that cannot be read is as good as none: the repository has the points.
    pub fn read(&self) -> Option<Record> {
        self.read_any().filter(|record| self.is_about_this(record))
    }

    /// Whether the folder holds the record of another repository.
    pub(crate) fn is_taken(&self) -> bool {
        self.read_any()
            .is_some_and(|record| !self.is_about_this(&record))
    }

    /// True also if either does not know its repository.
    pub(crate) fn is_about_this(&self, record: &Record) -> bool {
        record.subject.is_none() || self.subject.is_none() || record.subject == self.subject
    }

    /// Replaces the record with what `change` makes of it.
    pub(crate) fn update(
        &self,
        change: impl FnOnce(Option<Record>) -> Record,
    ) -> (Record, Result<()>) {
        let lock = File::create(self.folder.join(LOCK)).and_then(|file| file.lock().map(|()| file));
        let mut record = change(self.read());
        record.subject = self.subject.clone().or(record.subject);
        let saved = serde_json::to_vec(&record)
            .map_err(std::io::Error::from)
            .and_then(|bytes| write_whole(&self.folder, FILE, &bytes))
            .context(|| format!("cannot write {}", self.folder.join(FILE).display()));
        drop(lock);
        (record, saved)
    }

    /// For a command run by hand, whose own work is done whether or not this succeeds.
    pub(crate) fn note(&self, change: impl FnOnce(&mut Record)) {
        let (_, saved) = self.update(|record| {
            let mut record = record.unwrap_or_else(|| Record::new(Timestamp::now()));
            change(&mut record);
            record
        });
        if let Err(error) = saved {
            tracing::warn!("{error}");
        }
    }

    /// It changes with every write, and is cheaper to ask for than the record.
    pub fn written_at(&self) -> Option<SystemTime> {
        self.folder.join(FILE).metadata().ok()?.modified().ok()
    }

    /// The server's state folder.
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn read_any(&self) -> Option<Record> {
        serde_json::from_slice(&std::fs::read(self.folder.join(FILE)).ok()?).ok()
    }
}
