//! The target that a point stores. It is a file of the snapshot's tree, since `restic tag` and
//! `restic copy` drop a snapshot's unknown fields. It is not in the manifest, which people pass on.

use savepoint_manifest::{MAX_STORED_TARGET_BYTES, StoredTarget};
use savepoint_repository::{BlobKind, Node, NodeKind, Session, Time};

use super::layout::TARGET;
use super::point::Point;
use crate::error::{Error, Result};

/// Stores the target, and returns its file. One that is too large is left out with a warning, and
/// fails no backup.
pub(super) fn put(
    session: &Session,
    target: Option<&StoredTarget>,
    time: Time,
) -> Result<Option<Node>> {
    let Some(target) = target else {
        return Ok(None);
    };
    let mut target = target.clone();
    target.made_in = session.repository().id();
    let Some(bytes) = target.to_bytes() else {
        tracing::warn!("the target is too large to be stored with the point; keep a copy of it");
        return Ok(None);
    };
    Ok(Some(Node {
        name: TARGET.into(),
        kind: NodeKind::File,
        mode: 0o600,
        size: bytes.len() as u64,
        links: 1,
        content: vec![session.put(BlobKind::Data, &bytes)?],
        mtime: time,
        ctime: time,
        ..Node::default()
    }))
}

impl Point {
    /// `None` for an import, and for a point from before targets were stored.
    pub fn stored_target(&self, session: &Session) -> Result<Option<StoredTarget>> {
        let top = session.read_tree(&self.snapshot.tree)?.nodes;
        let Some(file) = top.iter().find(|node| node.name == TARGET.as_bytes()) else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        for id in &file.content {
            bytes.extend(session.read(BlobKind::Data, id)?);
            if bytes.len() > MAX_STORED_TARGET_BYTES {
                return Err(Error::failed("the stored target is too large to be read"));
            }
        }
        let parsed = StoredTarget::parse(&bytes);
        parsed
            .map(Some)
            .map_err(|problem| Error::failed(problem.to_string()))
    }
}
