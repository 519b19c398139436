//! Room in a drill's scratch space, and emptying it.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use savepoint_manifest::human_bytes;

use crate::error::{Context, Error, Result};

/// The live server may save to the same disk, so a drill never fills it.
const SPARE: u64 = 256 << 20;

/// Fails unless the disk of `folder` can take `bytes` more, and still have some room.
pub fn require_room(folder: &Path, bytes: u64) -> Result<()> {
    let disk = rustix::fs::statvfs(folder);
    let disk = disk.context(|| format!("cannot measure {}", folder.display()))?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize);
    if disk.f_blocks == 0 || free >= bytes.saturating_add(SPARE) {
        return Ok(());
    }
    let [needed, spare, free] = [bytes, SPARE, free].map(human_bytes);
    let folder = folder.display();
    let message = format!("the drill needs {needed} and {spare} to spare, but {folder} has {free}");
    let remedy = "make room, or on a host name another folder in drill.scratch";
    Err(Error::refusal("no-room", message, remedy))
}

/// Removes `folder` with all in it, if it is there. It follows no symlink.
pub fn clear(folder: &Path) -> Result<()> {
    let removed = match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            open_up(folder).and_then(|()| fs::remove_dir_all(folder))
        }
        other => other,
    };
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.context(|| format!("cannot remove {}", folder.display())),
    }
}

/// A point may hold read-only folders, which only root can empty as they are.
fn open_up(top: &Path) -> io::Result<()> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        if folder.symlink_metadata()?.is_dir() {
            fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
            for entry in fs::read_dir(&folder)? {
                folders.push(entry?.path());
            }
        }
    }
    Ok(())
}
