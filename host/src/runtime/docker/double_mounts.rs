//! What a drill's container gets in place of each of the server's mounts.

use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};

use super::client::Docker;
use super::container::{Container, Mount};
use super::discovery::locate;
use super::own::own_container;
use crate::drill::StandIns;
use crate::files::real;

/// Each is `SOURCE:DESTINATION:OPTIONS`, with a source below `volumes`. The machine's own mounts,
/// such as the engine's socket, get nothing.
pub fn binds(
    docker: &Docker,
    live: &Container,
    stand_ins: &StandIns,
    volumes: &Path,
    control: &Control,
) -> Result<Vec<String>> {
    let own = own_container(docker)?;
    let mut pairs: Vec<(PathBuf, PathBuf)> = Vec::new();
    let mounts = live.mounts.iter().filter(|mount| !mount.is_system_mount());
    for (index, mount) in mounts.enumerate() {
        let path = locate(docker, mount, own.as_ref())?
            .ok()
            .map(|it| real(&it));
        let restored = path.as_ref().and_then(|path| stand_ins.of(path));
        let source = match restored.filter(|found| found.exists()) {
            Some(restored) => restored,
            None => {
                let spare = volumes.join(".mounts").join(index.to_string());
                furnish(mount, path.as_deref(), &spare, stand_ins, control)?;
                spare
            }
        };
        let destination = Path::new(&mount.destination);
        // A volume may be only a part of a mount. A mount of its own comes later, and wins.
        let parts = stand_ins.pairs.iter().filter_map(|(volume, stand_in)| {
            let rest = volume.strip_prefix(path.as_ref()?).ok();
            let rest = rest.filter(|rest| !rest.as_os_str().is_empty())?;
            Some((stand_in.clone(), destination.join(rest)))
        });
        pairs.retain(|(_, taken)| taken != destination);
        pairs.push((source, destination.to_owned()));
        pairs.extend(parts);
    }
    let bind = |(source, destination): &(PathBuf, PathBuf)| {
        let source = path_for_engine(&within(source, volumes)?, own.as_ref())?;
        // With `z`, SELinux lets the container use it.
        Ok(format!("{}:{}:z", source.display(), destination.display()))
    };
    pairs.iter().map(bind).collect()
}

/// For a mount that no point holds. Settings, which come as single files or read-only folders, are
/// copied. What the server writes to starts empty.
fn furnish(
    mount: &Mount,
    path: Option<&Path>,
    spare: &Path,
    stand_ins: &StandIns,
    control: &Control,
) -> Result<()> {
    StandIns::empty(None, spare.parent().unwrap_or(spare))?;
    match path {
        Some(path) if path.is_file() || (path.is_dir() && !mount.is_writable) => {
            stand_ins.copy(path, spare, control)
        }
        _ => StandIns::empty(path, spare),
    }
}

/// The engine follows symlinks in a source, and one in the point may lead to the live files.
fn within(source: &Path, volumes: &Path) -> Result<PathBuf> {
    let found = source.canonicalize();
    let found = found.context(|| format!("cannot locate {}", source.display()))?;
    match found.starts_with(volumes) {
        true => Ok(found),
        false => Err(Error::failed(format!(
            "one of the container's mounts is a symlink in the point, and leads out of it to {}",
            found.display()
        ))),
    }
}

/// In a container of our own, the engine knows our folders by other paths.
fn path_for_engine(path: &Path, own: Option<&Container>) -> Result<PathBuf> {
    let Some(own) = own else {
        return Ok(path.to_owned());
    };
    let outside = own.mounts.iter().rev().find_map(|ours| {
        let rest = path.strip_prefix(&ours.destination).ok()?;
        Some(ours.source.join(rest))
    });
    outside.ok_or_else(|| {
        Error::failed(
            "the drill's scratch space is in no mount of Savepoint's container; mount a volume at the state folder or at drill.scratch",
        )
    })
}
