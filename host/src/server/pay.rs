//! Records this server's debt, finds those that earlier commands left, and pays them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use super::controls::Setup;
use super::debt::{self, Record, Stage};
use super::link::{Briefing, Link, Request};
use super::locks::Locks;
use super::resume::Age;
use super::{Host, Pause, resume, state};
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::restore;
use savepoint_engine::server::Debt;
use savepoint_hooks::Failure;

/// The waits between attempts.
const BACKOFF_MS: [u64; 3] = [200, 500, 1500];

impl Host {
    /// What the server is owed, by this command or an earlier one.
    pub fn debt(&self) -> Result<Option<Debt>> {
        let is_being_started = |folder: &Path, record: &Record| {
            self.ownership.is_none() && record.is_being_started(folder)
        };
        let mut debts = self.debts()?.into_iter();
        Ok(debts
            .find(|(folder, record)| !is_being_started(folder, record))
            .map(|(_, record)| record.debt))
    }

    /// Also those in other state folders, from before the target file was edited. Fails while a
    /// volume with an unfinished swap is away, since what is owed then cannot be told.
    fn debts(&self) -> Result<Vec<(PathBuf, Record)>> {
        restore::refuse_if_unmounted(&self.state_dir)?;
        let mut debts = Vec::new();
        for folder in state::with_siblings(&self.state_dir) {
            let record = match folder == self.state_dir {
                true => debt::load(&folder)?,
                false => debt::load(&folder)
                    .ok()
                    .flatten()
                    .filter(|record| self.is_owed(record)),
            };
            debts.extend(record.map(|record| (folder, record)));
        }
        Ok(debts)
    }

    fn is_owed(&self, record: &Record) -> bool {
        let same_file = record.server == self.name
            && self.name != "default"
            && record.work_dir == self.setup.work_dir;
        same_file
            || record
                .roots
                .iter()
                .any(|root| self.own_roots.contains(root))
    }

    pub(super) fn incur(&self, debt: Debt) -> Result<()> {
        let locks = self.ownership()?.locks.descriptors();
        // The new record replaces the old, which must not be lost with it.
        let mut stage = Stage::Untouched;
        match debt::load(&self.state_dir)? {
            Some(old) if old.debt != debt => self.pay()?,
            Some(old) => stage = old.stage,
            None => {}
        }
        let id = uuid::Uuid::new_v4().to_string();
        let briefing = Briefing {
            debt_id: id.clone(),
            state_dir: self.state_dir.clone(),
            roots: self.roots.clone(),
            setup: self.setup.clone(),
        };
        let watchdog = Link::start(self.control.own_program(), &briefing, &locks)?;
        let status_before = self.setup.controls().status();
        let record = Record {
            id,
            debt,
            stage,
            server: self.name.clone(),
            since: Timestamp::now(),
            watchdog_pid: watchdog.pid(),
            work_dir: self.setup.work_dir.clone(),
            roots: self
                .roots
                .iter()
                .filter(|root| self.own_roots.contains(root) || root.read_dir().is_ok())
                .cloned()
                .collect(),
            setup: self.setup.to_store(debt),
            launch: Some(status_before.launch().to_owned()),
        };
        debt::sync_parents(&self.state_dir);
        self.control.step("debt.record")?;
        debt::store(&self.state_dir, &record)?;
        if let Some(replaced) = self.pause().replace(Pause {
            watchdog,
            status_before,
        }) {
            replaced.watchdog.dismiss();
        }
        self.control.step("debt.recorded")
    }

    /// Pays what earlier commands left, before `operation` begins. A server that would not start
    /// may need just that restore or wipe, so its start is left to their end.
    pub fn pay_before(&self, operation: &str) -> Result<()> {
        let debts = self.debts()?;
        let would_not_start = |(_, record): &(PathBuf, Record)| record.stage == Stage::Starting;
        if ["restore", "wipe"].contains(&operation) && debts.iter().all(would_not_start) {
            return Ok(());
        }
        self.pay()
    }

    pub(super) fn pay(&self) -> Result<()> {
        self.ownership()?;
        for (folder, record) in self.debts()? {
            // An edited target may lock other volumes than the command that left the debt.
            let _lock = match folder == self.state_dir {
                true => None,
                false => match Locks::try_take(&folder, &[])? {
                    Ok(lock) => Some(lock),
                    Err(_) => continue,
                },
            };
            self.insist(&folder, &record)
                .map_err(|error| unpaid(&folder, &record, error))?;
        }
        if let Some(pause) = self.pause().take() {
            pause.watchdog.dismiss();
        }
        Ok(())
    }

    fn insist(&self, folder: &Path, record: &Record) -> Result<()> {
        resume::check_startable(folder, record)?;
        if matches!(record.stage, Stage::Stopping { .. }) {
            tracing::info!("the server may be on its way down; waiting to start it again");
        }
        // The hooks of that day come first. Today's may be what the user has just repaired.
        let today = Some(&self.setup).filter(|setup| setup.can_pay(record.debt));
        let setups: Vec<&Setup> = record.setup.iter().chain(today).collect();
        let mut backoff = BACKOFF_MS.into_iter();
        for setup in setups.iter().cycle() {
            let Err(error) = self
                .control
                .step("debt.pay")
                .and_then(|()| self.attempt(folder, setup))
            else {
                return Ok(());
            };
            let Some(wait) = backoff.next() else {
                return Err(error);
            };
            tracing::warn!("{error}; trying again");
            std::thread::sleep(Duration::from_millis(wait));
        }
        Err(Error::failed(
            "this command has no hooks that could do it; give the target file with -f",
        ))
    }

    fn attempt(&self, folder: &Path, setup: &Setup) -> Result<()> {
        let mut age = Age::Old;
        if let Some(pause) = self.pause().as_mut().filter(|_| folder == self.state_dir) {
            age = Age::Fresh;
            match pause.watchdog.ask::<Result<(), Failure>>(&Request::Resume) {
                Ok(paid) => return paid.map_err(|failure| Error::failed(failure.message)),
                Err(error) => tracing::warn!("{error}"),
            }
        }
        resume::attempt(folder, &mut setup.controls(), age)
    }
}

fn unpaid(folder: &Path, record: &Record, cause: Error) -> Error {
    let state = match record.debt {
        Debt::Unquiesce => "may still have saving turned off",
        Debt::Start => "has not been started again",
    };
    let remedy = format!(
        "run `savepoint recover`, or resume the server yourself and delete {}",
        debt::path(folder).display()
    );
    Error::new(
        Code::RecoverNeeded,
        format!("{} {state}: {cause}; {remedy}", record.server),
    )
}
