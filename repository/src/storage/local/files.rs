//! The files of a repository in a folder: written whole and durably, and for the right users.

use std::ffi::CString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::listing;
use super::watch::Pulse;
use crate::storage::access::{Access, WriteHook};
use crate::storage::limit::{Limit, PIECE};
use crate::storage::owner::Owner;
use crate::storage::variables::BeforeWrite;
use crate::storage::{Folder, Listed, Name, Settings};

/// This much is read or written between two signs of life.
const STRIDE: usize = 16 * PIECE;

pub struct Files {
    root: PathBuf,
    on_write: Option<WriteHook>,
    before_write: Option<Arc<BeforeWrite>>,
    users: OnceLock<Users>,
    upload: Limit,
    download: Limit,
    cancel: Arc<AtomicBool>,
}

/// Whom new files are for.
#[derive(Clone, Copy)]
struct Users {
    /// As in restic, a config that its group can read opens new files to the group.
    is_shared: bool,
    owner: Option<Owner>,
}

impl Files {
    pub fn new(root: PathBuf, access: &Access, settings: &Settings) -> Self {
        Self {
            root,
            on_write: access.on_write,
            before_write: access.variables.before_write.clone(),
            users: OnceLock::new(),
            upload: settings.upload_limit(),
            download: settings.download_limit(),
            cancel: access.cancel.clone(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn users(&self) -> Users {
        *self.users.get_or_init(|| {
            let config = fs::metadata(self.path(Name::Config));
            let is_open = |config: &fs::Metadata| config.permissions().mode() & 0o040 != 0;
            Users {
                is_shared: config.as_ref().is_ok_and(is_open),
                owner: (config.or_else(|_| fs::metadata(&self.root)).ok())
                    .and_then(|found| Owner::of(&found)),
            }
        })
    }

    /// A mounted folder may be behind a network too.
    fn pace(&self, limit: &Limit, bytes: usize, pulse: &Pulse) -> io::Result<()> {
        let until = Instant::now() + limit.delay(bytes);
        while let Some(left) = until.checked_duration_since(Instant::now())
            && !left.is_zero()
            && !self.cancel.load(Relaxed)
        {
            std::thread::sleep(left.min(Duration::from_millis(100)));
            pulse.beat()?;
        }
        pulse.beat()
    }

    fn path(&self, name: Name) -> PathBuf {
        self.root.join(name.to_string())
    }

    fn announce(&self, step: &str, name: Name) -> io::Result<()> {
        let step = format!("{step} {name}");
        self.on_write.map_or(Ok(()), |hook| hook(&step))?;
        self.before_write
            .as_ref()
            .map_or(Ok(()), |hook| hook(&step))
    }

    /// Creates what is missing below the root. A missing root may be an unmounted disk.
    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        if folder == self.root || folder.is_dir() {
            return Ok(());
        }
        let parent = folder.parent().unwrap_or(&self.root);
        self.make_folder(parent)?;
        match DirBuilder::new().mode(0o700).create(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return sync_folder(parent),
            made => made?,
        }
        let users = self.users();
        if users.is_shared {
            // Keeps an inherited set-group-id bit. Some file systems have no modes to set.
            let mode = fs::metadata(folder)?.permissions().mode() | 0o070;
            let _ = fs::set_permissions(folder, Permissions::from_mode(mode));
        }
        if let Some(owner) = users.owner {
            owner.give_folder(folder)?;
        }
        sync_folder(parent)
    }

    fn write_and_rename(
        &self,
        name: Name,
        bytes: &[u8],
        temporary: &Path,
        pulse: &Pulse,
    ) -> io::Result<()> {
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(temporary)?;
        let users = self.users();
        let for_group = if users.is_shared { 0o040 } else { 0 };
        // Whoever sees the name must be able to read the file.
        if users.is_shared {
            let _ = file.set_permissions(Permissions::from_mode(0o600 | for_group));
        }
        if let Some(owner) = users.owner {
            owner.give(&file);
        }
        for piece in bytes.chunks(STRIDE) {
            self.pace(&self.upload, piece.len(), pulse)?;
            file.write_all(piece)?;
        }
        sync(&file)?;
        self.announce("rename", name)?;
        // A write that was reported as failed must not appear when the mount comes back.
        pulse.beat()?;
        match name {
            Name::Config => rename_unless_taken(temporary, &self.path(name))?,
            Name::In(..) => fs::rename(temporary, self.path(name))?,
        }
        // After the rename, which some network file systems refuse for a read-only file.
        let _ = file.set_permissions(Permissions::from_mode(0o400 | for_group));
        Ok(())
    }

    /// Other creators wait until the result is dropped.
    pub fn prepare(&self) -> io::Result<File> {
        let missing = self
            .root
            .ancestors()
            .take_while(|folder| !folder.exists())
            .count();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.root)?;
        self.root
            .ancestors()
            .skip(1)
            .take(missing)
            .try_for_each(sync_folder)?;
        let root = File::open(&self.root)?;
        // NFS cannot lock a folder. There, the config that is never replaced picks the winner.
        let _ = root.lock();
        if !self.path(Name::Config).exists() {
            for folder in Folder::ALL {
                self.make_folder(&self.root.join(folder.name()))?;
            }
        }
        Ok(root)
    }

    pub fn save(&self, name: Name, bytes: &[u8], pulse: &Pulse) -> io::Result<()> {
        self.announce("write", name)?;
        let path = self.path(name);
        let folder = path.parent().unwrap_or(&self.root);
        self.make_folder(folder)?;
        // Another writer may have made what this file depends on, and died before syncing it.
        match name {
            Name::In(Folder::Data, _) => sync_folder(&self.root.join(Folder::Data.name()))?,
            Name::In(Folder::Snapshots, _) => {
                unless_missing(sync_folder(&self.root.join(Folder::Index.name())))?;
            }
            _ => {}
        }
        let unique = getrandom::u64().map_err(io::Error::other)?;
        let temporary = self.root.join(format!("{name}-tmp-{unique}"));
        self.write_and_rename(name, bytes, &temporary, pulse)
            .inspect_err(|_| {
                let _ = fs::remove_file(&temporary);
            })?;
        sync_folder(folder)
    }

    pub fn load(&self, name: Name, max_len: u64, pulse: &Pulse) -> io::Result<Vec<u8>> {
        let file = File::open(self.path(name))?;
        let len = file.metadata()?.len();
        if len > max_len {
            let problem = format!("it has {len} bytes, and the limit is {max_len}");
            return Err(io::Error::new(ErrorKind::FileTooLarge, problem));
        }
        let mut bytes = vec![0; len as usize];
        self.read(&file, 0, &mut bytes, pulse).map(|()| bytes)
    }

    pub fn load_range(
        &self,
        name: Name,
        offset: u64,
        into: &mut [u8],
        pulse: &Pulse,
    ) -> io::Result<()> {
        self.read(&File::open(self.path(name))?, offset, into, pulse)
    }

    fn read(&self, file: &File, offset: u64, into: &mut [u8], pulse: &Pulse) -> io::Result<()> {
        for (piece, offset) in into.chunks_mut(STRIDE).zip((offset..).step_by(STRIDE)) {
            self.pace(&self.download, piece.len(), pulse)?;
            file.read_exact_at(piece, offset)?;
        }
        Ok(())
    }

    pub fn list(&self, folder: Folder, pulse: &Pulse) -> io::Result<Vec<Listed>> {
        let depth = if folder == Folder::Data { 2 } else { 1 };
        listing::list(&self.root.join(folder.name()), depth, pulse)
    }

    pub fn remove(&self, name: Name) -> io::Result<()> {
        self.announce("remove", name)?;
        let path = self.path(name);
        match unless_missing(fs::remove_file(&path))? {
            Some(()) => sync_folder(path.parent().unwrap_or(&self.root)),
            None => Ok(()),
        }
    }

    pub fn restore_owners(&self, pulse: &Pulse) -> io::Result<()> {
        let Some(owner) = self.users().owner else {
            return Ok(());
        };
        let root = File::open(&self.root)?;
        Folder::ALL.into_iter().try_for_each(|folder| {
            owner.give_all(&root, &CString::new(folder.name())?, 2, &|| pulse.beat())
        })
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// File systems differ in which of these three ways they support.
fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    if renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE).is_ok() {
        Ok(())
    } else if fs::hard_link(from, to).is_ok() {
        fs::remove_file(from)
    } else if to.try_exists()? {
        Err(ErrorKind::AlreadyExists.into())
    } else {
        fs::rename(from, to)
    }
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    sync(&File::open(folder)?)
}

fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // Some network and FUSE file systems have no such call.
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        other => other,
    }
}
