//! Gives up on calls that a file system never answers, as when the server of a mount is gone.
//!
//! Nothing can interrupt such a call. So it runs on a thread of its own, which is left behind.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::{thread, time::Duration};

use crate::parallel::locked;
use crate::storage::contract::GRACE;

/// Waits are counted in these, so that time during which we were suspended does not count.
const TICK: Duration = Duration::from_millis(100);

pub struct Watch {
    stall: Duration,
    retry_for: Duration,
    cancel: Arc<AtomicBool>,
    /// The call that was last given up. While it hangs, others fail without a wait of their own.
    stuck: Mutex<Weak<Pulse>>,
}

/// How a call shows that it is moving, and learns that nobody waits for it any more.
#[derive(Default)]
pub struct Pulse {
    has_moved: AtomicBool,
    is_abandoned: AtomicBool,
}

impl Pulse {
    pub fn beat(&self) -> io::Result<()> {
        self.has_moved.store(true, Relaxed);
        match self.is_abandoned.load(Relaxed) {
            true => Err(ErrorKind::TimedOut.into()),
            false => Ok(()),
        }
    }
}

impl Watch {
    pub fn new(stall: Duration, retry_for: Duration, cancel: Arc<AtomicBool>) -> Self {
        Self {
            stall,
            retry_for,
            cancel,
            stuck: Mutex::default(),
        }
    }

    pub fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Pulse) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if locked(&self.stuck).strong_count() > 0 {
            return Err(self.timed_out());
        }
        let (pulse, (answer, answered)) = (Arc::new(Pulse::default()), mpsc::channel());
        let shared = pulse.clone();
        thread::Builder::new()
            .name("folder".into())
            .spawn(move || drop(answer.send(call(&shared))))?;
        let (mut still, mut cancelled) = (Duration::ZERO, Duration::ZERO);
        let failure = loop {
            match answered.recv_timeout(TICK) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Disconnected) => break io::Error::other("a thread crashed"),
                Err(RecvTimeoutError::Timeout) => {}
            }
            still = match pulse.has_moved.swap(false, Relaxed) {
                true => Duration::ZERO,
                false => still + TICK,
            };
            if self.cancel.load(Relaxed) {
                cancelled += TICK;
            }
            if cancelled > GRACE {
                break io::Error::new(ErrorKind::Interrupted, "cancelled");
            } else if still >= self.stall + self.retry_for {
                *locked(&self.stuck) = Arc::downgrade(&pulse);
                break self.timed_out();
            } else if (self.stall..self.stall + TICK).contains(&still) {
                tracing::warn!(
                    "the repository's folder has stalled for {:?}; waiting {:?} more",
                    self.stall,
                    self.retry_for
                );
            }
        };
        pulse.is_abandoned.store(true, Relaxed);
        Err(failure)
    }

    fn timed_out(&self) -> io::Error {
        let problem = format!(
            "the folder has not answered for {:?}; check its mount, and the server or disk behind it",
            self.stall + self.retry_for
        );
        io::Error::new(ErrorKind::TimedOut, problem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_was_given_up_blocks_others_and_may_not_go_on() {
        let watch = Watch::new(TICK, TICK, Arc::default());
        let ((release, released), (report, reported)) = (mpsc::channel(), mpsc::channel());
        let outcome = watch.run(move |pulse| {
            released.recv().unwrap();
            report.send(pulse.beat()).unwrap();
            Ok(())
        });
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::TimedOut);
        assert!(watch.run(|_| Ok(())).is_err());
        release.send(()).unwrap();
        assert!(reported.recv().unwrap().is_err());
    }
}
