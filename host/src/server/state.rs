//! The state folder: what must outlive a command, one folder for each server.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_engine::points::Owner;
use savepoint_manifest::Target;

use super::state_name;

/// Creates the folder. Its name depends on the volumes, so that two servers called `default` stay
/// apart. A debt is looked for in its siblings too, and so survives an edit of the volumes.
pub fn state_dir(target: &Target) -> Result<PathBuf> {
    let mut paths: Vec<PathBuf> = target
        .volumes
        .iter()
        .filter_map(|volume| Some(volume.path.as_ref()?.components().collect()))
        .collect();
    paths.sort();
    let (base, user) = (base(target.state_dir.clone())?, geteuid().as_raw());
    let folder = state_name::candidates(user, &target.name, &paths).map(|name| base.join(name));
    let folder = match folder {
        [stable, first_release] if !stable.exists() && first_release.exists() => first_release,
        [stable, _] => stable,
    };

    let made = make_base(&base).and_then(|()| make_private(&folder));
    made.context(|| format!("cannot create the state folder {} (stateDir or SAVEPOINT_STATE_DIR names another place)", folder.display()))?;
    if !is_ours(&folder) {
        return Err(Error::failed(format!(
            "the state folder {} belongs to another user; set stateDir to a folder of your own",
            folder.display()
        )));
    }
    Ok(folder)
}

/// Tells this server's points from those of another one of the same name.
pub fn owner(target: &Target) -> Owner {
    let from_variable = env::var_os("SAVEPOINT_STATE_DIR").map(PathBuf::from);
    Owner::on_host(
        target,
        target.state_dir.clone().or(from_variable).as_deref(),
    )
}

/// What root adds to another user's folder becomes that user's. Or else one `sudo savepoint` would
/// leave the service's user no place for its own state.
fn make_base(base: &Path) -> io::Result<()> {
    let Some(parent) = base.parent().filter(|_| !base.exists()) else {
        return Ok(());
    };
    make_base(parent)?;
    match DirBuilder::new().mode(0o700).create(base) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
        made => made?,
    }
    let above = parent.metadata()?;
    if geteuid().is_root() && above.uid() != 0 {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let made = rustix::fs::open(base, flags, Mode::empty())?;
        // Some file systems have no owners to set.
        let _ = fchown(made, Some(above.uid()), Some(above.gid()));
    }
    Ok(())
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The folder that holds the servers' state folders, created if need be.
pub fn made_base(target: &Target) -> Option<PathBuf> {
    let base = base(target.state_dir.clone()).ok()?;
    make_base(&base).is_ok().then_some(base)
}

/// Where this user's page keeps the log of its actions. Its folder is made.
pub fn log_of_the_page() -> Result<PathBuf> {
    let base = base(None)?;
    let made = make_base(&base).and_then(|()| fs::create_dir_all(&base));
    made.context(|| format!("cannot make {}; set SAVEPOINT_STATE_DIR", base.display()))?;
    Ok(base.join(format!("page-{}.jsonl", geteuid().as_raw())))
}

pub fn base(named: Option<PathBuf>) -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let base = named
        .or_else(|| variable("SAVEPOINT_STATE_DIR"))
        .or_else(|| geteuid().is_root().then(|| "/var/lib/savepoint".into()))
        .or_else(|| Some(variable("XDG_STATE_HOME")?.join("savepoint")))
        .or_else(|| Some(env::home_dir()?.join(".local/state/savepoint")))
        .ok_or_else(|| {
            Error::failed(
                "there is no home folder to keep state in; set stateDir or SAVEPOINT_STATE_DIR",
            )
        })?;
    std::path::absolute(crate::home::expand(&base)?)
        .context(|| format!("cannot locate {}", base.display()))
}

/// This server's folder, then the folders of this user's other servers.
pub fn with_siblings(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let all = folder.parent().map(all_in).unwrap_or_default();
    let siblings = all.into_iter().filter(move |sibling| sibling != folder);
    std::iter::once(folder.to_owned()).chain(siblings)
}

pub fn all_in(base: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(base).into_iter().flatten().flatten();
    let folders = entries.map(|entry| entry.path());
    folders.filter(|folder| is_ours(folder)).collect()
}

/// A debt names programs to run, so we read none that another user wrote.
fn is_ours(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == geteuid().as_raw())
}
