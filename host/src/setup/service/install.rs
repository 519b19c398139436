//! Installs and starts the unit: for root a system unit, and for anyone else one of their own.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Access, access};
use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::Bus;

use super::unit::{self, NAME};
use crate::files::absolute;
use crate::runtime::{Unit, units_folder, with_manager};
use crate::setup::look;
use crate::setup::write::{HiddenFile, utf8};

const PATIENCE: Duration = Duration::from_secs(60);
/// systemd's own `PATH`.
const USUAL_PATH: [&str; 6] = [
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/sbin",
    "/usr/bin",
    "/sbin",
    "/bin",
];
/// The unit gets these, so that the service and commands by hand use the same state folder.
const PLACES: [&str; 3] = ["HOME", "SAVEPOINT_STATE_DIR", "XDG_STATE_HOME"];

/// Whether a folder of targets has its service, or can get one.
pub enum Situation {
    /// The unit follows this folder.
    Running,
    /// It is not there, or is stopped.
    Possible(Installer),
    /// Holds the reason: no systemd, no right, or a unit of that name for something else.
    Impossible(String),
}

/// What is left to do.
pub struct Installer {
    bus: Bus,
    /// The unit's file and its text, unless systemd has one.
    missing: Option<(PathBuf, String)>,
    was_set_up: bool,
}

/// Changes nothing.
pub fn situation(folder: &Path) -> Situation {
    look_at(folder).unwrap_or_else(|why| match look::has_systemd() {
        true => Situation::Impossible(why.to_string()),
        false => Situation::Impossible("this machine does not run systemd".into()),
    })
}

fn look_at(folder: &Path) -> Result<Situation> {
    let is_root = rustix::process::geteuid().is_root();
    let bus = if is_root { Bus::System } else { Bus::User };
    let found = with_manager(bus, PATIENCE, async |manager| {
        manager.properties(NAME).await
    })?;
    if found.load_state != "not-found" {
        // The Debian package brings a unit, and leaves enabling it to us.
        let is_packaged = !Path::new(&found.fragment_path).starts_with(units_folder(bus)?);
        let was_set_up = !is_packaged || found.unit_file_state != "disabled";
        let unit = found.into_unit();
        return match (follows(&unit, folder), unit.status.is_up()) {
            (true, true) => Ok(Situation::Running),
            (true, false) => Ok(Situation::Possible(Installer {
                bus,
                missing: None,
                was_set_up,
            })),
            (false, _) => Err(Error::failed(format!(
                "there is a {NAME} already, which is masked or does not follow this folder"
            ))),
        };
    }
    let units = units_folder(bus)?;
    let nearest = units
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(&units);
    access(nearest, Access::WRITE_OK)
        .context(|| format!("cannot write in {}", nearest.display()))?;
    let program = env::current_exe().context(|| "cannot find this program")?;
    let text = unit::text(bus, utf8(&program)?, utf8(folder)?, &variables());
    let missing = Some((units.join(NAME), text));
    Ok(Situation::Possible(Installer {
        bus,
        missing,
        was_set_up: false,
    }))
}

fn follows(unit: &Unit, folder: &Path) -> bool {
    let named = |word: &String| word.trim_start_matches("--targets=").replace("$$", "$");
    let mut paths = unit.command.iter().map(|word| PathBuf::from(named(word)));
    paths.any(|path| path.is_absolute() && look::place(&path).path == folder)
}

fn warn_unless_owned_by_root(program: &Path, unit: &Path) {
    let is_anothers = |path: &Path| path.metadata().is_ok_and(|found| found.uid() != 0);
    if program.ancestors().any(is_anothers) {
        tracing::warn!(
            "the service runs {program:?} as root, and another user can replace that; install it in /usr/local/bin, and correct {unit:?}"
        );
    }
}

fn variables() -> Vec<(&'static str, String)> {
    let place = |name| {
        let path = absolute(env::var_os(name)?.as_ref()).ok()?;
        Some((name, path.to_str()?.to_owned()))
    };
    let mut variables = Vec::from_iter(PLACES.into_iter().filter_map(place));
    // Of the user's `PATH`, only the folders of the programs that Savepoint runs.
    let path = env::var("PATH").unwrap_or_default();
    let folder_of = |program| {
        path.split(':')
            .find(|at| at.starts_with('/') && Path::new(at).join(program).is_file())
    };
    let mut folders = Vec::from_iter(
        ["restic", "rclone", "ssh"]
            .into_iter()
            .filter_map(folder_of),
    );
    folders.retain(|folder| !USUAL_PATH.contains(folder));
    folders.dedup();
    if !folders.is_empty() {
        variables.push(("PATH", [&folders[..], &USUAL_PATH].concat().join(":")));
    }
    variables
}

impl Installer {
    /// Whether it is a unit of this user's, which runs without a login only if the user lingers.
    pub fn is_user_unit(&self) -> bool {
        self.bus == Bus::User
    }

    /// Whether the unit has been set up before, so that somebody must have stopped it.
    pub fn was_set_up(&self) -> bool {
        self.was_set_up
    }

    /// Writes the unit if there is none, enables it and starts it.
    pub fn install(&self, control: &Control) -> Result<()> {
        if let Some((file, text)) = &self.missing {
            let draft = HiddenFile::new(file.parent().unwrap_or(file), text)?;
            std::fs::set_permissions(draft.path(), Permissions::from_mode(0o644))
                .context(|| format!("cannot write {}", file.display()))?;
            draft.keep_as(file, control)?;
            if self.bus == Bus::System {
                warn_unless_owned_by_root(&env::current_exe().unwrap_or_default(), file);
            }
        }
        let unit = with_manager(self.bus, PATIENCE, async |manager| {
            let (for_this_boot_only, by_force) = (false, false);
            manager
                .call(
                    "EnableUnitFiles",
                    &(vec![NAME], for_this_boot_only, by_force),
                )
                .await?;
            manager.call("Reload", &()).await?;
            manager.call("StartUnit", &(NAME, "replace")).await?;
            loop {
                let unit = manager.properties(NAME).await?;
                if !unit.has_job() {
                    return Ok(unit.into_unit());
                }
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        })?;
        match unit.status.is_up() {
            true => Ok(()),
            false => Err(Error::failed(format!(
                "{NAME} did not start; `journalctl -e` says why"
            ))),
        }
    }
}
