//! A command's end of the socket to its watchdog, and the messages that cross it as JSON lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::process::{Pid, WaitOptions, waitpid};
use savepoint_engine::error::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::controls::Means;

#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub debt_id: String,
    pub state_dir: PathBuf,
    /// The roots to lock for a later attempt.
    pub roots: Vec<PathBuf>,
    pub means: Means,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Answered with `Result<Answer, Failure>`.
    Quiesce { step: usize, limit: Duration },
    /// Answered with `Result<(), Failure>`.
    Freeze { limit: Duration },
    /// `patience` is how long the server may go on shutting down. Answered with
    /// `Result<(), Failure>`.
    Stop {
        step: usize,
        patience: Duration,
        limit: Duration,
    },
    /// Answered with `Option<bool>`: whether the quiesce still holds, if the watchdog can tell.
    StillQuiesced,
    /// Files are about to change, so the server must no longer be started unasked. Answered with
    /// `bool`: whether this came in time.
    Hold,
    /// Answered with `bool`: whether the server has not been started unasked.
    StillDown,
    /// Answered with `Result<(), Failure>`.
    Resume,
}

pub struct Link {
    socket: BufReader<UnixStream>,
    child: Child,
}

impl Link {
    /// Returns once the watchdog is in its own session and shares the locks.
    pub fn start(program: &Path, briefing: &Briefing, locks: &[BorrowedFd]) -> Result<Self> {
        let start = || -> io::Result<Self> {
            let (ours, theirs) = UnixStream::pair()?;
            let child = Command::new(program)
                .arg0("savepoint")
                .arg("watchdog")
                .env_remove("SAVEPOINT_TEST_FAULT")
                .stdin(OwnedFd::from(theirs))
                .stdout(Stdio::null())
                .stderr(File::create(log(&briefing.state_dir))?)
                .spawn()?;
            let socket = BufReader::new(ours);
            let mut link = Self { socket, child };
            send_locks(link.socket.get_ref(), locks)?;
            send(link.socket.get_ref(), briefing)?;
            receive::<()>(&mut link.socket)?;
            Ok(link)
        };
        start().context(|| {
            format!(
                "cannot start the watchdog (its log is {})",
                log(&briefing.state_dir).display()
            )
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        send(self.socket.get_ref(), request)
            .and_then(|()| receive(&mut self.socket))
            .context(|| "the watchdog process has ended unexpectedly")
    }

    /// With no debt left it exits at once. It shares our locks, so we wait, or they would outlast us.
    pub fn dismiss(mut self) {
        let _ = self.socket.get_ref().shutdown(Shutdown::Both);
        let _ = self.child.wait();
    }
}

impl Drop for Link {
    /// A watchdog with a debt to pay lives on. In a service, it would then stay as a zombie.
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let pid = Pid::from_child(&self.child);
            let reap = move || retry_on_intr(|| waitpid(Some(pid), WaitOptions::empty()));
            let _ = std::thread::Builder::new().spawn(reap);
        }
    }
}

fn log(state_dir: &Path) -> PathBuf {
    state_dir.join("watchdog.log")
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(socket: &mut BufReader<UnixStream>) -> io::Result<T> {
    let mut line = String::new();
    if socket.read_line(&mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_str(&line)?)
}

/// One byte carries each lock, and a bare byte ends the list. A `flock` lasts while any copy of
/// its descriptor is open, so there is no gap when the command dies.
fn send_locks(mut socket: &UnixStream, locks: &[BorrowedFd]) -> io::Result<()> {
    for lock in locks.chunks(1) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(lock));
        sendmsg(
            socket,
            &[IoSlice::new(b"+")],
            &mut control,
            SendFlags::empty(),
        )?;
    }
    socket.write_all(b".")
}

pub fn receive_locks(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut locks = Vec::new();
    loop {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut [0])],
            &mut control,
            RecvFlags::CMSG_CLOEXEC,
        )?;
        let Some(RecvAncillaryMessage::ScmRights(lock)) = control.drain().next() else {
            return Ok(locks);
        };
        locks.extend(lock);
    }
}
