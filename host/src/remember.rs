//! Records the outcome of a command, so that `status`, `health` and the service know of it.

use savepoint_engine::error::Result;
use savepoint_engine::points::{History, Standing};
use savepoint_manifest::{Chore, Done};
use savepoint_repository::Session;

use crate::record::{Logbook, Record};
use crate::server;
use crate::target::HostTarget;

impl HostTarget {
    /// Where the record of this server and repository is kept.
    pub(crate) fn logbook(&self) -> Result<Logbook> {
        let location = self
            .location()
            .or(self.settings.credentials.repository.clone());
        let location = location.filter(|location| !location.is_empty());
        let state_dir = server::state_dir(&self.target)?;
        Ok(Logbook::new(
            &state_dir,
            &self.target.name,
            location.as_deref(),
        ))
    }

    /// Work on a second repository, named with `-r` or `--copy`, leaves the first one's record alone. So does
    /// a look at the past, which says nothing of the present.
    pub(crate) fn note(&self, change: impl FnOnce(&mut Record)) {
        let is_past = self.settings.credentials.storage.as_of().is_some();
        let is_about_main = self.settings.has_target() && self.settings.copy.is_none() && !is_past;
        match is_about_main.then(|| self.logbook()) {
            Some(Ok(logbook)) if self.settings.repository.is_some() && logbook.is_taken() => {}
            Some(Ok(logbook)) => logbook.note(change),
            Some(Err(error)) => tracing::warn!("the outcome is not recorded: {error}"),
            None => {}
        }
    }

    pub(crate) fn note_chore(&self, chore: Chore, done: Done) {
        self.note(|record| record.upkeep.record(chore, done));
    }

    /// Records where the server stands after `session` has changed its points.
    pub(crate) fn note_standing(&self, session: &Session) -> Result<Option<Standing>> {
        let Some(owner) = self.server() else {
            return Ok(None);
        };
        let standing = History::afresh(session, &owner)?.standing();
        self.note(|record| record.standing = standing.clone());
        Ok(Some(standing))
    }
}
