//! Keeps a restore that has changed nothing yet from holding the server down past `maxPause`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Instant;

use super::run::Run;
use crate::error::{Error, Result};

/// Runs `work`, which must touch no live file. At the deadline the server is started from another
/// thread, since `work` may be waiting for storage, and that wait is cancelled.
pub fn within<T>(run: Run, deadline: Instant, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (server, control) = (run.subject.server, run.control);
    let (working, has_ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let guard = scope.spawn(move || {
            let left = deadline.saturating_duration_since(Instant::now());
            let is_overdue = has_ended.recv_timeout(left) == Err(RecvTimeoutError::Timeout);
            if is_overdue {
                control.cancel();
                // If this fails, the caller tries the start again and reports the error.
                let _ = server.pay_debt();
            }
            is_overdue
        });
        let outcome = work();
        drop(working);
        match guard.join() {
            Ok(false) => outcome,
            _ => Err(Error::failed(
                "the server had been down for maxPause before the restore was ready to swap; check the storage, and if it is only slow, raise maxPause or stop the server yourself first",
            )),
        }
    })
}
