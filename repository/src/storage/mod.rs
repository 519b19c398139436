//! Where a repository's files are kept.
//!
//! `location`, `variables` and `settings` say where and how. `local` and `remote` are the two
//! kinds, both paced by a `limit`, and `cache` wraps the second. `owner` is for runs as root.
//! `silence` tells a caller that either has stalled.

mod cache;
mod limit;
mod local;
mod location;
mod owner;
mod remote;
mod secrets;
mod settings;
mod silence;
mod variables;

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use bytes::Bytes;

use self::location::Location;
pub use self::remote::turn::is_marker;
use self::remote::{Protocol, Remote, Rest};
pub use self::settings::{Packing, Settings};
pub use self::silence::Silence;
pub use self::variables::Variables;
use crate::{Access, Id, Result};

/// Most requests are for small files, of which there can be thousands, and wait for the network.
const CONNECTIONS: usize = 256;
/// Behind rclone there may be an SSH server, or a service with a low rate limit.
const RCLONE_CONNECTIONS: usize = 8;
/// After a cancellation, requests get this long, so that the lock can still be removed.
const GRACE: Duration = Duration::from_secs(3);
const CACHE_DIR: &str = "RESTIC_CACHE_DIR";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folder {
    Keys,
    Locks,
    Snapshots,
    Index,
    Data,
}

impl Folder {
    pub const ALL: [Self; 5] = [
        Self::Keys,
        Self::Locks,
        Self::Snapshots,
        Self::Index,
        Self::Data,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Keys => "keys",
            Self::Locks => "locks",
            Self::Snapshots => "snapshots",
            Self::Index => "index",
            Self::Data => "data",
        }
    }
}

/// A stored file. It displays as its path in restic's default layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Config,
    In(Folder, Id),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config => f.write_str("config"),
            Self::In(Folder::Data, id) => write!(f, "data/{id:.2}/{id}"),
            Self::In(folder, id) => write!(f, "{}/{id}", folder.name()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Listed {
    pub id: Id,
    pub len: u64,
    pub modified: Option<SystemTime>,
}

/// Blocking access to files that never change. A missing file is `io::ErrorKind::NotFound`.
pub trait Storage: Send + Sync {
    /// Makes room for a new repository. Other creators wait, where the storage can make them,
    /// until the result is dropped.
    fn prepare(&self) -> io::Result<Box<dyn Send + '_>>;

    /// Stores the file whole and durably, or not at all. Never replaces the config: that is
    /// `AlreadyExists`.
    fn save(&self, name: Name, bytes: Bytes) -> io::Result<()>;

    /// A file above `max_len` is `FileTooLarge`.
    fn load(&self, name: Name, max_len: u64) -> io::Result<Vec<u8>>;

    /// Fills `into`. A file that ends too early is `UnexpectedEof`.
    fn load_range(&self, name: Name, offset: u64, into: &mut [u8]) -> io::Result<()>;

    /// Every file that is named by an id, or an error. Never a part of them.
    fn list(&self, folder: Folder) -> io::Result<Vec<Listed>>;

    /// Succeeds if the file is already gone.
    fn remove(&self, name: Name) -> io::Result<()>;

    /// How many requests are worth having under way.
    fn connections(&self) -> usize;

    fn local_path(&self) -> Option<&Path> {
        None
    }

    /// Whether what is loaded whole is kept for later runs.
    fn is_cached(&self) -> bool {
        false
    }

    /// Gives the files that root has made to the repository's owner.
    fn restore_owners(&self) -> io::Result<()> {
        Ok(())
    }
}

pub fn connect(access: &Access) -> Result<Box<dyn Storage>> {
    let location = Location::parse(&access.location)?;
    let settings = &Settings::read(access)?;
    let (kind, protocol): (_, Box<dyn Protocol>) = match location {
        Location::Local(path) => {
            return Ok(Box::new(local::Local::connect(path, access, settings)?));
        }
        Location::S3 { endpoint, place } => {
            ("s3", Box::new(remote::s3(settings, endpoint, &place)?))
        }
        Location::Gs(place) => ("gs", Box::new(remote::gs(settings, &place)?)),
        Location::Azure(place) => ("azure", Box::new(remote::azure(settings, &place)?)),
        Location::Rest(url) => ("rest", Box::new(Rest::server(settings, url)?)),
        Location::Rclone(remote) => ("rclone", Box::new(Rest::rclone(settings, remote)?)),
    };
    let usual = if kind == "rclone" {
        RCLONE_CONNECTIONS
    } else {
        CONNECTIONS
    };
    let connections = settings.connections(kind)?.unwrap_or(usual);
    Ok(Box::new(Remote::new(
        protocol,
        connections,
        settings.retry_for,
        access.cancel.clone(),
        settings.silence(),
    )))
}

/// Puts the cache in front of remote storage, if the user has named a folder for it.
pub fn with_cache(
    storage: Box<dyn Storage>,
    access: &Access,
    repository: &str,
) -> Box<dyn Storage> {
    match (access.variables.get(CACHE_DIR), repository.parse()) {
        (Some(folder), Ok(id)) if storage.local_path().is_none() => {
            Box::new(cache::Cached::new(storage, folder.as_ref(), id))
        }
        _ => storage,
    }
}

impl Access {
    /// The location without any password in it.
    pub fn shown_location(&self) -> String {
        location::shown(&self.location)
    }

    /// Fails if the repository is a folder whose mount does not answer within the timeouts. For
    /// callers that are about to look at that path themselves.
    pub fn check_folder_answers(&self) -> Result<()> {
        match Location::parse(&self.location) {
            Ok(Location::Local(_)) => connect(self).map(drop),
            _ => Ok(()),
        }
    }

    /// Blanks the storage's credentials in what another program has said.
    pub fn redact(&self, message: &str) -> String {
        secrets::Secrets::of(self).redact(message)
    }

    /// Has every repository that is opened with it keep `silence` up to date.
    pub fn watched_by(mut self, silence: &Silence) -> Self {
        self.variables.silence = silence.clone();
        self
    }

    /// Like `on_write`, for a hook that has a state of its own.
    #[doc(hidden)]
    pub fn calling_before_writes(
        mut self,
        hook: impl Fn(&str) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.variables.before_write = Some(std::sync::Arc::new(hook));
        self
    }

    /// For whoever must see what the storage holds now.
    pub fn without_cache(mut self) -> Self {
        self.variables.set(CACHE_DIR, "");
        self
    }

    /// The flags that give stock restic the same limits and options. It also needs
    /// [`Variables::for_restic`].
    pub fn restic_arguments(&self) -> Result<Vec<String>> {
        Ok(Settings::read(self)?.restic_arguments())
    }
}
