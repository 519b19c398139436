//! A container's standard input and output, as `docker attach` reaches them, but with no signals.

use std::time::{Duration, Instant};

use bollard::container::AttachContainerResults;
use bollard::query_parameters::AttachContainerOptions;
use futures::StreamExt;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_hooks::{Failure, FailureKind, Output, time_left};
use tokio::io::AsyncWriteExt;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::client::Docker;
use super::container::Container;
use crate::runtime::blocking;

/// Docker ends an attachment once it has passed the input on. Podman does not.
const PASSED_ON: Duration = Duration::from_millis(250);

pub struct Attachment {
    streams: AttachContainerResults,
    executor: Runtime,
}

impl Attachment {
    pub fn open(
        docker: &Docker,
        container: &Container,
        stdin: bool,
        deadline: Instant,
    ) -> Result<Self> {
        check(docker, container, stdin)?;
        Self::to(docker, &container.id, &container.name, stdin, deadline)
    }

    /// Also to a container that has yet to start, so that none of its output is missed.
    pub fn to(
        docker: &Docker,
        id: &str,
        name: &str,
        stdin: bool,
        deadline: Instant,
    ) -> Result<Self> {
        let options = AttachContainerOptions {
            stream: true,
            stdin,
            stdout: true,
            stderr: true,
            ..AttachContainerOptions::default()
        };
        let executor = blocking::executor()?;
        let attach = async { docker.api()?.attach_container(id, Some(options)).await };
        let streams = executor.block_on(async { timeout(time_left(deadline), attach).await });
        let streams = streams.context(|| format!("cannot attach to the container {name}"))?;
        let streams = streams.map_err(|error| docker.explain(&error))?;
        Ok(Self { streams, executor })
    }

    pub fn type_line(mut self, line: &str, deadline: Instant) -> Result<(), Failure> {
        let AttachContainerResults { input, output } = &mut self.streams;
        self.executor.block_on(async {
            let write = async {
                input.write_all(format!("{line}\n").as_bytes()).await?;
                input.shutdown().await
            };
            let written = timeout(time_left(deadline), write).await;
            written
                .map_err(|_| Failure::timed_out())?
                .map_err(|error| {
                    Failure::new(
                        FailureKind::HungUp,
                        format!("cannot write to the container: {error}"),
                    )
                })?;
            let _ = timeout(PASSED_ON, async {
                while let Some(Ok(_)) = output.next().await {}
            })
            .await;
            Ok(())
        })
    }
}

impl Output for Attachment {
    fn read(&mut self, until: Instant) -> Result<Vec<u8>, Failure> {
        let next = async { timeout(time_left(until), self.streams.output.next()).await };
        match self.executor.block_on(next) {
            Ok(Some(Ok(piece))) => Ok(piece.into_bytes().into()),
            Ok(_) => Err(Failure::hung_up()),
            Err(_) => Ok(Vec::new()),
        }
    }
}

/// Fails if an attachment would not work, or if its end would close the game's input, which many
/// games take for an order to stop.
pub fn check(docker: &Docker, container: &Container, stdin: bool) -> Result<()> {
    let Input {
        is_open,
        is_once,
        is_terminal,
    } = container.input;
    let problem = if !container.status.is_up() {
        "is not running"
    } else if stdin && !is_open {
        "has no standard input; make it anew with `-dit`, or with stdin_open: true and tty: true in Compose"
    } else if is_open && !is_terminal && ((stdin && is_once) || docker.podman_version()?.is_some())
    {
        // Without a terminal, Podman closes the input when any client leaves, even one that only reads.
        "would lose its standard input when Savepoint detaches; make it anew with `-dit`"
    } else {
        return Ok(());
    };
    Err(Error::failed(format!(
        "the container {} {problem}",
        container.name
    )))
}

/// How a container's standard input was set up.
#[derive(Clone, Copy)]
pub struct Input {
    pub is_open: bool,
    /// It is closed when the first client that writes to it leaves.
    pub is_once: bool,
    pub is_terminal: bool,
}
