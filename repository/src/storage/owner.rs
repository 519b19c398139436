//! What root makes in another user's repository or cache is given to that user. Otherwise one run
//! under `sudo` would lock a service out.

use std::ffi::CStr;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

use rustix::fs::{CWD, Dir, Mode, OFlags, openat};
use rustix::process::geteuid;

/// The other user can change what a name stands for, so no link is followed and nothing may block.
const UNTRUSTED: OFlags = OFlags::NOFOLLOW
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

#[derive(Clone, Copy)]
pub struct Owner {
    uid: u32,
    gid: u32,
}

impl Owner {
    /// `None` unless we are root and the file is someone else's.
    pub fn of(file: &Metadata) -> Option<Self> {
        (geteuid().is_root() && file.uid() != 0).then(|| Self {
            uid: file.uid(),
            gid: file.gid(),
        })
    }

    pub fn give(self, file: impl AsFd) {
        // A share that maps owners refuses, and has then chosen the owner itself.
        let _ = fchown(file, Some(self.uid), Some(self.gid));
    }

    pub fn give_folder(self, path: &Path) -> io::Result<()> {
        let flags = UNTRUSTED | OFlags::DIRECTORY;
        self.give(openat(CWD, path, flags, Mode::empty())?);
        Ok(())
    }

    /// Gives away `name` and what lies up to `depth` levels below it, as far as it is root's and is
    /// named by an id or the start of one. `step` is called for each entry.
    pub fn give_all(
        self,
        parent: &File,
        name: &CStr,
        depth: u8,
        step: &impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        step()?;
        // It may have been removed meanwhile, or be a link.
        let Ok(file) = openat(parent, name, UNTRUSTED, Mode::empty()).map(File::from) else {
            return Ok(());
        };
        let found = file.metadata()?;
        // The other user could have hard-linked any of root's files here, so such a file stays root's.
        if found.uid() == 0 && (found.is_dir() || (found.is_file() && found.nlink() == 1)) {
            self.give(&file);
        }
        if found.is_dir() && depth > 0 {
            for entry in Dir::read_from(&file)? {
                let entry = entry?;
                let name = entry.file_name();
                if name.to_bytes().iter().all(u8::is_ascii_hexdigit) {
                    self.give_all(&file, name, depth - 1, step)?;
                }
            }
        }
        Ok(())
    }
}
