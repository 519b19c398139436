//! One server's points, apart from those of others that use its name.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use savepoint_manifest::{Kind, Proven, Suspect, is_in_future};
use savepoint_repository::Session;

use super::groups::{Group, find_own, groups};
use super::judged;
use super::kin::{Kin, relate};
use super::origin::{Owner, Presence};
use super::point::Point;
use super::proofs::last_proven;
use super::read::{ours, read};
use super::standing::{GoodPoint, Standing};
use crate::error::Result;

/// The points under a server's name, each with how its maker relates to that server.
pub struct History {
    /// The newest points under the name, or all, oldest first. Unreadable ones come last.
    pub(crate) points: Vec<(Point, Kin)>,
    /// For each other server that is at work under the name, a sentence that says so.
    pub rivals: Vec<String>,
    /// The places of two servers that ran side by side, if the owner is not known to be either.
    pub(crate) either: Option<[String; 2]>,
    /// The point that last passed a drill. It may be older than all of `points`.
    last_proven: Option<Proven>,
}

impl History {
    /// Reads every point's manifest.
    pub(crate) fn whole(session: &Session, owner: &Owner) -> Result<Self> {
        Self::until(session, owner, |_| false)
    }

    /// Reaches back to the last good point.
    pub fn recent(session: &Session, owner: &Owner) -> Result<Self> {
        Self::until(session, owner, Self::reaches_a_good_point)
    }

    /// Like `recent`, in a new session. `session` still lists the points as they were before it
    /// changed them.
    pub fn afresh(session: &Session, owner: &Owner) -> Result<Self> {
        Self::recent(&session.repository().session()?, owner)
    }

    /// Reads the newest 2 points, then 32, then all, until `is_enough`. Each point costs requests.
    pub(crate) fn until(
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
        let either = find_own(&mut groups, owner);
        let kin = relate(
            &Vec::from_iter(groups.iter().map(|group| group.trace.clone())),
            now,
        );
        let (mut by_snapshot, mut rivals) = (BTreeMap::new(), BTreeSet::new());
        for (group, kin) in groups.iter().zip(kin) {
            by_snapshot.extend(group.snapshots.iter().map(|id| (*id, kin)));
            rivals.extend(report(group, kin, &owner.name, now));
            // Silence is no proof that a server is gone, so its last good point stays.
            if kin == Kin::Former && group.trace.presence != Presence::Gone {
                let good = points
                    .iter()
                    .rev()
                    .filter(|point| point.is_pinned(Kind::Backup) && point.suspect.is_empty());
                let last = good
                    .map(|point| point.snapshot_id)
                    .find(|id| group.snapshots.contains(id));
                by_snapshot.extend(last.map(|id| (id, Kin::Earlier)));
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
        let points = Vec::from_iter(points.into_iter().map(with_kin));
        Self {
            last_proven: last_proven(session, &owner.name, &points),
            points,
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

    /// The newest backup that is not suspect.
    pub fn last_good(&self) -> Option<&Point> {
        self.backups().find(|point| point.suspect.is_empty())
    }

    /// Whether enough points are read to know the last good one. Version 0.1 stored no verdict, so
    /// its points are judged against older ones, which must be read too.
    pub(crate) fn reaches_a_good_point(&self) -> bool {
        self.last_good().is_some_and(|point| {
            (point.was_judged() || point.is_accepted())
                && !is_in_future(point.snapshot.time, Timestamp::now())
        })
    }

    /// What monitoring shows of it.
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
            last_proven: self.last_proven.clone(),
        }
    }

    /// Adds a point that the owner has just made.
    pub(crate) fn with(mut self, point: &Point) -> Self {
        self.points.push((point.clone(), Kin::Own));
        self
    }
}

/// A sentence on another server that is at work under the name.
fn report(group: &Group, kin: Kin, name: &str, now: Timestamp) -> Option<String> {
    let if_moved = match (kin, group.trace.presence) {
        (Kin::Rival, _) => "name its points by their ids to restore or forget them",
        (Kin::Earlier, Presence::There) => "remove or rename the old folder",
        _ => return None,
    };
    let (place, last) = (&group.origin.place, group.trace.last());
    (group.trace.since.is_some() && !group.trace.is_silent(now)).then(|| format!(
        "another server, at {place}, also backs up as {name:?}, last at {last:.0}, and its points are left alone; give each server its own `name` or, if this one has moved from there, {if_moved}"
    ))
}
