//! Which of a server's points have passed a drill.

use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use savepoint_manifest::{DrillResult, Drilled, Proven};
use savepoint_repository::{Id, Session};

use super::kin::Kin;
use super::point::Point;
use super::read::{ours, read};

impl Point {
    /// The drill that proves it, unless it is suspect all the same.
    pub fn proof(&self) -> Option<&Drilled> {
        Drilled::proof(&self.drills).filter(|_| self.pinned().is_some() && self.suspect.is_empty())
    }

    fn proven(&self) -> Option<Proven> {
        Some(Proven {
            id: self.id()?.to_string(),
            drill: self.proof()?.clone(),
        })
    }
}

/// The newest mark counts, so a new one is dated after all others, whatever their clocks said.
pub fn next_drill_tag(point: &Point, drilled: &Drilled) -> String {
    let last = point.drills.last().map(|last| last.time);
    let after = last.and_then(|time| time.checked_add(SignedDuration::from_millis(1)).ok());
    let time = after.map_or(drilled.time, |after| after.max(drilled.time));
    let drilled = drilled.clone();
    Drilled { time, ..drilled }.tag()
}

/// A tag that accepts the point despite its failed drills, if those make it suspect.
pub fn pardon(point: &Point) -> Option<String> {
    Drilled::suspicion(&point.drills)?;
    let accepted = Drilled {
        time: Timestamp::now(),
        result: DrillResult::Accepted,
        recovery_ms: 0,
        repository: String::new(),
        copy: None,
        is_outdated: false,
    };
    Some(next_drill_tag(point, &accepted))
}

/// `known` are the newest points under the name. Of the older ones, only those with a drill are read.
pub(super) fn last_proven(session: &Session, name: &str, known: &[(Point, Kin)]) -> Option<Proven> {
    let own = known.iter().filter(|(_, kin)| *kin != Kin::Rival);
    let newest = (own.filter_map(|(point, _)| point.proven())).max_by_key(|it| it.drill.time);
    // With another server under this name, telling whose an older point is would mean reading them
    // all, so only the known ones count.
    if known.iter().any(|(_, kin)| *kin == Kin::Rival) {
        return newest;
    }
    let oldest_known = known.first().map(|(point, _)| point.snapshot.time)?;
    let repository = session.repository().id();
    let mut older = Vec::from_iter(ours(session, Some(name)).into_iter().filter_map(|listed| {
        let snapshot = listed.1.as_ref().ok().filter(|it| it.time < oldest_known)?;
        let time = Drilled::proof(&Drilled::all(&snapshot.tags, &repository))?.time;
        (Some(time) > newest.as_ref().map(|it| it.drill.time)).then_some((time, listed))
    }));
    older.sort_by_key(|(time, _)| Reverse(*time));
    let mut older = older.into_iter();
    let found = older.find_map(|(_, listed)| read(session, &[listed]).ok()?.first()?.proven());
    found.or(newest)
}

/// The snapshots that retention leaves alone: the last proven point's, that of the last that passed
/// at all, and that of the last on which the game ran.
pub fn worth_keeping<'a>(points: impl Iterator<Item = &'a Point>) -> HashSet<Id> {
    let sound = Vec::from_iter(points.filter(|it| it.pinned().is_some() && it.suspect.is_empty()));
    let last = |time: fn(&Point) -> Option<Timestamp>| {
        let timed = (sound.iter()).filter_map(|point| Some((time(point)?, point.snapshot_id)));
        timed.max().map(|(_, snapshot)| snapshot)
    };
    let kept = [
        last(|point| Some(point.proof()?.time)),
        last(|point| Some(Drilled::passes(&point.drills).next()?.time)),
        last(|point| {
            Some(
                Drilled::passes(&point.drills)
                    .find(|it| it.result.has_run())?
                    .time,
            )
        }),
    ];
    kept.into_iter().flatten().collect()
}
