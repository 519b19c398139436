//! `savepoint run`

use std::net::SocketAddr;
use std::time::Duration;

use jiff::Timestamp;
use savepoint_manifest::{Chore, Done, printable};
use savepoint_monitor::{http, routes};
use serde_json::json;

use super::setup::Setup;
use super::{Global, Output, backup, recover, status, ui};
use crate::error::{Code, Error, Result};
use crate::points::{History, Standing};
use crate::service::{Logbook, Record, Webhook};
use crate::{access, interrupt, points, upkeep};

const TICK: Duration = Duration::from_millis(500);

/// Recover, then follow the target's schedule, retention and verification until stopped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  savepoint -f survival.yaml run --init")]
pub struct Args {
    /// Create the repository if there is none and no backup has succeeded yet
    #[arg(long)]
    init: bool,
    /// Serve /metrics, /healthz and /readyz there, such as 127.0.0.1:9283
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

struct Service<'a> {
    global: &'a Global,
    setup: Setup<'a>,
    may_create: bool,
    logbook: Logbook,
    record: Record,
    /// False while the record cannot be written, so that the one in memory is the newer.
    is_saved: bool,
    webhook: Option<Webhook>,
}

pub fn run(global: &Global, args: &Args) -> Result<Output> {
    let setup = Setup::load(global)?;
    let schedule =
        setup.target.schedule.as_ref().ok_or_else(|| {
            Error::new(Code::Usage, "`run` needs a target file with a `schedule`")
        })?;
    tracing::info!("backing up {} at {}", setup.target.name, schedule.cron);
    let logbook = setup.logbook()?;
    if let Some((address, file)) = args.listen.zip(global.file.clone()) {
        let global = global.clone();
        // Read for each request, since the service follows edits to the target.
        let health = move || {
            status::on_host(&file, &Setup::load(&global).ok()?)
                .ok()?
                .as_recorded()
        };
        http::serve(ui::listen(address)?, move |request| {
            routes(request.path, || Some(vec![health()?]))
        });
    }
    let mut service = Service {
        global,
        webhook: Webhook::of(setup.target.monitor.as_ref())?,
        setup,
        may_create: args.init,
        record: logbook
            .read()
            .unwrap_or_else(|| Record::new(Timestamp::now())),
        is_saved: true,
        logbook,
    };
    service.start()?;
    while interrupt::check().is_ok() {
        service.tick();
        std::thread::sleep(TICK);
    }
    Ok(Output::new([], json!(service.record)))
}

impl Service<'_> {
    /// Only a mistake in the set-up ends the service. Storage or a server that is down may come back.
    fn start(&mut self) -> Result<()> {
        if let Err(error) = recover::settle(&self.setup) {
            self.announce("recover", &failure(&error), None);
        }
        self.setup.access(false)?;
        match self.consult_repository() {
            Err(error) if matches!(error.code, Code::WrongPassword | Code::Usage) => {
                return Err(error);
            }
            Err(error) => self.announce("start", &failure(&error), None),
            Ok(()) => {}
        }
        self.write(|_| {})
    }

    /// The repository, not the record, says which points there are.
    fn consult_repository(&mut self) -> Result<()> {
        let had_points = self.record.standing.newest().is_some();
        let session = access::open(&self.setup.access(self.may_create())?, self.may_create())?;
        let owner = self.setup.owner();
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
            if interrupt::check().is_err() {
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
        let is_current = Setup::load(self.global)
            .map(|setup| self.setup = setup)
            .is_ok();
        // Each list of volumes has its own state folder, and that is where `health` looks.
        if let Ok(logbook) = self.setup.logbook()
            && !logbook.is_the_same_as(&self.logbook)
        {
            if !logbook.is_about_this(&self.record) {
                self.record = Record::new(Timestamp::now());
            }
            (self.logbook, self.is_saved) = (logbook, false);
            self.note(|_| {});
            if let Err(error) = self.consult_repository() {
                self.announce("start", &failure(&error), None);
            }
        } else if let Some(record) = self.logbook.read().filter(|_| self.is_saved) {
            self.record = record;
        }
        is_current
    }

    fn is_backup_due(&self) -> bool {
        let now = Timestamp::now();
        let next = self.record.next_run(&self.setup.target, now);
        next.is_some_and(|time| time <= now)
    }

    fn due_chores(&self) -> Vec<Chore> {
        let (record, calendar) = (&self.record, self.setup.target.calendar());
        let newest = record.standing.newest();
        let mut due = calendar.due(&record.upkeep, newest, record.since, Timestamp::now());
        // Without its volumes, a copied target could not tell its points from the original's.
        due.retain(|chore| *chore != Chore::Forget || self.setup.owner().is_at_home());
        due
    }

    fn perform(&mut self, chore: Chore) {
        let last_point = self.record.standing.last_point.as_ref();
        let done = upkeep::perform(
            chore,
            self.setup.target.calendar(),
            &self.setup.owner(),
            last_point.map(|point| point.id.as_str()),
            || self.setup.access(false),
        );
        if interrupt::check().is_ok() {
            self.announce(chore.as_str(), &done, None);
            self.note(|record| record.upkeep.record(chore, done));
        }
    }

    fn back_up(&mut self) {
        let began = Timestamp::now();
        let outcome = backup::take(self.global, &backup::Args::scheduled(self.may_create()));
        let (done, standing) = backup::conclude(&outcome);
        self.announce("backup", &done, standing);
        standing.into_iter().for_each(Standing::warn);
        // A job that was interrupted stays due.
        if interrupt::check().is_ok() {
            self.note(|record| {
                record.last_scheduled = Some(began);
                record.failures = record.failures.saturating_add(1);
                record.note_backup(done, standing.cloned());
            });
        }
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

    /// The webhook hears of every backup, and of all else that fails.
    fn announce(&mut self, job: &str, done: &Done, standing: Option<&Standing>) {
        let message = printable(&done.message);
        if done.succeeded {
            tracing::info!("{job}: {message}")
        } else {
            tracing::error!("{job} failed: {message}")
        }
        match Webhook::of(self.setup.target.monitor.as_ref()) {
            Ok(edited) => self.webhook = edited,
            Err(error) => tracing::warn!("the webhook stays as it was: {error}"),
        }
        if let Some(webhook) = &self.webhook
            && (job == "backup" || !done.succeeded)
        {
            webhook.post(&self.setup.target.name, job, done, standing.into());
        }
    }
}

fn failure(error: &Error) -> Done {
    upkeep::done(Timestamp::now(), Err(error))
}
