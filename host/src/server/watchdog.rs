//! The process that pauses and resumes the server for a command, and outlives it.
//!
//! It runs the pausing steps itself, one request at a time. So when the command dies, the step in
//! flight ends first and the resume comes after it, whatever kind of step that is.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, poll};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_engine::server::Debt;
use savepoint_hooks::{Answer, Failure, FailureKind, time_left};

use super::controls::Controls;
use super::debt::{self, Owed, Stage};
use super::frozen;
use super::link::{self, Briefing, Request};
use super::locks::Locks;
use super::resume::{self, Age};
use super::wait::wait_until;

/// How long after `maxPause` a command counts as stuck.
const OVERDUE: Duration = Duration::from_secs(2);
/// The same after `maxFreeze`. Players are waiting.
const THAW_OVERDUE: Duration = Duration::from_millis(250);
/// After this the debt is left to the next command.
const GIVE_UP: Duration = Duration::from_secs(3600);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

struct Watchdog {
    briefing: Briefing,
    controls: Controls,
    /// When to see whether the pause must be ended unasked.
    overdue: Option<Instant>,
    resumed: bool,
    started_unasked: bool,
}

/// The body of the hidden subcommand `savepoint watchdog`.
pub fn watchdog() -> Result<()> {
    let greet = || -> io::Result<_> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let locks = link::receive_locks(&socket)?;
        let mut socket = BufReader::new(socket);
        let briefing: Briefing = link::receive(&mut socket)?;
        rustix::process::setsid()?;
        link::send(socket.get_ref(), &())?;
        Ok((socket, locks, briefing))
    };
    let (mut socket, locks, briefing) =
        greet().context(|| "the watchdog is only for savepoint itself to start")?;
    let controls = briefing.means.controls();
    let mut watchdog = Watchdog {
        briefing,
        controls,
        overdue: None,
        resumed: false,
        started_unasked: false,
    };

    // However the conversation ends, what counts is whether the debt is still there.
    while watchdog.serve(&mut socket).is_ok() {}
    let first = watchdog.pay(Age::Fresh);
    drop(locks);
    first.or_else(|error| watchdog.keep_trying(error))
}

impl Watchdog {
    fn serve(&mut self, socket: &mut BufReader<UnixStream>) -> io::Result<()> {
        while let Some(overdue) = self.overdue {
            let wait = time_left(overdue).try_into().ok();
            match poll(
                &mut [PollFd::new(socket.get_ref(), PollFlags::IN)],
                wait.as_ref(),
            ) {
                Ok(0) => self.end_overdue_pause(),
                Err(rustix::io::Errno::INTR) => {}
                _ => break,
            }
        }
        match link::receive(socket)? {
            Request::Quiesce { step, limit } => {
                link::send(socket.get_ref(), &self.quiesce(step, limit))
            }
            Request::Freeze { limit } => link::send(socket.get_ref(), &self.freeze(limit)),
            Request::Stop {
                step,
                patience,
                limit,
            } => link::send(socket.get_ref(), &self.stop(step, patience, limit)),
            Request::StillQuiesced if self.resumed => link::send(socket.get_ref(), &Some(false)),
            Request::StillQuiesced => {
                link::send(socket.get_ref(), &self.controls.runner.kept_connection())
            }
            Request::Hold => {
                self.overdue = None;
                link::send(socket.get_ref(), &!self.started_unasked)
            }
            Request::StillDown => link::send(socket.get_ref(), &!self.started_unasked),
            Request::Resume => link::send(
                socket.get_ref(),
                &self.pay(Age::Fresh).map_err(Failure::from),
            ),
        }
    }

    /// A stopped server is started only if the command itself is suspended, as by Ctrl-Z. A restore
    /// that is at work may keep it down for longer.
    fn end_overdue_pause(&mut self) {
        let again = Some(Instant::now() + OVERDUE);
        if let Ok(Some(owed)) = self.own_debt()
            && owed.debt == Debt::Start
        {
            let command = PathBuf::from(format!("/proc/{}", std::os::unix::process::parent_id()));
            let may_start = frozen::is_suspended(&command)
                && resume::check_startable(&self.briefing.state_dir, &owed).is_ok();
            if !may_start {
                self.overdue = again;
                return;
            }
            self.started_unasked = true;
        }
        tracing::warn!(
            "the command is stuck past the limit of the pause; resuming the server without it"
        );
        if self.pay(Age::Fresh).is_err() {
            self.overdue = again;
        }
    }

