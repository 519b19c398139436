//! Tries each hold until one catches the game between two saves.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::{Databases, Held, Hold, Holding};

use super::objection::{BUDGET, Objection};
use super::settle::{self, Signs};
use crate::capture::cut::Cut;
use crate::capture::inspect::Inspector;
use crate::capture::read::Pass;
use crate::capture::source::{Source, label};
use crate::capture::trust::was_quiet;
use crate::error::{Error, Result};
use crate::server::Server;
use crate::tree::Entry;

pub struct Tries<'a> {
    pub server: &'a dyn Server,
    pub holding: &'a Holding,
    /// Somebody else has frozen the server already.
    pub is_frozen: bool,
    /// Without waits, so that it takes one round at a time.
    pub cut: Cut<'a>,
    pub inspector: &'a Inspector<'a>,
}

/// What has come of all tries.
#[derive(Default)]
pub struct Caught {
    /// The instant that the cut is of, if it is of one.
    pub at: Option<Timestamp>,
    /// The hold that was in force then.
    pub by: Option<Hold>,
    /// What was wrong with the last try.
    pub objection: Option<Objection>,
    pub databases: Databases,
    pub held: Held,
    pub paused: Duration,
    pub resume_failure: Option<Error>,
}

impl Tries<'_> {
    pub fn run(&self, holds: &[Hold], sources: &mut [Source]) -> Result<Caught> {
        let (since, mut caught) = (Instant::now(), Caught::default());
        for hold in holds {
            let mut spent = 0;
            while let Some(cost) = self.try_once(*hold, sources, since, &mut caught)? {
                spent += cost;
                if spent >= BUDGET {
                    break;
                }
            }
            if caught.at.is_some() || caught.resume_failure.is_some() {
                break;
            }
        }
        caught.held.settled = caught.objection.is_none();
        Ok(caught)
    }

    /// Returns what the try has cost, if another one might do better.
    fn try_once(
        &self,
        hold: Hold,
        sources: &mut [Source],
        since: Instant,
        caught: &mut Caught,
    ) -> Result<Option<u32>> {
        let wanted = settle::wait(sources, self.holding, since, self.cut.pass.control)?;
        self.catch_up(sources)?;
        let tried = self.once(hold, sources)?;
        caught.held.tries += 1;
        caught.held.longest_ms =
            (caught.held.longest_ms).max(tried.lasted.as_micros().div_ceil(1000) as u64);
        caught.paused += tried.lasted;
        caught.resume_failure = tried.resume_failure;
        let (objection, remark) = match tried.taken {
            Err(objection) => (Some(objection), None),
            Ok(databases) => {
                caught.databases = databases;
                let signs = Signs::read(sources, self.holding, tried.at)?;
                let objection = match wanted.and_then(|wanted| signs.objection(wanted)) {
                    None => self.find_broken(sources)?,
                    sign => sign,
                };
                (objection, signs.objection(self.holding.settle))
            }
        };
        let is_instant = objection.as_ref().is_none_or(Objection::is_tolerable);
        caught.at = is_instant.then_some(tried.at);
        caught.by = tried.was_held.then_some(hold);
        let cost = objection.as_ref().map(Objection::cost);
        objection.iter().for_each(|why| tracing::debug!("{why}"));
        caught.objection = objection.or(remark);
        Ok(cost.filter(|_| caught.resume_failure.is_none()))
    }

    fn find_broken(&self, sources: &[Source]) -> Result<Option<Objection>> {
        let broken = self.inspector.inspect(sources)?.broken;
        Ok((broken.first()).map(|file| Objection::Broken(label(&file.volume, &file.path))))
    }

    /// A file that has come to rest is synced and copied now, so that the hold can trust its stat.
    fn catch_up(&self, sources: &mut [Source]) -> Result<()> {
        let (mut cut, now) = (self.cut, Timestamp::now());
        cut.pass = Pass::under(cut.pass.control);
        cut.spool.inspect(|spool| spool.sweep(sources));
        for source in sources {
            let (volatile, has_reliable_times) = (
                source.volatile.clone(),
                source.file_system.has_reliable_times(),
            );
            let is_due = |path: &Path, file: &Entry| {
                file.is_in_doubt()
                    && (has_reliable_times || file.is_unread())
                    && was_quiet(file.stat.ctime, now)
                    && !volatile.matches(path, false)
            };
            cut.copy_files(source, is_due, |_| None)?;
        }
        Ok(())
    }
}
