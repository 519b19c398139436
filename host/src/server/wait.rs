//! Polling.

use std::time::{Duration, Instant};

use savepoint_hooks::time_left;

/// Polls often at first, since a server is waiting. Returns whether the condition came true.
pub fn wait_until(deadline: Instant, condition: impl FnMut() -> bool) -> bool {
    wait_paced(deadline, Duration::ZERO, condition)
}

/// For an answer that may be `lag` old. Asking often would gain nothing, and meet a rate limit.
pub fn wait_paced(deadline: Instant, lag: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if time_left(deadline).is_zero() {
            return false;
        }
        let interval =
            (start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(500));
        std::thread::sleep(interval.max(lag / 20).min(time_left(deadline)));
    }
    true
}
