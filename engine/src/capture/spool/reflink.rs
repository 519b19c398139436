//! A copy that shares the file's blocks, where the volume and the spool lie on one XFS or btrfs.

use std::fs::File;
use std::io;
use std::time::{Duration, SystemTime};

use crate::capture::read::Opened;
use crate::disk::{FileSystem, Stat};

/// In milliseconds. No kernel has a longer tick.
const LONGEST_TICK: usize = 10;

/// Whether both lie on a kind of file system whose clones are known to settle a file.
pub fn may_work(opened: &Opened, copy: &File) -> bool {
    let kind = FileSystem::of(copy);
    matches!(kind, FileSystem::Xfs | FileSystem::Btrfs) && FileSystem::of(&opened.file) == kind
}

/// Makes the new, empty `copy` a clone, and returns its length. `None` if that cannot be done here.
///
/// Cloning waits for writes that are under way and cleans the file's pages, as a sync does. So once
/// the clock has moved past the file's ctime, any later write moves that too, and the file is settled.
pub fn clone(opened: &mut Opened, copy: &File) -> io::Result<Option<u64>> {
    let stat = opened.entry.stat;
    let has_clock_moved = await_tick(copy, &stat)?;
    if rustix::fs::ioctl_ficlone(copy, &opened.file).is_err() {
        // It may have got part of the way.
        return copy.set_len(0).map(|()| None);
    }
    opened.is_settled |= has_clock_moved;
    let length = Stat::of(copy)?.size;
    if length > stat.size {
        copy.set_len(stat.size)?;
    }
    Ok(Some(length.min(stat.size)))
}

/// Waits for the clock to pass the original's ctime, and returns whether it did. The copy's own ctime
/// shows which timestamp a write would get now.
fn await_tick(copy: &File, original: &Stat) -> io::Result<bool> {
    for _ in 0..LONGEST_TICK {
        let now = Stat::of(copy)?;
        // A clock that is this far behind is not worth waiting for.
        if now.ctime > original.ctime || now.ctime.secs + 1 < original.ctime.secs {
            return Ok(now.ctime > original.ctime);
        }
        std::thread::sleep(Duration::from_millis(1));
        copy.set_modified(SystemTime::now())?;
    }
    Ok(false)
}
