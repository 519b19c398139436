//! Lists a folder of a repository. A listing that lacks files could cost data, so doubt is an error.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use walkdir::WalkDir;

use super::watch::Pulse;
use crate::storage::Listed;

/// The files that are named by an id and lie `depth` below `folder`, in subfolders such as `3f`.
/// A missing folder is empty, since copying tools drop empty ones. Symlinks are followed.
pub fn list(folder: &Path, depth: usize, pulse: &Pulse) -> io::Result<Vec<Listed>> {
    let mut files = Vec::new();
    if fs::symlink_metadata(folder).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(files);
    }
    // The walk itself follows no symlink below its root: one that is not ours may lead anywhere.
    let mut walk = WalkDir::new(folder).max_depth(depth).into_iter();
    while let Some(entry) = walk.next() {
        pulse.beat()?;
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                excuse(error)?;
                continue;
            }
        };
        let (path, is_dir) = (entry.path(), entry.file_type().is_dir());
        if entry.depth() == depth {
            files.extend(describe(path)?);
        } else if entry.depth() > 0 && entry.file_name().len() != 2 {
            // Such as `lost+found`, which may not be readable.
            if is_dir {
                walk.skip_current_dir();
            }
        } else if entry.depth() > 0 && !is_dir {
            files.extend(list(path, depth - entry.depth(), pulse)?);
        } else if !is_dir && !fs::metadata(path)?.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        }
    }
    Ok(files)
}

/// Passes only for something that is simply not there.
fn excuse(error: walkdir::Error) -> io::Result<()> {
    let kind = error.io_error().map(io::Error::kind);
    match error.path().filter(|_| kind == Some(ErrorKind::NotFound)) {
        Some(path) if path.is_symlink() => Err(io::Error::other(format!(
            "{path:?} is a symlink to nothing; check that its disk is mounted"
        ))),
        Some(path) if !path.exists() => Ok(()),
        // A folder that is there and yet was "not found" may have been listed only in part.
        _ => Err(error.into_io_error().unwrap_or(ErrorKind::Other.into())),
    }
}

/// `None` for what is not one of the repository's files, or was removed meanwhile.
fn describe(path: &Path) -> io::Result<Option<Listed>> {
    let name = path.file_name().and_then(|name| name.to_str());
    let Some(id) = name.and_then(|name| name.parse().ok()) else {
        return Ok(None);
    };
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
        Ok(file) => Ok(file.is_file().then(|| Listed {
            id,
            len: file.len(),
            modified: file.modified().ok(),
        })),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn symlinks_are_followed_and_a_folder_that_cannot_be_listed_is_an_error() {
        let temporary = tempfile::tempdir().unwrap();
        let at = |path: &str| temporary.path().join(path);
        let count = |folder| list(&at(folder), 2, &Pulse::default()).map(|files| files.len());
        for (folder, digit) in [("data/aa", "a"), ("disk", "b"), ("data/stranger", "c")] {
            fs::create_dir_all(at(folder)).unwrap();
            fs::write(at(folder).join(digit.repeat(64)), "x").unwrap();
        }
        symlink("../disk", at("data/bb")).unwrap();
        symlink("nowhere", at("data/not-ours")).unwrap();
        symlink("data", at("link")).unwrap();
        assert_eq!((count("data").unwrap(), count("link").unwrap()), (2, 2));
        assert_eq!(count("missing").unwrap(), 0);

        fs::rename(at("disk"), at("unmounted")).unwrap();
        for folder in ["data", "data/bb"] {
            assert!(count(folder).unwrap_err().to_string().contains("mounted"));
        }
        fs::write(at("disk"), "").unwrap();
        assert_eq!(count("data").unwrap_err().kind(), ErrorKind::NotADirectory);
    }
}
