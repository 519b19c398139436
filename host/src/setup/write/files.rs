//! New files that only their owner can read, from the moment that they exist.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_engine::disk::sync;
use savepoint_engine::error::{Context, Result};
use tempfile::NamedTempFile;

use crate::files::numbered;

/// A file under a hidden name, which the service passes over. It goes unless it is kept.
pub struct HiddenFile(NamedTempFile);

impl HiddenFile {
    pub fn new(folder: &Path, text: &str) -> Result<Self> {
        let write = || -> io::Result<_> {
            make_folder(folder)?;
            let mut file = NamedTempFile::with_prefix_in(".draft-", folder)?;
            file.write_all(text.as_bytes())?;
            sync(file.as_file()).map(|()| Self(file))
        };
        write().context(|| {
            format!(
                "cannot write in {} (--dir names another folder)",
                folder.display()
            )
        })
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Fails if something has that name.
    pub fn keep_as(self, path: &Path, control: &Control) -> Result<()> {
        control.step("setup.write")?;
        let keep = || -> io::Result<()> {
            self.0.persist_noclobber(path)?;
            path.parent()
                .map_or(Ok(()), |folder| sync(File::open(folder)?))
        };
        keep().context(|| format!("cannot write {}", path.display()))
    }
}

/// Returns the file that holds `secret`: one that an earlier run left, or else a new one.
pub fn keep_secret(folder: &Path, name: &str, secret: &str, control: &Control) -> Result<PathBuf> {
    let text = format!("{secret}\n");
    let stem = name.trim_end_matches(".yaml");
    let mut paths = numbered(stem).map(|numbered| folder.join(numbered + &name[stem.len()..]));
    let is_free = |path: &Path| path.symlink_metadata().is_err();
    let holds_it = |path: &Path| read_private(path).is_some_and(|found| found == text);
    let path = paths
        .find(|path| is_free(path) || holds_it(path))
        .unwrap_or_default();
    if is_free(&path) {
        HiddenFile::new(folder, &text)?.keep_as(&path, control)?;
    }
    Ok(path)
}

/// `None` unless the file is ours and closed to others.
pub fn read_private(file: &Path) -> Option<String> {
    let found = file.symlink_metadata().ok()?;
    let is_ours = found.uid() == rustix::process::geteuid().as_raw();
    (found.is_file() && is_ours && found.mode() & 0o077 == 0)
        .then(|| fs::read_to_string(file).ok())?
}

/// A password must not vanish in a power cut that its repository survives.
fn make_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.exists()) else {
        return Ok(());
    };
    make_folder(parent)?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o755)
        .create(folder)?;
    File::open(parent).map_or(Ok(()), sync)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_is_taken_gets_its_number_before_the_ending() {
        let folder = tempfile::tempdir().unwrap();
        let keep = |text| keep_secret(folder.path(), "a.yaml", text, &Control::default()).unwrap();
        let names = ["a.yaml", "a-2.yaml", "a.yaml"].map(|name| folder.path().join(name));
        assert_eq!(["first", "second", "first"].map(keep), names);
    }
}
