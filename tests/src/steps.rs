//! Shares the steps of a crash test among threads, since each run mostly waits for its locks.

use std::sync::atomic::{AtomicUsize, Ordering};

const THREADS: usize = 4;

/// The numbers from 1 on, each handed out once.
pub struct Steps(AtomicUsize);

impl Iterator for &Steps {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        Some(self.0.fetch_add(1, Ordering::Relaxed))
    }
}

/// Runs `work` on several threads. Each sets up a sandbox of its own, and takes steps until it gets
/// one at which no fault fires. So every step before the first such one is tried.
pub fn share_steps<T: Send>(work: impl Fn(&Steps) -> T + Sync) -> Vec<T> {
    let steps = Steps(AtomicUsize::new(1));
    std::thread::scope(|scope| {
        let threads = [(); THREADS].map(|()| scope.spawn(|| work(&steps)));
        threads.map(|thread| thread.join().unwrap()).into()
    })
}
