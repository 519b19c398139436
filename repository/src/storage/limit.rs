//! A bandwidth limit that all transfers in one direction share.

use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Silence;
use crate::parallel::locked;

/// Uploads are paced in pieces of this size.
pub const PIECE: usize = 64 << 10;
/// Lets a transfer make up for waking late.
const SLACK: Duration = Duration::from_millis(50);

pub struct Limit {
    kib_per_second: Option<NonZeroU32>,
    paid_until: Mutex<Instant>,
    /// Every piece of every transfer comes by here.
    silence: Silence,
}

impl Limit {
    pub fn new(kib_per_second: Option<NonZeroU32>, silence: Silence) -> Self {
        Self {
            kib_per_second,
            paid_until: Mutex::new(Instant::now()),
            silence,
        }
    }

    /// Books the bytes, and says how long to wait for them.
    pub fn delay(&self, bytes: usize) -> Duration {
        self.silence.moved();
        self.delay_at(Instant::now(), bytes)
    }

    fn delay_at(&self, now: Instant, bytes: usize) -> Duration {
        let Some(rate) = self.kib_per_second else {
            return Duration::ZERO;
        };
        let cost = Duration::from_secs_f64(bytes as f64 / 1024.0 / f64::from(rate.get()));
        let mut paid_until = locked(&self.paid_until);
        *paid_until = (*paid_until).max(now.checked_sub(SLACK).unwrap_or(now)) + cost;
        paid_until.saturating_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_queue_up_and_idle_time_is_not_saved() {
        let limit = Limit::new(NonZeroU32::new(64), Silence::default());
        let later = Instant::now() + Duration::from_secs(3600);
        for seconds in 1..=3 {
            assert_eq!(
                limit.delay_at(later, PIECE),
                Duration::from_secs(seconds) - SLACK
            );
        }
    }
}