    fn quiesce(&mut self, index: usize, limit: Duration) -> Result<Answer, Failure> {
        self.unpaid_debt()?;
        self.overdue = Instant::now().checked_add(limit.saturating_add(OVERDUE));
        let steps = &self.briefing.means.hooks.quiesce;
        self.controls.runner.quiesce(steps, index, limit)
    }

    fn freeze(&mut self, limit: Duration) -> Result<(), Failure> {
        self.unpaid_debt()?;
        self.overdue = Instant::now().checked_add(limit.saturating_add(THAW_OVERDUE));
        Ok(self.controls.runtime.freeze(limit)?)
    }

    /// A server may go on shutting down after its stop step has ended, so the debt says until when.
    fn stop(&mut self, step: usize, patience: Duration, limit: Duration) -> Result<(), Failure> {
        let mut owed = self.unpaid_debt()?;
        self.overdue = Instant::now().checked_add(limit.saturating_add(OVERDUE));
        let earlier = match owed.stage {
            Stage::Stopping { until } => until,
            _ => Timestamp::MIN,
        };
        let mut expect_stop_within = |time: Duration| {
            let until = Timestamp::now().checked_add(time).unwrap_or(Timestamp::MAX);
            owed.stage = Stage::Stopping {
                until: until.max(earlier),
            };
            debt::store(&self.briefing.state_dir, &owed)
        };
        expect_stop_within(patience.saturating_mul(2))?;
        let began = Instant::now();
        let answer = self.controls.runtime.stop(step, limit);
        expect_stop_within(match &answer {
            // A step that failed at once has stopped nothing. One that failed late may only have given
            // up waiting, while the server still shuts down.
            Err(failure) if matches!(failure.kind, FailureKind::NotRun | FailureKind::Refused) => {
                patience.min(began.elapsed() * 10)
            }
            Err(failure) if failure.kind != FailureKind::HungUp => patience,
            // The server has taken the order, and may use all of `maxPause` to carry it out.
            _ => patience.max(limit.saturating_sub(began.elapsed())),
        })?;
        answer
    }

    fn unpaid_debt(&self) -> Result<Owed> {
        let owed = self.own_debt()?.filter(|_| !self.resumed);
        owed.ok_or_else(|| Error::failed("the pause has already been ended"))
    }

    fn own_debt(&self) -> Result<Option<Owed>> {
        Ok(debt::load(&self.briefing.state_dir)?.filter(|owed| owed.id == self.briefing.debt_id))
    }

    fn pay(&mut self, age: Age) -> Result<()> {
        self.overdue = None;
        self.resumed = true;
        if self.own_debt()?.is_none() {
            return Ok(());
        }
        let paid = resume::attempt(&self.briefing.state_dir, &mut self.controls, age);
        paid.inspect(|()| tracing::info!("the server is resumed"))
            .inspect_err(|error| tracing::warn!("{error}"))
    }

    /// Holds the locks only during an attempt, so that a later command can take the debt over.
    fn keep_trying(&mut self, mut error: Error) -> Result<()> {
        let deadline = Instant::now() + GIVE_UP;
        let mut backoff = Duration::from_millis(500);
        while Instant::now() < deadline {
            wait_until(Instant::now() + backoff, || {
                !matches!(self.own_debt(), Ok(Some(_)))
            });
            backoff = LONGEST_BACKOFF.min(backoff * 2);
            let Some(owed) = self.own_debt()? else {
                return Ok(());
            };
            resume::check_startable(&self.briefing.state_dir, &owed)?;
            if let Ok(_locks) = Locks::try_take(&self.briefing.state_dir, &self.briefing.roots)? {
                match self.pay(Age::Old) {
                    Ok(()) => return Ok(()),
                    Err(latest) => error = latest,
                }
            }
        }
        Err(error.context("giving up; run `savepoint recover`"))
    }
}
