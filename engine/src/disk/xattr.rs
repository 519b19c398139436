//! Extended attributes, which include POSIX ACLs.

use std::ffi::OsStr;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::{self, XattrFlags};
use rustix::io::Errno;

use super::dir::Dir;
use crate::control::Control;

/// Names and values, sorted by name.
pub type Xattrs = Box<[(Vec<u8>, Vec<u8>)]>;

/// The label belongs to where a volume is mounted today: an old one can lock the server out.
const SELINUX_LABEL: &[u8] = b"security.selinux";

/// An open file or folder, or the name of a symlink, FIFO or device, which we never open.
#[derive(Clone, Copy)]
pub enum Handle<'a> {
    Open(BorrowedFd<'a>),
    Named(&'a Dir, &'a OsStr),
}

impl Handle<'_> {
    pub fn xattrs(self) -> io::Result<Xattrs> {
        let mut found = Vec::new();
        for name in self.names()? {
            let key = OsStr::from_bytes(&name);
            match sized(|buffer| match self {
                Self::Open(fd) => fs::fgetxattr(fd, key, buffer),
                Self::Named(dir, entry) => fs::lgetxattr(path(dir, entry), key, buffer),
            }) {
                Ok(value) => found.push((name, value)),
                Err(Errno::NODATA | Errno::NOENT | Errno::NOTSUP | Errno::NOSYS) => {}
                Err(error) => return Err(error.into()),
            }
        }
        found.sort_unstable();
        Ok(found.into())
    }

    /// Leaves exactly `wanted`, which also drops an ACL inherited from the folder.
    pub(super) fn set_xattrs(self, wanted: &Xattrs, control: &Control) -> io::Result<()> {
        let present = self.xattrs()?;
        for (name, _) in present
            .iter()
            .filter(|old| wanted.iter().all(|new| new.0 != old.0))
        {
            let key = OsStr::from_bytes(name);
            let outcome = match self {
                Self::Open(fd) => fs::fremovexattr(fd, key),
                Self::Named(dir, entry) => fs::lremovexattr(path(dir, entry), key),
            };
            tolerate_refusal(outcome, key, control)?;
        }
        let missing = wanted
            .iter()
            .filter(|new| new.0 != SELINUX_LABEL && !present.contains(new));
        for (name, value) in missing {
            let (key, flags) = (OsStr::from_bytes(name), XattrFlags::empty());
            let outcome = match self {
                Self::Open(fd) => fs::fsetxattr(fd, key, value, flags),
                Self::Named(dir, entry) => fs::lsetxattr(path(dir, entry), key, value, flags),
            };
            tolerate_refusal(outcome, key, control)?;
        }
        Ok(())
    }

    fn names(self) -> io::Result<Vec<Vec<u8>>> {
        let list = match sized(|buffer| match self {
            Self::Open(fd) => fs::flistxattr(fd, buffer),
            Self::Named(dir, entry) => fs::llistxattr(path(dir, entry), buffer),
        }) {
            Err(Errno::NOTSUP | Errno::NOSYS | Errno::NOENT) => Vec::new(),
            other => other?,
        };
        let names = list.split(|byte| *byte == 0);
        Ok(names
            .filter(|name| !name.is_empty() && *name != SELINUX_LABEL)
            .map(Vec::from)
            .collect())
    }
}

/// There is no `getxattrat` on most kernels.
fn path(dir: &Dir, name: &OsStr) -> PathBuf {
    dir.path_by_handle().join(name)
}

fn sized(call: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> Result<Vec<u8>, Errno> {
    /// Linux allows no more for a value or a list.
    const LARGEST: usize = 64 << 10;
    // Not the usual size query with an empty buffer, for which rustix always returns 0.
    let mut small = [0; 256];
    match call(&mut small) {
        Err(Errno::RANGE) => {}
        length => return Ok(small[..length?].to_vec()),
    }
    let mut buffer = vec![0; LARGEST];
    let length = call(&mut buffer)?;
    Ok(buffer[..length].to_vec())
}

/// A file system without xattrs must not stand between a user and the data.
fn tolerate_refusal(outcome: Result<(), Errno>, name: &OsStr, control: &Control) -> io::Result<()> {
    match outcome {
        Err(error @ (Errno::NOTSUP | Errno::NOSYS | Errno::PERM | Errno::ACCESS)) => {
            if control.is_first_mention("xattrs") {
                tracing::warn!("extended attributes such as {name:?} are not restored: {error}");
            }
            Ok(())
        }
        other => Ok(other?),
    }
}
