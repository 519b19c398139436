//! The connections that a runner keeps between steps, and trying them before a backup.

use std::io;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::{Action, Agent, Hooks, Step};

use crate::answer::Failure;
use crate::rcon::Connection;
use crate::runner::Runner;
use crate::site::{Site, time_left};
use crate::{agent, http, secret};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection, and how often it was made. It does not outlive the process at its other end, so
/// one that stayed open proves that the server has not restarted.
pub struct Kept<C> {
    pub connection: Option<C>,
    logins: usize,
}

impl<C> Default for Kept<C> {
    fn default() -> Self {
        Self {
            connection: None,
            logins: 0,
        }
    }
}

impl<C> Kept<C> {
    pub fn open_or(
        &mut self,
        is_open: impl FnOnce(&mut C) -> bool,
        log_in: impl FnOnce() -> Result<C, Failure>,
    ) -> Result<&mut C, Failure> {
        if let Some(open) = self.connection.take_if(is_open) {
            return Ok(self.connection.insert(open));
        }
        let connection = log_in()?;
        self.logins += 1;
        Ok(self.connection.insert(connection))
    }

    fn has_lasted(&mut self, is_open: impl FnOnce(&mut C) -> bool) -> Option<bool> {
        (self.logins > 0).then(|| self.logins == 1 && self.connection.as_mut().is_some_and(is_open))
    }
}

impl<S: Site> Runner<S> {
    /// Fails unless the hooks that a backup is going to run can reach the server.
    pub fn reach_all(&mut self, hooks: &Hooks) -> Result<()> {
        let needed = match hooks.abilities().quiesce {
            true => vec![("quiesce", &hooks.quiesce), ("unquiesce", &hooks.unquiesce)],
            false => vec![("flush", &hooks.flush)],
        };
        for (hook, steps) in needed {
            for (index, step) in steps.iter().enumerate() {
                if !(hook == "flush" && step.optional) {
                    self.reach(step)
                        .map_err(|failure| failure.at(hook, index, step))?;
                }
            }
        }
        Ok(())
    }

    /// Does all that the step would do short of sending its command.
    fn reach(&mut self, step: &Step) -> Result<(), Failure> {
        let deadline = Instant::now() + step.timeout;
        match &step.action {
            Action::Exec(_) | Action::ExecInside(_) | Action::Query(..) => {}
            // What it reads depends on the step before it.
            Action::Wait => return Ok(()),
            Action::Rcon(_) => self.rcon_connection(deadline).map(drop)?,
            Action::Console(_) => self.reach_console(deadline)?,
            Action::Http(request) => {
                drop(http::request(request, &self.site)?);
                connect(&self.site, &http::address(&request.url)?, deadline)?;
            }
            Action::Agent(_) => agent::reach(self.agent()?, &self.site, deadline)?,
        }
        let required = Step {
            optional: false,
            ..step.clone()
        };
        self.begin_watch(&[required], deadline).map(drop)
    }

    /// Whether anything listens on the RCON port.
    pub fn rcon_answers(&self) -> bool {
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        (self.endpoints.rcon.as_ref())
            .is_some_and(|rcon| connect(&self.site, &rcon.address, deadline).is_ok())
    }

    /// Whether an RCON login gets no answer within `patience`. `None` if it fails in another way.
    pub fn is_rcon_silent(&mut self, patience: Duration) -> Option<bool> {
        let deadline = Instant::now() + patience;
        match self.rcon_connection(deadline) {
            Ok(_) => Some(false),
            Err(_) => time_left(deadline).is_zero().then_some(true),
        }
    }

    /// Whether each console's commands went over one connection that is still open, if there was any.
    pub fn kept_connection(&mut self) -> Option<bool> {
        let rcon = self.rcon.has_lasted(Connection::is_open);
        let session = self.session.has_lasted(|session| session.is_open());
        rcon.into_iter().chain(session).min()
    }

    /// The next step logs in afresh.
    pub fn hang_up(&mut self) {
        (self.rcon.connection, self.session.connection) = (None, None);
    }

    pub(crate) fn rcon_connection(
        &mut self,
        deadline: Instant,
    ) -> Result<&mut Connection, Failure> {
        self.rcon.open_or(Connection::is_open, || {
            let none = "the target has no rcon section; add one with its address and passwordEnv";
            let rcon = (self.endpoints.rcon.as_ref()).ok_or_else(|| Failure::refused(none))?;
            let password = secret::rcon_password(rcon, &self.site)?;
            let stream = connect(&self.site, &rcon.address, deadline)?;
            Connection::log_in(stream, &password, deadline)
        })
    }

    pub(crate) fn agent(&self) -> Result<&Agent> {
        (self.endpoints.agent.as_ref())
            .ok_or_else(|| Error::failed("the target has no agent section; add one with its url"))
    }
}

pub fn connect(site: &impl Site, address: &str, deadline: Instant) -> Result<TcpStream> {
    let mut last = Err(io::ErrorKind::AddrNotAvailable.into());
    let candidates = site.resolve(address);
    for candidate in candidates.context(|| format!("cannot resolve {address}"))? {
        let timeout = patience(deadline).min(CONNECT_TIMEOUT);
        last = last.or_else(|_| TcpStream::connect_timeout(&candidate, timeout));
    }
    last.context(|| format!("cannot connect to {address}"))
}

/// The time that is left, as a socket's timeout, which may not be zero.
pub fn patience(until: Instant) -> Duration {
    time_left(until).max(Duration::from_millis(1))
}

/// Whether a read has only run out of time, or was interrupted.
pub fn is_silence(error: &io::Error) -> bool {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    matches!(error.kind(), WouldBlock | TimedOut | Interrupted)
}
