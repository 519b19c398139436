//! `rclone serve restic --stdio` as a child process, which speaks HTTP/2 on its standard streams.
//!
//! It opens no port, and ends when its input does, so it cannot outlive a process that is killed.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::{net::UnixStream, process::CommandExt};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{os::fd::OwnedFd, thread};

use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use reqwest::Body;
use tokio::sync::Mutex;

use super::failure::Failure;
use super::protocol::Attempt;
use crate::storage::{secrets::Secrets, settings::Settings};
use crate::{Error, Result};

pub struct Rclone {
    program: String,
    arguments: Vec<String>,
    /// They may come from a file, and so be missing from this process's environment.
    variables: Vec<(String, String)>,
    secrets: Secrets,
    connection: Mutex<Option<SendRequest<Body>>>,
    has_answered: AtomicBool,
}

impl Rclone {
    pub fn new(settings: &Settings, remote: &str) -> Result<Self> {
        let program = settings.option("rclone.program").unwrap_or("rclone");
        let arguments = settings
            .option("rclone.args")
            .unwrap_or("serve restic --stdio --b2-hard-delete");
        let words = shlex::split(&format!("{program} {arguments}")).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or_else(|| {
            Error::bad_location("rclone.program or rclone.args has an open quote")
        })?;
        Ok(Self {
            program: program.clone(),
            arguments: [arguments, &[remote.into()]].concat(),
            variables: settings.variables_for_rclone(),
            secrets: settings.secrets.clone(),
            connection: Mutex::default(),
            has_answered: AtomicBool::new(false),
        })
    }

    pub async fn exchange(&self, request: http::Request<Body>) -> Attempt<http::Response<Body>> {
        let response = self.connection().await?.send_request(request).await;
        let response = response.map_err(|error| self.broken(&error))?;
        self.has_answered.store(true, Relaxed);
        Ok(response.map(Body::wrap))
    }

    /// Starts rclone, also after it has died.
    async fn connection(&self) -> Attempt<SendRequest<Body>> {
        let mut connection = self.connection.lock().await;
        if let Some(open) = connection.as_ref().filter(|open| !open.is_closed()) {
            return Ok(open.clone());
        }
        let stream = self.spawn().map_err(|cause| {
            let problem = format!(
                "cannot run {}: {cause}; install rclone and put it on PATH",
                self.program
            );
            Failure::lasting(ErrorKind::Other, problem)
        })?;
        let handshake = Builder::new(TokioExecutor::new()).handshake(TokioIo::new(stream));
        let (sender, driver) = handshake.await.map_err(|error| self.broken(&error))?;
        tokio::spawn(driver);
        Ok(connection.insert(sender).clone())
    }

    fn spawn(&self) -> io::Result<tokio::net::UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = Command::new(&self.program)
            .args(&self.arguments)
            .envs(self.variables.iter().cloned())
            .env_remove("RESTIC_PASSWORD")
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            // Ctrl-C must leave it running, for the lock to be removed.
            .process_group(0)
            .spawn()?;
        let secrets = self.secrets.clone();
        thread::Builder::new()
            .name("rclone".into())
            .spawn(move || relay(child, &secrets))?;
        ours.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(ours)
    }

    fn broken(&self, error: &hyper::Error) -> Failure {
        if self.has_answered.load(Relaxed) {
            return Failure::network("rclone", error);
        }
        Failure::lasting(
            ErrorKind::Other,
            "rclone ended without answering; check the remote with `rclone lsd`",
        )
    }
}

/// Logs what the child says, and reaps it.
fn relay(mut child: Child, secrets: &Secrets) {
    if let Some(stderr) = child.stderr.take() {
        for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
            tracing::warn!(
                "rclone: {}",
                secrets.redact(&String::from_utf8_lossy(&line))
            );
        }
    }
    let _ = child.wait();
}
