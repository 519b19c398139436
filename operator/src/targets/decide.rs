//! A target's status, and what its schedule asks for now. Pure.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use savepoint_cluster::{
    BackupTarget, Destination, LastPoint, Operation, Phase, TargetStatus, set_condition,
};
use savepoint_manifest::{Done, is_in_future};

use super::Found;
use crate::report;

pub const SCHEDULED_LABEL: &str = "savepoint.dev/scheduled";
const DEFAULT_HISTORY: u16 = 5;

pub struct Decision {
    pub status: TargetStatus,
    /// The name of a Backup to create.
    pub start: Option<String>,
    /// The names of Backups to delete.
    pub expired: Vec<String>,
}

pub fn decide(
    target: &BackupTarget,
    found: Option<&Found>,
    backups: &[Arc<Operation>],
    now: Timestamp,
) -> Decision {
    let mut status = target.status.clone().unwrap_or_default();
    status.server = Some(target.server_name());
    if let Some(found) = found {
        note_ready(&mut status, found, now);
    }
    let mut finished: Vec<&Operation> = backups
        .iter()
        .map(|backup| &**backup)
        .filter(|backup| backup.status.is_finished())
        .collect();
    finished.sort_by_key(|backup| std::cmp::Reverse(backup.status.finished_at));
    note_last_point(target, &mut status, &finished, now);
    note_last_backup(&mut status, &finished, now);
    let start = schedule(target, &mut status, finished.len() < backups.len(), now);
    let scheduled = finished.iter().filter(|backup| is_scheduled(backup));
    let expired = scheduled
        .skip(target.spec.history_limit.unwrap_or(DEFAULT_HISTORY).into())
        .map(|backup| backup.reference().name)
        .collect();
    Decision {
        status,
        start,
        expired,
    }
}

pub fn note_ready(status: &mut TargetStatus, found: &Found, now: Timestamp) {
    let (reason, message) = match found {
        Ok(volumes) => {
            status.volumes.clone_from(volumes);
            ("Ready", String::new())
        }
        Err(problem) => (report::reason(problem), problem.to_string()),
    };
    set_condition(
        &mut status.conditions,
        "Ready",
        found.is_ok(),
        reason,
        &message,
        now,
    );
}

pub fn is_scheduled(operation: &Operation) -> bool {
    let labels = operation.metadata.labels.as_ref();
    labels.is_some_and(|labels| labels.contains_key(SCHEDULED_LABEL))
}

fn note_last_point(
    target: &BackupTarget,
    status: &mut TargetStatus,
    finished: &[&Operation],
    now: Timestamp,
) {
    let digest = target.destination_digest();
    let since = match &status.destination {
        None => Timestamp::UNIX_EPOCH,
        Some(known) if known.digest == digest => known.since,
        Some(_) => {
            (status.last_point, status.last_verified) = (None, None);
            now
        }
    };
    status.destination = Some(Destination { digest, since });
    let points = finished
        .iter()
        .filter(|backup| backup.status.started_at.unwrap_or(Timestamp::UNIX_EPOCH) >= since)
        .filter_map(|backup| point_of(backup))
        .chain(status.last_point.take());
    // A point from a node whose clock ran ahead must not hide all later ones.
    status.last_point = points.max_by_key(|point| (!is_in_future(point.time, now), point.time));
}

/// Deleting a Backup that failed must not bring an older success back.
fn note_last_backup(status: &mut TargetStatus, finished: &[&Operation], now: Timestamp) {
    let known = status.last_backup.as_ref().map(|done| done.time);
    if let Some(last) = finished
        .iter()
        .find(|backup| backup.status.phase != Some(Phase::Cancelled))
        && let Some(complete) = last.status.condition("Complete")
        && let Some(time) = last.status.finished_at.filter(|time| Some(*time) >= known)
    {
        let succeeded = last.status.phase == Some(Phase::Succeeded);
        let message = format!("{}: {}", last.reference(), complete.message);
        set_condition(
            &mut status.conditions,
            "BackedUp",
            succeeded,
            &complete.reason,
            &message,
            now,
        );
        status.last_backup = Some(Done {
            time,
            succeeded,
            message,
        });
    }
}

