//! The threads that a cut runs on, while its caller keeps the time.

use rayon::{Scope, ThreadPool, ThreadPoolBuilder};

use crate::error::{Context, Result};

/// Each thread of a walk takes some stack for every folder above it.
const STACK: usize = 64 << 20;

/// A caller that runs in a pool with a thread to spare has set that aside for this server. Any other
/// gets one here: in the global pool a paused server could wait behind another's upload, and in a
/// pool of one thread for its own caller.
pub fn pool_unless_in_one() -> Result<Option<ThreadPool>> {
    if rayon::current_thread_index().is_some() && rayon::current_num_threads() > 1 {
        return Ok(None);
    }
    let pool = ThreadPoolBuilder::new().stack_size(STACK).build();
    pool.map(Some)
        .context(|| "cannot start threads for the pause")
}

/// Runs `work` on this thread. What it spawns runs in `pool`, or else in the caller's.
pub fn in_scope<'a, T>(pool: Option<&ThreadPool>, work: impl FnOnce(&Scope<'a>) -> T) -> T {
    match pool {
        Some(pool) => pool.in_place_scope(work),
        None => rayon::in_place_scope(work),
    }
}
