//! Reads snapshots as points, and judges each against its manifest.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use savepoint_manifest::{Drilled, MAX_MANIFEST_BYTES, Manifest, Problem};
use savepoint_repository::{BlobKind, ErrorKind, Id, Node, Session, Snapshot, Tree};

use super::layout::{MANIFEST, VOLUMES, is_ours, is_working, tagged_id};
use super::point::{Point, State};
use super::twins::Twins;
use crate::error::{Error, Result};

pub(super) type Listed = (Id, savepoint_repository::Result<Snapshot>);
type EachBlob<'a> = &'a (dyn Fn(&Id, savepoint_repository::Result<&[u8]>) -> Result<()> + Sync);
type Blobs = HashMap<Id, Result<Vec<u8>, String>>;

/// Where manifests are read from.
#[derive(Clone, Copy)]
pub(super) enum Manifests {
    Stored,
    /// Only for showing points. Whatever acts on one reads the stored manifest.
    Cached,
}

/// One server's points, oldest first, with the unreadable snapshots that may be among them.
pub fn list_own(session: &Session, server: &str) -> Result<Vec<Point>> {
    read(session, &ours(session, Some(server)))
}

pub(super) fn ours<'a>(session: &'a Session, server: Option<&str>) -> Vec<&'a Listed> {
    let mut listed = snapshots(session, server);
    listed.retain(|(_, read)| read.as_ref().map_or(true, is_ours));
    listed
}

/// One for each point, oldest first. An unreadable snapshot could be anyone's and of any age, so it
/// always comes last.
pub(super) fn snapshots<'a>(session: &'a Session, server: Option<&str>) -> Vec<&'a Listed> {
    let is_wanted = |snapshot: &Snapshot| {
        server.is_none_or(|name| snapshot.hostname == name || !is_ours(snapshot))
            && !is_working(snapshot)
    };
    let mut found: Vec<&Listed> = session
        .snapshots()
        .iter()
        .filter(|(_, read)| read.as_ref().map_or(true, is_wanted))
        .collect();
    let twins = Twins::of(session);
    found.retain(|(id, read)| !read.as_ref().is_ok_and(|found| twins.is_spare(*id, found)));
    found.sort_by_key(|(id, read)| {
        (
            read.is_err(),
            read.as_ref().ok().map(|snapshot| snapshot.time),
            *id,
        )
    });
    found
}

/// Three rounds of requests, however many points there are. Each is as suspect as its manifest says.
pub(super) fn read(session: &Session, listed: &[&Listed]) -> Result<Vec<Point>> {
    read_from(session, listed, Manifests::Stored)
}

pub(super) fn read_from(
    session: &Session,
    listed: &[&Listed],
    from: Manifests,
) -> Result<Vec<Point>> {
    let ours = listed
        .iter()
        .filter_map(|(_, read)| read.as_ref().ok())
        .filter(|snapshot| is_ours(snapshot));
    let fetch_trees = |ids: Vec<Id>| fetch(|each| session.read_many(BlobKind::Tree, &ids, each));
    let mut trees = fetch_trees(ours.map(|snapshot| snapshot.tree).collect())?;
    let tops: Vec<Node> = trees
        .keys()
        .filter_map(|id| decode(&trees, id).ok())
        .flatten()
        .collect();
    let folders = tops
        .iter()
        .filter(|node| node.name == VOLUMES.as_bytes())
        .filter_map(|node| node.subtree);
    trees.extend(fetch_trees(folders.collect())?);
    let manifests = tops
        .iter()
        .filter(|node| node.name == MANIFEST.as_bytes() && !is_oversized(session, node));
    let ids = Vec::from_iter(manifests.flat_map(|node| node.content.clone()));
    let data = fetch(|each| match from {
        Manifests::Stored => session.read_many(BlobKind::Data, &ids, each),
        Manifests::Cached => session.read_many_cached(&ids, each),
    })?;
    let twins = Twins::of(session);
    Ok(listed
        .iter()
        .map(|listed| point(session, listed, &twins, &trees, &data))
        .collect())
}

