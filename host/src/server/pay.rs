//! Finds the debts of this command and of earlier ones, and pays them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::restore;
use savepoint_engine::server::Debt;
use savepoint_hooks::Failure;

use super::controls::Means;
use super::debt::{self, Found, Owed, Stage};
use super::host::Host;
use super::link::Request;
use super::locks::Locks;
use super::purpose::Purpose;
use super::resume::{self, Age};
use super::state;

/// The waits between attempts.
const BACKOFF_MS: [u64; 3] = [200, 500, 1500];

impl Host {
    /// What the server is owed, by this command or an earlier one.
    pub fn debt(&self) -> Result<Option<Debt>> {
        let is_being_started =
            |folder: &Path, owed: &Owed| self.ownership.is_none() && owed.is_being_started(folder);
        let mut debts = self.debts()?.into_iter();
        Ok(debts
            .find(|(folder, owed)| !is_being_started(folder, owed))
            .map(|(_, owed)| owed.debt))
    }

    /// Whether another command, or its watchdog, is starting the server at this moment.
    pub(crate) fn is_being_started(&self) -> Result<bool> {
        let mut debts = self.debts()?.into_iter();
        Ok(debts.any(|(folder, owed)| owed.is_being_started(&folder)))
    }

    /// Also those in other state folders, from before the target file was edited. Fails while a
    /// volume with an unfinished swap is away, since what is owed then cannot be told.
    fn debts(&self) -> Result<Vec<(PathBuf, Owed)>> {
        restore::refuse_if_unmounted(&self.state_dir)?;
        let mut debts = Vec::new();
        for folder in state::with_siblings(&self.state_dir) {
            let owed = match folder == self.state_dir {
                true => debt::load(&folder)?,
                false => debt::load(&folder)
                    .ok()
                    .flatten()
                    .filter(|owed| self.is_owed(owed)),
            };
            debts.extend(owed.map(|owed| (folder, owed)));
        }
        Ok(debts)
    }

    fn is_owed(&self, owed: &Owed) -> bool {
        let same_file = owed.server == self.name
            && self.name != "default"
            && owed.work_dir == self.means.work_dir;
        same_file || owed.roots.iter().any(|root| self.own_roots.contains(root))
    }

    /// Pays what earlier commands left, before this one begins. A server that would not start
    /// may need just that restore or wipe, so its start is left to their end.
    pub(crate) fn pay_before(&self, purpose: Purpose) -> Result<()> {
        let debts = self.debts()?;
        let would_not_start = |(_, owed): &(PathBuf, Owed)| owed.stage == Stage::Starting;
        if matches!(purpose, Purpose::Restore | Purpose::Wipe) && debts.iter().all(would_not_start)
        {
            return Ok(());
        }
        self.pay()
    }

    pub(super) fn pay(&self) -> Result<()> {
        self.ownership()?;
        for (folder, owed) in self.debts()? {
            // An edited target may lock other volumes than the command that left the debt.
            let _lock = match folder == self.state_dir {
                true => None,
                false => match Locks::try_take(&folder, &[])? {
                    Ok(lock) => Some(lock),
                    Err(_) => continue,
                },
            };
            self.insist(&folder, &owed)
                .map_err(|error| unpaid(&folder, &owed, error))?;
        }
        if let Some(pause) = self.pause().take() {
            pause.watchdog.dismiss();
        }
        Ok(())
    }

    fn insist(&self, folder: &Path, owed: &Owed) -> Result<()> {
        resume::check_startable(folder, owed)?;
        if matches!(owed.stage, Stage::Stopping { .. }) {
            tracing::info!("the server may be on its way down; waiting to start it again");
        }
        // The hooks that are stored with the debt come first. The target's own are tried too, since
        // the user may have just repaired them.
        let today = Some(&self.means).filter(|means| means.can_pay(owed.debt));
        let all_means: Vec<&Means> = owed.means.iter().chain(today).collect();
        let mut backoff = BACKOFF_MS.into_iter();
        for means in all_means.iter().cycle() {
            let Err(error) = self
                .control
                .step("debt.pay")
                .and_then(|()| self.attempt(folder, means))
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
            "this command does not know how to reach the server; give the target file with -f",
        ))
    }

    fn attempt(&self, folder: &Path, means: &Means) -> Result<()> {
        let mut age = Age::Old;
        if let Some(pause) = self.pause().as_mut().filter(|_| folder == self.state_dir) {
            age = Age::Fresh;
            match pause.watchdog.ask::<Result<(), Failure>>(&Request::Resume) {
                Ok(paid) => return paid.map_err(|failure| Error::failed(failure.message)),
                Err(error) => tracing::warn!("{error}"),
            }
        }
        resume::attempt(folder, &mut means.controls(), age)
    }
}

fn unpaid(folder: &Path, owed: &Owed, cause: Error) -> Error {
    let state = match owed.debt {
        Debt::Unquiesce => "may still have saving turned off",
        Debt::Thaw => "may still be frozen",
        Debt::Start if owed.found == Found::Stopped => "may still be kept from starting",
        Debt::Start => "has not been started again",
    };
    let autostart = owed.autostart.as_ref();
    let autostart = autostart.map(|autostart| format!("{}, ", autostart.by_hand()));
    let remedy = format!(
        "run `savepoint recover`, or {}resume the server yourself and delete {}",
        autostart.unwrap_or_default(),
        debt::path(folder).display()
    );
    Error::new(
        Code::RecoverNeeded,
        format!("{} {state}: {cause}; {remedy}", owed.server),
    )
}
