//! Runs an asynchronous client on the calling thread. An idle server then costs no thread or socket.

use std::time::Duration;

use savepoint_engine::error::{Context, Result};
use tokio::runtime::{Builder, Runtime};

/// For a question that a healthy daemon answers at once.
pub const ANSWER: Duration = Duration::from_secs(20);

pub fn executor() -> Result<Runtime> {
    let built = Builder::new_current_thread().enable_all().build();
    built.context(|| "cannot wait for an answer")
}

/// `None` if `work` has not ended within `limit`. Not for use inside an asynchronous task.
pub fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<Option<T>> {
    let executor = executor()?;
    let outcome = executor.block_on(async { tokio::time::timeout(limit, work).await.ok() });
    // Dropping it would wait for a `connect` that hangs.
    executor.shutdown_background();
    Ok(outcome)
}
