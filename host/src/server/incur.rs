//! Records what the server will be owed, before anything is done to it.

use jiff::Timestamp;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::server::Debt;

use super::debt::{self, Found, Owed, Stage};
use super::host::{Host, Pause};
use super::link::{Briefing, Link};
use crate::runtime::{self, Activity, Autostart, Status};

impl Host {
    pub(super) fn incur(&self, debt: Debt) -> Result<()> {
        let locks = self.ownership()?.locks.descriptors();
        // The new record replaces the old, which must not be lost with it.
        let old = match debt::load(&self.state_dir)? {
            Some(old) if old.debt != debt => self.pay().map(|()| None)?,
            old => old,
        };
        if debt == Debt::Start {
            self.outwait_lag();
        }
        let id = uuid::Uuid::new_v4().to_string();
        let briefing = Briefing {
            debt_id: id.clone(),
            state_dir: self.state_dir.clone(),
            roots: self.roots.clone(),
            means: self.means.clone(),
        };
        let watchdog = Link::start(self.control.own_program(), &briefing, &locks)?;
        let status_before = self.means.open_runtime().observe();
        let owed = Owed {
            id,
            debt,
            stage: old.as_ref().map_or(Stage::Untouched, |old| old.stage),
            server: self.name.clone(),
            since: Timestamp::now(),
            watchdog_pid: watchdog.pid(),
            work_dir: self.means.work_dir.clone(),
            roots: self
                .roots
                .iter()
                .filter(|root| self.own_roots.contains(root) || root.read_dir().is_ok())
                .cloned()
                .collect(),
            means: self.means.to_store(debt),
            launch: match (status_before.doubt(), &old) {
                (Some(_), Some(old)) => old.launch.clone(),
                _ => Some(status_before.launch().to_owned()),
            },
            found: match self.means.runtime {
                Some(_) => found(
                    &self.means.controls().confirm(status_before.clone()),
                    old.as_ref(),
                ),
                // Hooks cannot freeze a server.
                None => Found::Running,
            },
            processes: match debt {
                Debt::Thaw => self.means.open_runtime().processes(),
                _ => Vec::new(),
            },
            autostart: old.and_then(|old| old.autostart),
        };
        debt::sync_parents(&self.state_dir);
        self.control.step("debt.record")?;
        debt::store(&self.state_dir, &owed)?;
        if let Some(replaced) = self.pause().replace(Pause {
            watchdog,
            status_before,
        }) {
            replaced.watchdog.dismiss();
        }
        self.control.step("debt.recorded")
    }

    /// Keeps the stopped server's manager from starting it on half-replaced files, also after a
    /// reboot. A failure is only a warning: its cause may be the full disk that a restore is to cure.
    pub(super) fn suspend_autostart(&self) -> Result<()> {
        let recorded = self.record_autostart();
        self.control.check()?;
        let suspended = match recorded {
            Ok(None) => return Ok(()),
            Ok(Some(autostart)) => {
                self.control.step("autostart.recorded")?;
                runtime::suspend(&autostart).or_else(|_| runtime::suspend(&autostart))
            }
            Err(error) => Err(error),
        };
        if let Err(error) = suspended {
            tracing::warn!(
                "a reboot in the next moments could start the server on half-restored files: {error}"
            );
        }
        self.control.step("autostart.suspended")
    }

    /// How to put back what a debt has suspended. Deleting the state folder would lose this.
    pub(crate) fn autostart_by_hand(&self) -> Option<String> {
        Some(debt::load(&self.state_dir).ok()??.autostart?.by_hand())
    }

    /// `None` if there is nothing to suspend, or an earlier command has done it.
    fn record_autostart(&self) -> Result<Option<Autostart>> {
        let mut runtime = self.means.open_runtime();
        let Some(autostart) = runtime.autostart()? else {
            return Ok(None);
        };
        if self.pause().is_none() {
            self.incur(Debt::Start)?;
        }
        let owed = debt::load(&self.state_dir)?;
        let mut owed = owed.ok_or_else(|| Error::failed("the pause has already been ended"))?;
        // The container has been made anew since an earlier command, or the target edited.
        if let Some(earlier) = owed.autostart.take_if(|earlier| *earlier != autostart) {
            runtime::put_back(&earlier)?;
        }
        owed.autostart = Some(autostart.clone());
        debt::store(&self.state_dir, &owed)?;
        Ok(Some(autostart))
    }
}

/// A server that is down now may have been stopped by the command that left the `old` debt.
fn found(status: &Status, old: Option<&Owed>) -> Found {
    match status.activity {
        Activity::Frozen => Found::Frozen,
        Activity::Running | Activity::Starting | Activity::Stopping => Found::Running,
        _ => old.map_or(Found::Stopped, |old| old.found),
    }
}
