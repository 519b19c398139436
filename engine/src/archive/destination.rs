//! Where an archive goes, and in which format.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::disk::{self, Dir};
use crate::error::{Context, Error, Result};

/// Of a tar. The variants are named after their programs.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

/// Where `export` writes.
pub enum Destination<'a> {
    /// A tar, since a zip's writer has to seek.
    Stream(&'a mut dyn Write, Compression),
    /// A file of any format.
    File(NewFile),
}

/// A file that does not exist yet, and whose name fits its format.
pub struct NewFile {
    path: PathBuf,
    pub(super) format: Format,
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Tar(Compression),
    Zip,
}

impl NewFile {
    /// Without `compression`, the name's ending decides.
    pub fn new(path: PathBuf, compression: Option<Compression>) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            let message = format!("{} exists; name a new file", path.display());
            return Err(Error::usage(message));
        }
        let format = Format::of(&path, compression)?;
        Ok(Self { path, format })
    }

    /// The file gets its name only once `fill` has written all of it.
    pub(super) fn write(&self, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let cannot = || format!("cannot write {}", self.path.display());
        let mut folder = std::path::absolute(&self.path).context(cannot)?;
        folder.pop();
        let unnamed = tempfile::Builder::new()
            .prefix(".savepoint-export")
            .tempfile_in(&folder)
            .context(cannot)?;
        fill(unnamed.as_file())?;
        disk::sync(unnamed.as_file()).context(cannot)?;
        unnamed.persist_noclobber(&self.path).context(cannot)?;
        Dir::open(&folder)
            .and_then(|dir| dir.sync())
            .context(cannot)
    }
}

impl Format {
    /// A file must be what its name says, or nobody can open it.
    fn of(path: &Path, compression: Option<Compression>) -> Result<Self> {
        let ending = path.extension().unwrap_or_default();
        let ending = ending.to_string_lossy().to_lowercase();
        let usage = |message: &str| Err(Error::usage(message));
        Ok(match (ending.as_str(), compression) {
            ("zip", None) => Self::Zip,
            ("zip", Some(_)) => return usage("--compression is for a tar; leave it out for a zip"),
            (_, Some(compression)) => Self::Tar(compression),
            ("gz" | "tgz", _) => Self::Tar(Compression::Gzip),
            ("zst" | "zstd" | "tzst", _) => Self::Tar(Compression::Zstd),
            ("xz" | "txz", _) => Self::Tar(Compression::Xz),
            ("bz2" | "tbz" | "tbz2", _) => Self::Tar(Compression::Bzip2),
            ("7z" | "rar" | "lz4" | "lz" | "lzma" | "mcworld", _) => {
                return usage(&format!(
                    "Savepoint does not write .{ending}; name a .zip or a .tar.zst, or get the plain files with `restore --to`"
                ));
            }
            _ => Self::Tar(Compression::None),
        })
    }
}