fn point(
    session: &Session,
    (id, read): &Listed,
    twins: &Twins,
    trees: &Blobs,
    data: &Blobs,
) -> Point {
    let snapshot = read.as_ref().map(|found| twins.merged(found));
    let mut point = Point {
        snapshot_id: *id,
        snapshot: snapshot.unwrap_or_default(),
        state: State::Legacy,
        problem: None,
        bytes: None,
        manifest: None,
        volumes: Vec::new(),
        suspect: Vec::new(),
        drills: Vec::new(),
    };
    let filled = match read {
        Err(error) => Err(unreadable(Error::from(error))),
        Ok(snapshot) if is_ours(snapshot) => fill(session, &mut point, trees, data),
        Ok(_) => return point,
    };
    (point.state, point.problem) = match filled {
        Ok(()) => (State::Pinned, None),
        Err((state, problem)) => (state, Some(problem)),
    };
    if let Some(manifest) = point.pinned().filter(|_| !point.is_accepted()) {
        point.suspect = manifest.suspect.clone();
    }
    if point.pinned().is_some() {
        point.drills = Drilled::all(&point.snapshot.tags, &session.repository().id());
        point.suspect.extend(Drilled::suspicion(&point.drills));
    }
    point
}

type Flaw = (State, Problem);

fn fill(session: &Session, point: &mut Point, trees: &Blobs, data: &Blobs) -> Result<(), Flaw> {
    let top = decode(trees, &point.snapshot.tree)?;
    let named = |name: &str| top.iter().find(|node| node.name == name.as_bytes());
    if let Some(id) = named(VOLUMES).and_then(|node| node.subtree) {
        point.volumes = decode(trees, &id)?;
    }
    let file = named(MANIFEST).ok_or_else(|| altered("its manifest was removed"))?;
    if is_oversized(session, file) {
        return Err(altered("its manifest is too large"));
    }
    let parts: Result<Vec<&[u8]>, Flaw> = file.content.iter().map(|id| blob(data, id)).collect();
    let bytes = point.bytes.insert(parts?.concat());
    let is_replaced = tagged_id(&point.snapshot).is_some_and(|id| id != Id::of(bytes).to_string());
    let parsed = Manifest::parse(bytes).map(|manifest| &*point.manifest.insert(manifest));
    match parsed {
        _ if is_replaced => Err(altered(
            "its manifest is not the one that it was written with",
        )),
        Ok(manifest) => check_trees(manifest, &point.volumes),
        Err(problem) => Err((State::Unreadable, problem)),
    }
}

fn check_trees(manifest: &Manifest, volumes: &[Node]) -> Result<(), Flaw> {
    let included = || manifest.volumes.iter().filter(|record| record.included);
    for record in included() {
        let found = volumes
            .iter()
            .find(|node| node.name == record.name.as_bytes());
        let tree = found.and_then(|node| node.subtree).map(|id| id.to_string());
        if tree.is_none() || tree != record.tree {
            return Err(altered(&format!(
                "volume {:?} is not what its manifest describes",
                record.name
            )));
        }
    }
    if included().count() != volumes.len() {
        return Err(altered("it holds a volume that its manifest does not name"));
    }
    Ok(())
}

fn is_oversized(session: &Session, file: &Node) -> bool {
    let lengths = file
        .content
        .iter()
        .filter_map(|id| session.blob_len(BlobKind::Data, id));
    lengths.map(|length| length as usize).sum::<usize>() > MAX_MANIFEST_BYTES
}

/// Damage belongs to the points that need the blob. Any other failure is the whole call's.
fn fetch(read_many: impl FnOnce(EachBlob) -> Result<()>) -> Result<Blobs> {
    let found = Mutex::new(Blobs::new());
    read_many(&|id, read| {
        let read = match read {
            Err(error) if error.kind() != ErrorKind::Damaged => return Err(error.into()),
            other => other
                .map(Vec::from)
                .map_err(|error| Error::from(error).to_string()),
        };
        found
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(*id, read);
        Ok(())
    })?;
    Ok(found.into_inner().unwrap_or_else(PoisonError::into_inner))
}

fn blob<'a>(blobs: &'a Blobs, id: &Id) -> Result<&'a [u8], Flaw> {
    let read = blobs
        .get(id)
        .ok_or_else(|| unreadable(format!("blob {id} was not read")))?;
    read.as_deref().map_err(unreadable)
}

fn decode(trees: &Blobs, id: &Id) -> Result<Vec<Node>, Flaw> {
    Ok(Tree::decode(blob(trees, id)?)
        .map_err(|error| unreadable(Error::from(error)))?
        .nodes)
}

fn altered(why: &str) -> Flaw {
    let remedy = "use another point, or extract what it still holds with `restore --to DIR`";
    (
        State::Altered,
        Problem::error(
            "altered",
            format!("the snapshot was altered: {why}"),
            remedy,
        ),
    )
}

fn unreadable(why: impl std::fmt::Display) -> Flaw {
    let remedy = "use another point, and run `restic check` on the repository";
    (
        State::Unreadable,
        Problem::error(
            "unreadable",
            format!("the point cannot be read: {why}"),
            remedy,
        ),
    )
}
