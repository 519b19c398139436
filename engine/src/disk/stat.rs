//! What the file system says about one entry.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, FileType, StatxAttributes, StatxFlags, StatxTimestamp, makedev, statx};
use savepoint_repository::{NodeKind, Time};

/// What a file system, or a point, records of an entry beside its name and content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stat {
    /// File, folder, symlink or other.
    pub kind: NodeKind,
    /// The permission bits, with setuid, setgid and sticky.
    pub mode: u32,
    /// Its owner.
    pub uid: u32,
    /// Its group.
    pub gid: u32,
    /// In bytes.
    pub size: u64,
    /// When its content was written, which a program can set at will.
    pub mtime: Time,
    /// When it last changed in any way, which no program can set.
    pub ctime: Time,
    /// With the device, it tells the entry from any other.
    pub inode: u64,
    /// The file system that holds the entry.
    pub device: u64,
    /// The device that a device node stands for.
    pub represents: u64,
    /// How many names it has.
    pub links: u32,
    /// Whether something is mounted here.
    pub is_mount_root: bool,
}

/// The timestamp that a write would get.
pub fn now() -> Time {
    let now = jiff::Timestamp::now();
    Time {
        secs: now.as_second(),
        nanos: now.subsec_nanosecond().unsigned_abs(),
    }
}

impl Stat {
    /// Of an open file or folder.
    pub fn of(handle: impl AsFd) -> io::Result<Self> {
        Self::at(handle, OsStr::new(""))
    }

    pub(super) fn at(dir: impl AsFd, name: &OsStr) -> io::Result<Self> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH | AtFlags::NO_AUTOMOUNT;
        // FUSE and network file systems would answer from a cache, with a size that may be old.
        let flags = flags | AtFlags::STATX_FORCE_SYNC;
        let raw = statx(dir, name, flags, StatxFlags::BASIC_STATS)?;
        let time = |time: StatxTimestamp| Time {
            secs: time.tv_sec,
            nanos: time.tv_nsec,
        };
        Ok(Self {
            kind: match FileType::from_raw_mode(raw.stx_mode.into()) {
                FileType::RegularFile => NodeKind::File,
                FileType::Directory => NodeKind::Dir,
                FileType::Symlink => NodeKind::Symlink,
                FileType::Fifo => NodeKind::Fifo,
                FileType::Socket => NodeKind::Socket,
                FileType::CharacterDevice => NodeKind::CharDevice,
                FileType::BlockDevice => NodeKind::BlockDevice,
                FileType::Unknown => NodeKind::Other,
            },
            mode: u32::from(raw.stx_mode) & 0o7777,
            uid: raw.stx_uid,
            gid: raw.stx_gid,
            size: raw.stx_size,
            mtime: time(raw.stx_mtime),
            ctime: time(raw.stx_ctime),
            inode: raw.stx_ino,
            device: makedev(raw.stx_dev_major, raw.stx_dev_minor),
            represents: makedev(raw.stx_rdev_major, raw.stx_rdev_minor),
            links: raw.stx_nlink,
            is_mount_root: raw.stx_attributes.contains(StatxAttributes::MOUNT_ROOT),
        })
    }

    /// False for a symlink to a folder.
    pub fn is_dir(&self) -> bool {
        self.kind == NodeKind::Dir
    }

    pub(crate) fn is_hard_linked(&self) -> bool {
        self.kind == NodeKind::File && self.links > 1
    }

    /// Whether another file system, or a btrfs subvolume, begins here.
    pub fn is_mount_in(&self, parent: &Self) -> bool {
        // On overlayfs, only folders report the device of the mount itself.
        self.is_mount_root || (self.is_dir() && self.device != parent.device)
    }
}
