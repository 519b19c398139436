//! One attempt to pay a debt. The mover and the watchdog share it.

use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::ServerState;

use super::controls::Controls;
use super::debt::{self, Record, Stage};
use super::status::{End, Phase, Status};
use super::wait_until;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::restore;
use savepoint_engine::server::Debt;

#[derive(Clone, Copy, PartialEq)]
pub enum Age {
    /// The pause is just ending, and the server is waiting.
    Fresh,
    /// Others may have stopped and started the server since.
    Old,
}

/// Pays and clears the debt in `state_dir`, if there is one. The caller holds the server's locks.
pub fn attempt(state_dir: &Path, controls: &mut Controls, age: Age) -> Result<()> {
    let Some(record) = debt::load(state_dir)? else {
        return Ok(());
    };
    let paid = match record.debt {
        Debt::Unquiesce => unquiesce(&record, controls, age),
        Debt::Start => start(state_dir, record, controls, age),
    };
    if paid.is_err() {
        controls.runner.hang_up();
    }
    paid.and_then(|()| debt::clear(state_dir))
}

/// A server must not start on a mixture of two states, nor when we cannot tell.
pub fn check_startable(state_dir: &Path, record: &Record) -> Result<()> {
    if record.debt != Debt::Start {
        return Ok(());
    }
    restore::refuse_if_unmounted(state_dir)?;
    if restore::is_unfinished(&record.roots)? {
        return Err(Error::failed(
            "a restore is unfinished, so the server stays stopped",
        ));
    }
    Ok(())
}

/// Only the process that was paused is owed this: the next one saves as usual.
fn unquiesce(record: &Record, controls: &mut Controls, age: Age) -> Result<()> {
    if age == Age::Old && is_stopped(controls) {
        return Ok(());
    }
    let outcome = controls.runner.unquiesce(&controls.hooks.unquiesce);
    outcome.or_else(|error| {
        let status = controls.observe();
        let paused = record.launch.as_deref().filter(|launch| !launch.is_empty());
        let is_replaced = paused.is_some_and(|launch| status.was_launched_after(launch));
        match status.phase {
            Phase::Stopped(_) => Ok(()),
            _ if is_replaced && age == Age::Old => Ok(()),
            // Between two crashes, a server keeps the name of its last launch.
            Phase::Starting if !controls.runner.rcon_answers() => Ok(()),
            _ => Err(error),
        }
    })
}

fn start(state_dir: &Path, mut record: Record, controls: &mut Controls, age: Age) -> Result<()> {
    check_startable(state_dir, &record)?;
    if let Stage::Stopping { until } = record.stage {
        let is_gone = |controls: &mut Controls| {
            let status = controls.observe();
            let launch = record.launch.as_deref().filter(|launch| !launch.is_empty());
            matches!(status.phase, Phase::Stopped(_) | Phase::Missing)
                || (age == Age::Old && launch.is_some_and(|old| status.was_launched_after(old)))
        };
        // Starting a server that is on its way down does nothing, and then it stays down.
        let left = Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default();
        if !left.is_zero() && !is_gone(controls) {
            tracing::info!(
                "waiting up to {} s for the server to finish stopping",
                left.as_secs()
            );
            wait_until(Instant::now() + left, || is_gone(controls));
        }
    }
    let status = controls.observe();
    let launch = record.launch.as_deref().filter(|_| age == Age::Old);
    match next(&status, record.stage, launch) {
        Next::Nothing => Ok(()),
        Next::LeaveDown => {
            tracing::warn!("somebody else has stopped the server since, so it is not started");
            Ok(())
        }
        Next::Await => await_start(controls),
        Next::Start => {
            record.stage = Stage::Starting;
            note(state_dir, &record);
            let started = run_start(controls).and_then(|()| await_start(controls));
            started.inspect_err(|_| {
                // Or else a later attempt would take this launch for somebody else's.
                record.launch = Some(controls.status().launch().to_owned());
                note(state_dir, &record);
                controls.forget_crashes();
            })
        }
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
    match (&status.phase, stage) {
        // A server that has failed was not stopped on purpose; our own check may have failed it.
        (Phase::Stopped(End::Failed), _) => Next::Start,
        (Phase::Stopped(_) | Phase::Stopping, Stage::Untouched) => Next::LeaveDown,
        (Phase::Stopped(_) | Phase::Stopping, _) if has_run_since => Next::LeaveDown,
        (_, Stage::Untouched) | (Phase::Running | Phase::Frozen, _) => Next::Nothing,
        // A second start might make a second server.
        (Phase::Unknown(_), Stage::Starting) => Next::Await,
        _ => Next::Start,
    }
}

/// A full disk must not keep the server down.
fn note(state_dir: &Path, record: &Record) {
    if let Err(error) = debt::store(state_dir, record) {
        tracing::warn!("{error}");
    }
}

fn run_start(controls: &mut Controls) -> Result<()> {
    for (index, step) in controls.hooks.start.iter().enumerate() {
        let answer = controls.runner.run(step, Duration::MAX);
        answer.map_err(|failure| failure.at("start", index, step))?;
    }
    Ok(())
}

/// A server that its manager keeps starting is in that one's hands, even if it crashes each time.
fn await_start(controls: &mut Controls) -> Result<()> {
    let last = controls.hooks.start.last();
    let patience = last.map_or(Duration::ZERO, |step| step.timeout);
    let mut status = Status::unknown("");
    let is_started = wait_until(Instant::now() + patience, || {
        status = controls.status();
        status.is_up() || status.phase == Phase::Starting
    });
    if is_started {
        return Ok(());
    }
    let why = status.doubt();
    let why = why.unwrap_or("the status hook still says that it is stopped");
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
            let status = Status::read(said, 0);
            assert_eq!(next(&status, stage, launch), expected, "{said}");
        }
    }
}
