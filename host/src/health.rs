//! A server's health as this machine's state folder has it.

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::points::{Owner, Standing};
use savepoint_manifest::Target;
use savepoint_monitor::{Claimant, Health};

use crate::record::{Logbook, Record};
use crate::server::Host;
use crate::target::HostTarget;

/// A server whose state folder is on this machine.
pub struct OnHost {
    /// The target file's absolute path, or its container.
    pub source: String,
    /// The words that bring `savepoint` to it.
    pub flags: Vec<String>,
    /// What its target can be loaded again with.
    pub settings: crate::Settings,
    /// What its source says.
    pub target: Target,
    host: Host,
    /// Where its record is.
    pub logbook: Logbook,
}

impl OnHost {
    /// Takes no lock, and opens no repository.
    pub fn new(loaded: &HostTarget, control: &Control) -> Result<Self> {
        Ok(Self {
            source: loaded.settings.source(),
            flags: loaded.settings.flags(&loaded.target.name),
            settings: loaded.settings.clone(),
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
    pub(crate) fn as_recorded(&self) -> Option<Health> {
        let record = self.logbook.read().filter(|record| !record.only_by_hand);
        Some(self.health(record?.standing))
    }

    /// `standing` is from the repository, and so newer than the record's.
    pub fn health(&self, standing: Standing) -> Health {
        let (stored, now) = (self.logbook.read(), Timestamp::now());
        let mut record = stored.clone().unwrap_or_else(|| Record::new(now));
        // The service plans by the points that it knows of.
        let next_run = record.health(&self.target, now).next_run;
        record.standing = standing;
        let (recorded, debt) = (record.health(&self.target, now), self.host.debt());
        // With neither a record nor a point, there is no time from which an age could count.
        let has_begun = stored.is_some() || recorded.last_point.is_some();
        Health {
            target: self.source.clone(),
            since: stored.map(|record| record.since),
            stale_at: recorded.stale_at.filter(|_| has_begun),
            next_run,
            holder: self.host.holder().map(|holder| Claimant {
                operation: format!("{} (pid {})", holder.operation, holder.pid),
                since: Some(holder.since),
            }),
            has_debt: !matches!(debt, Ok(None)),
            unusable: debt
                .err()
                .or_else(|| self.unfinished_restore())
                .map(|error| error.with_causes()),
            ..recorded
        }
    }

    /// A restore that is still running is no concern.
    fn unfinished_restore(&self) -> Option<savepoint_engine::error::Error> {
        savepoint_engine::restore::refuse_if_unfinished(&self.target)
            .err()
            .filter(|_| self.host.holder().is_none())
    }
}
