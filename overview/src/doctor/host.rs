//! The checks on a host. Of the hooks, only `status` is run.

use std::path::{Path, PathBuf};

use rustix::fs::{Access as Right, access, statvfs};
use rustix::io::Errno;
use savepoint_engine::Control;
use savepoint_engine::capture::{Source, unmatched_includes};
use savepoint_engine::error::Result;
use savepoint_engine::restic::Restic;
use savepoint_engine::restore;
use savepoint_engine::server::Server;
use savepoint_host::server::Host;
use savepoint_manifest::{Engine, Role, ServerState, Target, count, human_bytes};
use savepoint_repository::Access;

use super::Grade::{Failed, NotChecked, Ok as Fine, Warning};
use super::{Check, consistency, left_out};

/// All that the checks of one server look at.
pub struct Checkup<'a> {
    /// With its paths absolute.
    pub target: &'a Target,
    /// It need not own the server.
    pub host: &'a Host,
    /// Where hooks run.
    pub folder: &'a Path,
    /// A failure is reported as a check.
    pub access: Result<Access>,
    /// Likewise for each copy, with its name.
    pub copies: Vec<(&'a str, Result<Access>)>,
    /// Savepoint's own files, which a backup leaves out.
    pub protected: Vec<PathBuf>,
    /// Ends the walk, and waits for storage.
    pub control: &'a Control,
}

/// Makes every check, whichever of them fail.
pub fn check(checkup: &Checkup) -> Vec<Check> {
    let Checkup { target, host, .. } = *checkup;
    let (mut checks, bytes) = volumes(checkup);
    checks.extend(left_out(target));
    checks.extend(
        repository(checkup, bytes).unwrap_or_else(|why| vec![Failed.of("repository", why)]),
    );
    checks.extend(
        checkup
            .copies
            .iter()
            .flat_map(|(name, access)| copy(checkup, name, access)),
    );
    let spool = "what changes during a backup is copied there, or else uploaded in the pause";
    checks.push(room("the state folder", host.state_dir(), bytes / 5, spool));
    checks.push(unfinished(target, host));
    checks.push(server(target, host));
    checks.extend(host.caveats().iter().map(|why| Warning.of("runtime", why)));
    checks.extend(hooks(checkup));
    // A server that is down cannot be asked, and may well be frozen once it runs.
    let is_up = target.runtime.is_none() || host.observe() != ServerState::Stopped;
    let obstacle = is_up.then(|| host.obstacle_to_freeze()).flatten();
    let unaided = super::Unaided::Hold(obstacle.as_deref());
    checks.push(consistency(target, host.abilities(), unaided));
    checks
}

/// Also returns the size of all that a backup would read.
fn volumes(checkup: &Checkup) -> (Vec<Check>, u64) {
    let sources = match Source::scan_all(checkup.target, &checkup.protected, checkup.control) {
        Ok(sources) => sources,
        Err(error) => return (vec![Failed.of("volume", error.with_causes())], 0),
    };
    let (mut checks, mut total) = (Vec::new(), 0u64);
    for volume in checkup.target.volumes.iter().filter(|v| v.is_captured()) {
        match sources
            .iter()
            .find(|found| found.volume.name == volume.name)
        {
            Some(source) => total = total.saturating_add(scanned(source, &mut checks)),
            None => {
                let is_needed = volume.role == Role::Required && !volume.allow_empty;
                let (name, path) = (&volume.name, volume.path.clone().unwrap_or_default());
                let detail = format!("{name} at {path:?} does not exist; check that it is mounted");
                checks.push(if is_needed { Failed } else { Warning }.of("volume", detail));
            }
        }
    }
    (checks, total)
}

fn scanned(source: &Source, checks: &mut Vec<Check>) -> u64 {
    let (name, mut files, mut bytes, mut closed) = (&source.volume.name, 0, 0u64, Vec::new());
    source
        .tree
        .walk(&mut source.path.clone(), &mut |path, entry| {
            if entry.data().is_some() {
                (files, bytes) = (files + 1, bytes.saturating_add(entry.stat.size));
                if access(path, Right::READ_OK) == Err(Errno::ACCESS) {
                    closed.push(path.to_owned());
                }
            }
        });
    let size = format!(
        "{name} has {}, {}",
        count(files as u64, "file"),
        human_bytes(bytes)
    );
    checks.push(match files {
        0 => Warning.of(
            "volume",
            format!("{name} is empty; check that it is mounted"),
        ),
        _ => Fine.of("volume", size),
    });
    checks.extend(unmatched_includes(source).map(|detail| Warning.of("volume", detail)));
    let rereading = if !source.file_system.has_reliable_times() {
        Some(
            "is not on ext4, XFS, btrfs or ZFS, so every backup reads all of it, and again in the pause",
        )
    } else if source.mount_id.is_none() {
        Some("is read whole by every backup, because /sys or /proc is hidden; make them readable")
    } else {
        None
    };
    checks.extend(rereading.map(|why| Warning.of("timestamps", format!("{name} {why}"))));
    checks.extend(source.mounts.iter().map(|mount| {
        let detail =
            format!("{mount:?} is a mount inside {name}; declare it as a volume, or exclude it");
        Failed.of("volume", detail)
    }));
    checks.push(match closed.first() {
        Some(first) => {
            let files = count(closed.len() as u64, "file");
            let detail =
                format!("{files} of {name} cannot be read, such as {first:?}; run as their owner");
            Failed.of("permissions", detail)
        }
        None if source.dir.is_writable() => Fine.of(
            "permissions",
            format!("{name} can be read, and its root written"),
        ),
        None => Warning.of(
            "permissions",
            format!("{name} cannot be written, so a restore would fail"),
        ),
    });
    let staging = "a restore of all of it would need --low-space";
    checks.push(room(name, &source.path, bytes, staging));
    bytes
}

