//! Pauses and stops a server on this host.

use std::time::Instant;

use savepoint_engine::error::{Error, Result};
use savepoint_engine::server::{Debt, Quiesced, Server};
use savepoint_hooks::{Failure, FailureKind, is_dozing, may_decline, time_left};
use savepoint_manifest::{Abilities, ServerState};
use serde::de::DeserializeOwned;

use super::debt::{self, Owed, Stage};
use super::host::{Host, Pause};
use super::link::Request;
use crate::runtime::{Activity, End};

impl Host {
    /// Has the watchdog run one pausing step. An interrupt takes effect between steps.
    fn pausing_step<T: DeserializeOwned>(
        &self,
        name: &str,
        request: &Request,
    ) -> Result<Result<T, Failure>> {
        self.control.check()?;
        let answer = match self.pause().as_mut() {
            Some(pause) => pause.watchdog.ask(request)?,
            None => return Err(Error::failed("this pause is not recorded")),
        };
        self.control.step(name)?;
        Ok(answer)
    }

    /// A container may be made anew under its old name, with other folders than ours.
    fn confirm_storage(&self) -> Result<()> {
        let Some(then) = &self.storage else {
            return Ok(());
        };
        match self.means.open_runtime().storage() {
            Some(now) if now != *then => Err(Error::failed(
                "the server has been given other volumes since this command began; run it again",
            )),
            _ => Ok(()),
        }
    }

    /// Makes no connection to the game, since that would wake one that sleeps.
    fn may_have_players(&self) -> bool {
        let activity = || self.means.open_runtime().observe().activity;
        !is_dozing(&self.roots) && !matches!(activity(), Activity::Frozen | Activity::Stopped(_))
    }

    fn confirm_with(&self, request: &Request) -> Result<()> {
        self.ownership()?.locks.confirm()?;
        // A watchdog that has died starts nothing from now on, so no answer counts as yes.
        let is_held = |pause: &mut Pause| pause.watchdog.ask(request).unwrap_or(true);
        if self.pause().as_mut().is_none_or(is_held) {
            return Ok(());
        }
        Err(Error::failed(
            "this command was suspended past maxPause, so the server was started again; run it once more",
        ))
    }
}

impl Server for Host {
    /// A runtime that cannot be asked now could not prove a stop either.
    fn abilities(&self) -> Abilities {
        let hooks = &self.means.hooks;
        let mut can = hooks.abilities();
        can.stop = (self.means.is_managed() || !hooks.stop.is_empty())
            && self.means.can_pay(Debt::Start)
            && self.status().state() != ServerState::Unknown
            && self.obstacle_to_stop().is_none();
        can
    }

    fn obstacle_to_stop(&self) -> Option<String> {
        self.means.open_runtime().obstacle_to_stop()
    }

    fn may_decline_quiesce(&self) -> bool {
        may_decline(&self.means.hooks)
    }

    fn observe(&self) -> ServerState {
        let status = self.settled_status();
        if let Some(why) = status.doubt()
            && self.means.can_observe()
        {
            tracing::warn!("cannot tell whether the server runs: {why}");
        }
        self.means.controls().confirm(status).state()
    }

    /// Only a runtime can tell. Any number that a status hook prints could pass for an exit code.
    fn was_killed(&self) -> bool {
        self.means.runtime.is_some()
            && matches!(
                self.status().activity,
                Activity::Stopped(End::Killed | End::Failed)
            )
    }

    fn last_launch(&self) -> Option<String> {
        self.means.runtime.as_ref()?;
        Some(self.status().launch().to_owned()).filter(|launch| !launch.is_empty())
    }

    fn is_frozen(&self) -> bool {
        self.stays_frozen()
    }

    fn check_reachable(&self) -> Result<()> {
        self.means.runner().reach_all(&self.means.hooks)
    }

    fn players(&self) -> Option<u32> {
        let steps = Some(&self.means.hooks.players).filter(|steps| !steps.is_empty())?;
        match self.may_have_players() {
            true => self.means.runner().players(steps),
            false => Some(0),
        }
    }

    fn announce(&self, text: &str) -> bool {
        let steps = &self.means.hooks.announce;
        !steps.is_empty() && self.may_have_players() && self.means.runner().announce(steps, text)
    }

    fn flush(&self) -> Result<bool> {
        (self.means.runner()).flush(&self.means.hooks.flush, &self.control)
    }

    fn record_debt(&self, debt: Debt) -> Result<()> {
        self.confirm_storage()?;
        self.incur(debt)
    }

    fn quiesce(&self, deadline: Instant) -> Result<Quiesced> {
        savepoint_hooks::quiesce(&self.means.hooks.quiesce, |step| {
            let limit = time_left(deadline);
            self.pausing_step("hook.quiesce", &Request::Quiesce { step, limit })
        })
    }

    fn obstacle_to_freeze(&self) -> Option<String> {
        self.means.open_runtime().obstacle_to_freeze()
    }

    fn freeze(&self, deadline: Instant) -> Result<()> {
        let limit = time_left(deadline);
        let frozen = self.pausing_step("runtime.freeze", &Request::Freeze { limit })?;
        frozen.map_err(|failure| Error::failed(failure.message).context("cannot freeze the server"))
    }

    fn stop(&self, deadline: Instant) -> Result<bool> {
        if let Some(pause) = self.pause().as_ref()
            && let Some(why) = pause.status_before.doubt()
        {
            return Err(Error::failed(why)
                .context("the server was left running, because its stop could not be proved"));
        }
        let (began, steps) = (Instant::now(), self.means.open_runtime().stop_steps());
        for (step, &patience) in steps.iter().enumerate() {
            let request = Request::Stop {
                step,
                patience,
                limit: time_left(deadline),
            };
            match self.pausing_step::<()>("hook.stop", &request)? {
                // A server that is told to stop may be gone before it answers.
                Err(failure) if failure.kind != FailureKind::HungUp => {
                    return Err(Error::failed(failure.message));
                }
                _ => {}
            }
        }
        let status = self.await_stop(deadline)?;
        // A panel kills a server that takes so long, and does not say so.
        let is_late = self.means.is_managed() && began.elapsed() >= steps.iter().sum();
        if let Some(owed) = debt::load(&self.state_dir)? {
            debt::store(
                &self.state_dir,
                &Owed {
                    stage: Stage::Stopped,
                    launch: Some(status.launch().to_owned()),
                    ..owed
                },
            )?;
        }
        self.control.step("debt.stopped")?;
        Ok(status.activity == Activity::Stopped(End::Clean) && !is_late)
    }

    fn is_same_process(&self) -> bool {
        let mut pause = self.pause();
        let Some(pause) = pause.as_mut() else {
            return false;
        };
        let Ok(connected) = pause.watchdog.ask::<Option<bool>>(&Request::StillQuiesced) else {
            return false;
        };
        if !pause.status_before.is_up() {
            // A kept connection decides. Without one, the quiesce is believed only if there is no
            // status to ask.
            return connected.unwrap_or(!self.means.can_observe());
        }
        // The quiesce itself may have frozen it.
        let now = self.means.open_runtime().observe();
        connected != Some(false) && now.continues(&pause.status_before)
    }

    fn pay_debt(&self) -> Result<()> {
        self.pay()
    }

    fn confirm_ownership(&self) -> Result<()> {
        self.confirm_with(&Request::StillDown)
    }

    fn keep_down(&self) -> Result<()> {
        self.confirm_with(&Request::Hold)?;
        self.confirm_storage()?;
        self.suspend_autostart()
    }
}
