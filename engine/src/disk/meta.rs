//! The metadata that a restore sets: owner, xattrs, mode and mtime.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::{self, AtFlags, Gid, Mode, Timespec, Timestamps, Uid};
use rustix::io::Errno;
use savepoint_repository::NodeKind;
use serde::{Deserialize, Serialize};

use super::dir::Dir;
use super::stat::Stat;
use super::xattr::{Handle, Xattrs};
use crate::control::Control;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meta {
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
    /// Seconds and nanoseconds.
    pub mtime: (i64, u32),
    pub xattrs: Xattrs,
}

impl Meta {
    pub fn new(stat: &Stat, xattrs: &Xattrs) -> Self {
        let mtime = (stat.mtime.secs, stat.mtime.nanos);
        Self {
            uid: stat.uid,
            gid: stat.gid,
            mode: stat.mode,
            mtime,
            xattrs: xattrs.clone(),
        }
    }

    /// The order matters: a change of owner clears setuid and file capabilities, and setting an
    /// ACL changes the mode.
    pub fn apply(&self, to: Handle, control: &Control) -> io::Result<()> {
        let now = match to {
            Handle::Open(fd) => Stat::of(fd)?,
            Handle::Named(dir, name) => Stat::at(dir, name)?,
        };
        if (now.uid, now.gid) != (self.uid, self.gid) {
            // All ones is how the system call spells "leave it".
            let uid = (self.uid != u32::MAX).then(|| Uid::from_raw(self.uid));
            let gid = (self.gid != u32::MAX).then(|| Gid::from_raw(self.gid));
            match to {
                Handle::Open(fd) => fs::fchown(fd, uid, gid)?,
                Handle::Named(dir, name) => {
                    fs::chownat(dir, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?
                }
            }
        }
        to.set_xattrs(&self.xattrs, control)?;
        let mode = Mode::from_raw_mode(self.mode);
        let outcome = match to {
            Handle::Open(fd) => {
                fs::fchmod(fd, mode).and_then(|()| fs::futimens(fd, &times(self.mtime)))
            }
            Handle::Named(dir, name) => {
                if now.kind != NodeKind::Symlink {
                    fs::chmodat(dir, name, mode, AtFlags::empty())?;
                }
                fs::utimensat(dir, name, &times(self.mtime), AtFlags::SYMLINK_NOFOLLOW)
            }
        };
        match outcome {
            // A shared folder that another user owns, such as a claim's root, keeps its own mtime.
            Err(Errno::PERM) if now.is_dir() && now.mode == self.mode => Ok(()),
            other => Ok(other?),
        }
    }
}

impl Dir {
    /// Runs `change`, then puts this folder's mtime back, so that our own files leave no trace.
    pub fn keeping_mtime<T>(&self, change: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let before = Stat::of(self)?.mtime;
        let outcome = change();
        // Only the owner may; for anyone else the mtime moves, which harms nothing.
        let _ = fs::futimens(self.as_fd(), &times((before.secs, before.nanos)));
        outcome
    }
}

fn times((secs, nanos): (i64, u32)) -> Timestamps {
    Timestamps {
        // Older FUSE file systems silently ignore a change of only one of the two.
        last_access: Timespec {
            tv_sec: 0,
            tv_nsec: fs::UTIME_NOW,
        },
        last_modification: Timespec {
            tv_sec: secs,
            tv_nsec: nanos.into(),
        },
    }
}
