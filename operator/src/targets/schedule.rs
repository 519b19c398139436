//! Whether a target's schedule asks for a Backup now. Pure.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use savepoint_cluster::{BackupTarget, Operation, TargetStatus};
use savepoint_manifest::{Pace, Terms};

use super::players;

pub const SCHEDULED_LABEL: &str = "savepoint.dev/scheduled";
/// Counting the players takes a Job each time, so the counts are spaced out. The shorter gap also
/// lets the cache show one Backup before the next is due.
const PACE: Pace = (Duration::from_secs(10), Duration::from_secs(120));

/// A Backup to create.
#[derive(Debug, PartialEq)]
pub struct Start {
    pub name: String,
    pub terms: Terms,
}

pub fn is_scheduled(operation: &Operation) -> bool {
    let labels = operation.metadata.labels.as_ref();
    labels.is_some_and(|labels| labels.contains_key(SCHEDULED_LABEL))
}

/// Moves the times in `status` on, and returns the Backup that is due, if one is.
///
/// A run that comes due while a backup is unfinished waits for it, and all such runs become one.
/// One that has failed is tried again before the next is due. One that needs players stays due
/// until the server `may_have_players`, so a sleeping server costs no Job and no write.
pub fn advance(
    target: &BackupTarget,
    status: &mut TargetStatus,
    is_busy: bool,
    may_have_players: bool,
    now: Timestamp,
) -> Option<Start> {
    let schedule = target.spec.target.schedule.as_ref();
    let timetable = schedule.and_then(|schedule| schedule.timetable(&target.server_name()).ok());
    let last = status
        .last_scheduled
        .or(target.creation_timestamp().map(|created| created.0))
        .unwrap_or(now);
    status.next_run = None;
    let Some(timetable) = timetable.filter(|_| schedule.is_some_and(|its| !its.suspend)) else {
        status.players.wait_until = None;
        return None;
    };
    let ended = status.last_backup.as_ref().map(|done| done.time);
    let retry = ended.filter(|time| *time >= last);
    let retry = retry
        .and_then(|time| timetable.retry_at(time, status.failures, target.spec.target.allow_stop));
    status.next_run = timetable.next_after(last).into_iter().chain(retry).min();
    let has_come = |time: &Timestamp| *time <= now;
    let regular = timetable.due(last, now).or(retry.filter(has_come));
    let (rules, mut lookout) = (players::rules(target), status.players.clone());
    let due = regular
        .or(lookout.next_look(&rules, PACE, last, now).filter(has_come))
        .filter(|_| !is_busy && target.metadata.deletion_timestamp.is_none())?;
    let terms = lookout.begin(&rules, regular.is_some(), now);
    if terms.if_playing && !may_have_players {
        return None;
    }
    status.players = Some(lookout)
        .filter(|_| !rules.is_empty())
        .unwrap_or_default();
    if regular.is_some() {
        (status.last_scheduled, status.next_run) = (Some(now), timetable.next_after(now));
    }
    let name = format!("{:.230}", target.name_any());
    let time = due.strftime("%Y%m%d-%H%M%S");
    let name = format!("{}-{time}", name.trim_end_matches('.'));
    Some(Start { name, terms })
}
