//! Follows a symlink inside a point, without asking the disk. Pure.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::held::Held;
use crate::tree::{Body, Entry};

/// As in Linux.
const MOST_LINKS: usize = 40;

/// The file or folder that the link at `path` in `from` leads to, if a volume holds it.
pub fn follow<'a>(volumes: &'a [Held], from: &'a Held, path: &Path) -> Option<&'a Entry> {
    // On the host and in the server's container, the same link can lead to different places.
    roots(from).into_iter().find_map(|root| {
        let mut place = root.join(path);
        for _ in 0..MOST_LINKS {
            match look_up(volumes, &place)? {
                Ok(entry) => return Some(entry),
                Err(next) => place = next,
            }
        }
        None
    })
}

/// The entry at an absolute path or, if a link lies on the way, the path with that link resolved.
fn look_up<'a>(volumes: &'a [Held], place: &Path) -> Option<Result<&'a Entry, PathBuf>> {
    let mounts = volumes
        .iter()
        .flat_map(|held| roots(held).into_iter().map(move |root| (root, held)));
    let around = mounts.filter(|(root, _)| place.starts_with(root));
    let (mut at, held) = around.max_by_key(|(root, _)| root.as_os_str().len())?;
    let (mut entry, mut rest) = (held.tree, place.strip_prefix(&at).ok()?.iter());
    while let Some(name) = rest.next() {
        entry = entry.child(name).filter(|child| child.is_kept())?;
        if let Body::Symlink(to) = &entry.body {
            for part in Path::new(OsStr::from_bytes(to))
                .components()
                .chain(rest.as_path().components())
            {
                match part {
                    Component::ParentDir => drop(at.pop()),
                    part => at.push(part),
                }
            }
            return Some(Err(at));
        }
        at.push(name);
    }
    Some(Ok(entry))
}

/// Every absolute path by which a volume is known. One from an archive gets a made-up one.
fn roots(held: &Held) -> Vec<PathBuf> {
    let volume = held.volume;
    let mounted = volume.mount_paths.iter().map(Path::new);
    let known = held
        .root
        .into_iter()
        .chain(volume.path.as_deref())
        .chain(mounted);
    let made_up = Path::new("/\0").join(&volume.name);
    known.map(Path::to_owned).chain([made_up]).collect()
}
