//! `savepoint run`

use std::net::TcpListener;
use std::time::Duration;

use jiff::Timestamp;
use savepoint_manifest::{Chore, printable};
use savepoint_monitor::{Work, http, routes};

use crate::health::OnHost;
use crate::settings::Settings;
use crate::target::HostTarget;
use crate::tasks::outcome::{self, Outcome};
use crate::tasks::{backup, recover};
use savepoint_engine::Control;
use savepoint_hooks::webhook::Webhook;

use crate::record::{Logbook, Record};
use savepoint_engine::access;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points;
use savepoint_engine::points::{History, Standing};
use savepoint_engine::upkeep;

const TICK: Duration = Duration::from_millis(500);

struct Service<'a> {
    settings: &'a Settings,
    control: &'a Control,
    loaded: HostTarget,
    may_create: bool,
    logbook: Logbook,
    record: Record,
    /// False while the record cannot be written, so that the one in memory is the newer.
    is_saved: bool,
    webhook: Option<Webhook>,
}

/// Follows the schedule until it is cancelled. Metrics are served on `listener`.
pub fn run(
    settings: &Settings,
    may_create: bool,
    listener: Option<TcpListener>,
    control: &Control,
) -> Result<Record> {
    let loaded = HostTarget::load(settings)?;
    let schedule =
        loaded.target.schedule.as_ref().ok_or_else(|| {
            Error::new(Code::Usage, "`run` needs a target file with a `schedule`")
        })?;
    tracing::info!("backing up {} at {}", loaded.target.name, schedule.cron);
    let logbook = loaded.logbook()?;
    if let Some((listener, file)) = listener.zip(settings.file.clone()) {
        let (settings, control) = (settings.clone(), control.clone());
        // Read for each request, since the service follows edits to the target.
        let health = move || {
            OnHost::new(&file, &HostTarget::load(&settings).ok()?, &control)
                .ok()?
                .as_recorded()
        };
        http::serve(listener, move |request| {
            routes(request.path, || Some(vec![health()?]))
        });
    }
    let mut service = Service {
        settings,
        control,
        webhook: Webhook::of(loaded.target.monitor.as_ref())?,
        loaded,
        may_create,
        record: logbook
            .read()
            .unwrap_or_else(|| Record::new(Timestamp::now())),
        is_saved: true,
        logbook,
    };
    service.start()?;
    while !control.is_cancelled() {
        service.tick();
        std::thread::sleep(TICK);
    }
    Ok(service.record)
}

