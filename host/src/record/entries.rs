//! How a server's backups have gone so far. It outlives a restart, and `savepoint health` reads it.

use jiff::Timestamp;
use savepoint_manifest::{Calendar, Done, Target, Upkeep, is_in_future};
use serde::{Deserialize, Serialize};

use savepoint_engine::points::Standing;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// When it was begun.
    pub since: Timestamp,
    pub last_scheduled: Option<Timestamp>,
    #[serde(flatten)]
    pub standing: Standing,
    pub last_backup: Option<Done>,
    pub upkeep: Upkeep,
    /// How many scheduled backups in a row have made no point.
    #[serde(default)]
    pub failures: u32,
    /// `savepoint run` has never written to it.
    #[serde(default)]
    pub only_by_hand: bool,
    /// Which server and repository it is about.
    pub(super) subject: Option<String>,
}

impl Record {
    pub fn new(since: Timestamp) -> Self {
        Self {
            since,
            last_scheduled: None,
            standing: Standing::default(),
            last_backup: None,
            upkeep: Upkeep::default(),
            failures: 0,
            only_by_hand: true,
            subject: None,
        }
    }

    /// There is a `standing` if the backup made a point.
    pub fn note_backup(&mut self, done: Done, standing: Option<Standing>) {
        if let Some(standing) = standing {
            (self.standing, self.failures) = (standing, 0);
        }
        self.last_backup = Some(done);
    }

    /// The schedule's next run or, if sooner, the next try after a failure.
    pub fn next_run(&self, target: &Target, now: Timestamp) -> Option<Timestamp> {
        let timetable = target.schedule.as_ref()?.timetable(&target.name).ok()?;
        let last = self.last_scheduled.or(self.standing.newest());
        let last = last.unwrap_or(self.since);
        let scheduled = timetable.due(last, now).or(timetable.next_after(last));
        let failed = self.last_backup.as_ref().map(|done| done.time);
        let retry =
            failed.and_then(|time| timetable.retry_at(time, self.failures, target.allow_stop));
        scheduled.into_iter().chain(retry).min()
    }

    /// What is wrong, if anything.
    pub fn illness(&self, calendar: Calendar, now: Timestamp) -> Option<String> {
        let warnings = self.standing.warnings();
        if !warnings.is_empty() {
            return Some(warnings.join("; "));
        }
        let last = self.standing.last_point.as_ref().map(|point| point.time);
        let failure = self
            .last_backup
            .as_ref()
            .filter(|done| !done.succeeded)
            .map(|done| format!("; the last backup failed: {}", done.message));
        let stale_at = calendar.stale_at(last.unwrap_or(self.since));
        let is_stale = stale_at.is_some_and(|limit| now > limit);
        match last {
            Some(time) if is_in_future(time, now) => Some(format!(
                "the last point is dated {time:.0}, in the future; check the clock"
            )),
            Some(time) if is_stale => Some(format!(
                "the last good point, of {time:.0}, is too old{}",
                failure.unwrap_or_default()
            )),
            None if is_stale || failure.is_some() => Some(format!(
                "no backup has ever succeeded{}",
                failure.unwrap_or_default()
            )),
            // With no age limit, nothing else would ever tell of the failure.
            Some(time) if stale_at.is_none() && failure.is_some() => Some(format!(
                "the last good point is of {time:.0}{}",
                failure.unwrap_or_default()
            )),
            _ => self
                .upkeep
                .verify
                .as_ref()
                .filter(|done| !done.succeeded)
                .map(|done| format!("the last verification failed: {}", done.message)),
        }
    }
}
