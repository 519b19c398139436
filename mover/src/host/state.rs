//! The state folder: what must outlive a command, one folder for each server.

use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use savepoint_manifest::Target;

use super::state_name;
use crate::error::{Context, Error, Result};

/// Creates the folder. Its name depends on the volumes, so that two servers called `default` stay
/// apart. A debt is looked for in its siblings too, and so survives an edit of the volumes.
pub fn state_dir(target: &Target) -> Result<PathBuf> {
    let mut paths: Vec<PathBuf> = target
        .volumes
        .iter()
        .filter_map(|volume| Some(volume.path.as_ref()?.components().collect()))
        .collect();
    paths.sort();
    let (base, user) = (base(target)?, geteuid().as_raw());
    let folder = state_name::candidates(user, &target.name, &paths).map(|name| base.join(name));
    let folder = match folder {
        [stable, first_release] if !stable.exists() && first_release.exists() => first_release,
        [stable, _] => stable,
    };

    let made = DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    made.context(|| format!("cannot create the state folder {} (stateDir or SAVEPOINT_STATE_DIR names another place)", folder.display()))?;
    if !is_ours(&folder) {
        return Err(Error::failed(format!(
            "the state folder {} belongs to another user; set stateDir to a folder of your own",
            folder.display()
        )));
    }
    Ok(folder)
}

fn base(target: &Target) -> Result<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let base = (target.state_dir.clone())
        .or_else(|| variable("SAVEPOINT_STATE_DIR"))
        .or_else(|| geteuid().is_root().then(|| "/var/lib/savepoint".into()))
        .or_else(|| Some(variable("XDG_STATE_HOME")?.join("savepoint")))
        .or_else(|| Some(env::home_dir()?.join(".local/state/savepoint")))
        .ok_or_else(|| {
            Error::failed(
                "there is no home folder to keep state in; set stateDir or SAVEPOINT_STATE_DIR",
            )
        })?;
    std::path::absolute(&base).context(|| format!("cannot locate {}", base.display()))
}

/// This server's folder, then the folders of this user's other servers.
pub fn with_siblings(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = folder.parent().and_then(|base| fs::read_dir(base).ok());
    let siblings = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    std::iter::once(folder.to_owned())
        .chain(siblings.filter(move |sibling| sibling != folder && is_ours(sibling)))
}

/// A debt names programs to run, so we read none that another user wrote.
fn is_ours(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == geteuid().as_raw())
}
