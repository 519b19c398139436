//! Brings the volumes to one moment of a running server, by the gentlest means that works.
//!
//! An idle server needs none. Otherwise its hooks come first, then a hold, and if neither gives one
//! instant, at least each database is made whole.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use savepoint_manifest::{
    Approach, Changed, Consistency, Globs, Hold, Holding, Level, Preparation, printable,
};

use super::cut::{BRIEF, Cut};
use super::hold::{Caught, Signs, Tries};
use super::inspect::Inspector;
use super::lengths::cut_listed;
use super::outcome::Outcome;
use super::pause::{Pause, Terms, worse};
use super::source::{Source, bad_globs};
use super::sqlite::prove_all;
use super::trust::{MARGIN, age};
use crate::control::Control;
use crate::disk::FileSystem;
use crate::error::{Code, Error, Result};
use crate::subject::Subject;

/// How often a game is quiesced if it writes an `unpaused` file after its save. It writes those every
/// few minutes, so a second try nearly always succeeds.
const QUIESCES: usize = 3;
/// How many more rounds a cut gets, to find a gap between two writes of `unpaused` files.
const QUICK_ROUNDS: usize = 100;

pub struct Moment<'a> {
    pub subject: &'a Subject<'a>,
    /// Without waits, so that it takes one round at a time.
    pub cut: Cut<'a>,
    pub inspector: &'a Inspector<'a>,
}

