//! One server's points, apart from those of others that use its name, and where it stands.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use savepoint_manifest::{Consistency, Kind, is_in_future};
use savepoint_monitor::{LastGood, Suspect};
use savepoint_repository::{Id, Session, Snapshot};
use serde::{Deserialize, Serialize};

use super::kin::{Kin, Trace, relate};
use super::origin::{Origin, Owner, Presence};
use super::read::{ours, read};
use super::{Point, judged, tagged_id};
use crate::error::Result;

pub struct History {
    /// The newest points under the name, or all, oldest first. Unreadable ones come last.
    pub points: Vec<(Point, Kin)>,
    /// For each other server that is at work under the name, a sentence that says so.
    pub rivals: Vec<String>,
    /// The places of two servers that ran side by side, if the owner is not known to be either.
    pub either: Option<[String; 2]>,
}

/// What monitoring needs of a history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Standing {
    /// The last good one.
    pub last_point: Option<GoodPoint>,
    /// The newest backup, if it is suspect.
    pub suspect: Option<Suspect>,
    pub rivals: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GoodPoint {
    pub id: String,
    pub time: Timestamp,
    pub bytes: u64,
    pub consistency: Consistency,
}

/// The snapshots of one folder.
struct Group {
    origin: Origin,
    trace: Trace,
    snapshots: Vec<Id>,
    has_backups: bool,
}

impl History {
    pub fn whole(session: &Session, owner: &Owner) -> Result<Self> {
        Self::until(session, owner, |_| false)
    }

    /// Reaches back to the last good point.
    pub fn recent(session: &Session, owner: &Owner) -> Result<Self> {
        Self::until(session, owner, Self::reaches_a_good_point)
    }

    /// Reads more and more of the newest points, since each costs requests.
    pub fn until(
        session: &Session,
        owner: &Owner,
        is_enough: impl Fn(&Self) -> bool,
    ) -> Result<Self> {
        let (listed, mut points) = (ours(session, Some(&owner.name)), Vec::new());
        let mut count = 2;
        loop {
            let from = listed.len().saturating_sub(count);
            let older = read(session, &listed[from..listed.len() - points.len()])?;
            points.splice(..0, older);
            let history = Self::of(session, owner, points.clone());
            if from == 0 || is_enough(&history) {
                return Ok(history);
            }
            count = if count < 32 { 32 } else { usize::MAX };
        }
    }

    /// `points` are the newest under the owner's name, oldest first.
    pub fn of(session: &Session, owner: &Owner, mut points: Vec<Point>) -> Self {
        let now = Timestamp::now();
        judged::complete(&mut points);
        let mut groups = groups(session, owner, &points, now);
        let either = adopt(&mut groups, owner);
        let kin = relate(
            &Vec::from_iter(groups.iter().map(|group| group.trace.clone())),
            now,
        );
        let (mut by_snapshot, mut rivals) = (BTreeMap::new(), BTreeSet::new());
        for (group, kin) in groups.iter().zip(kin) {
            by_snapshot.extend(group.snapshots.iter().map(|id| (*id, kin)));
            let is_beside_us = kin == Kin::Rival
                || (kin == Kin::Earlier && group.trace.presence == Presence::There);
            if is_beside_us && group.has_backups && !group.trace.is_silent(now) {
                rivals.insert(format!(
                    "another server, at {}, also backs up as {:?}, last at {:.0}; its points are left alone, but give each server its own `name`",
                    group.origin.place,
                    owner.name,
                    group.trace.last()
                ));
            }
        }
        rivals.extend(either.iter().map(|[one, other]| {
            format!(
                "two servers, at {one} and at {other}, back up as {:?}; give each its own `name`",
                owner.name
            )
        }));
        let with_kin = |point: Point| {
            let kin = by_snapshot.get(&point.snapshot_id).copied();
            (point, kin.unwrap_or(Kin::Own))
        };
        Self {
            points: points.into_iter().map(with_kin).collect(),
            rivals: rivals.into_iter().collect(),
            either,
        }
    }

    /// Its own points and those of the servers before it, oldest first.
    pub fn lineage(&self) -> impl DoubleEndedIterator<Item = &Point> {
        let kin = self.points.iter().filter(|(_, kin)| *kin != Kin::Rival);
        kin.map(|(point, _)| point)
    }

    /// Newest first. Those dated in the future come last: which is really the newest is unknown.
    pub fn backups(&self) -> impl Iterator<Item = &Point> {
        let mut all = Vec::from_iter(
            self.lineage()
                .rev()
                .filter(|point| point.is_pinned(Kind::Backup)),
        );
        let now = Timestamp::now();
        all.sort_by_key(|point| is_in_future(point.snapshot.time, now));
        all.into_iter()
    }

    pub fn last_good(&self) -> Option<&Point> {
        self.backups().find(|point| point.suspect.is_empty())
    }

