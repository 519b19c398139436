//! One background task for each object, so that a slow call for one holds up no other.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use crate::cache::Key;

/// Longer than an admission webhook may take.
const PATIENCE: Duration = Duration::from_secs(60);
/// Spares the API server a whole fleet's calls at once.
const AT_ONCE: usize = 16;
/// A task this old no longer counts against that limit.
const SLOW: Duration = Duration::from_secs(1);

/// All of the operator's work can be dropped at any point and repeated.
pub async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let unanswered = |_| Err(anyhow!("the API server did not answer within {PATIENCE:?}"));
    timeout(PATIENCE, work).await.unwrap_or_else(unanswered)
}

pub struct Tasks<T>(BTreeMap<Key, (Instant, JoinHandle<Result<T>>)>);

impl<T: Send + 'static> Tasks<T> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Returns false, and does nothing, if `key` has a task or too many have just begun.
    pub fn start(
        &mut self,
        key: &Key,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> bool {
        let young = self.0.values().filter(|(began, _)| began.elapsed() < SLOW);
        let may_start = !self.0.contains_key(key) && young.count() < AT_ONCE;
        if may_start {
            let task = (Instant::now(), tokio::spawn(patiently(work)));
            self.0.insert(key.clone(), task);
        }
        may_start
    }

    /// Takes out those that have ended.
    pub fn ended(&mut self) -> Vec<(Key, Result<T>)> {
        let mut ended = Vec::new();
        self.0.retain(|key, (_, task)| {
            let Some(outcome) = task.now_or_never() else {
                return true;
            };
            ended.push((
                key.clone(),
                outcome.unwrap_or_else(|panic| Err(panic.into())),
            ));
            false
        });
        ended
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn calls_that_hang_hold_up_no_other_object_and_are_not_made_twice() {
        let key = |name: &str| ("games".to_owned(), name.to_owned());
        let mut tasks = Tasks::new();
        for number in 0..AT_ONCE {
            assert!(tasks.start(&key(&number.to_string()), pending()));
        }
        let ended = loop {
            assert!(!tasks.start(&key("0"), async { Ok("again") }));
            tasks.start(&key("sound"), async { Ok("done") });
            tokio::time::sleep(Duration::from_millis(10)).await;
            if let Some((key, outcome)) = tasks.ended().pop() {
                break (key, outcome.unwrap());
            }
        };
        assert_eq!(ended, (key("sound"), "done"));
    }
}