impl Moment<'_> {
    /// `inherited` is the level that the files have if they are still as the live pass read them.
    /// Fails unless the policy is met.
    pub fn find(
        &self,
        mut pause: Pause,
        sources: &mut [Source],
        inherited: Option<Level>,
    ) -> Result<Outcome> {
        let policy = self.subject.target.consistency;
        if let Some(level) = inherited
            && pause.is_felt()?
            && self.cut.take(sources)?.is_empty()
        {
            return Ok(Outcome::new(Consistency::new(
                policy,
                level,
                Preparation::Unchanged,
            )));
        }
        if pause.can_flush_ahead()? {
            self.flush_ahead(sources)?;
        }
        let mut outcome = self.by_hooks(&mut pause, sources)?;
        let mut improve = || {
            let is_live = !matches!(outcome.approach, Approach::Stop | Approach::AlreadyStopped);
            let is_lacking = outcome.consistency.achieved == Level::BestEffort && is_live;
            if is_lacking && outcome.resume_failure.is_none() && !pause.holds.is_empty() {
                self.by_hold(&pause, sources, &mut outcome)?;
            }
            if outcome.consistency.achieved == Level::BestEffort && !policy.is_strict() {
                outcome.consistency.databases =
                    prove_all(&self.cut, sources, &outcome.changing, self.holding())?;
            }
            if let Some(databases) = &mut outcome.consistency.databases {
                for database in databases.unproved.iter().map(|label| printable(label)) {
                    tracing::warn!(
                        "the copy of {database} may be torn or incomplete; see \"SQLite\" in docs/live.md"
                    );
                }
                databases.unproved.truncate(Changed::MAX_PATHS);
            }
            Ok::<_, Error>(())
        };
        match improve() {
            Ok(()) => outcome.meeting_the_policy(),
            Err(error) => Err(worse(error, outcome.resume_failure)),
        }
    }

    /// Has the game write most of its save now, so that the one inside the pause has little to do.
    fn flush_ahead(&self, sources: &mut [Source]) -> Result<()> {
        let control = self.cut.pass.control;
        match self.subject.server.flush() {
            // Nothing rests on it, and `quiesce` is about to ask again.
            Err(error) if error.code == Code::Failed && control.check().is_ok() => {
                tracing::warn!("the game did not save ahead of the pause: {error}")
            }
            other => drop(other?),
        }
        // After this, the cut can trust the stats of what is read now.
        std::thread::sleep(MARGIN.unsigned_abs());
        self.cut.sink.catch_up(sources, control)
    }

    fn holding(&self) -> &Holding {
        &self.subject.target.holding
    }

    fn by_hooks(&self, pause: &mut Pause, sources: &mut [Source]) -> Result<Outcome> {
        let unpaused = Globs::new(&self.holding().unpaused).map_err(bad_globs)?;
        let (mut tries, mut earlier_ms) = (1, 0);
        loop {
            let mut outcome = pause
                .attempt(|control, terms| self.under_pause(sources, &unpaused, control, terms))?;
            outcome.consistency.pause_ms += earlier_ms;
            let saved_at = outcome
                .saved_at
                .filter(|_| outcome.consistency.achieved == Level::ApplicationConsistent);
            let Some(late) = saved_at.and_then(|at| written_after(at, sources, &unpaused)) else {
                return Ok(outcome);
            };
            if tries == QUIESCES || outcome.resume_failure.is_some() {
                outcome.consistency.achieved = Level::CrashConsistent;
                outcome.consistency.reason = Some(format!("the game wrote {late} after its save"));
                outcome.remedy = "keep the game from writing it so often";
                return Ok(outcome);
            }
            (tries, earlier_ms) = (tries + 1, outcome.consistency.pause_ms);
        }
    }

    fn under_pause(
        &self,
        sources: &mut [Source],
        unpaused: &Globs,
        control: &Control,
        terms: Terms,
    ) -> Result<Vec<String>> {
        let mut cut = self.cut;
        (cut.pass.control, cut.waits) = (control, terms.waits);
        let mut changing = match terms.listed {
            [] => cut.take(sources)?,
            listed => cut_listed(&cut, sources, listed)?,
        };
        let is_unpaused = |label: &String| {
            label
                .split_once('/')
                .is_some_and(|(_, path)| unpaused.matches(path, false))
        };
        cut.waits = &[];
        for _ in 0..QUICK_ROUNDS {
            if changing.is_empty() || !changing.iter().all(is_unpaused) || !terms.listed.is_empty()
            {
                break;
            }
            changing = cut.take(sources)?;
            // Such a file is missing for a moment while its temporary one takes its place.
            let temporary = Signs::read(sources, self.holding(), Timestamp::now())?.temporary;
            changing.extend(temporary.filter(is_unpaused));
            std::thread::sleep(Duration::from_millis(changing.len().min(1) as u64));
        }
        self.cut.pass.control.step("capture.cut")?;
        Ok(changing)
    }

    fn by_hold(&self, pause: &Pause, sources: &mut [Source], outcome: &mut Outcome) -> Result<()> {
        let tries = Tries {
            server: self.subject.server,
            holding: self.holding(),
            is_frozen: pause.is_frozen,
            cut: self.cut,
            inspector: self.inspector,
        };
        let Caught {
            at,
            by,
            objection,
            databases,
            mut held,
            paused,
            resume_failure,
        } = tries.run(&pause.holds, sources)?;
        outcome.resume_failure = resume_failure;
        let consistency = &mut outcome.consistency;
        consistency.pause_ms += paused.as_micros().div_ceil(1000) as u64;
        consistency.reason = objection.as_ref().map(ToString::to_string);
        if let Some(at) = at {
            held.flushed = outcome.saved_at.is_some();
            consistency.held = Some(held);
            consistency.achieved = Level::CrashConsistent;
            consistency.preparation = match by {
                Some(Hold::Lock) => Preparation::Locked,
                Some(Hold::Freeze) => Preparation::Frozen,
                None => consistency.preparation,
            };
            consistency.databases = Some(databases).filter(|found| *found != Default::default());
            (outcome.at, outcome.changing) = (at, Vec::new());
        } else {
            outcome.remedy = objection.map_or(outcome.remedy, |why| why.remedy());
            outcome.changing = Cut {
                waits: BRIEF,
                ..self.cut
            }
            .take(sources)?;
            outcome.at = Timestamp::now();
        }
        consistency.changed_during_copy = Changed::new(outcome.changing.clone());
        self.cut.pass.control.step("capture.cut")
    }
}

/// An `unpaused` file that was written after `at`. Network shares are left out, since their times go
/// by another machine's clock.
fn written_after(at: Timestamp, sources: &[Source], unpaused: &Globs) -> Option<String> {
    let is_shared = |source: &&Source| {
        matches!(
            source.file_system,
            FileSystem::Fuse | FileSystem::NineP | FileSystem::Other
        )
    };
    let mut late = None;
    for source in sources.iter().filter(|source| !is_shared(source)) {
        source.tree.walk(&mut PathBuf::new(), &mut |path, file| {
            if file.data().is_some()
                && age(file.stat.ctime, at).is_negative()
                && unpaused.matches(path, false)
                && !source.volatile.matches(path, false)
            {
                late = Some(source.label(path));
            }
        });
    }
    late
}