fn repository(checkup: &Checkup, bytes: u64) -> Result<Vec<Check>, String> {
    let access = checkup
        .access
        .as_ref()
        .map_err(|error| error.with_causes())?;
    let session = savepoint_engine::access::open(access, false, checkup.control)
        .map_err(|error| error.with_causes())?;
    savepoint_engine::access::require_writable(&session).map_err(|error| error.with_causes())?;
    let mut checks = vec![Fine.of("repository", "the password fits, and a lock was written")];
    let doubt = savepoint_engine::lasting::doubt(session.repository(), checkup.target);
    checks.extend(doubt.map(|doubt| Warning.of("repository", doubt)));
    checks.push(match session.repository().local_path() {
        Some(path) => room("the repository", path, bytes, "a first backup may not fit"),
        None => NotChecked.of("space", "remote storage does not tell how much it has"),
    });
    checks.push(super::protection::check(session.repository(), access));
    let is_engine = checkup.target.engine == Engine::Restic;
    checks.push(match Restic::find(access, session.repository()) {
        Ok(_) => Fine.of("restic", "stock restic is installed"),
        Err(error) if is_engine => Failed.of("restic", error),
        Err(error) => Warning.of("restic", error.context("nothing can be pruned")),
    });
    Ok(checks)
}

/// Backups go on without a copy, so its trouble is only a warning.
fn copy(checkup: &Checkup, name: &str, access: &Result<Access>) -> Vec<Check> {
    let opened = access.as_ref().map_err(Clone::clone).and_then(|access| {
        let session = savepoint_engine::access::open(access, false, checkup.control)?;
        savepoint_engine::access::require_writable(&session)?;
        let repository = session.repository();
        let opens = match savepoint_engine::lasting::doubt(repository, checkup.target) {
            None => Fine.of("copy", "the password fits, and a lock was written"),
            Some(doubt) => Warning.of("copy", doubt),
        };
        Ok(vec![opens, super::protection::check(repository, access)])
    });
    let mut checks = opened.unwrap_or_else(|error| vec![Warning.of("copy", error.with_causes())]);
    for check in &mut checks {
        check.detail = format!("copy {name}: {}", check.detail);
    }
    checks
}

fn room(what: &str, path: &Path, wanted: u64, otherwise: &str) -> Check {
    let free = match statvfs(path) {
        Ok(space) => space.f_bavail.saturating_mul(space.f_frsize),
        Err(error) => return NotChecked.of("space", format!("{what}: {error}")),
    };
    let has = format!("{what} has {} free", human_bytes(free));
    match free >= wanted {
        true => Fine.of("space", has),
        false => Warning.of("space", format!("{has}: {otherwise}")),
    }
}

fn unfinished(target: &Target, host: &Host) -> Check {
    if let Some(holder) = host.holder() {
        return NotChecked.of("recovery", format!("a {} is running", holder.operation));
    }
    match restore::refuse_if_unfinished(target).and_then(|()| host.debt()) {
        Ok(None) => Fine.of("recovery", "nothing is left over from an earlier command"),
        Ok(Some(_)) => Failed.of(
            "recovery",
            "the server was left paused; run `savepoint recover`",
        ),
        Err(error) => Failed.of("recovery", error.with_causes()),
    }
}

fn server(target: &Target, host: &Host) -> Check {
    if target.runtime.is_some()
        && let Some(why) = host.status().doubt()
    {
        return Failed.of("server", why);
    }
    match host.observe() {
        ServerState::Unknown if target.hooks.status.is_empty() => Warning.of(
            "server",
            "the target does not say what runs the server (`runtime`, or a status hook), so a restore will need --assume-stopped",
        ),
        ServerState::Unknown => {
            Warning.of("server", "the status hook does not tell whether it runs")
        }
        state => Fine.of("server", format!("it is {state}")),
    }
}

fn hooks(checkup: &Checkup) -> Vec<Check> {
    let hooks = &checkup.target.hooks;
    let pausing = [&hooks.quiesce, &hooks.unquiesce, &hooks.flush];
    let steps = pausing
        .into_iter()
        .chain([&hooks.stop, &hooks.start])
        .flatten();
    let programs = steps.clone().filter_map(|step| step.action.program());
    let missing = programs.filter(|program| !is_runnable(program, checkup.folder));
    let mut checks = Vec::from_iter(missing.map(|program| {
        Failed.of(
            "hooks",
            format!("{program} is not an executable program; check its path and mode"),
        )
    }));
    if steps.count() == 0 {
        return checks;
    }
    let mut pausing = pausing.into_iter().flatten();
    if pausing.any(|step| step.action.connects()) {
        checks.push(match checkup.host.check_reachable() {
            Ok(()) => Fine.of("hooks", "the server takes their connections"),
            Err(_) if checkup.host.observe() == ServerState::Stopped => {
                NotChecked.of("hooks", "a stopped server cannot be reached")
            }
            Err(error) => Failed.of("hooks", error.with_causes()),
        });
    }
    checks.push(NotChecked.of("hooks", "what their commands do: none was sent or run"));
    checks
}

fn is_runnable(program: &str, folder: &Path) -> bool {
    let is_program = |path: PathBuf| path.is_file() && access(&path, Right::EXEC_OK).is_ok();
    if program.contains('/') {
        return is_program(folder.join(program));
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|place| is_program(folder.join(place).join(program)))
}
