//! Whether the server can be stopped for a swap, stopping it, and seeing that it stays so.

use std::time::{Duration, Instant};

use savepoint_manifest::{Level, Preparation, Problem, ServerState};

use crate::error::{Error, Result};
use crate::server::{Debt, Server};

pub fn check_server(
    server: &dyn Server,
    state: ServerState,
    assume_stopped: bool,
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
        ServerState::Unknown if !assume_stopped => Some(Problem::error(
            "server-unknown",
            "it is not known whether the server is running",
            "give the target a working `runtime` or status hook, or stop the server and pass --assume-stopped",
        )),
        _ => None,
    }
}

/// Returns what a capture earns while the server stays so.
pub fn stop(
    server: &dyn Server,
    assume_stopped: bool,
    patience: Duration,
) -> Result<(Level, Preparation)> {
    let state = server.observe();
    if let Some(problem) = check_server(server, state, assume_stopped) {
        return Err(Error::refused(vec![problem]));
    }
    match state {
        ServerState::Stopped if server.was_killed() => {
            Ok((Level::CrashConsistent, Preparation::Stopped))
        }
        ServerState::Stopped => Ok((Level::Stopped, server.found_stopped_as())),
        ServerState::Unknown => Ok((Level::BestEffort, Preparation::NotRequested)),
        ServerState::Running => {
            server.record_debt(Debt::Start)?;
            let is_clean = server.stop(Instant::now() + patience)?;
            Ok((
                if is_clean {
                    Level::Stopped
                } else {
                    Level::CrashConsistent
                },
                Preparation::Stopped,
            ))
        }
    }
}

pub fn is_stopped(server: &dyn Server, assume_stopped: bool) -> bool {
    match server.observe() {
        ServerState::Stopped => true,
        ServerState::Unknown => assume_stopped,
        ServerState::Running => false,
    }
}
