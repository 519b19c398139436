//! Commits a point.

use savepoint_manifest::{Manifest, StoredTarget};
use savepoint_repository::{BlobKind, Id, Node, NodeKind, Session, Snapshot, Time, Tree};

use super::layout::{ID_TAG, KEEP_TAG, MANIFEST, VOLUMES, kind_tag, paths};
use super::origin::Owner;
use super::point::{Point, State};
use super::{groups, stored_target, summary};
use crate::error::{Error, Result};

/// What a point's snapshot says beside its manifest.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    /// The snapshot that it was compared with.
    pub parent: Option<Id>,
    /// Whether it is marked as kept in the commit itself, so that no `forget` can come between the
    /// two.
    pub is_kept: bool,
    /// What stock restic has stored for it, beside what the session has.
    pub added_by_restic: u64,
    /// What the session had stored for earlier points.
    pub added_before: u64,
    /// For a recovery from the repository alone.
    pub target: Option<&'a StoredTarget>,
    /// One more tag.
    pub tag: Option<&'a str>,
}

/// `bytes` is the manifest. `volumes` are the roots of the included volumes, by name. Their trees
/// are stored already.
pub fn commit(
    session: &Session,
    bytes: Vec<u8>,
    mut volumes: Vec<Node>,
    extras: Extras,
    owner: &Owner,
) -> Result<Point> {
    // A point that a restore would refuse must fail now, while someone is watching.
    let invalid =
        |problems| Error::failed("the manifest would not be valid").with_problems(problems);
    let manifest = Manifest::parse(&bytes).map_err(|problem| invalid(vec![problem]))?;
    let mut problems = manifest.check();
    problems.retain(|problem| problem.is_error());
    if !problems.is_empty() {
        return Err(invalid(problems));
    }
    let id = session.put(BlobKind::Data, &bytes)?;
    volumes.sort_by(|a, b| a.name.cmp(&b.name));
    let folder = session.put(
        BlobKind::Tree,
        &Tree {
            nodes: volumes.clone(),
        }
        .encode(),
    )?;
    let time = Time {
        secs: manifest.captured_at.as_second(),
        nanos: 0,
    };
    let node = |name: &str| Node {
        name: name.into(),
        mtime: time,
        ctime: time,
        ..Node::default()
    };
    let mut nodes = vec![
        Node {
            kind: NodeKind::File,
            mode: 0o644,
            size: bytes.len() as u64,
            links: 1,
            content: vec![id],
            ..node(MANIFEST)
        },
        Node {
            kind: NodeKind::Dir,
            mode: 0o755,
            subtree: Some(folder),
            ..node(VOLUMES)
        },
    ];
    // A tree's nodes are in name order.
    nodes.splice(1..1, stored_target::put(session, extras.target, time)?);
    let mut snapshot = Snapshot {
        time: manifest.captured_at,
        parent: extras.parent,
        tree: session.put(BlobKind::Tree, &Tree { nodes }.encode())?,
        paths: paths().into(),
        hostname: manifest.server.name.clone(),
        tags: vec![
            "savepoint".into(),
            kind_tag(manifest.kind),
            format!("{ID_TAG}{id}"),
        ],
        program_version: concat!("savepoint ", env!("CARGO_PKG_VERSION")).into(),
        ..Snapshot::default()
    };
    snapshot
        .tags
        .extend(extras.is_kept.then(|| KEEP_TAG.into()));
    snapshot.tags.extend(extras.tag.map(String::from));
    let added = session.added_bytes() - extras.added_before + extras.added_by_restic;
    summary::record(&mut snapshot, &manifest, added);
    if let Some(origin) = groups::stamp(session, owner).filter(|_| owner.name == snapshot.hostname)
    {
        origin.record_in(&mut snapshot);
    }
    let snapshot_id = session.commit(&snapshot)?;
    Ok(Point {
        snapshot_id,
        snapshot,
        state: State::Pinned,
        problem: None,
        bytes: Some(bytes),
        suspect: manifest.suspect.clone(),
        drills: Vec::new(),
        manifest: Some(manifest),
        volumes,
    })
}
