//! A snapshot, read as a recovery point.

use std::collections::BTreeMap;

use savepoint_manifest::{Coverage, Drilled, Kind, Level, Manifest, Problem, Selection, Suspicion};
use savepoint_repository::{Id, Node, Session, Snapshot};
use serde_json::{Value, json};

use super::layout::{ACCEPTED_TAG, KEEP_TAG, top_folder};
use super::summary;
use crate::error::{Error, Result};
use crate::tree::{self, Entry};

/// One snapshot of the repository, with its manifest if it has one.
#[derive(Clone)]
pub struct Point {
    /// restic's name for it. It changes when the snapshot is tagged or copied; [`Self::id`] does not.
    pub snapshot_id: Id,
    /// Empty if the snapshot file is unreadable. It has the tags of all snapshots of the point.
    pub snapshot: Snapshot,
    /// Whether its manifest can be believed.
    pub state: State,
    /// Why it is altered or unreadable.
    pub problem: Option<Problem>,
    /// The manifest as stored.
    pub bytes: Option<Vec<u8>>,
    /// An altered point has one too. [`Self::pinned`] gives it only if it can be believed.
    pub manifest: Option<Manifest>,
    /// The folders under `/volumes`, as the snapshot has them.
    pub volumes: Vec<Node>,
    /// Why it is suspect. Of a point that was read by itself, `suspicions` knows more.
    pub suspect: Vec<Suspicion>,
    /// What its drills have found, oldest first.
    pub drills: Vec<Drilled>,
}

/// How a snapshot relates to its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The snapshot's trees are those that its manifest names.
    Pinned,
    /// Another tool wrote it, so it has no manifest.
    Legacy,
    /// It was changed after it was written, as by `restic rewrite` or `repair`.
    Altered,
    /// Damaged, or written by a newer Savepoint.
    Unreadable,
}

impl State {
    /// As `list` prints it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pinned => "pinned",
            Self::Legacy => "legacy",
            Self::Altered => "altered",
            Self::Unreadable => "unreadable",
        }
    }
}

impl Point {
    /// The SHA-256 of the manifest.
    pub fn id(&self) -> Option<Id> {
        self.bytes.as_deref().map(Id::of)
    }

    /// [`Self::id`], or the snapshot's id if it has no manifest.
    pub(crate) fn id_or_snapshot(&self) -> Id {
        self.id().unwrap_or(self.snapshot_id)
    }

    /// What a user types to name this point.
    pub fn label(&self) -> String {
        let id = self
            .id()
            .filter(|_| self.state == State::Pinned)
            .unwrap_or(self.snapshot_id);
        format!("{id:.12}")
    }

    /// The manifest, if it can be believed.
    pub fn pinned(&self) -> Option<&Manifest> {
        self.manifest
            .as_ref()
            .filter(|_| self.state == State::Pinned)
    }

    /// Its consistency, which is unknown unless it is pinned.
    pub fn achieved(&self) -> Level {
        self.pinned()
            .map_or(Level::Unknown, |manifest| manifest.consistency.achieved)
    }

    /// Whether it is pinned, and of this kind.
    pub(crate) fn is_pinned(&self, kind: Kind) -> bool {
        self.pinned().is_some_and(|manifest| manifest.kind == kind)
    }

    pub(crate) fn volume(&self, name: &str) -> Option<&Node> {
        self.volumes
            .iter()
            .find(|node| node.name == name.as_bytes())
    }

    /// Whether retention must leave it alone.
    pub fn is_kept(&self) -> bool {
        self.has_tag(KEEP_TAG)
    }

    /// Whether a user has declared it good.
    pub fn is_accepted(&self) -> bool {
        self.has_tag(ACCEPTED_TAG)
    }

    pub(crate) fn has_tag(&self, tag: &str) -> bool {
        self.snapshot.tags.iter().any(|other| other == tag)
    }

    /// Version 0.1 judged no point.
    pub(super) fn was_judged(&self) -> bool {
        self.pinned()
            .is_some_and(|manifest| manifest.fingerprint.is_some())
    }

    /// All of each volume, by name. A legacy snapshot is one volume with no name.
    pub fn load(&self, session: &Session) -> Result<BTreeMap<String, Entry>> {
        let whole = [top_folder(&self.snapshot)];
        let roots = match &self.problem {
            Some(problem) if self.volumes.is_empty() => {
                return Err(Error::refused(vec![problem.clone()]));
            }
            _ if self.state == State::Legacy => &whole[..],
            _ => &self.volumes,
        };
        let all = Selection::new(&Coverage::default())
            .map_err(|problem| Error::refused(vec![problem]))?;
        roots
            .iter()
            .map(|root| {
                Ok((
                    String::from_utf8_lossy(&root.name).into_owned(),
                    tree::load(session, root.clone(), &all)?,
                ))
            })
            .collect()
    }

    /// What the repository grew by when it was made, if its snapshot says.
    pub fn added_bytes(&self) -> Option<u64> {
        summary::added(&self.snapshot)
    }

    /// As `--json` prints it.
    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id(),
            "snapshot": self.snapshot_id,
            "state": self.state.name(),
            "time": self.snapshot.time,
            "server": self.snapshot.hostname,
            "consistency": self.achieved(),
            "bytesAdded": self.added_bytes(),
            "kept": self.is_kept(),
            "suspect": Some(&self.suspect).filter(|reasons| !reasons.is_empty()),
            "accepted": self.is_accepted(),
            "proven": self.proof(),
            "drills": self.drills,
            "paths": self.snapshot.paths,
            "problem": self.problem,
            "manifest": self.manifest,
        })
    }
}
