//! Applies a retention policy, and marks points that no policy may remove.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use savepoint_manifest::{Dated, Problem, Retention};
use savepoint_repository::{Id, Session, Snapshot};

use crate::error::{Code, Error, Result};
use crate::interrupt;
use crate::points::{self, KEEP_TAG, Point, State};

pub struct Verdict {
    pub point: Point,
    /// Why it stays. With none, it goes.
    pub reasons: Vec<&'static str>,
}

impl Verdict {
    pub fn is_kept(&self) -> bool {
        !self.reasons.is_empty()
    }
}

/// Judges the points of one server, and never another tool's snapshots.
pub fn forget(
    session: &Session,
    server: &str,
    retention: &Retention,
    dry_run: bool,
) -> Result<Vec<Verdict>> {
    let points = points::list_own(session, server)?;
    // One point can have two snapshots, as after `keep` on append-only storage. It takes one slot.
    let mut seen = HashSet::new();
    let pinned = points.iter().filter_map(|point| {
        Some((
            point.id()?,
            Dated {
                time: point.snapshot.time,
                kind: point.pinned()?.kind,
            },
        ))
    });
    let (ids, dated): (Vec<Id>, Vec<Dated>) = pinned.filter(|(id, _)| seen.insert(*id)).unzip();
    let reasons = retention.reasons(&dated, Timestamp::now());
    let reasons = reasons.map_err(|problem| {
        Error::new(Code::Usage, "the retention is not valid").with_problems(vec![problem])
    })?;
    let by_id: HashMap<Id, Vec<&str>> = ids.into_iter().zip(reasons).collect();
    let judge = |point: Point| {
        let by_rule = point
            .pinned()
            .and(point.id())
            .and_then(|id| by_id.get(&id))
            .cloned();
        Verdict {
            reasons: by_rule.unwrap_or_else(|| vec![point.state.name()]),
            point,
        }
    };
    carry_out(session, points.into_iter().map(judge).collect(), dry_run)
}

/// Forgets points that the user has named.
pub fn forget_these(
    session: &Session,
    wanted: &[String],
    server: Option<&str>,
    dry_run: bool,
) -> Result<Vec<Verdict>> {
    let mut verdicts: Vec<Verdict> = Vec::new();
    for name in wanted {
        let point = points::find(session, name, server)?;
        let is_foreign = point.state != State::Unreadable
            && server.is_some_and(|server| server != point.snapshot.hostname);
        if point.state == State::Legacy || is_foreign {
            let message = format!("{} is another server's or another tool's", point.label());
            return Err(Error::refused(vec![Problem::error(
                "not-ours",
                message,
                "use that server's name, or `restic forget`",
            )]));
        }
        if verdicts
            .iter()
            .all(|verdict| verdict.point.snapshot_id != point.snapshot_id)
        {
            verdicts.push(Verdict {
                point,
                reasons: Vec::new(),
            });
        }
    }
    carry_out(session, verdicts, dry_run)
}

fn carry_out(session: &Session, mut verdicts: Vec<Verdict>, dry_run: bool) -> Result<Vec<Verdict>> {
    let being_read = session.repository().snapshots_being_read()?;
    for Verdict { point, reasons } in &mut verdicts {
        reasons.extend(point.is_kept().then_some("kept"));
        reasons.extend(
            being_read
                .contains(&point.snapshot_id)
                .then_some("being read"),
        );
        reasons.extend(points::hold::is_held(session, point).then_some("unfinished restore"));
    }
    if !dry_run {
        points::hold::remove_lapsed(session);
    }
    for verdict in verdicts
        .iter()
        .filter(|verdict| !dry_run && !verdict.is_kept())
    {
        interrupt::check()?;
        session.remove_snapshot(&verdict.point.snapshot_id)?;
    }
    Ok(verdicts)
}

/// Tags the snapshot as `restic tag` would, which gives it a new id. The point's id stays.
pub fn set_kept(session: &Session, point: &Point, is_kept: bool) -> Result<Id> {
    if point.pinned().is_none() {
        let message = format!(
            "snapshot {} is {}, and no policy forgets those",
            point.label(),
            point.state.name()
        );
        return Err(Error::refused(vec![Problem::error(
            "not-pinned",
            message,
            "it needs no mark",
        )]));
    }
    if point.is_kept() == is_kept {
        return Ok(point.snapshot_id);
    }
    let mut tags = point.snapshot.tags.clone();
    tags.retain(|tag| tag != KEEP_TAG);
    tags.extend(is_kept.then(|| KEEP_TAG.to_owned()));
    let original = point.snapshot.original.or(Some(point.snapshot_id));
    let id = session.commit(&Snapshot {
        tags,
        original,
        ..point.snapshot.clone()
    })?;
    match session.remove_snapshot(&point.snapshot_id) {
        // Append-only storage keeps both, and one mark is enough.
        Err(error) if is_kept => tracing::warn!(
            "the unmarked copy of the snapshot stays: {}",
            Error::from(error)
        ),
        other => other?,
    }
    Ok(id)
}
