//! A server's health as this machine's state folder has it.

use std::path::Path;

use jiff::Timestamp;
use savepoint_manifest::Target;
use savepoint_monitor::{Claimant, Health, LastGood};

use crate::host::Host;
use crate::service::Record;

pub struct OnHost {
    pub file: String,
    pub target: Target,
    host: Host,
}

impl OnHost {
    pub fn new(file: &Path, target: Target, host: Host) -> Self {
        let file = file.display().to_string();
        Self { file, target, host }
    }

    /// With the last point that `savepoint run` knows of. `None` until it has first started.
    pub fn as_recorded(&self) -> Option<Health> {
        let point = Record::load(self.host.state_dir())?.last_point;
        Some(self.health(point.map(|point| LastGood {
            id: point.id,
            time: point.time,
            achieved: point.consistency.achieved,
            pause_ms: Some(point.consistency.pause_ms),
            bytes: Some(point.bytes),
        })))
    }

    pub fn health(&self, last_point: Option<LastGood>) -> Health {
        let record = Record::load(self.host.state_dir());
        let since = record.as_ref().map(|record| record.since);
        let last = last_point.as_ref().map(|point| point.time);
        let (calendar, debt) = (self.target.calendar(), self.host.debt());
        let outcome = record.as_ref().and_then(|all| all.last_backup.clone());
        Health {
            server: self.target.name.clone(),
            target: self.file.clone(),
            since,
            stale_at: last.or(since).and_then(|time| calendar.stale_at(time)),
            next_run: record.as_ref().and_then(|all| self.next_run(all, last)),
            // A backup by hand makes up for a scheduled one that failed before it.
            last_backup: outcome.filter(|done| done.succeeded || Some(done.time) > last),
            upkeep: record.map(|record| record.upkeep).unwrap_or_default(),
            holder: self.host.holder().map(|holder| Claimant {
                operation: format!("{} (pid {})", holder.operation, holder.pid),
                since: Some(holder.since),
            }),
            waiting: Vec::new(),
            suspect: None,
            rivals: Vec::new(),
            has_debt: !matches!(debt, Ok(None)),
            unusable: debt
                .err()
                .or_else(|| self.unfinished_restore())
                .map(|error| error.with_causes()),
            last_point,
        }
    }

    /// One that still runs is no concern.
    fn unfinished_restore(&self) -> Option<crate::error::Error> {
        crate::restore::refuse_if_unfinished(&self.target)
            .err()
            .filter(|_| self.host.holder().is_none())
    }

    /// Only `savepoint run` follows a schedule, so there is no next run without its record.
    fn next_run(&self, record: &Record, last: Option<Timestamp>) -> Option<Timestamp> {
        let timetable = self.target.schedule.as_ref()?.timetable(&self.target.name);
        let from = record.last_scheduled.or(last).unwrap_or(record.since);
        timetable.ok()?.next_after(from)
    }
}
