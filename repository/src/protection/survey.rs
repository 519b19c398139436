//! Finds out whether these credentials could destroy the repository. Changes nothing.

use std::io::ErrorKind;
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};

use super::cannot_ask;
use crate::format::crypto::random;
use crate::parallel::locked;
use crate::storage::{Folder, Mode, Name, ObjectLock, Retention, Rule, Status};
use crate::{Id, Repository, Result};

/// What stands between these credentials and the loss of the repository.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    /// The storage lets them delete its files.
    None,
    /// The storage refuses to delete.
    AppendOnly,
    /// A bucket that keeps no versions, so that overwriting a file destroys it.
    Unversioned,
    /// A bucket that keeps versions, and does not lock them.
    Versioned {
        /// Whether these credentials may delete a version.
        may_delete: bool,
    },
    /// A bucket that locks each new file.
    Locked {
        /// Its default retention.
        period: SignedDuration,
        /// How many files have no lock now.
        unlocked: usize,
        /// Whether the bucket's rule or any file's lock is in governance mode, which can be lifted.
        is_liftable: bool,
        /// When the first lock ends.
        until: Timestamp,
    },
    /// The storage does not tell these credentials.
    Unknown,
}

impl Repository {
    /// It asks to delete a file that does not exist, and reads a bucket's settings and the lock on
    /// each of its files.
    pub fn protection(&self) -> Result<Protection> {
        let absent = Id::from(random()?);
        let Some(lock) = self.storage().object_lock() else {
            // Deleting in another service's bucket may only hide a file, and writing may destroy one.
            if self.storage().is_bucket() {
                return Ok(Protection::Unknown);
            }
            return match self.storage().remove(Name::In(Folder::Snapshots, absent)) {
                Ok(()) => Ok(Protection::None),
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                    Ok(Protection::AppendOnly)
                }
                Err(cause) => Err(cannot_ask(cause)),
            };
        };
        let rule = lock.rule().map_err(cannot_ask)?;
        if let Rule::Locks(mode, period) = rule {
            return self.locks(&lock, mode, period);
        }
        Ok(match (lock.status().map_err(cannot_ask)?, rule) {
            (Some(Status::Never | Status::Suspended), _) => Protection::Unversioned,
            (None, _) | (Some(Status::Kept), Rule::Hidden) => Protection::Unknown,
            (Some(Status::Kept), _) => Protection::Versioned {
                may_delete: lock.may_delete_versions(absent).map_err(cannot_ask)?,
            },
        })
    }

    fn locks(&self, lock: &ObjectLock, mode: Mode, period: SignedDuration) -> Result<Protection> {
        let found = Mutex::new(Vec::new());
        self.for_each_needed(lock, "read the lock on", |version| {
            let held = lock.retention(version)?;
            locked(&found).push(held);
            Ok(())
        })?;
        let (found, now) = (locked(&found), Timestamp::now());
        let held: Vec<&Retention> = found
            .iter()
            .flatten()
            .filter(|one| one.until > now)
            .collect();
        let mut modes = held.iter().map(|one| one.mode).chain([mode]);
        Ok(Protection::Locked {
            period,
            unlocked: found.len() - held.len(),
            is_liftable: modes.any(|mode| mode == Mode::Governance),
            until: held.iter().map(|one| one.until).min().unwrap_or(now),
        })
    }
}
