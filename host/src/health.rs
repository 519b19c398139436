//! A server's health as this machine's state folder has it.

use std::path::Path;

use crate::target::{HostTarget, absolute};
use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_manifest::Target;
use savepoint_monitor::{Claimant, Health, LastGood};

use crate::record::Logbook;
use crate::server::Host;
use savepoint_engine::points::{Owner, Standing};

pub struct OnHost {
    pub file: String,
    pub target: Target,
    host: Host,
    logbook: Logbook,
}

impl OnHost {
    /// `file` is the one that `loaded` came from.
    pub fn new(file: &Path, loaded: &HostTarget, control: &Control) -> Result<Self> {
        Ok(Self {
            file: absolute(file)?.display().to_string(),
            target: loaded.target.clone(),
            host: loaded.watch(control)?,
            logbook: loaded.logbook()?,
        })
    }

    /// Tells its points from those of another server of the same name.
    pub fn owner(&self) -> Owner {
        crate::server::owner(&self.target)
    }

    /// With the points that `savepoint run` knows of. `None` until it has first started.
    pub fn as_recorded(&self) -> Option<Health> {
        let record = self.logbook.read().filter(|record| !record.only_by_hand);
        Some(self.health(record?.standing))
    }

    pub fn health(&self, standing: Standing) -> Health {
        let record = self.logbook.read();
        let since = record.as_ref().map(|record| record.since);
        let last = standing.last_point.as_ref().map(|point| point.time);
        let (calendar, debt) = (self.target.calendar(), self.host.debt());
        let outcome = record.as_ref().and_then(|all| all.last_backup.clone());
        // Only `savepoint run` follows a schedule.
        let scheduled = record.as_ref().filter(|record| !record.only_by_hand);
        Health {
            server: self.target.name.clone(),
            target: self.file.clone(),
            since,
            stale_at: last.or(since).and_then(|time| calendar.stale_at(time)),
            next_run: scheduled.and_then(|record| record.next_run(&self.target, Timestamp::now())),
            // A backup that another user took makes up for one that failed before it.
            last_backup: outcome
                .filter(|done| done.succeeded || Some(done.time) > standing.newest()),
            upkeep: record.map(|record| record.upkeep).unwrap_or_default(),
            holder: self.host.holder().map(|holder| Claimant {
                operation: format!("{} (pid {})", holder.operation, holder.pid),
                since: Some(holder.since),
            }),
            waiting: Vec::new(),
            suspect: standing.suspect,
            rivals: standing.rivals,
            has_debt: !matches!(debt, Ok(None)),
            unusable: debt
                .err()
                .or_else(|| self.unfinished_restore())
                .map(|error| error.with_causes()),
            last_point: standing.last_point.map(LastGood::from),
        }
    }

    /// One that still runs is no concern.
    fn unfinished_restore(&self) -> Option<savepoint_engine::error::Error> {
        savepoint_engine::restore::refuse_if_unfinished(&self.target)
            .err()
            .filter(|_| self.host.holder().is_none())
    }
}
