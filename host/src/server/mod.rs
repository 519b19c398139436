//! A server on this machine.
//!
//! - `state`, `state_name`, `locks`, `owner`: the state folder, and who owns the volumes.
//! - `traces`: what is known of a server whose target file is broken.
//! - `controls`, `exec`, `inherit`: hooks as they run here.
//! - `status`, `systemd`, `frozen`: what state the server is in.
//! - `pause`: the [`Server`](savepoint_engine::server::Server) trait, up to the pause.
//! - `debt`, `pay`, `resume`: what a paused server is owed, and paying it.
//! - `watchdog`, `link`: the process that pays when the mover cannot.

mod controls;
mod debt;
mod exec;
mod frozen;
mod inherit;
mod link;
mod locks;
mod owner;
mod pause;
mod pay;
mod resume;
mod state;
mod state_name;
mod status;
mod systemd;
mod traces;
mod watchdog;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_manifest::{Role, Target, Volume};

pub use state::{owner, state_dir};
pub use traces::Traces;
pub use watchdog::watchdog;

use controls::Setup;
use link::Link;
use owner::{Holder, Ownership};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_hooks::time_left;
use status::Status;

pub struct Host {
    control: Control,
    name: String,
    setup: Setup,
    state_dir: PathBuf,
    /// Every volume's root, canonical if it exists.
    roots: Vec<PathBuf>,
    /// Those that hold this server's own data, and so tell which debts are its.
    own_roots: Vec<PathBuf>,
    pause: Mutex<Option<Pause>>,
    ownership: Option<Ownership>,
    /// A frozen server has been given its time to wake up.
    was_silent: AtomicBool,
}

/// A debt that this command recorded and has not paid.
struct Pause {
    watchdog: Link,
    status_before: Status,
}

impl Host {
    /// Owns the server until dropped. Leaves an old debt for `pay_before`.
    pub fn own(
        target: &Target,
        file: Option<PathBuf>,
        work_dir: &Path,
        operation: &str,
        control: &Control,
    ) -> Result<Self> {
        let mut host = Self::watch(target, work_dir, control)?;
        let holder = Holder {
            operation: operation.to_owned(),
            server: target.name.clone(),
            pid: std::process::id(),
            since: Timestamp::now(),
            roots: host.roots.clone(),
            file,
        };
        host.ownership = Some(Ownership::take(&host.state_dir, &holder, control)?);
        Ok(host)
    }

    /// Takes no lock. Such a host can observe the server and report its debt, and no more.
    pub fn watch(target: &Target, work_dir: &Path, control: &Control) -> Result<Self> {
        let work_dir = std::path::absolute(Path::new(".").join(work_dir))
            .context(|| format!("cannot locate {}", work_dir.display()))?;
        let roots = |wanted: fn(&&Volume) -> bool| {
            let paths = target
                .volumes
                .iter()
                .filter(wanted)
                .filter_map(|volume| volume.path.clone());
            paths
                .map(|path| path.canonicalize().unwrap_or(path))
                .collect()
        };
        Ok(Self {
            control: control.clone(),
            name: target.name.clone(),
            setup: Setup::new(target, &work_dir),
            state_dir: state_dir(target)?,
            roots: roots(|_| true),
            own_roots: roots(|volume| volume.role == Role::Required),
            pause: Mutex::default(),
            ownership: None,
            was_silent: AtomicBool::default(),
        })
    }

    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    pub fn holder(&self) -> Option<Holder> {
        owner::holder(&self.state_dir, &self.roots)
    }

    fn ownership(&self) -> Result<&Ownership> {
        self.ownership
            .as_ref()
            .ok_or_else(|| Error::failed("this command does not own the server"))
    }

    fn pause(&self) -> MutexGuard<'_, Option<Pause>> {
        self.pause.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Polls often at first, since a server is waiting. Returns whether the condition came true.
fn wait_until(deadline: Instant, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if time_left(deadline).is_zero() {
            return false;
        }
        let interval =
            (start.elapsed() / 8).clamp(Duration::from_micros(500), Duration::from_millis(500));
        std::thread::sleep(interval.min(time_left(deadline)));
    }
    true
}
