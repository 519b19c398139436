//! What arrives damaged, or not at all, may be sound in the storage. So it is fetched again.

use crate::{ErrorKind, Result};

const ATTEMPTS: usize = 3;

/// `fetch` loads and checks. It is told whether this is the first try, which may use a cache.
pub fn until_sound<T>(mut fetch: impl FnMut(bool) -> Result<T>) -> Result<T> {
    let mut outcome = fetch(true);
    for _ in 1..ATTEMPTS {
        let damage = match outcome {
            Err(error) if error.kind() == ErrorKind::Damaged => error,
            _ => break,
        };
        outcome = fetch(false);
        if outcome.is_ok() {
            tracing::warn!(
                "{}, but it was sound when fetched again; if this recurs, check the network and the storage",
                damage.chain()
            );
        }
    }
    outcome
}
