//! The durable record that a server was paused and is owed a resume.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use savepoint_engine::disk::{sync, write_whole};
use savepoint_engine::error::{Code, Context, Result};
use savepoint_engine::server::Debt;
use serde::{Deserialize, Serialize};

use super::controls::Means;
use super::locks::is_held;
use crate::runtime::{Autostart, ProcessId};

const FILE: &str = "debt.json";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owed {
    pub id: String,
    pub debt: Debt,
    pub stage: Stage,
    pub server: String,
    pub since: Timestamp,
    pub watchdog_pid: u32,
    pub work_dir: PathBuf,
    /// The volumes that a backup covers or a restore may have touched.
    pub roots: Vec<PathBuf>,
    /// `None` if the hooks may hold a secret. Then only the target file says how to pay.
    #[serde(rename = "setup")]
    pub means: Option<Means>,
    /// The [launch](crate::runtime::Status::launch) of the last process that we dealt with.
    #[serde(default)]
    pub launch: Option<String>,
    #[serde(default)]
    pub found: Found,
    /// Recorded first and suspended afterwards, so after a crash it may still be on.
    #[serde(default)]
    pub autostart: Option<Autostart>,
    /// Those that a freeze by signal stops. If the first dies meanwhile, nothing else leads to them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<ProcessId>,
}

/// The state that a `Start` debt leaves the server in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Found {
    #[default]
    Running,
    Frozen,
    /// It is owed only its automatic start.
    Stopped,
}

impl Owed {
    /// A service may run `recover --check` before it starts, and that must not block our own start.
    pub fn is_being_started(&self, state_dir: &Path) -> bool {
        self.stage == Stage::Starting && is_held(state_dir)
    }
}

/// How far a `Start` debt has come.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Untouched,
    /// Until then, a server that still runs may be on its way down.
    Stopping {
        until: Timestamp,
    },
    Stopped,
    Starting,
}

pub fn path(state_dir: &Path) -> PathBuf {
    state_dir.join(FILE)
}

/// Whether a server is paused or stopped on this folder's account.
pub fn has_debt(state_dir: &Path) -> bool {
    path(state_dir).exists()
}

/// Whether a command has died and left a debt or a swap that no watchdog is seeing to.
pub fn is_abandoned(state_dir: &Path) -> bool {
    (has_debt(state_dir) || savepoint_engine::restore::has_begun_a_swap(state_dir))
        && !is_held(state_dir)
}

pub fn load(state_dir: &Path) -> Result<Option<Owed>> {
    let path = path(state_dir);
    let owed = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
    };
    owed.context(|| {
        format!(
            "the server may be paused; resume it yourself, see that it starts at boot as it should (docs/runtimes.md), then delete {}, which cannot be read",
            path.display()
        )
    })
    .map_err(|error| error.with_code(Code::RecoverNeeded))
}

pub fn store(state_dir: &Path, owed: &Owed) -> Result<()> {
    let write = || -> io::Result<()> {
        write_whole(state_dir, FILE, &serde_json::to_vec_pretty(owed)?)?;
        sync(File::open(state_dir)?)
    };
    write().context(|| format!("cannot record the pause in {}", state_dir.display()))
}

/// The state folder may be new. Without this, a power cut could lose it, and the debt with it.
pub fn sync_parents(state_dir: &Path) {
    for parent in state_dir.ancestors().skip(1) {
        // We made none of those that we cannot open or sync.
        let _ = File::open(parent).and_then(sync);
    }
}

pub fn clear(state_dir: &Path) -> Result<()> {
    let removed = match fs::remove_file(path(state_dir)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        removed => removed.and_then(|()| sync(File::open(state_dir)?)),
    };
    removed.context(|| format!("cannot record the resume in {}", state_dir.display()))
}
