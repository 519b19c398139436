//! How long the repository has kept us waiting without moving any data.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::parallel::locked;

/// Give it to [`crate::Access::watched_by`], and ask it from another thread. Clones share one state.
#[derive(Clone, Default)]
pub struct Silence(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    waits: usize,
    /// Of those, the waits for someone else's lock. Looking at that lock again is no progress.
    lock_waits: usize,
    /// Nor is sending again what the storage has just refused.
    is_failing: bool,
    /// `None` while nobody waits.
    since: Option<Instant>,
}

/// Ends when it is dropped.
pub(crate) struct Wait {
    silence: Silence,
    is_for_lock: bool,
}

impl Silence {
    /// Zero while nothing is asked of the repository.
    pub fn duration(&self) -> Duration {
        let since = locked(&self.0).since;
        since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub(crate) fn wait(&self) -> Wait {
        self.begin(false)
    }

    pub(crate) fn wait_for_lock(&self) -> Wait {
        self.begin(true)
    }

    fn begin(&self, is_for_lock: bool) -> Wait {
        let mut state = locked(&self.0);
        state.waits += 1;
        state.lock_waits += usize::from(is_for_lock);
        state.since.get_or_insert_with(Instant::now);
        Wait {
            silence: self.clone(),
            is_for_lock,
        }
    }

    /// A piece of a request or an answer has passed.
    pub(crate) fn moved(&self) {
        let mut state = locked(&self.0);
        if !state.is_failing && state.lock_waits == 0 {
            state.since = state.since.map(|_| Instant::now());
        }
    }

    pub(crate) fn failed(&self) {
        locked(&self.0).is_failing = true;
    }

    pub(crate) fn answered(&self) {
        locked(&self.0).is_failing = false;
        self.moved();
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        let mut state = locked(&self.silence.0);
        state.waits -= 1;
        state.lock_waits -= usize::from(self.is_for_lock);
        state.since = state.since.filter(|_| state.waits > 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_data_ends_a_silence() {
        const LONG: Duration = Duration::from_secs(5);
        let silence = Silence::default();
        let is_ended_by = |event: fn(&Silence)| {
            locked(&silence.0).since = Some(Instant::now() - LONG);
            event(&silence);
            silence.duration() < LONG
        };
        let request = silence.wait();
        assert!(is_ended_by(Silence::moved));
        assert!(!is_ended_by(|silence| drop(silence.wait())));
        silence.failed();
        assert!(!is_ended_by(Silence::moved));
        assert!(is_ended_by(Silence::answered));
        let lock = silence.wait_for_lock();
        assert!(!is_ended_by(Silence::answered));
        drop((request, lock));
        silence.moved();
        assert_eq!(silence.duration(), Duration::ZERO);
    }
}
