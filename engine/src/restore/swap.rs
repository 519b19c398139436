//! Carries out a plan on the live files by renames: `commit`, then `rename_all` and `settle` in each
//! volume, then `finish`. Running it twice does no harm.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::path::Path;

use savepoint_repository::NodeKind;

use super::edits::Edit;
use super::journal::{self, Milestone};
use super::roster;
use super::workspace::{STAGE, Workspace};
use crate::control::Control;
use crate::disk::{Dir, Handle, Meta, Stat, is_vanished};
use crate::error::{Context, Error, Result};

pub struct EditError {
    error: Error,
    is_outdated: bool,
}

impl EditError {
    /// Whether something that the edit needs has gone since it was planned.
    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }
}

impl From<Error> for EditError {
    fn from(error: Error) -> Self {
        let is_outdated = false;
        Self { error, is_outdated }
    }
}

impl From<EditError> for Error {
    fn from(edit: EditError) -> Self {
        edit.error
    }
}

/// Commits the journals. From here on, `recover` completes the swap and never drops it.
pub fn commit(workspaces: &[Workspace], scratch: &Path, control: &Control) -> Result<()> {
    let roots = workspaces.iter().map(|workspace| &*workspace.root_path);
    roster::write(scratch, roots);
    journal::advance(workspaces, Some(Milestone::Committed), control)
}

/// Returns the paths that are cleared but whose staged copies cannot be renamed to them, as on
/// mergerfs when the two are on different disks.
pub fn rename_all<'a>(
    workspace: &Workspace,
    edits: &'a [Edit],
    control: &Control,
) -> Result<Vec<&'a Path>, EditError> {
    let (root, trash) = (&workspace.root, workspace.trash()?);
    // Not created if it is missing, or every edit would look as if it had been done.
    let stage = workspace.dir.child(STAGE.as_ref()).context(|| {
        format!(
            "the staged files in {} are gone",
            workspace.path().display()
        )
    })?;
    let mut stranded = Vec::new();
    for (number, edit) in edits.iter().enumerate() {
        let discard = |dir: &Dir, name: &OsStr| to_trash(dir, name, &trash, number);
        match edit {
            Edit::Remove(path) => change(workspace, path, control, || {
                writable_parent(root, path).and_then(|(dir, name)| discard(&dir, name))
            })?,
            Edit::Put(path) => {
                if !change(workspace, path, control, || {
                    put(root, &stage, path, discard)
                })? {
                    stranded.push(path.as_path());
                }
            }
            Edit::SetMeta(..) => {}
        }
    }
    Ok(stranded)
}

/// Sets the metadata once every entry is in its place, and makes it all durable.
pub fn settle(workspace: &Workspace, edits: &[Edit], control: &Control) -> Result<(), EditError> {
    for edit in edits {
        if let Edit::SetMeta(path, meta) = edit {
            change(workspace, path, control, || {
                set_meta(&workspace.root, path, meta, control)
            })?;
        }
    }
    let synced = workspace.root.sync_file_system();
    Ok(synced.context(|| format!("cannot sync {}", workspace.root_path.display()))?)
}

pub fn finish(workspaces: &[Workspace], scratch: &Path, control: &Control) -> Result<()> {
    journal::advance(workspaces, Some(Milestone::Done), control)?;
    roster::clear(scratch)?;
    journal::advance(workspaces, None, control)
}

fn change<T>(
    workspace: &Workspace,
    path: &Path,
    control: &Control,
    apply: impl FnOnce() -> io::Result<T>,
) -> Result<T, EditError> {
    control.step("restore.swap")?;
    let outcome = apply();
    let is_outdated = (outcome.as_ref())
        .is_err_and(|error| is_vanished(error) || error.kind() == ErrorKind::NotFound);
    outcome
        .context(|| {
            format!(
                "cannot replace {}",
                workspace.root_path.join(path).display()
            )
        })
        .map_err(|error| EditError { error, is_outdated })
}

/// Returns whether the staged entry is now in its place.
fn put(
    root: &Dir,
    stage: &Dir,
    path: &Path,
    discard: impl Fn(&Dir, &OsStr) -> io::Result<()>,
) -> io::Result<bool> {
    let (from, name) = stage.parent_of(path)?;
    let (to, _) = writable_parent(root, path)?;
    match (from.stat(name)?, to.stat(name)?) {
        (Some(_), _) => discard(&to, name)?,
        // An earlier run has moved it.
        (None, Some(_)) => return Ok(true),
        (None, None) => return Err(gone("its staged copy is gone")),
    }
    match from.rename(name, &to, name) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => Ok(false),
        other => other.map(|()| true),
    }
}

/// Deleting is left for after the server has started, since freeing space is slow.
fn to_trash(dir: &Dir, name: &OsStr, trash: &Dir, number: usize) -> io::Result<()> {
    use ErrorKind::{CrossesDevices, QuotaExceeded, StorageFull};
    let Some(stat) = dir.stat(name)? else {
        return Ok(());
    };
    if stat.is_dir() {
        dir.child(name)?.make_writable()?;
    }
    let slot = OsString::from(number.to_string());
    trash.remove_all(&slot)?;
    match dir.rename(name, trash, &slot) {
        // overlayfs cannot rename a folder of its lower layer, and copies a file to rename it.
        Err(error) if matches!(error.kind(), CrossesDevices | StorageFull | QuotaExceeded) => {}
        other => other?,
    }
    // mergerfs reports success once one of its disks has moved its part of a folder.
    dir.remove_all(name)
}

fn gone(why: &str) -> io::Error {
    io::Error::new(ErrorKind::NotFound, why)
}

pub fn writable_parent<'a>(root: &Dir, path: &'a Path) -> io::Result<(Dir, &'a OsStr)> {
    let (dir, name) = root.parent_of(path)?;
    dir.make_writable()?;
    Ok((dir, name))
}

pub fn set_meta(root: &Dir, path: &Path, meta: &Meta, control: &Control) -> io::Result<()> {
    if path.as_os_str().is_empty() {
        return meta.apply(Handle::Open(root.as_fd()), control);
    }
    let file = root
        .parent_of(path)
        .and_then(|(dir, name)| dir.open_file(name))?;
    let stat = Stat::of(&file)?;
    if !stat.is_dir() && (stat.kind != NodeKind::File || stat.is_hard_linked()) {
        return Err(gone("it is no longer the file or folder that it was"));
    }
    meta.apply(Handle::Open(file.as_fd()), control)
}
