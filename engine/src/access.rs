//! Creating and opening a repository.

use std::path::PathBuf;

use savepoint_manifest::{Target, local_path};
use savepoint_repository::{Access, ErrorKind, Repository, Session};

use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::lasting;

/// Creates a repository and returns its id. Warns if it would be lost along with `target`'s volumes.
pub fn init(access: &Access, target: &Target, control: &Control) -> Result<String> {
    let repository = Repository::init(&control.govern(access))?;
    lasting::warn(&repository, target);
    Ok(repository.id())
}

/// Takes a shared lock, which lasts as long as the session.
pub fn open(access: &Access, may_create: bool, control: &Control) -> Result<Session> {
    let access = &control.govern(access);
    let repository = match Repository::open(access) {
        Err(error) if may_create && error.kind() == ErrorKind::NoRepository => {
            match Repository::init(access) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Repository::open(access),
                other => other,
            }
        }
        other => other,
    };
    Ok(repository?.session()?)
}

/// For checking what is stored: a cached copy would hide damage in the storage.
pub(crate) fn open_uncached(access: &Access, control: &Control) -> Result<Session> {
    open(&access.clone().without_cache(), false, control)
}

/// Fails before any work is done if the repository takes no writes.
pub fn require_writable(session: &Session) -> Result<()> {
    let writable = session.check_writable();
    writable.map_err(|refusal| Error::from(refusal).context("the repository cannot be written"))
}

/// The repository's folder, if it is on this machine. Fails if that is a mount that has died, on
/// which a caller that looks at the path would hang.
pub fn local_folder(access: &Access) -> Result<Option<PathBuf>> {
    access.check_folder_answers()?;
    let folder = local_path(&access.location).map(std::path::absolute);
    (folder.transpose()).context(|| format!("cannot locate {:?}", access.location))
}
