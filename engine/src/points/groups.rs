//! Sorts the snapshots under one name by the installation that made them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use savepoint_manifest::{Kind, is_in_future};
use savepoint_repository::{Id, Session, Snapshot};

use super::kin::Trace;
use super::layout::{is_tagged_as, tagged_id};
use super::origin::{Origin, Owner, Presence};
use super::point::Point;
use super::read::ours;

/// The snapshots of one installation.
pub struct Group {
    pub origin: Origin,
    pub trace: Trace,
    pub snapshots: Vec<Id>,
}

/// The origin to record in a new point. Its `since` is the earliest that the owner's points record.
pub fn stamp(session: &Session, owner: &Owner) -> Option<Origin> {
    let origin = owner.origin.clone()?;
    let groups = groups(session, owner, &[], Timestamp::now());
    let own = groups.iter().filter(|group| group.trace.is_own);
    let since = own
        .filter_map(|group| group.trace.since)
        .fold(origin.since, Timestamp::min);
    Some(Origin { since, ..origin })
}

/// Groups all snapshots under the name that record their origin, and those of `points` whose origin
/// must be guessed.
pub fn groups(session: &Session, owner: &Owner, points: &[Point], now: Timestamp) -> Vec<Group> {
    let listed = ours(session, Some(&owner.name)).into_iter();
    let recorded = listed.filter_map(|(id, read)| {
        let snapshot = read.as_ref().ok()?;
        Some((*id, snapshot, Origin::recorded_in(snapshot)?))
    });
    let unrecorded = points
        .iter()
        .filter(|point| Origin::recorded_in(&point.snapshot).is_none());
    let guessed = unrecorded.filter_map(|point| {
        Some((
            point.snapshot_id,
            &point.snapshot,
            Origin::guessed_from(point)?,
        ))
    });
    let mut groups = BTreeMap::new();
    for (id, snapshot, origin) in recorded.chain(guessed) {
        let key = (origin.folders.clone(), origin.machine.clone());
        let group = groups.entry(key).or_insert_with(|| Group::new(&origin));
        group.trace.is_own |= owner.made(&origin)
            || owner
                .point
                .as_deref()
                .is_some_and(|own| tagged_id(snapshot) == Some(own));
        group.add(id, snapshot, origin, now);
    }
    let mut groups = Vec::from_iter(groups.into_values());
    for group in groups.iter_mut().filter(|group| !group.trace.is_own) {
        group.trace.presence = owner.presence_of(&group.origin);
    }
    groups
}

/// Finds the group of an owner that has made no point from where it is now. Returns the two that
/// it could be, if that cannot be told.
pub fn find_own(groups: &mut [Group], owner: &Owner) -> Option<[String; 2]> {
    if groups
        .iter()
        .any(|group| group.trace.is_own && group.trace.since.is_some())
    {
        return None;
    }
    groups
        .sort_by_key(|group| std::cmp::Reverse((group.trace.since.is_some(), group.trace.last())));
    if let Some(rebuilt) = groups
        .iter_mut()
        .find(|group| group.trace.since.is_some() && owner.stands_in_place_of(&group.origin))
    {
        rebuilt.trace.is_own = true;
        return None;
    }
    let (newest, older) = groups.split_first_mut()?;
    let beside = older.iter().find(|group| {
        group.trace.runs_beside(&newest.trace) && !group.origin.is_same_server(&newest.origin)
    });
    if let Some(other) = beside {
        return Some([newest.origin.place.clone(), other.origin.place.clone()]);
    }
    // An owner that cannot see its volumes, as on a machine that only runs `forget`, counts as the
    // server with the newest point.
    newest.trace.is_own |= !owner.is_at_home() && newest.trace.presence != Presence::There;
    None
}

impl Group {
    fn new(origin: &Origin) -> Self {
        Self {
            trace: Trace {
                is_own: false,
                presence: Presence::Unknown,
                since: None,
                times: Vec::new(),
            },
            origin: origin.clone(),
            snapshots: Vec::new(),
        }
    }

    /// Snapshots come oldest first, so the newest origin stays.
    fn add(&mut self, id: Id, snapshot: &Snapshot, origin: Origin, now: Timestamp) {
        // A trial restore on a new host does not yet make the old one a rival, nor does an import.
        if !is_tagged_as(snapshot, Kind::Safety) && !is_tagged_as(snapshot, Kind::Import) {
            self.trace.since = self.trace.since.into_iter().chain([origin.since]).min();
        }
        self.trace
            .times
            .extend(Some(snapshot.time).filter(|time| !is_in_future(*time, now)));
        self.snapshots.push(id);
        self.origin = origin;
    }
}
