//! One freeze or lock around a cut.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::{Databases, Hold};

use super::objection::Objection;
use super::tries::Tries;
use crate::capture::cut::{Cut, Regard};
use crate::capture::lengths::trim;
use crate::capture::pause::worse;
use crate::capture::source::Source;
use crate::capture::sqlite::{Database, Locks};
use crate::capture::threads::{in_scope, pool_unless_in_one};
use crate::capture::trust::age;
use crate::error::{Code, Error, Result};
use crate::server::Debt;

/// Rounds of the cut under one hold: one to copy, one to find no change, and one to spare.
const ROUNDS: usize = 3;
/// A game may keep a database's write lock for good. One that it has not written for this long is
/// not worth another try.
const IDLE_WRITER: jiff::SignedDuration = jiff::SignedDuration::from_secs(2);

/// What a cut of one instant found of the databases, or why the cut is not of one instant.
pub type Taken = std::result::Result<Databases, Objection>;

pub struct Try {
    pub taken: Taken,
    /// When the hold began.
    pub at: Timestamp,
    pub lasted: Duration,
    /// False if there was nothing to lock.
    pub was_held: bool,
    /// The cut may be good, but the server is still frozen.
    pub resume_failure: Option<Error>,
}

impl Tries<'_> {
    pub(super) fn once(&self, hold: Hold, sources: &mut [Source]) -> Result<Try> {
        let (server, limit) = (self.server, self.holding.max_freeze);
        match hold {
            // Somebody else has frozen it, so we neither freeze nor thaw it.
            Hold::Freeze if self.is_frozen => {
                let (at, taken) = (Timestamp::now(), take(&self.cut, sources, None)?);
                Ok(Try::without_pause(at, taken))
            }
            Hold::Freeze => {
                if let Err(error) = server.record_debt(Debt::Thaw) {
                    return Err(worse(error, server.pay_debt().err()));
                }
                let freeze = |deadline| server.freeze(deadline);
                self.between(freeze, sources, None, || server.pay_debt())
            }
            Hold::Lock => {
                // Any further ones must hold still by themselves, like those that may not be locked.
                let lockable = Database::each(sources).filter(|it| it.is_lockable(self.holding));
                let databases = Vec::from_iter(lockable.take(Database::MOST_OPEN));
                if databases.is_empty() {
                    let (at, taken) = (Timestamp::now(), take(&self.cut, sources, None)?);
                    return Ok(Try {
                        was_held: false,
                        ..Try::without_pause(at, taken)
                    });
                }
                let locks = match Locks::take(&databases, sources, Instant::now() + limit) {
                    Ok(locks) => locks,
                    Err(busy) => {
                        let why = format!("the game never let go of {}", busy.label);
                        return Ok(Try::without_pause(
                            Timestamp::now(),
                            Err(Objection::NotHeld(why)),
                        ));
                    }
                };
                let release = || {
                    locks.release();
                    Ok(())
                };
                let locked = |_| self.cut.pass.control.step("sqlite.locked");
                self.between(locked, sources, Some(&locks), release)
            }
        }
    }

    /// The cut has its own thread, so that nothing can hold up the release. One that is too slow is
    /// let finish, which leaves less for the next.
    fn between(
        &self,
        begin: impl FnOnce(Instant) -> Result<()>,
        sources: &mut [Source],
        locks: Option<&Locks>,
        release: impl FnOnce() -> Result<()>,
    ) -> Result<Try> {
        let (own_pool, started, cut) = (pool_unless_in_one(), Instant::now(), &self.cut);
        let deadline = started + self.holding.max_freeze;
        let (begun, at) = (
            own_pool.and_then(|pool| begin(deadline).map(|()| pool)),
            Timestamp::now(),
        );
        let (sender, receiver) = mpsc::channel();
        let pool = begun.as_ref().ok().and_then(Option::as_ref);
        let (in_time, resume_failure, lasted) = in_scope(pool, |scope| {
            let in_time = begun.is_ok().then(|| {
                scope.spawn(move |_| drop(sender.send(take(cut, sources, locks))));
                receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            });
            (in_time, release().err(), started.elapsed())
        });
        let taken = match (begun, in_time) {
            (Err(error), _) if error.code == Code::Failed => {
                Ok(Err(Objection::NotHeld(error.to_string())))
            }
            (Err(error), _) => Err(error),
            (_, Some(Ok(taken))) => taken,
            _ => receiver
                .try_iter()
                .try_for_each(|late| late.map(drop))
                .map(|()| Err(Objection::TooLong)),
        };
        match taken {
            Ok(taken) => Ok(Try {
                taken,
                at,
                lasted,
                was_held: true,
                resume_failure,
            }),
            Err(error) => Err(worse(error, resume_failure)),
        }
    }
}

impl Try {
    /// A try for which we did not hold the game up ourselves.
    fn without_pause(at: Timestamp, taken: Taken) -> Self {
        Self {
            taken,
            at,
            lasted: Duration::ZERO,
            was_held: true,
            resume_failure: None,
        }
    }
}

/// Cuts in rounds. The copy shows the start of the round that finds nothing changed.
fn take(cut: &Cut, sources: &mut [Source], locks: Option<&Locks>) -> Result<Taken> {
    let mut changing = Vec::new();
    for round in 0..ROUNDS {
        let Some(committed) = locks.map_or(Some(Vec::new()), Locks::committed) else {
            return Ok(Err(Objection::NotHeld(
                "a database's WAL could not be read".into(),
            )));
        };
        changing = cut.take_regarding(sources, &|label| match locks {
            // What we have from before the lock must be compared once.
            Some(locks) if round == 0 => locks.regard(label).thorough(),
            Some(locks) => locks.regard(label),
            None => Regard::Content,
        })?;
        if changing.is_empty() {
            return Ok(match trim(cut, sources, &committed)? {
                Some(label) => Err(Objection::Changing(vec![label])),
                None => judge_databases(sources),
            });
        }
    }
    Ok(Err(Objection::Changing(changing)))
}

fn judge_databases(sources: &[Source]) -> Taken {
    let mut report = Databases::default();
    for database in Database::each(sources) {
        if database.lacks_log {
            report.unproved.push(database.label);
        } else if !database.is_exposed() {
            report.whole += 1;
        } else if age(database.written, Timestamp::now()) > IDLE_WRITER {
            report.unproved.push(database.label);
        } else {
            return Err(Objection::Exposed(database.label));
        }
    }
    Ok(report)
}
