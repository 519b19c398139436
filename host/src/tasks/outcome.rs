//! The end of a piece of work: it is recorded, and the webhook hears of it.

use jiff::Timestamp;
use savepoint_engine::capture::Backup;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points::Standing;
use savepoint_engine::{Control, upkeep};
use savepoint_hooks::Ending;
use savepoint_hooks::webhook::Webhook;
use savepoint_manifest::{Chore, CopyRecord, Done};
use savepoint_monitor::{Notice, Outlook, Work};

use crate::record::Record;

/// What to say before the failure of a resume.
pub const STILL_PAUSED: &str = "the point was saved, but the server is still paused";

/// How a piece of work has ended.
pub(crate) struct Outcome {
    /// What it was.
    pub work: Work,
    /// Whether it succeeded, and a sentence on it.
    pub done: Done,
    /// Where the server stands now, if the work has made a point.
    pub standing: Option<Standing>,
    /// How many were on at that point, if its manifest says.
    players: Option<u32>,
    /// It was stopped on request, so it does not count as the last backup.
    is_interrupted: bool,
    /// Those of the backup, beside what its standing says.
    warnings: Vec<String>,
    /// Of the copies that the work has tended.
    copies: Vec<CopyRecord>,
}

impl Outcome {
    /// A point whose server is still paused is a failure that has a standing.
    pub fn of_backup(result: &Result<Backup>) -> Self {
        let backup = match result {
            Ok(backup) => backup,
            Err(error) => return Self::failed(Work::Backup, error),
        };
        let (label, achieved) = (backup.point.label(), backup.point.achieved());
        let said = match &backup.resume_failure {
            Some(error) => Err(Error::failed(error.with_causes()).context(STILL_PAUSED)),
            None => Ok(format!("saved point {label} ({achieved})")),
        };
        Self {
            standing: Some(backup.standing.clone()),
            players: backup.point.pinned().and_then(|manifest| manifest.players),
            warnings: backup.warnings.clone(),
            ..Self::plain(
                Work::Backup,
                upkeep::done(Timestamp::now(), said.as_deref()),
            )
        }
    }

    /// `done` is what `upkeep::perform` has returned.
    pub fn of_chore(chore: Chore, done: Done) -> Self {
        Self::plain(chore.into(), done)
    }

    /// `done` is about all of the server's copies, and `copies` are the records that have changed.
    pub fn of_copies(done: Done, copies: Vec<CopyRecord>) -> Self {
        Self {
            copies,
            ..Self::plain(Work::Copy, done)
        }
    }

    /// Of work that has succeeded just now, and has made no point.
    pub fn succeeded(work: Work, message: &str) -> Self {
        Self::plain(work, upkeep::done(Timestamp::now(), Ok(message)))
    }

    /// Of work that has failed just now.
    pub fn failed(work: Work, error: &Error) -> Self {
        Self {
            is_interrupted: error.code == Code::Interrupted,
            ..Self::plain(work, upkeep::done(Timestamp::now(), Err(error)))
        }
    }

    fn plain(work: Work, done: Done) -> Self {
        Self {
            work,
            done,
            standing: None,
            players: None,
            warnings: Vec::new(),
            copies: Vec::new(),
            is_interrupted: false,
        }
    }

    /// In the word that the hook `after` is told.
    pub(super) fn ending(&self) -> Ending {
        match &self.standing {
            _ if self.is_interrupted => Ending::Interrupted,
            _ if !self.done.succeeded => Ending::Failed,
            Some(standing) if standing.suspect.is_some() => Ending::Suspect,
            _ => Ending::Succeeded,
        }
    }

    fn notice(&self, server: &str) -> Notice {
        let standing = self.standing.clone().unwrap_or_default();
        Notice {
            server: server.to_owned(),
            work: self.work,
            done: self.done.clone(),
            was_called_off: self.is_interrupted,
            outlook: Outlook {
                warnings: [standing.warnings(), self.warnings.clone()].concat(),
                suspect: standing.suspect.map(|point| point.reasons),
                last_good: standing.last_point.map(|point| point.id),
            },
        }
    }

    fn enter_in(&self, record: &mut Record) {
        for copy in &self.copies {
            copy.clone().file_in(&mut record.copies);
        }
        if let Some(chore) = self.work.chore() {
            record.upkeep.record(chore, self.done.clone());
        } else if self.work == Work::Backup && !self.is_interrupted {
            record.note_backup(self.done.clone(), self.standing.clone());
            if self.players.is_some() {
                record.players.note_point(self.players);
            }
        }
    }
}

/// Records the outcome, and tells the webhook if its `monitor.on` asks for that.
/// `note` applies a change to the server's record, wherever the caller keeps that. It is called
/// a second time to clear an alarm.
pub(crate) fn report(
    outcome: &Outcome,
    server: &str,
    webhook: Option<&Webhook>,
    mut note: impl FnMut(&mut dyn FnMut(&mut Record)),
    control: &Control,
) {
    let (notice, mut follows_trouble) = (outcome.notice(server), false);
    note(&mut |record| {
        outcome.enter_in(record);
        follows_trouble = record.alarms.is_raised_for(notice.work);
        if webhook.is_some() && !notice.is_well() && !notice.was_called_off {
            record.alarms.raise(notice.work);
        }
    });
    let is_told = webhook.is_some_and(|webhook| webhook.post(&notice, follows_trouble, control));
    // Otherwise the alarm stays, so that the next success tells of the end of the trouble.
    if is_told && follows_trouble && notice.is_well() {
        note(&mut |record| record.alarms.clear(notice.work));
    }
}
