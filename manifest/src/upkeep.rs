//! The chores that keep a repository in order, and when each is due, on a host or in a cluster.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keyword::keywords;
use crate::target::duration_up_to;
use crate::{
    Monitor, Problem, Retention, Schedule, Target, TargetSpec, Verification, is_in_future,
};

/// Enough for a schedule that fires once a year.
const LONGEST_MAX_AGE_DAYS: u64 = 800;

keywords! {
    /// In the order in which they run.
    Chore {
        Forget = "forget",
        Prune = "prune",
        Verify = "verify",
        Drill = "drill",
    }
}

/// How each chore last ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Upkeep {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forget: Option<Done>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune: Option<Done>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Done>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drill: Option<Done>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Done {
    pub time: Timestamp,
    pub succeeded: bool,
    pub message: String,
}

/// The parts of a target that say when things are due.
#[derive(Clone, Copy)]
pub struct Calendar<'a> {
    pub server: &'a str,
    pub schedule: Option<&'a Schedule>,
    pub retention: Option<&'a Retention>,
    pub verification: Option<&'a Verification>,
    pub monitor: Option<&'a Monitor>,
}

impl Target {
    pub fn calendar(&self) -> Calendar<'_> {
        Calendar {
            server: &self.name,
            schedule: self.schedule.as_ref(),
            retention: self.retention.as_ref(),
            verification: self.verification.as_ref(),
            monitor: self.monitor.as_ref(),
        }
    }
}

impl TargetSpec {
    pub fn calendar<'a>(&'a self, server: &'a str) -> Calendar<'a> {
        Calendar {
            server,
            schedule: self.schedule.as_ref(),
            retention: self.retention.as_ref(),
            verification: self.verification.as_ref(),
            monitor: self.monitor.as_ref(),
        }
    }
}

impl Upkeep {
    pub fn of(&self, chore: Chore) -> Option<&Done> {
        match chore {
            Chore::Forget => self.forget.as_ref(),
            Chore::Prune => self.prune.as_ref(),
            Chore::Verify => self.verify.as_ref(),
            Chore::Drill => self.drill.as_ref(),
        }
    }

    pub fn record(&mut self, chore: Chore, done: Done) {
        *match chore {
            Chore::Forget => &mut self.forget,
            Chore::Prune => &mut self.prune,
            Chore::Verify => &mut self.verify,
            Chore::Drill => &mut self.drill,
        } = Some(done);
    }
}

impl Calendar<'_> {
    /// The chores that are due, but for the drill. `last_point` is the time of the newest backup,
    /// suspect or not. `since` stands in for the last run of a chore that has had none.
    pub fn due(
        &self,
        done: &Upkeep,
        last_point: Option<Timestamp>,
        since: Timestamp,
        now: Timestamp,
    ) -> Vec<Chore> {
        let Some(last_point) = last_point else {
            return Vec::new();
        };
        let has_come =
            |chore, schedule: &Schedule| self.has_come(schedule, done.of(chore), since, now);
        // Whoever suspends the schedule wants the points left as they are.
        let is_suspended = self.schedule.is_some_and(|schedule| schedule.suspend);
        let retention = self.retention.filter(|retention| {
            !is_suspended && (!retention.is_empty() || retention.keep_safety.is_some())
        });
        let chores = [
            (
                Chore::Forget,
                retention.is_some()
                    && done.forget.as_ref().is_none_or(|done| {
                        // A clock that was once far ahead must not switch retention off.
                        is_in_future(done.time, now)
                            || (done.time < last_point && last_point <= now)
                    }),
            ),
            (
                Chore::Prune,
                retention.is_some_and(|retention| {
                    has_come(
                        Chore::Prune,
                        &retention
                            .prune
                            .clone()
                            .unwrap_or_else(|| nightly(retention)),
                    )
                }),
            ),
            (
                Chore::Verify,
                self.verification
                    .is_some_and(|verification| has_come(Chore::Verify, &verification.schedule)),
            ),
        ];
        chores
            .into_iter()
            .filter(|(_, is_due)| *is_due)
            .map(|(chore, _)| chore)
            .collect()
    }

    /// Like [`Self::due`], for the drill with this `schedule`.
    pub fn is_drill_due(
        &self,
        schedule: Option<&Schedule>,
        done: &Upkeep,
        last_point: Option<Timestamp>,
        since: Timestamp,
        now: Timestamp,
    ) -> bool {
        let has_come = |schedule| self.has_come(schedule, done.drill.as_ref(), since, now);
        last_point.is_some() && schedule.is_some_and(has_come)
    }

    /// Whether `schedule` has fired since the `last` run of its work, or else since `since`.
    fn has_come(
        &self,
        schedule: &Schedule,
        last: Option<&Done>,
        since: Timestamp,
        now: Timestamp,
    ) -> bool {
        let last = last.map_or(since, |done| done.time);
        let timetable = schedule.timetable(self.server);
        timetable.is_ok_and(|timetable| timetable.due(last, now).is_some())
    }

    /// When a point of this time is too old to be the last good one. `None` is never.
    pub fn stale_at(&self, point: Timestamp) -> Option<Timestamp> {
        if let Some(age) = self.monitor.and_then(|monitor| monitor.max_age.as_deref()) {
            return point
                .checked_add(duration_up_to(age, LONGEST_MAX_AGE_DAYS).ok()?)
                .ok();
        }
        let timetable = self.schedule?.timetable(self.server).ok()?;
        let wait = self
            .schedule?
            .play_rules(self.server)
            .ok()?
            .wait_for_empty();
        let first = timetable.next_after(point)?;
        let second = timetable.next_after(first)?;
        // The second run gets its wait for an empty server, and half an interval to finish.
        let begun = second.checked_add(wait.unwrap_or_default()).ok()?;
        begun.checked_add(second.duration_since(first) / 2).ok()
    }

    pub(crate) fn check(&self) -> Vec<Problem> {
        let prune = self
            .retention
            .and_then(|retention| retention.prune.as_ref());
        let schedules = [
            ("schedule", self.schedule),
            ("retention.prune", prune),
            (
                "verification.schedule",
                self.verification.map(|verification| &verification.schedule),
            ),
        ];
        let mut problems: Vec<Problem> = schedules
            .into_iter()
            .filter_map(|(place, schedule)| {
                let checked = self.check_schedule(schedule?, place == "schedule");
                Some(checked.err()?.within(place))
            })
            .collect();
        problems.extend(
            self.retention
                .and_then(|retention| retention.reasons(&[], Timestamp::UNIX_EPOCH).err())
                .map(|problem| problem.within("retention")),
        );
        problems.extend(
            self.monitor
                .and_then(|monitor| {
                    duration_up_to(monitor.max_age.as_ref()?, LONGEST_MAX_AGE_DAYS).err()
                })
                .map(|problem| problem.within("monitor.maxAge")),
        );
        problems.extend(self.monitor.and_then(Monitor::check_token));
        if let Some(sample) = self
            .verification
            .and_then(|verification| verification.sample)
            .filter(|sample| !(1..=100).contains(sample))
        {
            problems.push(Problem::error(
                "bad-sample",
                format!("verification.sample is {sample}"),
                "give a percentage from 1 to 100",
            ));
        }
        problems
    }

    pub(crate) fn check_schedule(
        &self,
        schedule: &Schedule,
        is_for_backups: bool,
    ) -> Result<(), Problem> {
        schedule.timetable(self.server)?;
        match schedule.key_for_players() {
            Some(key) if !is_for_backups => Err(Problem::error(
                "bad-schedule",
                format!("{key} is only for backups, since no other job touches the server"),
                "move it to the target's own `schedule`, or remove it",
            )),
            _ => schedule.play_rules(self.server).map(drop),
        }
    }
}

