//! Which folders a swap has begun in, kept outside them.
//!
//! A journal goes away with its volume. Without this list, a volume that is not mounted would look
//! like one whose swap is finished.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::unfinished::{is_unfinished, open_root};
use crate::disk::{Dir, write_whole};
use crate::error::{Code, Context, Error, Result};

const FILE: &str = "swap.json";

/// Device numbers change at a reboot, so a folder is known by its inode and its birth.
#[derive(PartialEq, Serialize, Deserialize)]
struct Root {
    path: OsString,
    inode: u64,
    born: Option<SystemTime>,
}

impl Root {
    fn at(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        Ok(Self {
            path: path.into(),
            inode: metadata.ino(),
            born: metadata.created().ok(),
        })
    }
}

/// A failure is only logged: a full disk must not stop a restore, and the journals still hold.
pub fn write<'a>(scratch: &Path, roots: impl Iterator<Item = &'a Path>) {
    let store = || -> io::Result<()> {
        let roots: Vec<Root> = roots.map(Root::at).collect::<io::Result<_>>()?;
        write_whole(scratch, FILE, &serde_json::to_vec(&roots)?)?;
        Dir::open(scratch)?.sync()
    };
    if let Err(error) = store() {
        tracing::warn!("cannot write {}: {error}", scratch.join(FILE).display());
    }
}

/// Whether this state folder lists the volumes of a swap that has not ended.
pub fn exists(scratch: &Path) -> bool {
    scratch.join(FILE).exists()
}

pub fn clear(scratch: &Path) -> Result<()> {
    if !exists(scratch) {
        return Ok(());
    }
    fs::remove_file(scratch.join(FILE))
        .and_then(|()| Dir::open(scratch)?.sync())
        .context(|| format!("cannot remove {}", scratch.join(FILE).display()))
}

/// Fails if a volume of an unfinished swap is missing or closed to us, or another folder stands in its place.
pub fn refuse_if_unmounted(scratch: &Path) -> Result<()> {
    let file = scratch.join(FILE);
    let roots: Vec<Root> = match fs::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => read
            .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
            .context(|| format!("cannot read {}", file.display()))?,
    };
    for root in roots {
        let path = PathBuf::from(&root.path);
        open_root(&path).map_err(|error| error.with_code(Code::RecoverNeeded))?;
        let is_same = Root::at(&path).is_ok_and(|now| now == root);
        if !is_same && !is_unfinished(std::slice::from_ref(&path))? {
            let message = format!(
                "a restore of {} is unfinished, and that volume is not there; keep the server stopped, mount it and run `savepoint recover`, or, if it is lost, delete {} and restore a point again",
                path.display(),
                scratch.display()
            );
            return Err(Error::new(Code::RecoverNeeded, message));
        }
    }
    Ok(())
}
