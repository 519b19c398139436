//! One server, as a command that owns or watches it knows it.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_hooks::{Runner, Site};
use savepoint_manifest::{Role, Target, Volume};

use super::controls::Means;
use super::link::Link;
use super::owner::{self, Holder, Ownership};
use super::purpose::Purpose;
use super::state::state_dir;
use crate::runtime::Status;

/// A server on this machine, for the length of one command.
pub struct Host {
    pub(super) control: Control,
    pub(super) began: Instant,
    pub(super) name: String,
    pub(super) means: Means,
    pub(super) state_dir: PathBuf,
    /// Every volume's root, canonical if it exists.
    pub(super) roots: Vec<PathBuf>,
    /// Those that hold this server's own data, and so tell which debts are its.
    pub(super) own_roots: Vec<PathBuf>,
    /// What the runtime gave the server to write to, when this command took it.
    pub(super) storage: Option<Vec<PathBuf>>,
    pub(super) pause: Mutex<Option<Pause>>,
    pub(super) ownership: Option<Ownership>,
    /// A frozen server has been given its time to wake up.
    pub(super) was_silent: AtomicBool,
}

/// A debt that this command recorded and has not paid.
pub(super) struct Pause {
    pub(super) watchdog: Link,
    pub(super) status_before: Status,
}

impl Host {
    /// Owns the server until dropped. Leaves an old debt for `pay_before`.
    pub(crate) fn own(
        target: &Target,
        file: Option<PathBuf>,
        work_dir: &Path,
        purpose: Purpose,
        control: &Control,
    ) -> Result<Self> {
        let mut host = Self::watch(target, work_dir, control)?;
        host.storage = host.means.open_runtime().storage();
        let holder = Holder {
            operation: purpose.to_string(),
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
    pub(crate) fn watch(target: &Target, work_dir: &Path, control: &Control) -> Result<Self> {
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
            began: Instant::now(),
            name: target.name.clone(),
            means: Means::new(target, &work_dir),
            state_dir: state_dir(target)?,
            roots: roots(|_| true),
            own_roots: roots(|volume| volume.role == Role::Required),
            storage: None,
            pause: Mutex::default(),
            ownership: None,
            was_silent: AtomicBool::default(),
        })
    }

    /// Where its debt, its record and its spool are kept.
    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// The command that owns the server now.
    pub fn holder(&self) -> Option<Holder> {
        owner::holder(&self.state_dir, &self.roots)
    }

    /// A new one, for hooks that have nothing to do with a pause.
    pub(crate) fn runner(&self) -> Runner<impl Site + use<>> {
        self.means.runner()
    }

    pub(super) fn ownership(&self) -> Result<&Ownership> {
        self.ownership
            .as_ref()
            .ok_or_else(|| Error::failed("this command does not own the server"))
    }

    pub(super) fn pause(&self) -> MutexGuard<'_, Option<Pause>> {
        self.pause.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
