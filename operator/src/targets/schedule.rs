//! Whether a target's schedule asks for a Backup now. Pure.

use jiff::Timestamp;
use kube::ResourceExt;
use savepoint_cluster::{BackupTarget, Operation, TargetStatus};

pub const SCHEDULED_LABEL: &str = "savepoint.dev/scheduled";

pub fn is_scheduled(operation: &Operation) -> bool {
    let labels = operation.metadata.labels.as_ref();
    labels.is_some_and(|labels| labels.contains_key(SCHEDULED_LABEL))
}

/// Moves the times in `status` on, and returns the name of the Backup to create, if one is due.
///
/// A run that comes due while a backup is unfinished waits for it, and all such runs become one.
/// One that has failed is tried again before the next is due.
pub fn advance(
    target: &BackupTarget,
    status: &mut TargetStatus,
    is_busy: bool,
    now: Timestamp,
) -> Option<String> {
    let timetable = target
        .spec
        .target
        .schedule
        .as_ref()
        .and_then(|schedule| schedule.timetable(&target.server_name()).ok());
    let last = status
        .last_scheduled
        .or(target.creation_timestamp().map(|created| created.0))
        .unwrap_or(now);
    status.next_run = None;
    let timetable = timetable?;
    let ended = status.last_backup.as_ref().map(|done| done.time);
    let retry = ended.filter(|time| *time >= last);
    let retry = retry
        .and_then(|time| timetable.retry_at(time, status.failures, target.spec.target.allow_stop));
    status.next_run = timetable.next_after(last).into_iter().chain(retry).min();
    let due = timetable
        .due(last, now)
        .or(retry.filter(|time| *time <= now))
        .filter(|_| !is_busy && target.metadata.deletion_timestamp.is_none())?;
    status.last_scheduled = Some(now);
    status.next_run = timetable.next_after(now);
    let name = format!("{:.230}", target.name_any());
    let time = due.strftime("%Y%m%d-%H%M%S");
    Some(format!("{}-{time}", name.trim_end_matches('.')))
}
