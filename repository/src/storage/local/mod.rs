//! A repository in a local or mounted folder.
//!
//! `files` and `listing` call the file system, and this file puts each call under a `watch`.

mod files;
mod listing;
mod watch;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

use self::files::Files;
use self::watch::{Pulse, Watch};
use super::{Folder, Listed, Name, Settings, Silence, Storage};
use crate::{Access, Error, Result};

/// The magic numbers of ext4, XFS, btrfs, ZFS, F2FS and tmpfs.
const DISKS: [u32; 6] = [
    0xef53,
    0x5846_5342,
    0x9123_683e,
    0x2fc1_2fc1,
    0xf2f5_2010,
    0x0102_1994,
];

pub struct Local {
    files: Arc<Files>,
    watch: Watch,
    silence: Silence,
    /// On a local disk, blobs are read without the watch: its thread would cost more than the read.
    is_disk: bool,
}

impl Local {
    pub fn connect(path: &str, access: &Access, settings: &Settings) -> Result<Self> {
        let root = std::path::absolute(path).map_err(|cause| {
            Error::bad_location(format!("cannot use {path:?} as a repository")).because(cause)
        })?;
        let watch = Watch::new(settings.stall(), settings.retry_for, access.cancel.clone());
        let files = Arc::new(Files::new(root.clone(), access, settings));
        let silence = settings.silence();
        let _wait = silence.wait();
        let is_disk = watch
            .run(move |_| Ok(is_disk(root)))
            .map_err(|cause| Error::storage(format!("cannot reach {path}"), cause))?;
        Ok(Self {
            files,
            watch,
            silence,
            is_disk,
        })
    }

    fn watched<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Files, &Pulse) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let files = self.files.clone();
        let _wait = self.silence.wait();
        let outcome = self.watch.run(move |pulse| call(&files, pulse));
        outcome.inspect(|_| self.silence.answered())
    }
}

fn is_disk(root: PathBuf) -> bool {
    rustix::fs::statfs(root).is_ok_and(|found| DISKS.contains(&(found.f_type as u32)))
}

impl Storage for Local {
    fn prepare(&self) -> io::Result<Box<dyn Send + '_>> {
        Ok(Box::new(self.watched(|files, _| files.prepare())?))
    }

    fn save(&self, name: Name, bytes: Bytes) -> io::Result<()> {
        self.watched(move |files, pulse| files.save(name, &bytes, pulse))
    }

    fn load(&self, name: Name, max_len: u64) -> io::Result<Vec<u8>> {
        self.watched(move |files, pulse| files.load(name, max_len, pulse))
    }

    fn load_range(&self, name: Name, offset: u64, into: &mut [u8]) -> io::Result<()> {
        if self.is_disk {
            return self.files.load_range(name, offset, into, &Pulse::default());
        }
        // A call that is left behind cannot keep the caller's buffer.
        let mut bytes = vec![0; into.len()];
        into.copy_from_slice(&self.watched(move |files, pulse| {
            files.load_range(name, offset, &mut bytes, pulse)?;
            Ok(bytes)
        })?);
        Ok(())
    }

    fn list(&self, folder: Folder) -> io::Result<Vec<Listed>> {
        self.watched(move |files, pulse| files.list(folder, pulse))
    }

    fn remove(&self, name: Name) -> io::Result<()> {
        self.watched(move |files, _| files.remove(name))
    }

    fn connections(&self) -> usize {
        2
    }

    fn local_path(&self) -> Option<&Path> {
        Some(self.files.root())
    }

    fn restore_owners(&self) -> io::Result<()> {
        self.watched(Files::restore_owners)
    }
}
