//! What the file system under a volume promises about its timestamps.

use std::fs::File;
use std::io::IoSliceMut;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Advice, OFlags, SeekFrom};
use rustix::io::{Errno, ReadWriteFlags, preadv2};
use savepoint_repository::Id;

use super::dir::Dir;
use super::stat::Stat;

/// An offset that no file reaches, so that a call there takes its locks and does no I/O.
const PAST_THE_END: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileSystem {
    /// Also ext2 and ext3.
    Ext4,
    Xfs,
    Btrfs,
    Zfs,
    /// Also virtiofs.
    Fuse,
    NineP,
    Tmpfs,
    Overlay,
    Other,
}

impl FileSystem {
    /// FUSE does not pass [`Dir::sync_file_system`] on to the storage behind it.
    pub fn needs_sync_per_file(self) -> bool {
        self == Self::Fuse
    }

    pub fn of(handle: impl AsFd) -> Self {
        match fs::fstatfs(handle).map(|info| info.f_type as u32) {
            Ok(0xef53) => Self::Ext4,
            Ok(0x5846_5342) => Self::Xfs,
            Ok(0x9123_683e) => Self::Btrfs,
            Ok(0x2fc1_2fc1) => Self::Zfs,
            Ok(0x6573_5546) => Self::Fuse,
            Ok(0x0102_1997) => Self::NineP,
            Ok(0x0102_1994) => Self::Tmpfs,
            Ok(0x794c_7630) => Self::Overlay,
            _ => Self::Other,
        }
    }

    /// Whether every write to a synced file moves its ctime at once, by this machine's clock.
    ///
    /// Shares go by another clock and hold writes back. On tmpfs, a write through `mmap` may move
    /// nothing. FUSE and overlayfs hide what lies under them.
    pub fn has_reliable_times(self) -> bool {
        matches!(self, Self::Ext4 | Self::Xfs | Self::Btrfs | Self::Zfs)
    }

    /// Stays the same for as long as the file system stays mounted, in every container and bind
    /// mount that shows it. `None` where times are not reliable, or the kernel does not tell.
    pub fn mount_id(self, dir: &Dir) -> Option<String> {
        let in_sysfs = match self {
            Self::Ext4 => Path::new("/sys/fs/ext4").join(device_name(dir)?),
            Self::Xfs => Path::new("/sys/fs/xfs").join(device_name(dir)?),
            Self::Btrfs => btrfs_in_sysfs(dir)?,
            // It commits data and timestamps together, so no crash can part them.
            Self::Zfs => return id_in_this_boot("zfs"),
            _ => return None,
        };
        // The kernel makes that folder at each first mount, and does not use its number again.
        id_in_this_boot(&in_sysfs.metadata().ok()?.ino().to_string())
    }

    /// Whether a `write` to the file has begun and not ended. It moves the timestamps only as it
    /// begins, and holds the file's lock to its end. Where we cannot ask, we wait for that lock.
    pub fn is_being_written(self, file: &File) -> bool {
        let must_wait = match self {
            Self::Ext4 | Self::Xfs => match try_lock(file) {
                Err(Errno::AGAIN) => return true,
                other => other.is_err(),
            },
            Self::Btrfs => true,
            // On ZFS, our read waits by itself.
            _ => false,
        };
        if must_wait {
            let _ = fs::seek(file, SeekFrom::Data(PAST_THE_END));
        }
        false
    }

    /// FUSE and 9p can be mounted to keep a file's pages although it changed behind them.
    pub fn forget_cached(self, file: &File) {
        if matches!(self, Self::Fuse | Self::NineP) {
            let _ = fs::fadvise(file, 0, None, Advice::DontNeed);
        }
    }
}

/// A short id for `what`, which no other machine and no later boot gives.
pub fn id_in_this_boot(what: &str) -> Option<String> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let id = Id::of(format!("{boot}{what}").as_bytes()).to_string();
    Some(id.chars().take(16).collect())
}

/// A direct read needs the lock that a writer holds, and can be told not to wait for it.
fn try_lock(file: &File) -> Result<usize, Errno> {
    let flags = fs::fcntl_getfl(file)?;
    fs::fcntl_setfl(file, flags | OFlags::DIRECT)?;
    let mut byte = [0];
    let buffers = &mut [IoSliceMut::new(&mut byte)];
    let outcome = preadv2(file, buffers, PAST_THE_END, ReadWriteFlags::NOWAIT);
    fs::fcntl_setfl(file, flags)?;
    outcome
}

/// Such as `sda1` or `dm-0`.
fn device_name(dir: &Dir) -> Option<PathBuf> {
    let device = Stat::of(dir).ok()?.device;
    let link = format!("/sys/dev/block/{}:{}", fs::major(device), fs::minor(device));
    Some(std::fs::read_link(link).ok()?.file_name()?.into())
}

/// btrfs is listed by its UUID, whose first and third word `statfs` gives folded into one.
fn btrfs_in_sysfs(dir: &Dir) -> Option<PathBuf> {
    let wanted = fs::fstatvfs(dir).ok()?.f_fsid as u32;
    let listed = std::fs::read_dir("/sys/fs/btrfs").ok()?.flatten();
    listed.map(|entry| entry.path()).find(|path| {
        let name = path.file_name().and_then(|name| name.to_str());
        let uuid = name.and_then(|name| uuid::Uuid::parse_str(name).ok());
        uuid.map(|uuid| uuid.as_u128())
            .is_some_and(|bits| ((bits >> 96) ^ (bits >> 32)) as u32 == wanted)
    })
}
