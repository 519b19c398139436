//! The paths and tags of a snapshot that is a point.

use savepoint_manifest::Kind;
use savepoint_repository::{Node, NodeKind, Snapshot};

/// The file at a point's top.
pub const MANIFEST: &str = "manifest.json";
/// The server's target, beside it. It is not among the snapshot's `paths`, by which version 0.1
/// knows a point.
pub const TARGET: &str = "target.json";
/// The folder beside those, which has one for each volume.
pub const VOLUMES: &str = "volumes";
/// Lets a point be found by its id without reading every manifest.
pub const ID_TAG: &str = "savepoint:id=";
/// No retention forgets such a point.
pub const KEEP_TAG: &str = "savepoint:keep";
/// Such a point is good, whatever its manifest says.
pub const ACCEPTED_TAG: &str = "savepoint:accepted";
/// Marks a snapshot that is no point: a hold, or one that the `restic` engine makes on its way.
pub const WORKING_TAG: &str = "savepoint-working";

/// A point's `paths`. They never vary, so that restic groups a server's points together. `restic
/// tag` cannot change them.
pub fn paths() -> [String; 2] {
    [format!("/{MANIFEST}"), format!("/{VOLUMES}")]
}

/// Lets a point's kind be told without reading its manifest.
pub fn kind_tag(kind: Kind) -> String {
    format!("savepoint:kind={kind}")
}

pub fn is_tagged_as(snapshot: &Snapshot, kind: Kind) -> bool {
    snapshot.tags.contains(&kind_tag(kind))
}

pub fn is_working(snapshot: &Snapshot) -> bool {
    snapshot.tags.iter().any(|tag| tag == WORKING_TAG)
}

/// The snapshot's whole tree as a folder, which has no name and no metadata.
pub fn top_folder(snapshot: &Snapshot) -> Node {
    Node {
        kind: NodeKind::Dir,
        subtree: Some(snapshot.tree),
        ..Node::default()
    }
}

/// Whether Savepoint wrote it, and not another tool.
pub fn is_ours(snapshot: &Snapshot) -> bool {
    snapshot.paths == paths()
}

pub fn tagged_id(snapshot: &Snapshot) -> Option<&str> {
    snapshot
        .tags
        .iter()
        .find_map(|tag| tag.strip_prefix(ID_TAG))
}
