//! A drill's own folder and container, which go when it ends, however it ends.
//!
//! Both are recorded in the state folder before they exist. A drill holds a lock there, and a
//! second process, the janitor, waits for that lock. If both die, the next drill or `recover` clears up.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use savepoint_engine::disk::write_whole;
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::{Control, drill};
use savepoint_manifest::Target;
use savepoint_repository::Id;
use serde::{Deserialize, Serialize};

use crate::files::real;
use crate::runtime::remove_double;
use crate::server::{self, wait_until};

const RECORD: &str = "drill.json";
const LOCK: &str = "drill.lock";
/// For a janitor to finish, and for a killed game to let go of its files.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Record {
    folder: PathBuf,
    /// The socket of the engine that may have a container, which is named like the folder.
    engine: Option<PathBuf>,
}

pub struct Scratch {
    /// Its real path. It is private, and outside the volumes.
    pub folder: PathBuf,
    pub state_dir: PathBuf,
    janitor: Child,
    _lock: File,
}

impl Scratch {
    pub fn open(target: &Target, control: &Control) -> Result<Self> {
        let state_dir = server::state_dir(target)?;
        let name = Id::of(state_dir.as_os_str().as_encoded_bytes()).to_string();
        let above = target.drill.scratch.as_ref().unwrap_or(&state_dir);
        let above = (above.canonicalize())
            .context(|| format!("cannot use {} for the drill", above.display()))?;
        let folder = above.join(format!("savepoint-drill-{name:.12}"));
        refuse_inside_a_volume(target, &folder)?;
        let lock = open_lock(&state_dir)?;
        if !wait_until(Instant::now() + PATIENCE, || lock.try_lock().is_ok()) {
            let message = "another drill of this server is running; wait for it to end";
            return Err(Error::new(Code::Busy, message));
        }
        if let Err(error) = sweep(&state_dir) {
            tracing::warn!("an earlier drill has left something behind: {error}");
        }
        let janitor = Command::new(control.own_program())
            .arg0("savepoint")
            .arg("drill-janitor")
            .arg(&state_dir)
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let scratch = Self {
            janitor: janitor
                .context(|| "cannot start the process that clears up after the drill")?,
            folder,
            state_dir,
            _lock: lock,
        };
        scratch.record(None)?;
        drill::clear(&scratch.folder)?;
        let made = DirBuilder::new().mode(0o700).create(&scratch.folder);
        made.context(|| format!("cannot make {}", scratch.folder.display()))?;
        Ok(scratch)
    }

    /// Records that this engine is about to get a container, and returns the name to give it.
    pub fn name_a_container(&self, engine: &Path) -> Result<String> {
        (self.record(Some(engine))).map(|()| container_name(&self.folder))
    }

    fn record(&self, engine: Option<&Path>) -> Result<()> {
        let record = Record {
            folder: self.folder.clone(),
            engine: engine.map(Path::to_owned),
        };
        serde_json::to_vec(&record)
            .map_err(std::io::Error::from)
            .and_then(|bytes| write_whole(&self.state_dir, RECORD, &bytes))
            .context(|| format!("cannot write in {}", self.state_dir.display()))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Err(error) = sweep(&self.state_dir) {
            tracing::warn!("{error}; `savepoint recover` tries again");
        }
        let _ = self.janitor.kill();
        let _ = self.janitor.wait();
    }
}

/// The body of the hidden subcommand `savepoint drill-janitor`.
pub fn janitor(state_dir: &Path) -> Result<()> {
    let lock = open_lock(state_dir)?;
    lock.lock().context(|| "cannot wait for the drill")?;
    sweep(state_dir)
}

/// Clears up after a drill that is no longer running.
pub fn sweep_if_idle(state_dir: &Path) {
    let lock = (state_dir.join(RECORD).exists()).then(|| open_lock(state_dir));
    if let Some(Ok(lock)) = lock
        && lock.try_lock().is_ok()
        && let Err(error) = sweep(state_dir)
    {
        tracing::warn!("a drill has left something behind: {error}");
    }
}

/// The caller holds the lock.
fn sweep(state_dir: &Path) -> Result<()> {
    let file = state_dir.join(RECORD);
    let record = fs::read(&file).ok();
    let record = record.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let Some(Record { folder, engine }) = record else {
        return Ok(());
    };
    let removed = engine.map_or(Ok(()), |at| remove_double(&at, &container_name(&folder)));
    wait_until(Instant::now() + PATIENCE, || drill::clear(&folder).is_ok());
    removed.and(drill::clear(&folder))?;
    fs::remove_file(&file).context(|| format!("cannot remove {}", file.display()))
}

fn container_name(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

fn open_lock(state_dir: &Path) -> Result<File> {
    let path = state_dir.join(LOCK);
    File::create(&path).context(|| format!("cannot open {}", path.display()))
}

fn refuse_inside_a_volume(target: &Target, folder: &Path) -> Result<()> {
    let holds_it = |path: &PathBuf| folder.starts_with(real(path));
    match (target.volumes.iter()).find(|volume| volume.path.as_ref().is_some_and(holds_it)) {
        None => Ok(()),
        Some(volume) => Err(Error::usage(format!(
            "the drill would restore into {}, which is in the volume {}; name another folder in drill.scratch",
            folder.display(),
            volume.name
        ))),
    }
}
