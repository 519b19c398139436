//! Has stock restic write the data of a list of files.
//!
//! restic leaves a working snapshot. We take the blob ids from it and remove it; our own lock keeps
//! a prune away from those blobs until the point refers to them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use savepoint_repository::{Access, BlobKind, ErrorKind, Id, Node, NodeKind, Session};
use serde::Deserialize;

use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::points::WORKING_TAG;
use crate::restic::{Output, Restic};

pub struct Stock<'a> {
    restic: Restic<'a>,
    session: &'a Session,
    /// Not the server's name, so that retention never counts a working snapshot.
    host: String,
    added: AtomicU64,
}

/// What became of a file that restic was given.
pub enum Stored {
    Whole(Box<Node>),
    /// It is no longer a file.
    Gone,
    /// restic stores no blob that an index lists, even if its pack is lost or known to be damaged.
    OnDamage,
}

/// The last line that `restic backup --json` prints.
#[derive(Deserialize)]
struct Summary {
    snapshot_id: Id,
    #[serde(default)]
    data_added_packed: u64,
}

impl<'a> Stock<'a> {
    pub fn find(server: &str, access: &'a Access, session: &'a Session) -> Result<Self> {
        let host = format!("{WORKING_TAG}.{server}");
        let restic = Restic::find(access, session.repository())
            .map_err(|error| Error::failed(format!("{error}; or use the builtin engine")))?;
        let stock = Self {
            restic,
            session,
            host,
            added: AtomicU64::new(0),
        };
        for (id, snapshot) in session.snapshots() {
            if snapshot
                .as_ref()
                .is_ok_and(|snapshot| snapshot.hostname == stock.host)
            {
                stock.discard(id);
            }
        }
        Ok(stock)
    }

    /// `files` are absolute paths. The answers are in their order.
    pub fn back_up(&self, files: &[PathBuf], control: &Control) -> Result<Vec<Stored>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let list: Vec<u8> = files
            .iter()
            .flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0]))
            .copied()
            .collect();
        let host = format!("--host={}", self.host);
        let arguments = [
            "backup",
            "--json",
            "--quiet",
            "--force",
            "--no-scan",
            "--files-from-raw=-",
            "--tag",
            WORKING_TAG,
            &host,
        ];
        let output = self.run_past_stale_locks(&arguments, &list, control)?;
        let mut lines = output.stdout.lines();
        let summary = lines.find_map(|line| serde_json::from_str::<Summary>(line).ok());
        let id = summary.map(|summary| {
            self.added.fetch_add(summary.data_added_packed, Relaxed);
            summary.snapshot_id
        });
        let stored = match (output.require_success(), &id) {
            (Ok(()), Some(id)) => self.read_back(id, files),
            (Ok(()), None) => Err(Error::failed("restic reported no snapshot")),
            (Err(error), _) => Err(self.advise(error)),
        };
        id.inspect(|id| self.discard(id));
        stored
    }

    pub fn added_bytes(&self) -> u64 {
        self.added.load(Relaxed)
    }

    fn read_back(&self, snapshot: &Id, files: &[PathBuf]) -> Result<Vec<Stored>> {
        self.session.refresh_index()?;
        let (root, mut nodes) = (self.session.load_snapshot(snapshot)?.tree, HashMap::new());
        match self.collect(&root, Path::new("/"), &mut nodes) {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                return Ok(files.iter().map(|_| Stored::OnDamage).collect());
            }
            other => other?,
        }
        let is_there = |id: &Id| self.session.has(BlobKind::Data, id);
        let judge = |path: &PathBuf| match nodes.remove(path) {
            Some(node) if node.content.iter().all(is_there) => Ok(Stored::Whole(node.into())),
            Some(_) => Ok(Stored::OnDamage),
            None => confirm_gone(path),
        };
        files.iter().map(judge).collect()
    }

    /// restic gives up on a damaged index file, which our session only skips.
    fn advise(&self, error: Error) -> Error {
        let damaged = self.session.damaged_files();
        match damaged.iter().find(|path| path.starts_with("index/")) {
            Some(path) => Error::failed(format!(
                "{error}; {path} is damaged, so run `restic repair index`, or use the builtin engine"
            )),
            None => error,
        }
    }

    /// Our session has already waited for live locks, but restic obeys those of the dead too.
    fn run_past_stale_locks(
        &self,
        arguments: &[&str],
        input: &[u8],
        control: &Control,
    ) -> Result<Output> {
        let impatient = [arguments, &["--retry-lock=0s"]].concat();
        let output = self.restic.run(&impatient, input, control)?;
        if !output.was_locked_out() {
            return Ok(output);
        }
        // This removes only stale locks.
        self.restic
            .run(&["unlock"], &[], control)?
            .require_success()?;
        self.restic.run(arguments, input, control)
    }

    fn collect(
        &self,
        tree: &Id,
        path: &Path,
        found: &mut HashMap<PathBuf, Node>,
    ) -> savepoint_repository::Result<()> {
        for node in self.session.read_tree(tree)?.nodes {
            let path = path.join(OsStr::from_bytes(&node.name));
            if let Some(subtree) = node.subtree {
                self.collect(&subtree, &path, found)?;
            } else if node.kind == NodeKind::File {
                found.insert(path, node);
            }
        }
        Ok(())
    }

    /// Append-only storage refuses this. The snapshot is hidden from our lists all the same.
    fn discard(&self, id: &Id) {
        if let Err(error) = self.session.remove_snapshot(id) {
            tracing::warn!(
                "restic's working snapshot {id} stays behind: {}",
                Error::from(error)
            );
        }
    }
}

/// restic passes over some paths without failing, such as its own cache. That must not go unseen.
fn confirm_gone(path: &Path) -> Result<Stored> {
    if path.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return Err("it is missing from restic's snapshot")
            .context(|| format!("cannot capture {}", path.display()));
    }
    Ok(Stored::Gone)
}
