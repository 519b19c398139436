//! Ownership is `flock`: exclusive on each volume root and on the state folder, shared on all the
//! folders above a root. So a folder and one nested in it exclude each other, and siblings do not.

use std::collections::BTreeMap;
use std::fs::{File, Metadata, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use savepoint_engine::error::{Code, Context, Error, Result};

pub struct Locks(Vec<Lock>);

struct Lock {
    path: PathBuf,
    folder: File,
    exclusive: bool,
}

impl Locks {
    /// Takes all the locks, or none and names the folder that is taken. `roots` are canonical.
    pub fn try_take(state_dir: &Path, roots: &[PathBuf]) -> Result<Result<Self, PathBuf>> {
        let own = roots
            .iter()
            .map(PathBuf::as_path)
            .chain([state_dir])
            .map(|path| (path, true));
        let above = roots
            .iter()
            .flat_map(|root| root.ancestors().skip(1))
            .map(|path| (path, false));
        // One lock for each inode, or we would block ourselves; in one order, so that one rival wins.
        let mut locks = BTreeMap::new();
        for (path, exclusive) in own.chain(above) {
            // Capture and restore report a root that they need and cannot open.
            let Some(folder) = open(path) else { continue };
            let metadata = folder
                .metadata()
                .context(|| format!("cannot read {}", path.display()))?;
            locks.entry(inode(&metadata)).or_insert(Lock {
                path: path.to_owned(),
                folder,
                exclusive,
            });
        }
        for Lock {
            path,
            folder,
            exclusive,
        } in locks.values()
        {
            match if *exclusive {
                folder.try_lock()
            } else {
                folder.try_lock_shared()
            } {
                Err(TryLockError::WouldBlock) => return Ok(Err(path.clone())),
                Err(TryLockError::Error(error)) if *exclusive => {
                    return Err(error).context(|| format!("cannot lock {}", path.display()));
                }
                _ => {}
            }
        }
        Ok(Ok(Self(locks.into_values().collect())))
    }

    /// A lock is on an inode, and guards nothing once its path leads elsewhere.
    pub fn confirm(&self) -> Result<()> {
        for Lock { path, folder, .. } in self.0.iter().filter(|lock| lock.exclusive) {
            let [held, now] = [folder.metadata(), path.metadata()]
                .map(|metadata| metadata.as_ref().map(inode).ok());
            if held.is_none() || held != now {
                return Err(Error::new(
                    Code::Busy,
                    format!(
                        "{} was moved or replaced while this command held it; run the command again",
                        path.display()
                    ),
                ));
            }
        }
        Ok(())
    }

    pub fn descriptors(&self) -> Vec<BorrowedFd<'_>> {
        self.0.iter().map(|lock| lock.folder.as_fd()).collect()
    }
}

/// Whether a process holds an exclusive lock on this file or folder.
pub fn is_held(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn open(path: &Path) -> Option<File> {
    rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
        .ok()
        .map(File::from)
}

fn inode(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
