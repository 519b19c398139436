//! Runs an asynchronous client on the calling thread. An idle server then costs no thread or socket.

use std::time::Duration;

use savepoint_engine::error::{Context, Result};

/// For a question that a healthy daemon answers at once.
pub const ANSWER: Duration = Duration::from_secs(20);

/// `None` if `work` has not ended within `limit`. Not for use inside an asynchronous task.
pub fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<Option<T>> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let executor = (builder.enable_all().build()).context(|| "cannot wait for an answer")?;
    let outcome = executor.block_on(async { tokio::time::timeout(limit, work).await.ok() });
    // Dropping it would wait for a `connect` that hangs.
    executor.shutdown_background();
    Ok(outcome)
}
