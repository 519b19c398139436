//! Which volumes hold no file that a backup would take.

use std::io;
use std::path::Path;

use savepoint_manifest::{Globs, Role, Selection, Volume};

use crate::capture::{bad_globs, boundaries, links_on_the_way, root_of};
use crate::disk::{Dir, MAX_DEPTH, Stat};
use crate::error::{Context, Result};
use crate::subject::Subject;

/// The captured volumes that are empty or missing, if a required one without `allowEmpty` is among
/// them or if all are. Otherwise none, so that a volume which may be empty costs no look at the
/// repository.
pub fn lacking<'a>(subject: &Subject<'a>) -> Result<Vec<&'a Volume>> {
    let captured = || {
        subject
            .target
            .volumes
            .iter()
            .filter(|each| each.is_captured())
    };
    let mut empty = Vec::new();
    for volume in captured() {
        empty.extend(is_empty(subject, volume)?.then_some(volume));
    }
    let is_needed = |volume: &&Volume| volume.role == Role::Required && !volume.allow_empty;
    if !empty.iter().any(is_needed) && empty.len() < captured().count() {
        empty.clear();
    }
    Ok(empty)
}

pub fn is_empty(subject: &Subject, volume: &Volume) -> Result<bool> {
    let Some(root) = root_of(volume)? else {
        return Ok(true);
    };
    let (target, protected) = (subject.target, &subject.protected);
    let mut coverage = volume.coverage.clone();
    (coverage.boundaries).extend(boundaries(target, &volume.name, &root, protected)?);
    (coverage.boundaries).extend(links_on_the_way(target, &volume.name, &root, protected));
    let selection = Selection::new(&coverage).map_err(bad_globs)?;
    let look_for = |counts: &dyn Fn(&Path) -> bool| {
        holds_a_file(&Dir::open(&root)?, Path::new(""), &selection, counts)
    };
    let found = look_for(&|_| true);
    let found = found.context(|| format!("cannot tell whether {} is empty", root.display()))?;
    if found && !volume.essential.is_empty() {
        let essential = Globs::new(&volume.essential).map_err(bad_globs)?;
        if look_for(&|path| essential.matches(path, false)).is_ok_and(|found| !found) {
            tracing::warn!(
                "volume {} has files, so it is not filled, but none of them is {:?}; if its world is lost, stop the server and restore without --if-empty",
                volume.name,
                volume.essential
            );
        }
    }
    Ok(!found)
}

/// Stops at the first file, since this runs before each start. What is mounted into the volume,
/// such as a file of settings, does not count. A folder that cannot be read counts as holding a
/// file.
fn holds_a_file(
    dir: &Dir,
    path: &Path,
    selection: &Selection,
    counts: &dyn Fn(&Path) -> bool,
) -> io::Result<bool> {
    let folder = Stat::of(dir)?;
    for name in dir.names()? {
        let Some(stat) = dir.stat(&name)?.filter(|stat| !stat.is_mount_in(&folder)) else {
            continue;
        };
        let path = path.join(&name);
        let scope = selection.scope(&path, stat.is_dir());
        let look_below = || holds_a_file(&dir.child(&name)?, &path, selection, counts);
        let found = match stat.is_dir() {
            false => scope.is_covered() && counts(&path),
            true if scope.is_skipped() => false,
            true => path.iter().count() > MAX_DEPTH || look_below().unwrap_or(true),
        };
        if found {
            return Ok(true);
        }
    }
    Ok(false)
}
