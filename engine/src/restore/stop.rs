//! Whether the server can be stopped for a swap, warning its players, stopping it, and seeing that
//! it stays so.

use std::time::{Duration, Instant};

use savepoint_manifest::{Level, Preparation, Problem, ServerState};

use super::request::{IfUnknown, Request};
use super::run::Run;
use crate::capture::Stopped;
use crate::countdown;
use crate::error::{Error, Result};
use crate::server::{Debt, Server};

pub fn check_server(
    server: &dyn Server,
    state: ServerState,
    if_unknown: IfUnknown,
) -> Option<Problem> {
    match state {
        ServerState::Running if !server.abilities().stop => Some(Problem::error(
            "server-running",
            "the server is running, and cannot be stopped from here",
            server.obstacle_to_stop().unwrap_or(
                "stop it yourself, or give the target a `runtime`, or stop, start and status hooks"
                    .into(),
            ),
        )),
        ServerState::Unknown if if_unknown == IfUnknown::Refuse => Some(Problem::error(
            "server-unknown",
            "it is not known whether the server is running",
            "give the target a working `runtime` or status hook, or stop the server and pass --assume-stopped",
        )),
        _ => None,
    }
}

/// Counts down, if `stop` would stop the server now.
pub fn warn_players(run: Run, request: &Request) -> Result<()> {
    let (server, target) = (run.subject.server, run.subject.target);
    let knows_no_players = target.hooks.players.is_empty() && target.hooks.announce.is_empty();
    if knows_no_players || server.observe() != ServerState::Running || !server.abilities().stop {
        return Ok(());
    }
    let purpose = request.wanted.noun();
    countdown::warn(server, target.stop_warning, purpose, run.control)
}

/// Stops the server if it runs. The debt of its start is recorded first.
pub fn stop(server: &dyn Server, if_unknown: IfUnknown, patience: Duration) -> Result<Stopped> {
    let state = server.observe();
    if let Some(problem) = check_server(server, state, if_unknown) {
        return Err(Error::refused(vec![problem]));
    }
    let (achieved, preparation) = match state {
        ServerState::Stopped if server.was_killed() => {
            (Level::CrashConsistent, Preparation::Stopped)
        }
        ServerState::Stopped => (Level::Stopped, server.found_stopped_as()),
        ServerState::Unknown => (Level::BestEffort, Preparation::NotRequested),
        ServerState::Running => {
            server.record_debt(Debt::Start)?;
            match server.stop(Instant::now() + patience)? {
                true => (Level::Stopped, Preparation::Stopped),
                false => (Level::CrashConsistent, Preparation::Stopped),
            }
        }
    };
    Ok(Stopped {
        achieved,
        preparation,
    })
}

pub fn is_stopped(server: &dyn Server, if_unknown: IfUnknown) -> bool {
    match server.observe() {
        ServerState::Stopped => true,
        ServerState::Unknown => if_unknown == IfUnknown::AssumeStopped,
        ServerState::Running => false,
    }
}
