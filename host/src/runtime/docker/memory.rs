//! What a container was last seen to have. With it, a target keeps its volumes, and so its state
//! folder and its points, while the container is removed or the engine is down.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use savepoint_engine::disk::write_whole;
use savepoint_manifest::{RuntimeRef, point_id};
use serde::{Deserialize, Serialize};

use super::volumes::Folder;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub image: String,
    pub folders: Vec<Folder>,
}

/// One file beside the servers' state folders.
pub struct Memory {
    folder: PathBuf,
    file: String,
}

impl Memory {
    pub fn of(runtime: &RuntimeRef, folder: &Path) -> Self {
        let user = rustix::process::geteuid().as_raw();
        let key = serde_json::json!([user, runtime]).to_string();
        Self {
            folder: folder.to_owned(),
            file: format!("container-{:.12}.json", point_id(key.as_bytes())),
        }
    }

    pub fn recall(&self) -> Option<Seen> {
        let path = self.folder.join(&self.file);
        // It says where a restore writes, so one that another user made is not believed.
        let is_ours = path.symlink_metadata().ok()?.uid() == rustix::process::geteuid().as_raw();
        serde_json::from_slice(&fs::read(is_ours.then_some(path)?).ok()?).ok()
    }

    /// A full disk must not stop a restore, so a failure is only logged.
    pub fn keep(&self, seen: &Seen) {
        if self.recall().as_ref() == Some(seen) {
            return;
        }
        let write = || write_whole(&self.folder, &self.file, &serde_json::to_vec(seen)?);
        if let Err(error) = write() {
            tracing::debug!("cannot remember the container's mounts: {error}");
        }
    }
}
