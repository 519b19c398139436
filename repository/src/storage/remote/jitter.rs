//! Waits of a random length.

use std::time::Duration;

/// Between a half and the whole, so that those who failed together do not return together.
pub fn jitter(time: Duration) -> Duration {
    time / 2 + time / 2 * (getrandom::u32().unwrap_or(0) % 1000) / 1000
}
