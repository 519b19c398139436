//! Recovery points, as snapshots of a repository: reading them, choosing one, writing one.
//!
//! A point's snapshot holds `/manifest.json` and `/volumes/<name>/…`.
//! `read` checks snapshots against their manifests, `select` finds the one meant, `write` commits.
//! A `history` is one server's points: `judged` says which are suspect, and `origin`, `groups` and
//! `kin` which are another server's of the same name. Its `standing` is what monitoring shows.
//! A `hold` keeps the points of an unfinished restore from being forgotten.

mod groups;
mod history;
pub mod hold;
mod judged;
mod kin;
mod origin;
mod read;
mod select;
mod selector;
mod standing;
mod write;

use std::collections::BTreeMap;

use savepoint_manifest::{Coverage, Kind, Level, Manifest, Problem, Selection, Suspicion};
use savepoint_repository::{Id, Node, NodeKind, Session, Snapshot};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::tree::{self, Entry};
pub use history::History;
pub use judged::suspicions;
pub use kin::Kin;
pub use origin::Owner;
pub use read::{list, list_own};
pub use select::{Named, find, is_keyword, resolve};
pub use selector::Selector;
pub use standing::Standing;
pub use write::commit;

pub const MANIFEST: &str = "manifest.json";
pub const VOLUMES: &str = "volumes";
/// Lets a point be found by its id without reading every manifest.
const ID_TAG: &str = "savepoint:id=";
/// No retention forgets such a point.
pub const KEEP_TAG: &str = "savepoint:keep";
/// Such a point is good, whatever its manifest says.
pub const ACCEPTED_TAG: &str = "savepoint:accepted";
/// Marks what the `restic` engine leaves for a moment. These are not points.
pub const WORKING_TAG: &str = "savepoint-working";

#[derive(Clone)]
pub struct Point {
    pub snapshot_id: Id,
    /// Empty if the snapshot file is unreadable.
    pub snapshot: Snapshot,
    pub state: State,
    /// Why it is altered or unreadable.
    pub problem: Option<Problem>,
    /// The manifest as stored.
    pub bytes: Option<Vec<u8>>,
    pub manifest: Option<Manifest>,
    /// The folders under `/volumes`, as the snapshot has them.
    pub volumes: Vec<Node>,
    /// Why it is suspect. Of a point that was read by itself, [`suspicions`] knows more.
    pub suspect: Vec<Suspicion>,
}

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

    /// What a user types to name this point.
    pub fn label(&self) -> String {
        let id = self
            .id()
            .filter(|_| self.state == State::Pinned)
            .unwrap_or(self.snapshot_id);
        id.to_string().chars().take(12).collect()
    }

    /// The manifest, if it can be believed.
    pub fn pinned(&self) -> Option<&Manifest> {
        self.manifest
            .as_ref()
            .filter(|_| self.state == State::Pinned)
    }

    pub fn achieved(&self) -> Level {
        self.pinned()
            .map_or(Level::Unknown, |manifest| manifest.consistency.achieved)
    }

    pub fn is_pinned(&self, kind: Kind) -> bool {
        self.pinned().is_some_and(|manifest| manifest.kind == kind)
    }

    pub fn volume(&self, name: &str) -> Option<&Node> {
        self.volumes
            .iter()
            .find(|node| node.name == name.as_bytes())
    }

    pub fn is_kept(&self) -> bool {
        self.has_tag(KEEP_TAG)
    }

    pub fn is_accepted(&self) -> bool {
        self.has_tag(ACCEPTED_TAG)
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.snapshot.tags.iter().any(|other| other == tag)
    }

    /// Version 0.1 judged no point.
    fn was_judged(&self) -> bool {
        self.pinned()
            .is_some_and(|manifest| manifest.fingerprint.is_some())
    }

    fn records_origin(&self) -> bool {
        origin::Origin::recorded_in(&self.snapshot).is_some()
    }

    /// All of each volume, by name. A legacy snapshot is one volume with no name.
    pub fn load(&self, session: &Session) -> Result<BTreeMap<String, Entry>> {
        let whole = [Node {
            kind: NodeKind::Dir,
            subtree: Some(self.snapshot.tree),
            ..Node::default()
        }];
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

    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id(),
            "snapshot": self.snapshot_id,
            "state": self.state.name(),
            "time": self.snapshot.time,
            "server": self.snapshot.hostname,
            "consistency": self.achieved(),
            "kept": self.is_kept(),
            "suspect": Some(&self.suspect).filter(|reasons| !reasons.is_empty()),
            "accepted": self.is_accepted(),
            "paths": self.snapshot.paths,
            "problem": self.problem,
            "manifest": self.manifest,
        })
    }
}

/// They never vary, so that restic groups a server's points together. `restic tag` cannot change them.
fn paths() -> [String; 2] {
    [format!("/{MANIFEST}"), format!("/{VOLUMES}")]
}

fn is_ours(snapshot: &Snapshot) -> bool {
    snapshot.paths == paths()
}

fn tagged_id(snapshot: &Snapshot) -> Option<&str> {
    snapshot
        .tags
        .iter()
        .find_map(|tag| tag.strip_prefix(ID_TAG))
}