    /// A point of version 0.1 is good only by comparison with those before it.
    pub fn reaches_a_good_point(&self) -> bool {
        self.last_good().is_some_and(|point| {
            (point.was_judged() || point.is_accepted())
                && !is_in_future(point.snapshot.time, Timestamp::now())
        })
    }

    pub fn standing(&self) -> Standing {
        let newest = self
            .backups()
            .next()
            .filter(|point| !point.suspect.is_empty());
        Standing {
            last_point: self.last_good().and_then(GoodPoint::of),
            suspect: newest.and_then(|point| {
                Some(Suspect {
                    id: point.id()?.to_string(),
                    time: point.snapshot.time,
                    reasons: point.suspect.clone(),
                })
            }),
            rivals: self.rivals.clone(),
        }
    }

    /// Adds a point that the owner has just made.
    pub fn with(mut self, point: &Point) -> Self {
        self.points.push((point.clone(), Kin::Own));
        self
    }
}

impl Standing {
    /// The time of the newest backup, suspect or not.
    pub fn newest(&self) -> Option<Timestamp> {
        let suspect = self.suspect.as_ref().map(|point| point.time);
        suspect.or(self.last_point.as_ref().map(|point| point.time))
    }

    /// Says why the newest backup is suspect, and names the last good point.
    pub fn suspicion(&self) -> Option<String> {
        let last_good = self.last_point.as_ref();
        let last_good = last_good.map(|point| (point.id.as_str(), point.time));
        Some(self.suspect.as_ref()?.describe(last_good))
    }

    /// All that needs attention.
    pub fn warnings(&self) -> Vec<String> {
        self.suspicion()
            .into_iter()
            .chain(self.rivals.clone())
            .collect()
    }

    pub fn warn(&self) {
        for warning in self.warnings() {
            tracing::warn!("{}", savepoint_manifest::printable(&warning));
        }
    }
}

impl GoodPoint {
    fn of(point: &Point) -> Option<Self> {
        let manifest = point.pinned()?;
        let sizes = manifest.volumes.iter().map(|record| record.bytes);
        Some(Self {
            id: point.id()?.to_string(),
            time: manifest.captured_at,
            bytes: sizes.fold(0, u64::saturating_add),
            consistency: manifest.consistency.clone(),
        })
    }
}

impl From<GoodPoint> for LastGood {
    fn from(point: GoodPoint) -> Self {
        Self {
            id: point.id,
            time: point.time,
            achieved: point.consistency.achieved,
            pause_ms: Some(point.consistency.pause_ms),
            bytes: Some(point.bytes),
        }
    }
}

/// The owner's origin for a new point.
pub(super) fn stamp(session: &Session, owner: &Owner) -> Option<Origin> {
    let origin = owner.origin.clone()?;
    let groups = groups(session, owner, &[], Timestamp::now());
    let own = groups.iter().filter(|group| group.trace.is_own);
    let since = own
        .map(|group| group.trace.since)
        .fold(origin.since, Timestamp::min);
    Some(Origin { since, ..origin })
}

/// Of all snapshots under the name that record their origin, and of the others among `points`.
fn groups(session: &Session, owner: &Owner, points: &[Point], now: Timestamp) -> Vec<Group> {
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
        let key = (origin.folder.clone(), origin.machine.clone());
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
fn adopt(groups: &mut [Group], owner: &Owner) -> Option<[String; 2]> {
    if groups.iter().any(|group| group.trace.is_own) {
        return None;
    }
    groups.sort_by_key(|group| std::cmp::Reverse((group.has_backups, group.trace.last())));
    if let Some(rebuilt) = groups
        .iter_mut()
        .find(|group| owner.stands_in_place_of(&group.origin))
    {
        rebuilt.trace.is_own = true;
        return None;
    }
    let (newest, older) = groups.split_first_mut()?;
    let beside = older.iter().find(|group| {
        group.has_backups
            && group.trace.runs_beside(&newest.trace)
            && !group.origin.is_same_server(&newest.origin)
    });
    if let Some(other) = beside {
        return Some([newest.origin.place.clone(), other.origin.place.clone()]);
    }
    // Whoever only looks after the repository acts for the server that uses it.
    newest.trace.is_own = !owner.is_at_home() && newest.trace.presence != Presence::There;
    None
}

impl Group {
    fn new(origin: &Origin) -> Self {
        Self {
            trace: Trace {
                is_own: false,
                presence: Presence::Unknown,
                since: origin.since,
                times: Vec::new(),
            },
            origin: origin.clone(),
            snapshots: Vec::new(),
            has_backups: false,
        }
    }

    /// Snapshots come oldest first, so the newest origin stays.
    fn add(&mut self, id: Id, snapshot: &Snapshot, origin: Origin, now: Timestamp) {
        self.trace.since = self.trace.since.min(origin.since);
        self.trace
            .times
            .extend(Some(snapshot.time).filter(|time| !is_in_future(*time, now)));
        self.has_backups |= !snapshot
            .tags
            .iter()
            .any(|tag| tag == "savepoint:kind=safety");
        self.snapshots.push(id);
        self.origin = origin;
    }
}
