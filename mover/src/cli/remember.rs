//! Records the outcome of a command, so that `status`, `health` and the service know of it.

use savepoint_manifest::{Chore, Done};
use savepoint_repository::Session;

use super::setup::Setup;
use crate::error::Result;
use crate::host;
use crate::points::{History, Standing};
use crate::service::{Logbook, Record};

impl Setup<'_> {
    pub fn logbook(&self) -> Result<Logbook> {
        let location = self.location().or(std::env::var("RESTIC_REPOSITORY").ok());
        let location = location.filter(|location| !location.is_empty());
        let state_dir = host::state_dir(&self.target)?;
        Ok(Logbook::new(
            &state_dir,
            &self.target.name,
            location.as_deref(),
        ))
    }

    /// Work on a second repository, named with `-r`, leaves the first one's record alone.
    pub fn note(&self, change: impl FnOnce(&mut Record)) {
        match self.global.file.as_ref().map(|_| self.logbook()) {
            Some(Ok(logbook)) if self.global.repo.is_some() && logbook.is_taken() => {}
            Some(Ok(logbook)) => logbook.note(change),
            Some(Err(error)) => tracing::warn!("the outcome is not recorded: {error}"),
            None => {}
        }
    }

    pub fn note_chore(&self, chore: Chore, done: Done) {
        self.note(|record| record.upkeep.record(chore, done));
    }

    /// After `session` has changed the points. It lists them as they were, so this opens another.
    pub fn note_standing(&self, session: &Session) -> Result<Option<Standing>> {
        let Some(owner) = self.server() else {
            return Ok(None);
        };
        let standing = History::recent(&session.repository().session()?, &owner)?.standing();
        self.note(|record| record.standing = standing.clone());
        Ok(Some(standing))
    }
}
