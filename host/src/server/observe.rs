//! What state the server is in, and waiting for that to change.

use std::time::{Duration, Instant};

use savepoint_engine::error::{Error, Result};
use savepoint_manifest::ServerState;

use super::debt::{self, Owed};
use super::host::{Host, Pause};
use super::resume;
use super::wait::{wait_paced, wait_until};
use crate::runtime::{Activity, End, Status};

/// How long a server that somebody else is stopping may take to get there.
const SETTLE: Duration = Duration::from_secs(120);

impl Host {
    /// What the runtime says of the server now.
    pub fn status(&self) -> Status {
        let mut status = self.means.open_runtime().observe();
        if self.means.is_managed() {
            // The debt shows that the name is no typo, so somebody has deleted the server since.
            let is_removed = |owed: Owed| resume::is_removed(&status, &owed, &self.means);
            if debt::load(&self.state_dir)
                .ok()
                .flatten()
                .is_some_and(is_removed)
            {
                status.activity = Activity::Stopped(End::Failed);
            }
            return status;
        }
        // A transient unit ceases to exist when it is stopped, which is no typo if we saw it run.
        let was_seen = |pause: &Pause| pause.status_before.state() == ServerState::Running;
        let is_missing = matches!(status.activity, Activity::Missing(_));
        if is_missing && self.pause().as_ref().is_some_and(was_seen) {
            status.activity = Activity::Stopped(End::Clean);
        }
        // A pid below 256 in the hook's answer reads as a crash's exit code. If the hook printed the
        // same number while the server ran, it is the pid.
        let is_pid = |pause: &Pause| {
            was_seen(pause)
                && pause.status_before.identity == status.identity
                && status.identity.parse().is_ok_and(|pid: u8| pid > 0)
        };
        if status.state() == ServerState::Stopped && self.pause().as_ref().is_some_and(is_pid) {
            status.activity = Activity::Stopped(End::Clean);
        }
        status
    }

    /// What would not work with this runtime as the manual says, each with its remedy.
    pub fn caveats(&self) -> Vec<String> {
        let mut runtime = self.means.open_runtime();
        let obstacle = runtime.obstacle_to_stop();
        obstacle.into_iter().chain(runtime.caveats()).collect()
    }

    /// A server on its way down is waited for, or else we would stop it too, and then start it.
    pub(super) fn settled_status(&self) -> Status {
        let has_settled = |status: &Status| status.activity != Activity::Stopping;
        let settle = || self.await_status(Instant::now() + SETTLE, || self.status(), has_settled);
        let status = settle();
        match status.state() == ServerState::Stopped && self.outwait_lag() {
            true => settle(),
            false => status,
        }
    }

    /// Waits until the runtime's answers are newer than this command, so that it does not act on a
    /// state that somebody has just ended. Returns whether it had to.
    pub(super) fn outwait_lag(&self) -> bool {
        let fresh_at = self.began + self.means.open_runtime().lag();
        let must_wait = self.ownership.is_some() && Instant::now() < fresh_at;
        if must_wait {
            tracing::info!("waiting for a fresh answer on whether the server runs");
            wait_until(fresh_at, || self.control.is_cancelled());
        }
        must_wait
    }

    pub(super) fn await_stop(&self, deadline: Instant) -> Result<Status> {
        let look = || self.means.controls().confirm(self.status());
        let is_stopped = |status: &Status| status.state() == ServerState::Stopped;
        let status = self.await_status(deadline, look, is_stopped);
        self.control.check()?;
        if is_stopped(&status) {
            return Ok(status);
        }
        let why = status.doubt();
        let why = why.unwrap_or("it still runs, or its RCON port still answers");
        Err(Error::failed(why).context("the server was not seen to stop within maxPause"))
    }

    /// Returns the last look, also at the deadline or after a cancellation.
    fn await_status(
        &self,
        deadline: Instant,
        look: impl Fn() -> Status,
        is_awaited: impl Fn(&Status) -> bool,
    ) -> Status {
        let mut status = Status::unknown("");
        wait_paced(deadline, self.means.open_runtime().lag(), || {
            status = look();
            is_awaited(&status) || self.control.is_cancelled()
        });
        status
    }
}
