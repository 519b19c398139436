//! What the players mean for a schedule: `whilePlaying` and `waitForEmpty`. The operator and
//! `savepoint run` both go by this.
//!
//! A scheduler keeps a [`Lookout`], which says when a run is due and on which [`Terms`]. Whoever
//! can count the players then gets a [`Ruling`] from those.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Hooks, Problem, Schedule, Timetable, duration, is_in_future};

/// How often a run that waits for an empty server looks at it, within the bounds of its [`Pace`].
const LOOKS_PER_WAIT: u32 = 30;

/// The least and the most time between two looks of a run that waits.
pub type Pace = (Duration, Duration);

/// A schedule's two keys, ready to be asked. A suspended schedule has neither.
#[derive(Clone, Debug, Default)]
pub struct PlayRules {
    while_playing: Option<Timetable>,
    wait_for_empty: Option<Duration>,
}

/// What a scheduler remembers of the players.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Lookout {
    /// When a scheduled run last began, even one that made no point.
    pub last_look: Option<Timestamp>,
    /// Players were on at the last point or since, so `whilePlaying` makes one more.
    pub has_unsaved_play: bool,
    /// A run is unfinished, and does not stop a server with players on before this time.
    pub wait_until: Option<Timestamp>,
}

/// The conditions of one scheduled run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Terms {
    /// It makes no point of an empty server.
    pub if_playing: bool,
    /// Until then, it stops only an empty server.
    pub wait_until: Option<Timestamp>,
}

/// What becomes of a scheduled run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ruling {
    BackUp,
    /// Nobody has played, so the run is over.
    Skip,
    /// It would stop the server on its players, so it looks again later.
    Wait,
}

impl Schedule {
    /// `seed` is that of [`Schedule::timetable`].
    pub fn play_rules(&self, seed: &str) -> Result<PlayRules, Problem> {
        let while_playing = self.while_playing.clone().map(|cron| {
            let faster = Schedule {
                cron,
                ..self.clone()
            };
            let timetable = faster.timetable(seed);
            timetable.map_err(|problem| problem.within("whilePlaying"))
        });
        let wait_for_empty = (self.wait_for_empty.as_deref())
            .map(|text| duration(text).map_err(|problem| problem.within("waitForEmpty")));
        Ok(PlayRules {
            while_playing: while_playing.transpose()?.filter(|_| !self.suspend),
            wait_for_empty: wait_for_empty.transpose()?.filter(|_| !self.suspend),
        })
    }

    /// The first of its keys that depend on the players.
    pub(crate) fn key_for_players(&self) -> Option<&'static str> {
        let while_playing = self.while_playing.as_ref().map(|_| "whilePlaying");
        while_playing.or(self.wait_for_empty.as_ref().map(|_| "waitForEmpty"))
    }

    pub(crate) fn check_hooks(&self, hooks: &Hooks) -> Option<Problem> {
        let key = self
            .key_for_players()
            .filter(|_| hooks.players.is_empty())?;
        Some(Problem::error(
            "bad-schedule",
            format!("schedule.{key} needs to know who is on, but there is no `players` hook"),
            format!("add hooks.players, or a profile that has it, or remove {key}"),
        ))
    }
}

impl PlayRules {
    /// Whether the schedule goes by the clock alone.
    pub fn is_empty(&self) -> bool {
        self.while_playing.is_none() && self.wait_for_empty.is_none()
    }

    pub(crate) fn wait_for_empty(&self) -> Option<Duration> {
        self.wait_for_empty
    }
}

impl Lookout {
    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }

    /// When `whilePlaying`, or a run that waits, is next due. That may be past. `since` stands in
    /// for the last look if there has been none.
    pub fn next_look(
        &self,
        rules: &PlayRules,
        (least, most): Pace,
        since: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let last = self.last_look.unwrap_or(since);
        let Some(until) = self.wait_until else {
            let timetable = rules.while_playing.as_ref()?;
            return timetable.due(last, now).or(timetable.next_after(last));
        };
        // A clock that was once far ahead must not hold the run until it has caught up.
        if is_in_future(last, now) {
            return Some(now);
        }
        let gap = rules.wait_for_empty.unwrap_or_default() / LOOKS_PER_WAIT;
        let next = last.checked_add(gap.min(most)).ok()?.min(until);
        Some(next.max(last.checked_add(least).ok()?))
    }

    /// Notes that a run begins, or looks again. `is_regular` says that `cron` asks for it.
    /// A run that comes due during a wait joins it, and does not move its end.
    pub fn begin(&mut self, rules: &PlayRules, is_regular: bool, now: Timestamp) -> Terms {
        let is_owed = is_regular || self.has_unsaved_play || self.wait_until.is_some();
        let longest = (rules.wait_for_empty).and_then(|wait| now.checked_add(wait).ok());
        let until = longest.map(|longest| self.wait_until.unwrap_or(longest).min(longest));
        self.wait_until = until.filter(|until| *until > now);
        self.last_look = Some(now);
        Terms {
            if_playing: !is_owed,
            wait_until: self.wait_until,
        }
    }

    /// Players who cannot be counted may be on.
    pub fn note_look(&mut self, players: Option<u32>) {
        self.has_unsaved_play |= players != Some(0);
    }

    /// Only a point of an empty server holds all that was played.
    pub fn note_point(&mut self, players: Option<u32>) {
        self.has_unsaved_play = players != Some(0);
    }
}

impl Terms {
    /// Players who cannot be counted may be on, so they are both backed up and waited for.
    pub fn rule(
        self,
        players: Option<u32>,
        would_stop: impl FnOnce() -> bool,
        now: Timestamp,
    ) -> Ruling {
        let may_wait = self.wait_until.is_some_and(|until| now < until);
        match players {
            Some(0) if self.if_playing => Ruling::Skip,
            Some(0) => Ruling::BackUp,
            _ if may_wait && would_stop() => Ruling::Wait,
            _ => Ruling::BackUp,
        }
    }
}

#[cfg(test)]
mod tests;
