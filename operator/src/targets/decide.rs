//! A target's status, and what its schedule asks for now. Pure.

use std::sync::Arc;

use jiff::Timestamp;
use savepoint_cluster::{
    BackupTarget, Operation, Phase, TargetStatus, VolumeStatus, set_condition,
};
use savepoint_manifest::{Done, Problem};

use super::schedule::{self, is_scheduled};
use super::{accept, points};
use crate::problems;

const DEFAULT_HISTORY: u16 = 5;

/// What discovery has found: the volumes that a backup would cover, or why there can be none.
pub type Found = Result<Vec<VolumeStatus>, Problem>;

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
    points::note_newest(target, &mut status, &finished, now);
    accept::note_requests(target, &mut status, &finished, now);
    note_last_backup(&mut status, &finished, now);
    let start = schedule::advance(target, &mut status, finished.len() < backups.len(), now);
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
        Err(problem) => (problems::reason(problem), problem.to_string()),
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
        if succeeded {
            status.failures = 0;
        } else if Some(time) > known && is_scheduled(last) {
            status.failures += 1;
        }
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

#[cfg(test)]
mod tests;
