//! What a caller keeps of work that it has started: it can cancel it, bound it and follow it.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use savepoint_repository::Access;

use crate::error::{Code, Context, Error, Result};
use crate::progress::Progress;

/// Clones share the cancellation and the progress. Long loops call [`Control::check`]; a resume and
/// a swap by renames never do, since they must finish. A swap that writes data in place can be
/// cancelled, and is then left to `recover`; no deadline ends it.
#[derive(Clone, Default)]
pub struct Control {
    cancelled: Arc<AtomicBool>,
    deadline: Option<(Instant, &'static str)>,
    progress: Arc<Progress>,
    rig: Arc<Rig>,
    mentioned: Arc<Mutex<BTreeSet<&'static str>>>,
}

type AtStep = dyn Fn(&str) -> io::Result<()> + Send + Sync;

/// What a test changes about a run. The default changes nothing.
#[derive(Default)]
pub struct Rig {
    /// Called before each named step and each write to a repository in a folder, which fails if
    /// this does. The crash tests count these calls, and so cover steps that are added later.
    pub at_step: Option<Box<AtStep>>,
    /// Replaces the room that the spool may take.
    pub spool_bytes: Option<u64>,
    /// The `savepoint` binary, for a process that is not one itself.
    pub program: Option<PathBuf>,
}

impl Control {
    /// With a progress of its own, which `progress` may watch.
    pub fn with_progress(self, progress: Progress) -> Self {
        let progress = Arc::new(progress);
        Self { progress, ..self }
    }

    /// For tests.
    pub fn with_rig(self, rig: Rig) -> Self {
        let rig = Arc::new(rig);
        Self { rig, ..self }
    }

    /// The same work, which past `deadline` fails with `message`. The earlier deadline counts.
    /// A wait for the repository is not cut short by it: storage has its own time limits.
    pub fn until(&self, deadline: Instant, message: &'static str) -> Self {
        let earlier = self.deadline.filter(|(at, _)| *at <= deadline);
        Self {
            deadline: earlier.or(Some((deadline, message))),
            ..self.clone()
        }
    }

    /// For other work, which is cancelled and followed by itself.
    pub fn separate(&self) -> Self {
        Self {
            rig: Arc::clone(&self.rig),
            ..Self::default()
        }
    }

    /// When the work must have ended, if it must.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.map(|(at, _)| at)
    }

    /// Asks for a clean stop, and returns at once.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// Setting it cancels, which is all that a signal handler can do.
    pub fn cancel_flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.cancelled)
    }

    /// Whether it was cancelled. A deadline that has passed does not count.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    /// Fails if the work should end.
    pub fn check(&self) -> Result<()> {
        match self.deadline {
            Some((at, message)) if Instant::now() >= at => Err(Error::failed(message)),
            _ if self.is_cancelled() => Err(Error::new(Code::Interrupted, "stopped on request")),
            _ => Ok(()),
        }
    }

    /// How far the work has come.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Names a place where the crash tests may end the work.
    pub fn step(&self, name: &str) -> Result<()> {
        let outcome = self.rig.at_step.as_ref().map_or(Ok(()), |call| call(name));
        outcome.context(|| format!("at step {name}"))
    }

    /// What to run for the watchdog and the tether. `/proc/self/exe` is our own version, even if an
    /// upgrade has replaced the file.
    pub fn own_program(&self) -> &Path {
        (self.rig.program.as_deref()).unwrap_or(Path::new("/proc/self/exe"))
    }

    /// The same repository, whose waits and writes end when this is cancelled.
    pub fn govern(&self, access: &Access) -> Access {
        let mut access = access.clone();
        access.cancel = self.cancel_flag();
        let rig = Arc::clone(&self.rig);
        access.calling_before_writes(move |name| {
            rig.at_step.as_ref().map_or(Ok(()), |call| call(name))
        })
    }

    /// For a warning that would otherwise be logged for each file of this work.
    pub(crate) fn is_first_mention(&self, topic: &'static str) -> bool {
        let mentioned = self.mentioned.lock();
        mentioned
            .unwrap_or_else(PoisonError::into_inner)
            .insert(topic)
    }

    pub(crate) fn without_deadline(&self) -> Self {
        Self {
            deadline: None,
            ..self.clone()
        }
    }

    pub(crate) fn spool_bytes(&self) -> Option<u64> {
        self.rig.spool_bytes
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_earlier_deadline_counts_and_a_cancel_reaches_only_the_same_work() {
        let (control, now) = (Control::default(), Instant::now());
        let later = now + Duration::from_secs(3600);
        for bounded in [
            control.until(now, "over").until(later, "later"),
            control.until(later, "later").until(now, "over"),
        ] {
            assert_eq!(bounded.check().unwrap_err().to_string(), "over");
        }
        let (bounded, other) = (control.until(later, "later"), control.separate());
        assert!(bounded.check().is_ok());
        control.cancel();
        assert_eq!(bounded.check().unwrap_err().code, Code::Interrupted);
        assert!(other.check().is_ok());
    }
}
