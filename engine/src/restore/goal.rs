//! What each volume is to become: which tree, and how much of the volume that speaks for.

use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};
use savepoint_manifest::{Coverage, Globs, Problem, Selection};
use savepoint_repository::{BlobKind, Node, Session};

use super::blobs::{DAMAGE_REMEDY, damaged};
use crate::capture::bad_globs;
use crate::error::{Error, Result};
use crate::tree::{self, Entry};

pub struct Goal {
    pub name: String,
    pub is_required: bool,
    /// Outside this, nothing is touched.
    pub coverage: Coverage,
    /// The globs that `--only` gave for this volume. They are in `coverage` too.
    pub only: Vec<String>,
    /// `None` empties the volume.
    pub root: Option<Node>,
}

impl Goal {
    /// Loads the wanted tree, or `None` for a wipe. Damage comes back as a refusal.
    pub fn load(&self, session: &Session, as_current_user: bool) -> Result<Option<Entry>> {
        let Some(root) = self.root.clone() else {
            return Ok(None);
        };
        let selection = Selection::new(&self.coverage).map_err(bad_globs)?;
        let tree = tree::load(session, root, &selection)
            .map_err(|error| damaged(error.context(format!("volume {}", self.name))))?;
        self.adapt(tree, as_current_user).map(Some)
    }

    /// Applies the request to the wanted tree, wherever that came from.
    pub fn adapt(&self, mut tree: Entry, as_current_user: bool) -> Result<Entry> {
        if let Some(glob) = self.unmatched(&tree)? {
            let message = format!(
                "--only {}{glob} matches nothing in the point's volume",
                self.name
            );
            return Err(Error::refusal(
                "no-match",
                message,
                "check the path, which is relative to the volume",
            ));
        }
        if as_current_user {
            let ours = (geteuid().as_raw(), getegid().as_raw());
            tree.walk_mut(&mut |entry| {
                if (entry.stat.uid, entry.stat.gid) != ours && !entry.stat.is_dir() {
                    // Another user's setuid program must not become ours.
                    entry.stat.mode &= !0o6000;
                }
                (entry.stat.uid, entry.stat.gid) = ours;
            });
        }
        Ok(tree)
    }

    /// The first glob of `--only` that matches nothing. Otherwise a typing error among several
    /// globs would pass for a file that was restored.
    fn unmatched(&self, tree: &Entry) -> Result<Option<&String>> {
        for glob in &self.only {
            let globs = Globs::new(std::slice::from_ref(glob)).map_err(bad_globs)?;
            let mut found = false;
            tree.walk(&mut PathBuf::new(), &mut |path, entry| {
                found = found || globs.matches(path, entry.stat.is_dir());
            });
            if !found {
                return Ok(Some(glob));
            }
        }
        Ok(None)
    }

    pub fn check_indexed(&self, session: &Session, tree: &Entry) -> Option<Problem> {
        let (mut count, mut first) = (0, None);
        tree.walk(&mut PathBuf::new(), &mut |path: &Path, entry| {
            if !entry
                .blobs()
                .iter()
                .all(|id| session.blob_len(BlobKind::Data, id).is_some())
            {
                count += 1;
                first.get_or_insert_with(|| path.to_owned());
            }
        });
        let message = format!(
            "the repository lacks data of {} in volume {}, such as {}",
            savepoint_manifest::count(count, "file"),
            self.name,
            first?.display()
        );
        Some(Problem::error("missing-data", message, DAMAGE_REMEDY))
    }
}
