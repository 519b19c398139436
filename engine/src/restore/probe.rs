//! Asks a volume's file system about owners by trying them on a scratch file. A share may give
//! every new file to one user, and even root may be refused, as on NFS or in a container.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{AtFlags, Gid, Mode, OFlags, Uid, fchmod, fchown, openat, unlinkat};
use rustix::process::geteuid;

use super::workspace::{self, NAME, is_marked};
use crate::disk::{Dir, Stat};
use crate::error::{Error, Result};

/// Always the same, so that the next probe removes what a kill left of this one.
const FILE: &str = ".savepoint-probe";

/// The user and group that our new files get, if that is not our own user.
pub fn squashed_owner(root: &Dir) -> Option<(u32, u32)> {
    let stat = with_file(root, |file| Stat::of(file)).ok()?.ok()?;
    (stat.uid != geteuid().as_raw()).then_some((stat.uid, stat.gid))
}

/// Fails unless the journal at `path` is ours. The game can write in its volume, and a journal that
/// it made must not be run with our rights. On a share that gives all new files to one user, that
/// user counts as us.
pub fn check_owner(root: &Dir, stat: &Stat, path: &Path) -> Result<()> {
    let is_squashed = || squashed_owner(root).is_some_and(|(uid, _)| uid == stat.uid);
    if stat.uid != geteuid().as_raw() && !is_squashed() {
        return Err(Error::failed(format!(
            "{} belongs to user {}; run `savepoint recover` as that user",
            path.display(),
            stat.uid
        )));
    }
    Ok(())
}

/// Whether new files can be given each of these users and groups.
pub fn can_give(root: &Dir, owners: &BTreeSet<(u32, u32)>) -> io::Result<bool> {
    use ErrorKind::{QuotaExceeded, StorageFull};
    if owners.is_empty() {
        return Ok(true);
    }
    let can_give = |file: &File, (uid, gid): (u32, u32)| {
        let is_so = || Stat::of(file).is_ok_and(|now| (now.uid, now.gid) == (uid, gid));
        let give = || fchown(file, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid))).is_ok();
        uid == u32::MAX
            || gid == u32::MAX
            || ((is_so() || give()) && fchmod(file, Mode::from_raw_mode(0o600)).is_ok())
    };
    match with_file(root, |file| {
        owners.iter().all(|owner| can_give(file, *owner))
    }) {
        // A full disk is reported by `room::check`, with a better message.
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => Ok(true),
        other => other,
    }
}

/// The file is made inside `.savepoint`, so that a kill leaves nothing among the game's files.
fn with_file<T>(root: &Dir, look: impl Fn(&File) -> T) -> io::Result<T> {
    root.keeping_mtime(|| {
        in_workspace(root, &look).or_else(|error| {
            // A full disk has no block for that folder, and a low-space mark has taken its name.
            let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
            match openat(root, ".", flags, Mode::from_raw_mode(0o600)) {
                Ok(nameless) => Ok(look(&nameless.into())),
                Err(_) if is_marked(root)? => in_folder(root, &look),
                Err(_) => Err(error),
            }
        })
    })
}

fn in_workspace<T>(root: &Dir, look: impl Fn(&File) -> T) -> io::Result<T> {
    match root.stat(NAME.as_ref())? {
        // A mount there is another file system, whose answer would not be the volume's.
        Some(stat) if stat.is_mount_in(&Stat::of(root)?) => Err(ErrorKind::CrossesDevices.into()),
        Some(_) => in_folder(&root.child(NAME.as_ref())?, look),
        None => {
            let outcome = workspace::create_folder(root).and_then(|dir| in_folder(&dir, look));
            // An empty one that stays means nothing, and the next restore removes it.
            let _ = unlinkat(root, NAME, AtFlags::REMOVEDIR);
            outcome
        }
    }
}

fn in_folder<T>(dir: &Dir, look: impl Fn(&File) -> T) -> io::Result<T> {
    let name = OsStr::new(FILE);
    dir.remove_all(name)?;
    let answer = look(&dir.create_file(name)?);
    dir.remove_all(name).map(|()| answer)
}
