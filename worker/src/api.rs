//! Blocking calls to the API server, for every kind of Job.

use std::time::{Duration, Instant};

use kube::Client;
use savepoint_engine::error::{Context, Result};
use savepoint_hooks::time_left;
use tokio::runtime::Runtime;

const PATIENCE: Duration = Duration::from_secs(15);
const ATTEMPTS: u32 = 8;

pub fn connect() -> Result<(Runtime, Client)> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .context(|| "cannot start the threads that talk to the cluster")?;
    let client = runtime
        .block_on(Client::try_default())
        .context(|| "cannot reach the cluster")?;
    Ok((runtime, client))
}

/// Rides out a conflict, or an API server that restarts.
pub fn retry<T, E: ToString, F: Future<Output = Result<T, E>>>(
    runtime: &Runtime,
    call: impl Fn() -> F,
) -> Result<T, String> {
    retry_until(runtime, None, call)
}

/// The same, but it gives up at `deadline`.
pub fn retry_until<T, E: ToString, F: Future<Output = Result<T, E>>>(
    runtime: &Runtime,
    deadline: Option<Instant>,
    call: impl Fn() -> F,
) -> Result<T, String> {
    let left = || deadline.map_or(Duration::MAX, time_left);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let patience = PATIENCE.min(left());
        let outcome = runtime.block_on(async { tokio::time::timeout(patience, call()).await });
        match outcome
            .map_err(|_| "the API server did not answer".to_owned())
            .and_then(|answer| answer.map_err(|error| error.to_string()))
        {
            Err(_) if attempt < ATTEMPTS && !left().is_zero() => {
                std::thread::sleep(Duration::from_millis(20 << attempt).min(left()))
            }
            other => return other,
        }
    }
}
