//! How a server's backups have gone so far. It outlives a restart, and `savepoint health` reads it.

use std::time::Duration;

use jiff::Timestamp;
use savepoint_engine::points::Standing;
use savepoint_manifest::{CopyRecord, CopySpec, Done, Lookout, Pace, PlayRules, Target, Upkeep};
use savepoint_monitor::{Alarms, Health};
use serde::{Deserialize, Serialize};

const PACE: Pace = (Duration::from_secs(1), Duration::from_secs(15));

/// It is `run.json` in the state folder, and what `health --json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// When it was begun.
    pub since: Timestamp,
    /// When the service last began a backup.
    pub last_scheduled: Option<Timestamp>,
    /// The points, as they were last seen.
    #[serde(flatten)]
    pub standing: Standing,
    /// By hand or by the service. One that was interrupted does not count.
    pub last_backup: Option<Done>,
    /// How each chore last ended.
    pub upkeep: Upkeep,
    /// How each copy has fared.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<CopyRecord>,
    /// How many scheduled backups in a row have made no point.
    #[serde(default)]
    pub failures: u32,
    /// What `whilePlaying` and `waitForEmpty` remember.
    #[serde(default, skip_serializing_if = "Lookout::is_blank")]
    pub players: Lookout,
    /// The work that last ended in trouble, whose recovery the webhook is to hear of.
    #[serde(default, skip_serializing_if = "Alarms::is_empty")]
    pub alarms: Alarms,
    /// `savepoint run` has never written to it.
    #[serde(default)]
    pub only_by_hand: bool,
    /// Which server and repository it is about.
    pub(super) subject: Option<String>,
}

impl Record {
    /// An empty one, begun at `since`.
    pub(crate) fn new(since: Timestamp) -> Self {
        Self {
            since,
            last_scheduled: None,
            standing: Standing::default(),
            last_backup: None,
            upkeep: Upkeep::default(),
            copies: Vec::new(),
            failures: 0,
            players: Lookout::default(),
            alarms: Alarms::default(),
            only_by_hand: true,
            subject: None,
        }
    }

    /// There is a `standing` if the backup made a point.
    pub(crate) fn note_backup(&mut self, done: Done, standing: Option<Standing>) {
        if let Some(standing) = standing {
            (self.standing, self.failures) = (standing, 0);
        }
        self.last_backup = Some(done);
    }

    /// The schedule's next run or, if sooner, the next try after a failure.
    pub(crate) fn next_run(&self, target: &Target, now: Timestamp) -> Option<Timestamp> {
        let timetable = target.schedule.as_ref()?.timetable(&target.name).ok()?;
        let last = self.last_scheduled.or(self.standing.newest());
        let last = last.unwrap_or(self.since);
        let scheduled = timetable.due(last, now).or(timetable.next_after(last));
        let failed = self.last_backup.as_ref().map(|done| done.time);
        let retry =
            failed.and_then(|time| timetable.retry_at(time, self.failures, target.allow_stop));
        scheduled.into_iter().chain(retry).min()
    }

    /// When the service next has a run to begin: [`Self::next_run`], or a look at the players.
    /// A run that waits for them to leave is due all the while, so only its looks count.
    pub(crate) fn next_start(&self, target: &Target, now: Timestamp) -> Option<Timestamp> {
        let (regular, rules) = (self.next_run(target, now)?, play_rules(target));
        let look = self.players.next_look(&rules, PACE, self.since, now);
        match look {
            Some(look) if self.players.wait_until.is_some() => Some(look),
            look => Some(look.map_or(regular, |look| look.min(regular))),
        }
    }

    /// What it says of the server's health. Locks, pauses and unfinished restores are not in it.
    pub(crate) fn health(&self, target: &Target, now: Timestamp) -> Health {
        let standing = self.standing.clone();
        let counts_from = standing.last_point.as_ref().map(|point| point.time);
        // A newer point, which another user's backup made, makes up for a failure.
        let is_current = |done: &Done| done.succeeded || Some(done.time) > standing.newest();
        let lag = |copy: &CopySpec| copy.lag(target.calendar(), &self.copies, standing.newest());
        Health {
            copies: target.copies.iter().map(lag).collect(),
            server: target.name.clone(),
            since: Some(self.since),
            stale_at: target
                .calendar()
                .stale_at(counts_from.unwrap_or(self.since)),
            next_run: self.next_run(target, now).filter(|_| !self.only_by_hand),
            last_backup: self.last_backup.clone().filter(is_current),
            upkeep: self.upkeep.clone(),
            last_point: standing.last_point.map(Into::into),
            suspect: standing.suspect,
            rivals: standing.rivals,
            last_proven: standing.last_proven,
            ..Health::default()
        }
    }
}

/// Those of the target's schedule, if it has one.
pub fn play_rules(target: &Target) -> PlayRules {
    let schedule = target.schedule.as_ref();
    let rules = schedule.and_then(|schedule| schedule.play_rules(&target.name).ok());
    rules.unwrap_or_default()
}