impl Service<'_> {
    /// Only a mistake in the set-up ends the service. Storage or a server that is down may come back.
    fn start(&mut self) -> Result<()> {
        if let Err(error) = recover::recover(&self.loaded, self.control) {
            self.report(&Outcome::failed(Work::Recover, &error), |_| {});
        }
        self.loaded.access(false)?;
        match self.consult_repository() {
            Err(error) if matches!(error.code, Code::WrongPassword | Code::Usage) => {
                return Err(error);
            }
            Err(error) => self.report(&Outcome::failed(Work::Start, &error), |_| {}),
            Ok(()) => {}
        }
        self.write(|_| {})
    }

    /// The repository, not the record, says which points there are.
    fn consult_repository(&mut self) -> Result<()> {
        let had_points = self.record.standing.newest().is_some();
        let session = access::open(
            &self.loaded.access(self.may_create())?,
            self.may_create(),
            self.control,
        )?;
        let owner = self.loaded.owner();
        let standing = History::recent(&session, &owner)?.standing();
        standing.warn();
        let has_points = standing.newest().is_some();
        self.note(|record| record.standing = standing);
        match had_points || has_points {
            // It fails if the points are gone, or if the newest cannot be told.
            true => points::find(&session, "latest", Some(&owner)).map(drop),
            false => Ok(()),
        }
    }

    /// A repository that has had points and is missing now is not mounted, and must not be made anew.
    fn may_create(&self) -> bool {
        self.may_create && self.record.standing.newest().is_none()
    }

    /// The chores get their turn even if the next backup is due already.
    fn tick(&mut self) {
        self.follow_target();
        if self.is_backup_due() {
            self.back_up();
        }
        for chore in self.due_chores() {
            if self.control.is_cancelled() {
                return;
            }
            // The target as it is now decides what is forgotten. While it is broken, only backups
            // are tried, and their failures say why.
            if self.follow_target() && self.due_chores().contains(&chore) {
                self.perform(chore);
            }
        }
    }

    /// Returns whether the target file could be read.
    fn follow_target(&mut self) -> bool {
        let is_current = HostTarget::load(self.settings)
            .map(|loaded| self.loaded = loaded)
            .is_ok();
        // Each list of volumes has its own state folder, and that is where `health` looks.
        if let Ok(logbook) = self.loaded.logbook()
            && !logbook.is_the_same_as(&self.logbook)
        {
            if !logbook.is_about_this(&self.record) {
                self.record = Record::new(Timestamp::now());
            }
            (self.logbook, self.is_saved) = (logbook, false);
            self.note(|_| {});
            if let Err(error) = self.consult_repository() {
                self.report(&Outcome::failed(Work::Start, &error), |_| {});
            }
        } else if let Some(record) = self.logbook.read().filter(|_| self.is_saved) {
            self.record = record;
        }
        is_current
    }

    fn is_backup_due(&self) -> bool {
        let now = Timestamp::now();
        let next = self.record.next_run(&self.loaded.target, now);
        next.is_some_and(|time| time <= now)
    }

    fn due_chores(&self) -> Vec<Chore> {
        let (record, calendar) = (&self.record, self.loaded.target.calendar());
        let newest = record.standing.newest();
        let mut due = calendar.due(&record.upkeep, newest, record.since, Timestamp::now());
        // Without its volumes, a copied target could not tell its points from the original's.
        due.retain(|chore| *chore != Chore::Forget || self.loaded.owner().is_at_home());
        due
    }

    fn perform(&mut self, chore: Chore) {
        let last_point = self.record.standing.last_point.as_ref();
        let done = upkeep::perform(
            chore,
            self.loaded.target.calendar(),
            &self.loaded.owner(),
            last_point.map(|point| point.id.as_str()),
            || self.loaded.access(false),
            self.control,
        );
        if !self.control.is_cancelled() {
            self.report(&Outcome::of_chore(chore, done), |_| {});
        }
    }

    fn back_up(&mut self) {
        let began = Timestamp::now();
        let request = backup::Request {
            may_create: self.may_create(),
            ..backup::Request::default()
        };
        let loaded = HostTarget::load(self.settings);
        let result = loaded.and_then(|loaded| backup::take(&loaded, &request, self.control));
        let outcome = Outcome::of_backup(&result);
        outcome.standing.iter().for_each(Standing::warn);
        // A job that was interrupted stays due.
        let has_run = !self.control.is_cancelled();
        self.report(&outcome, |record| {
            if has_run {
                record.last_scheduled = Some(began);
                record.failures = record.failures.saturating_add(1);
            }
        });
    }

    fn note(&mut self, change: impl FnOnce(&mut Record)) {
        if let Err(error) = self.write(change) {
            tracing::warn!("{error}");
        }
    }

    /// Starts from the record on disk, to which a command run by hand may have added.
    fn write(&mut self, change: impl FnOnce(&mut Record)) -> Result<()> {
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

    /// `also` changes the record before the outcome is entered in it.
    fn report(&mut self, outcome: &Outcome, also: impl FnOnce(&mut Record)) {
        let (work, message) = (outcome.work, printable(&outcome.done.message));
        if outcome.done.succeeded {
            tracing::info!("{work}: {message}")
        } else {
            tracing::error!("{work} failed: {message}")
        }
        match Webhook::of(self.loaded.target.monitor.as_ref()) {
            Ok(edited) => self.webhook = edited,
            Err(error) => tracing::warn!("the webhook stays as it was: {error}"),
        }
        let (server, control) = (self.loaded.target.name.clone(), self.control);
        let webhook = self.webhook.clone();
        let note = |change: &mut dyn FnMut(&mut Record)| {
            self.note(|record| {
                also(record);
                change(record);
            })
        };
        outcome::report(outcome, &server, webhook.as_ref(), note, control);
    }
}
