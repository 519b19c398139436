//! Keeps retention away from the points that an unfinished restore needs.
//!
//! A lock goes stale with its process, and `forget` may run where the volumes cannot be seen. So a
//! hold is a snapshot of its own, which is not listed as a point.

use jiff::Timestamp;
use savepoint_manifest::Kind;
use savepoint_repository::{BlobKind, Id, Session, Snapshot, Tree};

use super::layout::{WORKING_TAG, is_working, kind_tag};
use super::origin::{Origin, Owner};
use super::point::Point;
use crate::error::{Error, Result};

/// Followed by the server's name, this is a hold's host name. restic thus groups it with no point.
const HOST: &str = "savepoint-hold.";
const POINT_TAG: &str = "savepoint:holds-point=";
/// Holds the safety point of this operation, which is made after the hold.
const OPERATION_TAG: &str = "savepoint:holds-operation=";

/// Holds `point`, and the safety point that `operation` is going to make.
pub fn place(
    session: &Session,
    owner: &Owner,
    operation: &str,
    point: Option<&Point>,
) -> Result<Id> {
    let tags = [
        Some(WORKING_TAG.to_owned()),
        Some(format!("{OPERATION_TAG}{operation}")),
        (point.and_then(Point::id)).map(|id| format!("{POINT_TAG}{id}")),
    ];
    let times = backups(session, &owner.name).map(|backup| backup.time);
    let mut hold = Snapshot {
        // Not earlier than any existing backup, whose clock may have been ahead. That backup would
        // end the hold at once.
        time: times.fold(Timestamp::now(), Timestamp::max),
        tree: match point {
            Some(point) => point.snapshot.tree,
            None => session.put(BlobKind::Tree, &Tree { nodes: Vec::new() }.encode())?,
        },
        paths: vec!["/".into()],
        hostname: format!("{HOST}{}", owner.name),
        tags: tags.into_iter().flatten().collect(),
        ..Snapshot::default()
    };
    if let Some(origin) = &owner.origin {
        origin.record_in(&mut hold);
    }
    Ok(session.commit(&hold)?)
}

/// Call this once no restore of the server is unfinished. `placed` is this session's own hold.
pub fn release_all(session: &Session, owner: &Owner, placed: Option<Id>) {
    let earlier = holds(session)
        .filter(|hold| hold.server == owner.name && hold.may_be_of(owner.origin.as_ref()));
    remove(session, earlier.map(|hold| hold.id).chain(placed));
}

pub fn is_held(session: &Session, point: &Point) -> bool {
    let safety_point = point
        .pinned()
        .filter(|manifest| manifest.kind == Kind::Safety);
    let tags = [
        point.id().map(|id| format!("{POINT_TAG}{id}")),
        safety_point.map(|manifest| format!("{OPERATION_TAG}{}", manifest.operation.uid)),
    ];
    holds(session).any(|hold| {
        (tags.iter().flatten()).any(|tag| hold.snapshot.tags.contains(tag))
            && !hold.has_lapsed(session)
    })
}

pub fn remove_lapsed(session: &Session) {
    let lapsed = holds(session).filter(|hold| hold.has_lapsed(session));
    remove(session, lapsed.map(|hold| hold.id));
}

struct Hold<'a> {
    id: Id,
    server: &'a str,
    snapshot: &'a Snapshot,
}

impl Hold<'_> {
    /// No backup is taken while a restore is unfinished, so a later backup shows that it has ended.
    /// That ends a hold that nobody released, as on append-only storage or after a `recover` that
    /// needed no repository.
    fn has_lapsed(&self, session: &Session) -> bool {
        backups(session, self.server).any(|backup| {
            backup.time > self.snapshot.time && self.may_be_of(Origin::recorded_in(backup).as_ref())
        })
    }

    /// Another server of the same name must not end this one's hold.
    fn may_be_of(&self, origin: Option<&Origin>) -> bool {
        let own = Origin::recorded_in(self.snapshot);
        own.zip(origin)
            .is_none_or(|(own, origin)| own.is_same_server(origin))
    }
}

fn holds(session: &Session) -> impl Iterator<Item = Hold<'_>> {
    session.snapshots().iter().filter_map(|(id, read)| {
        let snapshot = read.as_ref().ok()?;
        Some(Hold {
            id: *id,
            server: snapshot.hostname.strip_prefix(HOST)?,
            snapshot,
        })
        .filter(|_| is_working(snapshot))
    })
}

fn backups<'a>(session: &'a Session, server: &str) -> impl Iterator<Item = &'a Snapshot> {
    let tag = kind_tag(Kind::Backup);
    let snapshots = session.snapshots().iter().flat_map(|(_, read)| read);
    snapshots.filter(move |snapshot| snapshot.hostname == server && snapshot.tags.contains(&tag))
}

/// A failure is no harm, since a hold lapses by itself.
fn remove(session: &Session, mut holds: impl Iterator<Item = Id>) {
    if let Err(error) = holds.try_for_each(|id| session.remove_snapshot(&id)) {
        tracing::debug!("a hold stays in the repository: {}", Error::from(error));
    }
}
