//! Asks several things at once, and goes on without those that do not answer.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::time::{Duration, Instant};

use savepoint_engine::error::{Error, Result};

/// Remembers the errands that hang, so that each of them ties up one thread and no more.
pub struct Errands<T> {
    overdue: BTreeMap<String, Receiver<Result<T>>>,
}

impl<T> Default for Errands<T> {
    fn default() -> Self {
        let overdue = BTreeMap::new();
        Self { overdue }
    }
}

impl<T: Send + 'static> Errands<T> {
    /// The answers, in order. An errand is not begun while the last one of its name is still out.
    /// One that is always slow gets the answer that came late the time before.
    pub fn run<F: FnOnce() -> Result<T> + Send + 'static>(
        &mut self,
        errands: impl IntoIterator<Item = (String, F)>,
        patience: Duration,
    ) -> Vec<Result<T>> {
        let deadline = Instant::now() + patience;
        let mut late = BTreeMap::new();
        self.overdue
            .retain(|name, receiver| match receiver.try_recv() {
                Ok(answer) => {
                    late.insert(name.clone(), answer);
                    false
                }
                Err(error) => error == TryRecvError::Empty,
            });
        let begin = |(name, errand): (String, F)| {
            let (sender, receiver) = mpsc::channel();
            let is_new = !self.overdue.contains_key(&name);
            if is_new {
                // If it cannot start, the sender is dropped, and that is reported below.
                let _ = std::thread::Builder::new().spawn(move || sender.send(errand()).is_ok());
            }
            (name, is_new.then_some(receiver))
        };
        let begun = Vec::from_iter(errands.into_iter().map(begin));
        let answer = |(name, receiver): (String, Option<Receiver<Result<T>>>)| {
            let silent = || {
                Error::failed(
                    "it does not answer; check the mounts and services that it depends on",
                )
            };
            let receiver = receiver.ok_or_else(silent)?;
            match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(answer) => answer,
                Err(RecvTimeoutError::Disconnected) => Err(Error::failed("it could not be read")),
                Err(RecvTimeoutError::Timeout) => {
                    let last = late.remove(&name);
                    self.overdue.insert(name, receiver);
                    last.unwrap_or_else(|| Err(silent()))
                }
            }
        };
        begun.into_iter().map(answer).collect()
    }
}
