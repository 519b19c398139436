//! Tells from the last walk whether a save is under way, and waits for its end.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::{Globs, Holding};

use super::objection::Objection;
use crate::capture::source::{Source, bad_globs};
use crate::capture::sqlite::Database;
use crate::capture::trust::age;
use crate::control::Control;
use crate::error::Result;

/// A temporary file that has not been written for this long was left by a crash.
const ABANDONED: Duration = Duration::from_secs(10);
/// How long to wait for a temporary file that keeps being written.
const LONGEST_SAVE: Duration = Duration::from_secs(60);
const LOOK_EVERY: Duration = Duration::from_millis(10);

/// What the files said at one moment.
#[derive(Default)]
pub struct Signs {
    pub temporary: Option<String>,
    /// The file that was written last, and how long before. Databases, up to the most that can be
    /// open, are left out: they are proved whole in another way.
    newest: Option<(Duration, String)>,
}

impl Signs {
    pub fn read(sources: &[Source], holding: &Holding, at: Timestamp) -> Result<Self> {
        let temporary = Globs::new(&holding.temporary).map_err(bad_globs)?;
        let databases = Vec::from_iter(Database::each(sources).take(Database::MOST_OPEN));
        let mut signs = Self::default();
        let horizon = ABANDONED.max(holding.settle);
        for source in sources {
            source.tree.walk(&mut PathBuf::new(), &mut |path, file| {
                let quiet = Duration::try_from(age(file.stat.ctime, at)).unwrap_or_default();
                if quiet >= horizon || !file.is_kept_file() {
                    return;
                }
                let label = source.label(path);
                let is_aside =
                    || (path.parent()).is_some_and(|folder| source.volatile.matches(folder, true));
                if temporary.matches(path, false) && !is_aside() {
                    signs.temporary = Some(label);
                } else if signs
                    .newest
                    .as_ref()
                    .is_none_or(|(least, _)| quiet < *least)
                    && !source.volatile.matches(path, false)
                    && databases.iter().all(|one| one.ending_of(&label).is_none())
                {
                    signs.newest = Some((quiet, label));
                }
            });
        }
        Ok(signs)
    }

    /// `None` if no save seems under way, and the files have been quiet for `wanted`.
    pub fn objection(&self, wanted: Duration) -> Option<Objection> {
        let recent = self.newest.clone().filter(|(quiet, _)| *quiet < wanted);
        let temporary = self.temporary.clone().map(Objection::Temporary);
        temporary.or(recent.map(|(_, label)| Objection::Recent(label)))
    }
}

/// Returns the quiet that it has settled for, or `None` if a temporary file never went away.
/// `since` is when the first try began.
pub fn wait(
    sources: &mut [Source],
    holding: &Holding,
    since: Instant,
    control: &Control,
) -> Result<Option<Duration>> {
    loop {
        for source in sources.iter_mut() {
            source.refresh(false, control)?;
        }
        let wanted = demand(holding.settle, since.elapsed());
        let signs = Signs::read(sources, holding, Timestamp::now())?;
        let lacking = match signs.objection(wanted) {
            None => return Ok(Some(wanted)),
            Some(Objection::Temporary(_)) if since.elapsed() > LONGEST_SAVE => return Ok(None),
            // The longer a save lasts, the less a moment more matters.
            Some(Objection::Temporary(_)) => Some(since.elapsed() / 10),
            Some(_) => signs.newest.map(|(quiet, _)| wanted.saturating_sub(quiet)),
        };
        std::thread::sleep(
            lacking
                .unwrap_or_default()
                .clamp(LOOK_EVERY, 100 * LOOK_EVERY),
        );
    }
}

/// A game that is never quiet for `settle` is taken in the longest gap that it does leave.
fn demand(settle: Duration, waited: Duration) -> Duration {
    match waited.div_duration_f64(2 * settle) as u32 {
        halvings @ 0..5 => settle / (1 << halvings),
        _ => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn less_quiet_is_asked_for_the_longer_it_takes_and_at_last_none() {
        let asked =
            |waited| demand(Duration::from_secs(1), Duration::from_secs(waited)).as_millis();
        assert_eq!(
            [0, 1, 2, 9, 10, 9999].map(asked),
            [1000, 1000, 500, 62, 0, 0]
        );
    }
}
