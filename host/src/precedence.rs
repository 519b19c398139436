//! Lets a restore go before the service's work, whichever process runs it.
//!
//! Each side raises its own signal, a lock in the server's state folder, and then looks at the
//! other's. Ownership of the server does not depend on this, so a signal that cannot be raised
//! only costs the precedence.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::error::Result;

const RESTORE: &str = "restore.lock";
const SERVICE: &str = "service.lock";
/// Longer than a pause may last by default. After that, the restore is told who has the server.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Raised until it is dropped.
pub struct Signal {
    _file: Option<File>,
}

/// Has the service end its work on the server and begin no more, and waits until it has.
pub fn claim(state_dir: &Path, control: &Control) -> Result<Signal> {
    let (signal, began) = (raise(&state_dir.join(RESTORE)), Instant::now());
    let is_at_work = || is_raised(&state_dir.join(SERVICE));
    if is_at_work() {
        tracing::info!("waiting for the service to end its work on this server");
    }
    while is_at_work() && began.elapsed() < LONGEST_WAIT {
        control.check()?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(signal)
}

pub fn is_claimed(state_dir: &Path) -> bool {
    is_raised(&state_dir.join(RESTORE))
}

/// For the service, before it takes the server.
pub fn at_work(state_dir: &Path) -> Signal {
    raise(&state_dir.join(SERVICE))
}

fn raise(path: &Path) -> Signal {
    let file = File::options()
        .create(true)
        .append(true)
        .read(true)
        .open(path);
    let _file = file.and_then(|file| file.lock_shared().map(|()| file)).ok();
    Signal { _file }
}

fn is_raised(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}
