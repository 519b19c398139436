//! One server's record and webhook, as the service keeps them while the target changes.

use std::sync::Arc;

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::points::Standing;
use savepoint_hooks::webhook::Webhook;
use savepoint_manifest::printable;

use crate::record::{Logbook, Record};
use crate::target::HostTarget;
use crate::tasks::outcome::{self, Outcome};

pub struct Diary {
    /// The last version of the target that could be used.
    pub loaded: Arc<HostTarget>,
    pub record: Record,
    pub logbook: Logbook,
    /// False while the record cannot be written, so that the one in memory is the newer.
    is_saved: bool,
    webhook: Option<Webhook>,
}

impl Diary {
    /// Writes nothing yet.
    pub fn open(loaded: Arc<HostTarget>) -> Result<Self> {
        let logbook = loaded.logbook()?;
        Ok(Self {
            record: (logbook.read()).unwrap_or_else(|| Record::new(Timestamp::now())),
            webhook: Webhook::of(loaded.target.monitor.as_ref()).ok().flatten(),
            loaded,
            logbook,
            is_saved: true,
        })
    }

    /// Returns whether the record has moved, so that its points may no longer be the right ones.
    /// Each list of volumes has its own state folder, and that is where `health` looks.
    pub fn follow(&mut self, loaded: Arc<HostTarget>) -> bool {
        self.loaded = loaded;
        let logbook = self.loaded.logbook().ok();
        let Some(logbook) = logbook.filter(|new| !new.is_the_same_as(&self.logbook)) else {
            return false;
        };
        if !logbook.is_about_this(&self.record) {
            self.record = Record::new(Timestamp::now());
        }
        (self.logbook, self.is_saved) = (logbook, false);
        self.note(|_| {});
        true
    }

    /// A command run by hand may have added to the record.
    pub fn read_again(&mut self) {
        if let Some(record) = self.logbook.read().filter(|_| self.is_saved) {
            self.record = record;
        }
    }

    /// Logs the outcome, records it after `also`, and tells the webhook.
    pub fn report(&mut self, outcome: &Outcome, also: impl Fn(&mut Record), control: &Control) {
        let (work, message) = (outcome.work, printable(&outcome.done.message));
        match outcome.done.succeeded {
            true => tracing::info!("{work}: {message}"),
            false => tracing::error!("{work} failed: {message}"),
        }
        outcome.standing.iter().for_each(Standing::warn);
        let loaded = Arc::clone(&self.loaded);
        let webhook = Webhook::of(loaded.target.monitor.as_ref()).unwrap_or_else(|error| {
            tracing::warn!("the webhook stays as it was: {error}");
            self.webhook.take()
        });
        let mut also = Some(also);
        let note = |change: &mut dyn FnMut(&mut Record)| {
            self.note(|record| {
                also.take().inspect(|also| also(record));
                change(record);
            })
        };
        outcome::report(
            outcome,
            &loaded.target.name,
            webhook.as_ref(),
            note,
            control,
        );
        self.webhook = webhook;
    }

    pub fn note(&mut self, change: impl FnOnce(&mut Record)) {
        if let Err(error) = self.write(change) {
            tracing::warn!("{error}");
        }
    }

    /// Starts from the record on disk.
    pub fn write(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
        let (record, saved) = self.logbook.update(|stored| {
            let stored = stored.filter(|_| self.is_saved);
            let mut record = stored.unwrap_or_else(|| self.record.clone());
            record.only_by_hand = false;
            change(&mut record);
            record
        });
        (self.record, self.is_saved) = (record, saved.is_ok());
        saved
    }
}
