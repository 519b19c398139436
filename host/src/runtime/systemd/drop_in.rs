//! Keeps a unit from starting while its files are replaced, also across a reboot.
//!
//! Masking would fail for a unit whose own file is in `/etc`, and disabling stops neither a timer
//! nor another unit from starting it. So a drop-in asserts that it does not exist itself.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::Bus;

use super::manager::with_manager;
use crate::runtime::blocking::ANSWER;

/// The last in order, so that no other drop-in resets its assertion.
const FILE: &str = "zz-savepoint-restore.conf";

pub fn path(bus: Bus, unit: &str) -> Result<PathBuf> {
    Ok(units_folder(bus)?.join(format!("{unit}.d")).join(FILE))
}

/// Where an administrator's own units go.
pub fn units_folder(bus: Bus) -> Result<PathBuf> {
    Ok(match bus {
        Bus::System => PathBuf::from("/etc/systemd/system"),
        Bus::User => std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|folder| folder.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".config")))
            .ok_or_else(|| Error::failed("there is no home folder; set HOME"))?
            .join("systemd/user"),
    })
}

/// Why [`bar`] would fail, if that can be told without trying.
pub fn obstacle(bus: Bus, unit: &str) -> Option<String> {
    let path = path(bus, unit).ok()?;
    let folder = path.ancestors().skip(1).find(|folder| folder.exists())?;
    access(folder, Access::WRITE_OK).is_err().then(|| {
        format!(
            "{} cannot be written, so a reboot during a restore could start {unit} on half-restored files; run as root, or give the unit `savepoint recover --check --ignore-debt` as ExecStartPre",
            folder.display()
        )
    })
}

pub fn bar(bus: Bus, unit: &str, path: &Path) -> Result<()> {
    let text = format!(
        "# Savepoint is replacing this server's files, and removes this file when it is done.\n\
         # If it was interrupted, run `savepoint recover`.\n\
         [Unit]\nAssertPathExists=!{}\n",
        path.to_string_lossy().replace('%', "%%")
    );
    write(path, &text).context(|| format!("cannot write {}", path.display()))?;
    let read = with_manager(bus, ANSWER * 3, async |manager| {
        manager.call("Reload", &()).await?;
        Ok(manager.properties(unit).await?.drop_in_paths)
    })?;
    match read.iter().any(|known| known.ends_with(FILE)) {
        true => Ok(()),
        false => Err(Error::failed(format!(
            "systemd does not read {}",
            path.display()
        ))),
    }
}

pub fn unbar(bus: Bus, path: &Path) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let removed = fs::remove_file(path).and_then(|()| sync_folders(path));
    removed.context(|| format!("cannot remove {}", path.display()))?;
    // This fails, as it should, if the unit has other drop-ins.
    let _ = path.parent().map(fs::remove_dir);
    // With the file gone the assertion holds, so the reload only tidies up.
    let _ = with_manager(bus, ANSWER, async |manager| {
        manager.call("Reload", &()).await
    });
    Ok(())
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // A second run must not empty the file, even for a moment.
    if fs::read(path).is_ok_and(|found| found == text.as_bytes()) {
        return File::open(path)?.sync_all().and(sync_folders(path));
    }
    let mut file = File::create(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_all().and(sync_folders(path))
}

/// The drop-in's folder may be new, and for a user the three above it as well.
fn sync_folders(path: &Path) -> io::Result<()> {
    let folders = path.ancestors().skip(1).take(5);
    let mut open = folders.filter_map(|folder| File::open(folder).ok());
    let nearest = open.next().map_or(Ok(()), |folder| folder.sync_all());
    open.for_each(|folder| drop(folder.sync_all()));
    nearest
}
