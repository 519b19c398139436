//! An open folder, and what can be done to the names in it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags, RawDir, ResolveFlags};
use rustix::io::Errno;

use super::stat::Stat;
use super::sync::unless_unsupported;

/// Folders nested deeper than this are refused.
pub const MAX_DEPTH: usize = 256;
const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub struct Dir(OwnedFd);

/// Whether `name` can only mean an entry of the folder that it is looked up in.
pub fn is_plain_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.iter().any(|byte| matches!(byte, b'/' | 0))
}

/// Whether an entry went away, or became something else, after it was listed.
pub fn is_vanished(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
    )
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Dir {
    /// Opens a path that the user gave, so symlinks are followed.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, FOLDER, Mode::empty())?))
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Self> {
        self.open_quietly(name, FOLDER).map(Self)
    }

    /// Opens a folder below this one; the empty path opens this one again.
    pub fn descend(&self, path: &Path) -> io::Result<Self> {
        let beneath = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
        if let Ok(fd) = fs::openat2(self, path, FOLDER, Mode::empty(), beneath) {
            return Ok(Self(fd));
        }
        // Old kernels and very long paths need the slow way, which also gives the true error.
        path.iter()
            .try_fold(self.child(OsStr::new("."))?, |dir, name| {
                dir.child(plain(name)?)
            })
    }

    /// The folder that holds `path`, and the name in it.
    pub fn parent_of<'a>(&self, path: &'a Path) -> io::Result<(Self, &'a OsStr)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.descend(parent)?, name))
    }

    /// Like `mkdir -p`.
    pub fn create_all(&self, path: &Path, mode: u32) -> io::Result<Self> {
        path.iter()
            .try_fold(self.child(OsStr::new("."))?, |dir, name| match fs::mkdirat(
                &dir,
                plain(name)?,
                Mode::from_raw_mode(mode),
            ) {
                Ok(()) | Err(Errno::EXIST) => dir.child(name),
                Err(error) => Err(error.into()),
            })
    }

    /// The names in this folder, sorted by their bytes as restic's trees are.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let fresh = self.child(OsStr::new("."))?;
        let mut buffer = vec![MaybeUninit::uninit(); 32 << 10];
        let mut listing = RawDir::new(&fresh, &mut buffer);
        let mut names = Vec::new();
        while let Some(entry) = listing.next() {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if is_plain_name(name) {
                names.push(OsStr::from_bytes(name).to_owned());
            }
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// `None` if there is no such entry.
    pub fn stat(&self, name: &OsStr) -> io::Result<Option<Stat>> {
        match Stat::at(self, name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }

    /// Opens for reading. A FIFO does not block; the caller checks what it got.
    pub fn open_file(&self, name: &OsStr) -> io::Result<File> {
        self.open_quietly(name, OFlags::NONBLOCK | OFlags::NOCTTY)
            .map(File::from)
    }

    pub fn create_file(&self, name: &OsStr) -> io::Result<File> {
        self.open_to_write(name, OFlags::CREATE | OFlags::EXCL)
    }

    pub fn edit_file(&self, name: &OsStr) -> io::Result<File> {
        self.open_to_write(name, OFlags::NONBLOCK)
    }

    pub fn rename(&self, name: &OsStr, to: &Self, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(self, name, to, new_name)?)
    }

    /// Like `rm -rf`, but stops at a mount.
    pub fn remove_all(&self, name: &OsStr) -> io::Result<()> {
        match fs::unlinkat(self, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => return Ok(()),
            Err(Errno::ISDIR) => {}
            Err(error) => return Err(error.into()),
        }
        let folder = self.child(name)?;
        if Stat::of(&folder)?.is_mount_in(&Stat::of(self)?) {
            return Err(Errno::XDEV.into());
        }
        folder.make_writable()?;
        folder
            .names()?
            .iter()
            .try_for_each(|name| folder.remove_all(name))?;
        Ok(fs::unlinkat(self, name, AtFlags::REMOVEDIR)?)
    }

    pub fn is_writable(&self) -> bool {
        let wanted = fs::Access::WRITE_OK | fs::Access::EXEC_OK;
        fs::accessat(self, ".", wanted, AtFlags::EACCESS).is_ok()
    }

    /// Lets the owner of a read-only folder change it. The caller sets the mode again afterwards.
    pub fn make_writable(&self) -> io::Result<()> {
        if !self.is_writable() {
            fs::fchmod(self, Mode::from_raw_mode(Stat::of(self)?.mode | 0o700))?;
        }
        Ok(())
    }

    /// Makes this folder's list of names durable.
    pub fn sync(&self) -> io::Result<()> {
        super::sync(self)
    }

    /// Makes all of the file system durable, which is far quicker than syncing file by file.
    pub fn sync_file_system(&self) -> io::Result<()> {
        unless_unsupported(fs::syncfs(self))
    }

    /// For calls that take no handle. This path goes through the handle all the same.
    pub fn path_by_handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    /// Leaves the access time alone where we are allowed to.
    fn open_quietly(&self, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match fs::openat(self, name, flags | OFlags::NOATIME, Mode::empty()) {
            Err(Errno::PERM) => Ok(fs::openat(self, name, flags, Mode::empty())?),
            other => Ok(other?),
        }
    }

    fn open_to_write(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(fs::openat(self, name, flags, Mode::from_raw_mode(0o600))?.into())
    }
}

fn plain(name: &OsStr) -> io::Result<&OsStr> {
    if is_plain_name(name.as_bytes()) {
        Ok(name)
    } else {
        Err(Errno::INVAL.into())
    }
}
