//! Runs hook steps and judges their answers. Knows nothing of debts, or of where the server runs.
//! It is internal to Savepoint: its interface may change in any release.
//!
//! `runner` takes a step to the right client: `rcon`, `http`, `agent`, or the [`Site`] for `exec`.
//! `webhook` tells the user how a backup went.

mod agent;
mod http;
mod rcon;
mod runner;
mod secret;
pub mod webhook;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use savepoint_manifest::{Action, Hooks, Step, printable};
use serde::{Deserialize, Serialize};

pub use http::{request, send};
pub use runner::{Answer, Runner};
pub use secret::password;

use savepoint_engine::error::Error;

/// The most that one step may print or answer.
pub const MAX_OUTPUT: usize = 4 << 20;

/// Where the server runs: on this host, or in a pod.
pub trait Site {
    /// Runs a program beside the server, and ends it at the deadline.
    fn exec(&self, command: &[String], deadline: Instant) -> Result<Exited, Failure>;

    /// Likewise, in the server's container.
    fn exec_inside(&self, command: &[String], deadline: Instant) -> Result<Exited, Failure> {
        self.exec(command, deadline)
    }

    /// A variable of the server's own environment, which wins over ours for a password.
    fn variable(&self, _name: &str) -> Option<String> {
        None
    }

    /// Where a `host:port` of the target file leads.
    fn resolve(&self, address: &str) -> io::Result<Vec<SocketAddr>> {
        Ok(address.to_socket_addrs()?.collect())
    }
}

/// For a service that is only spoken to over the network, such as a panel.
pub struct Remote;

impl Site for Remote {
    fn exec(&self, _: &[String], _: Instant) -> Result<Exited, Failure> {
        Err(Failure::refused("no program can be run there").not_run())
    }
}

pub struct Exited {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// The step is known to have done nothing: it never began, or the server has no such command.
    NotRun,
    /// The step failed, and has ended.
    Refused,
    /// The server closed the connection after it got the command.
    HungUp,
    /// The step may still take effect.
    InDoubt,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, message)
    }

    pub fn not_run(self) -> Self {
        Self::new(FailureKind::NotRun, self.message)
    }

    pub fn timed_out() -> Self {
        Self::new(
            FailureKind::InDoubt,
            "timed out; if it needs longer, raise the step's timeout, or maxPause",
        )
    }

    pub fn too_much_output() -> Self {
        Self::new(
            FailureKind::InDoubt,
            format!("the answer is longer than {} MiB", MAX_OUTPUT >> 20),
        )
    }

    /// Names the step, without the arguments and URLs that may hold a secret.
    pub fn at(self, hook: &str, index: usize, step: &Step) -> Error {
        let what = match &step.action {
            Action::Exec(command) | Action::ExecInside(command) => {
                format!("exec {}", command.first().map_or("", String::as_str))
            }
            Action::Rcon(command) => format!("rcon {}", command.split(' ').next().unwrap_or("")),
            Action::Http(request) => format!("http {}", request.method()),
            Action::Agent(_) => "agent".to_owned(),
        };
        Error::failed(self.message).context(format_args!(
            "the {hook} hook failed at step {} ({})",
            index + 1,
            printable(&what)
        ))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::refused(error.to_string())
    }
}

/// The end of a server's text, made safe for a terminal. That is where an error usually stands.
pub fn excerpt(text: &str) -> String {
    const SHOWN: usize = 300;
    let text = text.trim();
    match text.char_indices().nth_back(SHOWN) {
        _ if text.is_empty() => "nothing".to_owned(),
        Some((start, _)) => format!("…{:?}", &text[start..]),
        None => format!("{text:?}"),
    }
}

/// Whether `quiesce` asks an agent, which alone can answer that it is not supported.
pub fn may_decline(hooks: &Hooks) -> bool {
    hooks
        .quiesce
        .iter()
        .any(|step| matches!(step.action, Action::Agent(_)))
}

pub fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
