//! One attempt to pay a debt. A command and its watchdog share it.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::restore;
use savepoint_engine::server::Debt;
use savepoint_manifest::ServerState;

use super::controls::{Controls, Means};
use super::debt::{self, Found, Owed, Stage};
use super::wait::wait_paced;
use crate::runtime::{self, Activity, End, Status};

#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// The pause is just ending, and the server is waiting.
    Fresh,
    /// Others may have stopped and started the server since.
    Old,
}

/// Pays and clears the debt in `state_dir`, if there is one. The caller holds the server's locks.
pub fn attempt(state_dir: &Path, controls: &mut Controls, age: Age) -> Result<()> {
    let Some(owed) = debt::load(state_dir)? else {
        return Ok(());
    };
    let paid = match owed.debt {
        Debt::Unquiesce => unquiesce(&owed, controls, age),
        Debt::Thaw => thaw(&owed, controls),
        Debt::Start => leave_as_found(state_dir, owed, controls, age),
    };
    if paid.is_err() {
        controls.runner.hang_up();
    }
    paid.and_then(|()| debt::clear(state_dir))
}

/// A server must not start on a mixture of two states, nor when we cannot tell.
pub fn check_startable(state_dir: &Path, owed: &Owed) -> Result<()> {
    if owed.debt != Debt::Start {
        return Ok(());
    }
    restore::refuse_if_unmounted(state_dir)?;
    if restore::is_unfinished(&owed.roots)? {
        return Err(Error::failed(format!(
            "a restore is unfinished, so the server stays stopped (its volumes were {:?})",
            owed.roots
        )));
    }
    Ok(())
}

/// Only the process that was paused is owed this: the next one saves as usual.
fn unquiesce(owed: &Owed, controls: &mut Controls, age: Age) -> Result<()> {
    if age == Age::Old && is_stopped(controls) {
        return Ok(());
    }
    let is_in_flight = controls.runner.site().has_step_in_flight();
    let outcome = controls.runner.unquiesce(&controls.means.hooks.unquiesce);
    if is_in_flight {
        return Err(Error::failed(
            "a step that timed out is still running in the container, and may pause the server yet",
        ));
    }
    outcome.or_else(|error| {
        let status = controls.observe();
        let paused = owed.launch.as_deref().filter(|launch| !launch.is_empty());
        let is_replaced = paused.is_some_and(|launch| status.was_launched_after(launch));
        match status.activity {
            Activity::Stopped(_) => Ok(()),
            _ if is_removed(&status, owed, &controls.means) => Ok(()),
            _ if is_replaced && age == Age::Old => Ok(()),
            // Between two crashes, a server keeps the name of its last launch.
            Activity::Starting if !controls.runner.rcon_answers() => Ok(()),
            _ => Err(error),
        }
    })
}

/// What counts is that it is not frozen, whether or not the freeze took place.
fn thaw(owed: &Owed, controls: &mut Controls) -> Result<()> {
    runtime::wake(&owed.processes)?;
    controls.runtime.thaw().or_else(|error| {
        let status = controls.runtime.observe();
        match status.activity {
            _ if is_removed(&status, owed, &controls.means) => Ok(()),
            Activity::Frozen | Activity::Missing(_) | Activity::Unknown(_) => Err(error),
            _ => Ok(()),
        }
    })
}

/// Somebody has deleted the container or unit. Only the runtime that the debt names can tell: an
/// edited target may hold a typo, or lead to another engine.
pub fn is_removed(status: &Status, owed: &Owed, means: &Means) -> bool {
    let owed_by = owed.means.as_ref().and_then(|means| means.runtime.as_ref());
    matches!(status.activity, Activity::Missing(_))
        && owed_by.is_some()
        && owed_by == means.runtime.as_ref()
}

fn leave_as_found(state_dir: &Path, owed: Owed, controls: &mut Controls, age: Age) -> Result<()> {
    check_startable(state_dir, &owed)?;
    // A restart policy that cannot be put back must not keep the server down.
    let put_back = owed.autostart.as_ref().map_or(Ok(()), runtime::put_back);
    if owed.found != Found::Stopped {
        start(state_dir, owed, controls, age)?;
    }
    put_back
}

