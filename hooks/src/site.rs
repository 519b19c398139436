//! The place where a server runs, as far as steps need it.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use savepoint_engine::error::Error;

use crate::answer::Failure;

/// Names and values that are added to a program's environment.
pub type Variables<'a> = [(&'static str, &'a str)];

/// Where the server runs: on this host, or in a pod.
pub trait Site {
    /// Runs a program beside the server, and ends it at the deadline.
    fn exec(
        &self,
        command: &[String],
        variables: &Variables,
        deadline: Instant,
    ) -> Result<Exited, Failure>;

    /// Likewise, in the server's container.
    fn exec_inside(
        &self,
        command: &[String],
        variables: &Variables,
        deadline: Instant,
    ) -> Result<Exited, Failure> {
        self.exec(command, variables, deadline)
    }

    /// A variable of the server's own environment, which wins over ours for a password. It fails
    /// if ours must not be used in its place.
    fn variable(&self, _name: &str) -> Result<Option<String>, Error> {
        Ok(None)
    }

    /// Where a `host:port` of the target file leads.
    fn resolve(&self, address: &str) -> io::Result<Vec<SocketAddr>> {
        Ok(address.to_socket_addrs()?.collect())
    }
}

/// For a service that is only spoken to over the network, such as a panel.
pub struct Remote;

impl Site for Remote {
    fn exec(&self, _: &[String], _: &Variables, _: Instant) -> Result<Exited, Failure> {
        Err(Failure::refused("no program can be run there").not_run())
    }
}

/// How a program has ended.
pub struct Exited {
    /// `None` after a signal.
    pub code: Option<i32>,
    /// Bytes that are not UTF-8 are replaced.
    pub stdout: String,
    /// Likewise.
    pub stderr: String,
}

/// Zero once the deadline has passed.
pub fn time_left(deadline: Instant) -> Duration {
    deadline.saturating_duration_since(Instant::now())
}
