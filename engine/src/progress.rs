//! How far one piece of work has come.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use savepoint_manifest::human_bytes;

type Watcher = Box<dyn Fn(Option<Reading>) + Send + Sync>;

/// The work writes it, and any thread may read it.
#[derive(Default)]
pub struct Progress {
    now: Mutex<Option<Reading>>,
    watcher: Option<Watcher>,
}

/// What is being done, and how much of it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    /// Such as "backing up".
    pub activity: &'static str,
    /// In bytes.
    pub done: u64,
    /// In bytes. Files that grow can take `done` past it.
    pub total: u64,
}

/// Ends the activity when it is dropped.
pub(crate) struct Activity<'a>(&'a Progress);

impl Progress {
    /// `watcher` hears of every change, from the working threads, so it must be quick.
    pub fn watched_by(watcher: impl Fn(Option<Reading>) + Send + Sync + 'static) -> Self {
        Self {
            now: Mutex::default(),
            watcher: Some(Box::new(watcher)),
        }
    }

    /// `None` between two activities.
    pub fn now(&self) -> Option<Reading> {
        *self.lock()
    }

    pub(crate) fn begin(&self, activity: &'static str, total: u64) -> Activity<'_> {
        let done = 0;
        self.change(|now| {
            *now = Some(Reading {
                activity,
                done,
                total,
            })
        });
        Activity(self)
    }

    pub(crate) fn advance(&self, bytes: usize) {
        self.change(|now| now.iter_mut().for_each(|now| now.done += bytes as u64));
    }

    fn change(&self, change: impl FnOnce(&mut Option<Reading>)) {
        let mut now = self.lock();
        change(&mut now);
        if let Some(watcher) = &self.watcher {
            watcher(*now);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Reading>> {
        self.now.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Activity<'_> {
    fn drop(&mut self) {
        self.0.change(|now| *now = None);
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (done, total) = (human_bytes(self.done), human_bytes(self.total));
        write!(f, "{}: {done} of {total}", self.activity)
    }
}