fn nightly(retention: &Retention) -> Schedule {
    Schedule {
        cron: "0 3 * * *".into(),
        jitter: Some("2h".into()),
        time_zone: retention.time_zone.clone(),
        ..Schedule::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(text: &str) -> Target {
        TargetSpec::parse(text.as_bytes())
            .unwrap()
            .resolve(None)
            .unwrap()
    }

    fn at(time: &str) -> Timestamp {
        format!("2027-01-{time}:00Z").parse().unwrap()
    }

    #[test]
    fn forget_follows_each_new_point_and_the_rest_their_own_schedules() {
        let target = target(
            "schedule: {cron: '0 * * * *'}\nretention: {keepLast: 1}\nverification: {schedule: {cron: '0 12 * * *'}}",
        );
        let mut done = Upkeep::default();
        let due = |done: &Upkeep, point: Option<&str>, now| {
            target
                .calendar()
                .due(done, point.map(at), at("01T08:00"), at(now))
        };
        assert_eq!(due(&done, None, "05T00:00"), []);
        assert_eq!(due(&done, Some("01T09:00"), "01T09:01"), [Chore::Forget]);
        done.record(
            Chore::Forget,
            Done {
                time: at("01T09:02"),
                succeeded: true,
                message: String::new(),
            },
        );
        assert_eq!(due(&done, Some("01T09:00"), "01T13:00"), [Chore::Verify]);
        assert_eq!(
            due(&done, Some("02T05:00"), "02T05:01"),
            [Chore::Forget, Chore::Prune, Chore::Verify]
        );
    }

    #[test]
    fn retention_needs_no_schedule_and_outlasts_a_clock_that_was_ahead() {
        let mut done = Upkeep::default();
        let ahead = Done {
            time: at("30T09:00"),
            succeeded: true,
            message: String::new(),
        };
        done.record(Chore::Forget, ahead);
        let due = |text| {
            let (point, now) = (at("01T09:00"), at("01T09:01"));
            target(text).calendar().due(&done, Some(point), point, now)
        };
        assert_eq!(due("retention: {keepLast: 1}"), [Chore::Forget]);
        assert_eq!(
            due("{retention: {keepLast: 1}, schedule: {cron: '0 * * * *', suspend: true}}"),
            []
        );
    }

    #[test]
    fn a_point_is_stale_once_two_runs_are_overdue_or_at_the_given_age() {
        let stale_at = |text| target(text).calendar().stale_at(at("01T09:01"));
        assert_eq!(
            stale_at("schedule: {cron: '0 * * * *', jitter: 0s}"),
            Some(at("01T11:30"))
        );
        let playing = "hooks: {players: [{exec: [cat, players]}]}\nschedule: {cron: '0 * * * *', jitter: 0s, whilePlaying: '* * * * *', waitForEmpty: 10m}";
        assert_eq!(stale_at(playing), Some(at("01T11:40")));
        assert_eq!(stale_at("monitor: {maxAge: 26h}"), Some(at("02T11:01")));
        assert_eq!(stale_at("name: unscheduled"), None);
    }
}