fn start(state_dir: &Path, mut owed: Owed, controls: &mut Controls, age: Age) -> Result<()> {
    if let Stage::Stopping { until } = owed.stage {
        let is_gone = |controls: &mut Controls| {
            let status = controls.observe();
            let launch = owed.launch.as_deref().filter(|launch| !launch.is_empty());
            matches!(status.activity, Activity::Stopped(_) | Activity::Missing(_))
                || (age == Age::Old && launch.is_some_and(|old| status.was_launched_after(old)))
        };
        // Starting a server that is on its way down does nothing, and then it stays down.
        let left = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
        if !left.is_zero() && !is_gone(controls) {
            tracing::info!(
                "waiting up to {} s for the server to finish stopping",
                left.as_secs()
            );
            wait_paced(Instant::now() + left, controls.runtime.lag(), || {
                is_gone(controls)
            });
        }
    }
    let status = controls.observe();
    let launch = owed.launch.as_deref().filter(|_| age == Age::Old);
    let is_ours = owed.stage == Stage::Starting
        || !launch.is_some_and(|launch| status.was_launched_after(launch));
    let next = match is_removed(&status, &owed, &controls.means) {
        true => Next::LeaveDown,
        false => next(&status, owed.stage, launch),
    };
    match next {
        Next::Nothing if !is_ours => return Ok(()),
        Next::Nothing => {}
        Next::LeaveDown => {
            tracing::warn!("somebody else has stopped the server since, so it is not started");
            return Ok(());
        }
        Next::Await => await_start(controls)?,
        Next::Start => {
            owed.stage = Stage::Starting;
            note(state_dir, &owed);
            let started = controls.runtime.start();
            started
                .and_then(|()| await_start(controls))
                .inspect_err(|_| {
                    // Or else a later attempt would take this launch for somebody else's.
                    // If the manager is down, the last launch that we know of still stands.
                    let status = controls.runtime.observe();
                    if status.doubt().is_none() {
                        owed.launch = Some(status.launch().to_owned());
                        note(state_dir, &owed);
                    }
                    controls.runtime.forget_failed_start();
                })?;
        }
    }
    if owed.found == Found::Frozen && owed.stage != Stage::Untouched {
        freeze_again(controls);
    }
    Ok(())
}

/// A server that runs when it should be paused is no reason to keep the debt, and fail backups.
fn freeze_again(controls: &mut Controls) {
    if controls.runtime.observe().activity != Activity::Frozen
        && let Err(error) = controls.runtime.freeze(Duration::MAX)
    {
        tracing::warn!("the server was found paused, but could not be paused again: {error}");
    }
}

#[derive(Debug, PartialEq)]
enum Next {
    Nothing,
    LeaveDown,
    Await,
    Start,
}

/// `launch` is the last that we know of, if there may have been others since.
fn next(status: &Status, stage: Stage, launch: Option<&str>) -> Next {
    let has_run_since = launch.is_some_and(|launch| status.was_launched_after(launch));
    match (&status.activity, stage) {
        // A server that has failed was not stopped on purpose; our own check may have failed it.
        (Activity::Stopped(End::Failed), _) => Next::Start,
        (Activity::Stopped(_) | Activity::Stopping, Stage::Untouched) => Next::LeaveDown,
        (Activity::Stopped(_) | Activity::Stopping, _) if has_run_since => Next::LeaveDown,
        (_, Stage::Untouched) | (Activity::Running | Activity::Frozen, _) => Next::Nothing,
        // A second start might make a second server.
        (Activity::Unknown(_), Stage::Starting) => Next::Await,
        _ => Next::Start,
    }
}

/// A full disk must not keep the server down.
fn note(state_dir: &Path, owed: &Owed) {
    if let Err(error) = debt::store(state_dir, owed) {
        tracing::warn!("{error}");
    }
}

/// A server that its manager keeps starting is in that one's hands, even if it crashes each time.
fn await_start(controls: &mut Controls) -> Result<()> {
    let deadline = Instant::now() + controls.runtime.start_patience();
    let mut status = Status::unknown("");
    let is_started = wait_paced(deadline, controls.runtime.lag(), || {
        status = controls.runtime.observe();
        status.is_up() || status.activity == Activity::Starting
    });
    if is_started {
        return Ok(());
    }
    let why = status.doubt();
    let why = why.unwrap_or("its status still says that it is stopped");
    Err(Error::failed(why).context("the server was started, but is not seen to run"))
}

fn is_stopped(controls: &mut Controls) -> bool {
    controls.observe().state() == ServerState::Stopped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_started_unless_it_runs_or_somebody_else_has_stopped_it() {
        let ours = Some("10:00");
        for (said, stage, launch, expected) in [
            ("exited 10:00 0", Stage::Stopped, ours, Next::Start),
            ("stopped", Stage::Stopped, ours, Next::Start),
            ("activating", Stage::Starting, ours, Next::Start),
            ("exited 11:00 0", Stage::Stopped, None, Next::Start),
            ("exited 11:00 255", Stage::Stopped, ours, Next::Start),
            ("failed", Stage::Untouched, ours, Next::Start),
            ("exited 11:00 0", Stage::Stopped, ours, Next::LeaveDown),
            ("exited 11:00 137", Stage::Starting, ours, Next::LeaveDown),
            ("stopping 11:00", Stage::Stopped, ours, Next::LeaveDown),
            ("stopped", Stage::Untouched, None, Next::LeaveDown),
            ("paused 11:00 0", Stage::Stopped, ours, Next::Nothing),
            ("what?", Stage::Untouched, ours, Next::Nothing),
            ("what?", Stage::Starting, ours, Next::Await),
        ] {
            let status = runtime::read_words(said, 0);
            assert_eq!(next(&status, stage, launch), expected, "{said}");
        }
    }
}
