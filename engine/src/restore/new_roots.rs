//! Emptying a volume also removes the roots of the volumes nested in it. A restore puts them back.
//!
//! Any other missing root is refused, since it may be a disk that is not mounted.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, unlinkat};
use savepoint_manifest::{Target, Volume};

use crate::capture::root_of;
use crate::disk::Dir;
use crate::error::{Context, Result};

/// Removes the folders that it made when it is dropped, unless they are kept.
#[derive(Default)]
pub struct NewRoots(Vec<(Dir, PathBuf)>);

impl NewRoots {
    pub fn find_or_create(&mut self, target: &Target, volume: &Volume) -> Result<Option<PathBuf>> {
        let (None, Some(path)) = (root_of(volume)?, &volume.path) else {
            return root_of(volume);
        };
        let outers = target
            .volumes
            .iter()
            .filter_map(|outer| outer.path.as_ref())
            .filter(|outer| outer.is_dir());
        if let Some((outer, inside)) = outers
            .filter_map(|outer| Some((outer, path.strip_prefix(outer).ok()?)))
            .next()
        {
            self.create(outer, inside)
                .context(|| format!("cannot create {}", path.display()))?;
        }
        root_of(volume)
    }

    pub fn keep(&mut self) {
        self.0.clear();
    }

    fn create(&mut self, outer: &Path, inside: &Path) -> std::io::Result<()> {
        let mut parent = Dir::open(outer)?;
        for name in inside {
            let is_new = parent.stat(name)?.is_none();
            let child = parent.keeping_mtime(|| parent.create_all(Path::new(name), 0o755))?;
            let parent = std::mem::replace(&mut parent, child);
            self.0.extend(is_new.then(|| (parent, name.into())));
        }
        Ok(())
    }
}

impl Drop for NewRoots {
    fn drop(&mut self) {
        for (parent, name) in self.0.iter().rev() {
            let _ = parent.keeping_mtime(|| Ok(unlinkat(parent, name, AtFlags::REMOVEDIR)?));
        }
    }
}
