//! Applies a retention policy, or forgets the points that are named.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use savepoint_manifest::{Dated, Judged, Retention, count};
use savepoint_repository::{Id, Session};

use crate::control::Control;
use crate::error::{Error, Result};
use crate::points::{self, History, Kin, Owner, Point, State, Twins};

/// Whether a point stays or goes.
pub struct Fate {
    /// As it was listed before anything was deleted.
    pub point: Point,
    /// Why it stays. With none, it goes.
    pub reasons: Vec<&'static str>,
}

impl Fate {
    /// Whether there is any reason to keep it.
    pub fn is_kept(&self) -> bool {
        !self.reasons.is_empty()
    }

    /// The counts, as they are recorded.
    pub fn summary(all: &[Self]) -> String {
        let kept = all.iter().filter(|fate| fate.is_kept()).count();
        let points = count(kept as u64, "point");
        format!("{points} kept, {} forgotten", all.len() - kept)
    }
}

/// Applies the rules to the points of one server: never to another's, even under the same name.
pub fn forget(
    session: &Session,
    owner: &Owner,
    retention: &Retention,
    dry_run: bool,
    control: &Control,
) -> Result<Vec<Fate>> {
    let history = History::whole(session, owner)?;
    history.standing().warn();
    let own = history
        .points
        .iter()
        .filter(|(_, kin)| matches!(kin, Kin::Own | Kin::Former));
    let own = Vec::from_iter(own.map(|(point, _)| point));
    let by_id = reasons_by_rule(&own, retention, Timestamp::now())?;
    let proven = points::worth_keeping(own.iter().copied());
    let fate = |(point, kin): (Point, Kin)| {
        let by_rule = point.pinned().and(point.id()).and_then(|id| by_id.get(&id));
        let mut reasons = match kin {
            Kin::Rival => vec!["another server's"],
            Kin::Earlier => vec!["made elsewhere, by a server that may still run"],
            Kin::Own | Kin::Former => by_rule.cloned().unwrap_or_else(|| vec![point.state.name()]),
        };
        reasons.extend(proven.contains(&point.snapshot_id).then_some("last proven"));
        Fate { point, reasons }
    };
    carry_out(
        session,
        history.points.into_iter().map(fate).collect(),
        dry_run,
        control,
    )
}

/// Why the rules keep each of one server's points, which come oldest first.
pub(crate) fn reasons_by_rule(
    points: &[&Point],
    retention: &Retention,
    now: Timestamp,
) -> Result<HashMap<Id, Vec<&'static str>>> {
    // `restic rewrite` can leave one point id on two snapshots that are no twins. It takes one slot.
    let mut seen = HashSet::new();
    let pinned = points
        .iter()
        .filter_map(|point| Some((point.id()?, point, point.pinned()?)));
    let pinned = Vec::from_iter(pinned.filter(|(id, ..)| seen.insert(*id)));
    let states = Vec::from_iter(pinned.iter().map(|(_, _, manifest)| {
        let trees = manifest
            .volumes
            .iter()
            .filter_map(|record| record.tree.as_deref());
        manifest
            .fingerprint
            .clone()
            .unwrap_or_else(|| trees.collect())
    }));
    let judged = pinned
        .iter()
        .zip(&states)
        .map(|((_, point, manifest), state)| Judged {
            dated: Dated {
                time: point.snapshot.time,
                kind: manifest.kind,
            },
            is_suspect: !point.suspect.is_empty(),
            state: Some(state),
        });
    let reasons = retention.reasons_for(&Vec::from_iter(judged), now);
    let reasons = reasons.map_err(|problem| {
        Error::usage("the retention is not valid").with_problems(vec![problem])
    })?;
    Ok(pinned.iter().map(|(id, ..)| *id).zip(reasons).collect())
}

/// Forgets points that the user has named.
pub fn forget_these(
    session: &Session,
    wanted: &[String],
    server: Option<&Owner>,
    dry_run: bool,
    control: &Control,
) -> Result<Vec<Fate>> {
    let mut fates: Vec<Fate> = Vec::new();
    for name in wanted {
        let point = points::find(session, name, server)?;
        let is_foreign = point.state != State::Unreadable
            && server.is_some_and(|server| server.name != point.snapshot.hostname);
        if point.state == State::Legacy || is_foreign {
            let message = format!("{} is another server's or another tool's", point.label());
            return Err(Error::refusal(
                "not-ours",
                message,
                "use that server's name, or `restic forget`",
            ));
        }
        if fates
            .iter()
            .all(|fate| fate.point.snapshot_id != point.snapshot_id)
        {
            fates.push(Fate {
                point,
                reasons: Vec::new(),
            });
        }
    }
    carry_out(session, fates, dry_run, control)
}

fn carry_out(
    session: &Session,
    mut fates: Vec<Fate>,
    dry_run: bool,
    control: &Control,
) -> Result<Vec<Fate>> {
    let being_read = session.repository().snapshots_being_read()?;
    let twins = Twins::of(session);
    let snapshots_of = |point: &Point| twins.ids(point.snapshot_id, &point.snapshot);
    for Fate { point, reasons } in &mut fates {
        let is_read = snapshots_of(point).iter().any(|id| being_read.contains(id));
        reasons.extend(point.is_kept().then_some("kept"));
        reasons.extend(is_read.then_some("being read"));
        reasons.extend(points::hold::is_held(session, point).then_some("unfinished restore"));
    }
    if !dry_run {
        points::hold::remove_lapsed(session);
    }
    for fate in fates.iter().filter(|fate| !dry_run && !fate.is_kept()) {
        control.check()?;
        for id in snapshots_of(&fate.point) {
            session.remove_snapshot(&id)?;
        }
    }
    Ok(fates)
}
