//! Observes and pauses a server on this host.

use std::time::{Duration, Instant};

use savepoint_manifest::{Abilities, ServerState};

use super::debt::{self, Record, Stage};
use super::link::Request;
use super::status::{End, Phase, Status};
use super::{Host, Pause, wait_until};
use savepoint_engine::error::{Error, Result};
use savepoint_engine::server::{Debt, Quiesced, Server};
use savepoint_hooks::{Answer, Failure, FailureKind, may_decline, time_left};

/// How long a server that somebody else is stopping may take to get there.
const SETTLE: Duration = Duration::from_secs(120);

impl Host {
    /// Has the watchdog run one pausing step. An interrupt takes effect between steps.
    fn pausing_step(&self, name: &str, request: &Request) -> Result<Result<Answer, Failure>> {
        self.control.check()?;
        let answer = match self.pause().as_mut() {
            Some(pause) => pause.watchdog.ask(request)?,
            None => return Err(Error::failed("this pause is not recorded")),
        };
        self.control.step(name)?;
        Ok(answer)
    }

    /// A transient unit ceases to exist when it is stopped, which is no typo if we saw it run.
    fn status(&self) -> Status {
        let mut status = self.setup.controls().status();
        let was_seen = |pause: &Pause| pause.status_before.state() == ServerState::Running;
        if status.phase == Phase::Missing && self.pause().as_ref().is_some_and(was_seen) {
            status.phase = Phase::Stopped(End::Clean);
        }
        // A small pid looks like an exit code, but it was there while the server ran.
        let is_pid = |pause: &Pause| {
            was_seen(pause)
                && pause.status_before.identity == status.identity
                && status.identity.parse().is_ok_and(|pid: u8| pid > 0)
        };
        if status.state() == ServerState::Stopped && self.pause().as_ref().is_some_and(is_pid) {
            status.phase = Phase::Stopped(End::Clean);
        }
        status
    }

    fn confirm_with(&self, request: &Request) -> Result<()> {
        self.ownership()?.locks.confirm()?;
        // A watchdog that is gone starts nothing either.
        let is_held = |pause: &mut Pause| pause.watchdog.ask(request).unwrap_or(true);
        if self.pause().as_mut().is_none_or(is_held) {
            return Ok(());
        }
        Err(Error::failed(
            "this command was suspended past maxPause, so the server was started again; run it once more",
        ))
    }

    fn await_stop(&self, deadline: Instant) -> Result<Status> {
        let mut status = Status::unknown("");
        wait_until(deadline, || {
            status = self.setup.controls().confirm(self.status());
            status.state() == ServerState::Stopped || self.control.is_cancelled()
        });
        self.control.check()?;
        if status.state() == ServerState::Stopped {
            return Ok(status);
        }
        let why = status.doubt();
        let why = why.unwrap_or("it still runs, or its RCON port still answers");
        Err(Error::failed(why).context("the server was not seen to stop within maxPause"))
    }
}

impl Server for Host {
    /// A status hook that is broken now could not prove a stop either.
    fn abilities(&self) -> Abilities {
        let mut can = self.setup.hooks.abilities();
        can.stop = can.stop && self.status().state() != ServerState::Unknown;
        can
    }

    fn may_decline_quiesce(&self) -> bool {
        may_decline(&self.setup.hooks)
    }

    /// A server on its way down is waited for, or else we would stop it too, and then start it.
    fn observe(&self) -> ServerState {
        let mut status = Status::unknown("");
        wait_until(Instant::now() + SETTLE, || {
            status = self.status();
            status.phase != Phase::Stopping || self.control.is_cancelled()
        });
        if let Some(why) = status.doubt()
            && !self.setup.hooks.status.is_empty()
        {
            tracing::warn!("cannot tell whether the server runs: {why}");
        }
        self.setup.controls().confirm(status).state()
    }

    fn is_frozen(&self) -> bool {
        self.stays_frozen()
    }

    fn check_reachable(&self) -> Result<()> {
        self.setup.controls().runner.reach_all(&self.setup.hooks)
    }

    fn flush(&self) -> Result<()> {
        let mut runner = self.setup.controls().runner;
        for (index, step) in self.setup.hooks.flush.iter().enumerate() {
            self.control.check()?;
            runner
                .run(step, Duration::MAX)
                .map_err(|failure| failure.at("flush", index, step))?;
            self.control.step("hook.flush")?;
        }
        Ok(())
    }

    fn record_debt(&self, debt: Debt) -> Result<()> {
        self.incur(debt)
    }

    fn quiesce(&self, deadline: Instant) -> Result<Quiesced> {
        for (index, step) in self.setup.hooks.quiesce.iter().enumerate() {
            let request = Request::Quiesce {
                step: index,
                limit: time_left(deadline),
            };
            let answer = self.pausing_step("hook.quiesce", &request)?;
            if let Answer::Declined(why) =
                answer.map_err(|failure| failure.at("quiesce", index, step))?
            {
                return Ok(Quiesced::Unsupported(why));
            }
        }
        Ok(Quiesced::Yes)
    }

    fn stop(&self, deadline: Instant) -> Result<bool> {
        if let Some(pause) = self.pause().as_ref()
            && let Some(why) = pause.status_before.doubt()
        {
            return Err(Error::failed(why)
                .context("the server was left running, because its stop could not be proved"));
        }
        for (index, step) in self.setup.hooks.stop.iter().enumerate() {
            let request = Request::Stop {
                step: index,
                limit: time_left(deadline),
            };
            match self.pausing_step("hook.stop", &request)? {
                // A server that is told to stop may be gone before it answers.
                Err(failure) if failure.kind != FailureKind::HungUp => {
                    return Err(failure.at("stop", index, step));
                }
                _ => {}
            }
        }
        let status = self.await_stop(deadline)?;
        if let Some(record) = debt::load(&self.state_dir)? {
            debt::store(
                &self.state_dir,
                &Record {
                    stage: Stage::Stopped,
                    launch: Some(status.launch().to_owned()),
                    ..record
                },
            )?;
        }
        self.control.step("debt.stopped")?;
        Ok(status.phase == Phase::Stopped(End::Clean))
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
            // With neither witness, the hooks' word stands. A broken status hook raises doubt.
            return connected.unwrap_or(self.setup.hooks.status.is_empty());
        }
        // The quiesce itself may have frozen it.
        let now = self.setup.controls().status();
        connected != Some(false) && now.is_up() && now.identity == pause.status_before.identity
    }

    fn pay_debt(&self) -> Result<()> {
        self.pay()
    }

    fn confirm_ownership(&self) -> Result<()> {
        self.confirm_with(&Request::StillDown)
    }

    fn keep_down(&self) -> Result<()> {
        self.confirm_with(&Request::Hold)
    }
}