/// A run that comes due while a backup is unfinished waits for it, and all such runs become one.
fn schedule(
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
    status.next_run = timetable
        .as_ref()
        .and_then(|timetable| timetable.next_after(last));
    let due = timetable
        .as_ref()?
        .due(last, now)
        .filter(|_| !is_busy && target.metadata.deletion_timestamp.is_none())?;
    status.last_scheduled = Some(now);
    status.next_run = timetable?.next_after(now);
    let name = format!("{:.230}", target.name_any());
    let time = due.strftime("%Y%m%d-%H%M%S");
    Some(format!("{}-{time}", name.trim_end_matches('.')))
}

fn point_of(backup: &Operation) -> Option<LastPoint> {
    let status = &backup.status;
    Some(LastPoint {
        id: status.point.clone()?,
        time: status.captured_at?,
        achieved: status.consistency.as_ref()?.achieved,
    })
}

#[cfg(test)]
mod tests {
    use savepoint_cluster::OperationKind;
    use serde_json::{Value, json};

    use super::*;

    fn hour(number: i64) -> Timestamp {
        Timestamp::from_second(number * 3600).unwrap()
    }

    /// It finished in that hour, with a point that is dated `captured`, or without one.
    fn backup(finished: i64, captured: Option<i64>) -> Arc<Operation> {
        let (phase, time) = (captured.map_or("Failed", |_| "Succeeded"), hour(finished));
        let mut conditions = Vec::new();
        set_condition(
            &mut conditions,
            "Complete",
            captured.is_some(),
            phase,
            "",
            time,
        );
        let consistency = json!({
            "requested": "best-effort", "achieved": "stopped", "preparation": "stopped", "pauseMs": 0,
        });
        let object = json!({
            "metadata": {"name": finished.to_string()},
            "spec": {"target": "game"},
            "status": {
                "phase": phase, "startedAt": time, "finishedAt": time, "conditions": conditions, "consistency": consistency,
                "point": captured.map(|_| finished.to_string()), "capturedAt": captured.map(hour),
            },
        });
        let object = serde_json::from_value(object).unwrap();
        Arc::new(Operation::parse(OperationKind::Backup, object).unwrap())
    }

    fn after(status: &Value, repository: &str, backups: &[Arc<Operation>], now: i64) -> Value {
        let spec = json!({"workloadRef": {"kind": "StatefulSet", "name": "game"}, "repository": repository});
        let target = json!({"metadata": {"name": "game"}, "spec": spec, "status": status});
        let target = serde_json::from_value(target).unwrap();
        json!(decide(&target, None, backups, hour(now)).status)
    }

    #[test]
    fn deleting_a_failed_backup_does_not_make_it_good() {
        let backups = [backup(1, Some(1)), backup(2, None)];
        let failed = after(&Value::Null, "a", &backups, 3);
        assert_eq!(failed["lastBackup"]["succeeded"], false);
        assert_eq!(after(&failed, "a", &backups[..1], 4), failed);
    }

    #[test]
    fn a_point_from_the_future_gives_way_to_the_next() {
        let ahead = after(&Value::Null, "a", &[backup(1, Some(900))], 1);
        assert_eq!(ahead["lastPoint"]["id"], "1");
        let next = after(&ahead, "a", &[backup(2, Some(2))], 2);
        assert_eq!(next["lastPoint"]["id"], "2");
    }

    #[test]
    fn a_new_repository_has_no_last_point_until_a_backup_goes_there() {
        let backups = [backup(1, Some(1)), backup(4, Some(4))];
        let old = after(&Value::Null, "a", &backups[..1], 2);
        let moved = after(&old, "b", &backups[..1], 3);
        assert_eq!(moved["lastPoint"], Value::Null);
        assert_eq!(after(&moved, "b", &backups[..1], 4), moved);
        assert_eq!(after(&moved, "b", &backups, 5)["lastPoint"]["id"], "4");
    }
}
