//! Makes writes durable, on storage that can.

use std::io;
use std::os::fd::AsFd;

use rustix::io::Errno;

/// Like `File::sync_all`, for a file or a folder, but a share that has no `fsync` is not an error.
pub fn sync(handle: impl AsFd) -> io::Result<()> {
    unless_unsupported(rustix::fs::fsync(handle))
}

/// Writes out the dirty pages of a file that is only being read.
pub fn sync_data(handle: impl AsFd) -> io::Result<()> {
    match rustix::fs::fdatasync(handle) {
        // A file system that cannot be written has none.
        Err(Errno::ROFS) => Ok(()),
        other => unless_unsupported(other),
    }
}

/// A failure to write, such as `EIO` or `ENOSPC`, stays an error.
pub(super) fn unless_unsupported(outcome: Result<(), Errno>) -> io::Result<()> {
    match outcome {
        Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => Ok(()),
        other => Ok(other?),
    }
}
