//! A restore or wipe, as the next backup learns of it: from the note of its safety point, or from
//! the state folder if it had none.

use std::path::Path;

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest};
use serde::{Deserialize, Serialize};

use crate::disk::write_whole;

const FILE: &str = "replaced.json";
/// Stored in manifests since the first release, so these words stay.
const BEFORE_RESTORE: &str = "before restoring ";
const BEFORE_WIPE: &str = "before a wipe";

#[derive(Clone, Serialize, Deserialize)]
pub struct Replacement {
    pub time: Timestamp,
    /// The start of the id of what was restored. A wipe has none.
    pub point: Option<String>,
    pub volumes: Vec<String>,
    /// Only some paths were restored.
    pub is_partial: bool,
}

impl Replacement {
    /// The note of a safety point.
    pub fn note(point: Option<String>) -> String {
        point.map_or(BEFORE_WIPE.into(), |label| {
            format!("{BEFORE_RESTORE}{label}")
        })
    }

    pub fn after(safety: &Manifest) -> Option<Self> {
        let note = safety
            .note
            .as_ref()
            .filter(|_| safety.kind == Kind::Safety)?;
        let point = note.strip_prefix(BEFORE_RESTORE);
        let mut volumes = safety.volumes.iter();
        let is_partial = volumes.any(|volume| !volume.coverage.narrowed_to.is_empty());
        let changed = safety.volumes.iter().filter(|volume| volume.included);
        (point.is_some() || note == BEFORE_WIPE).then(|| Self {
            time: safety.captured_at,
            point: point.map(String::from),
            is_partial,
            volumes: changed.map(|volume| volume.name.clone()).collect(),
        })
    }

    /// Without the file, the next point is at worst suspect, so a failure is only logged.
    pub fn save(&self, state_dir: &Path) {
        let bytes = serde_json::to_vec(self).map_err(std::io::Error::from);
        if let Err(error) = bytes.and_then(|bytes| write_whole(state_dir, FILE, &bytes)) {
            tracing::warn!("cannot write {}: {error}", state_dir.join(FILE).display());
        }
    }

    pub fn load(state_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(state_dir.join(FILE)).ok()?).ok()
    }
}
