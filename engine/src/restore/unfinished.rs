//! Tells from the volumes alone whether a restore of them is unfinished.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Role, Target};

use super::mark::has_mark_or_journal;
use super::workspace::NAME;
use crate::disk::Dir;
use crate::error::{Code, Context, Error, Result};

/// Whether any of these volumes may hold a mixture of two states. One that cannot be opened may
/// hold a journal, so that is an error.
pub fn is_unfinished(roots: &[PathBuf]) -> Result<bool> {
    for path in roots {
        let unreadable = || format!("cannot look into {}", path.join(NAME).display());
        if let Some(root) = open_root(path)?
            && has_mark_or_journal(&root).context(unreadable)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Fails if a volume holds a journal or a mark. One that cannot be opened is passed over: the
/// caller reports that when it opens the volume itself.
pub fn refuse_if_unfinished(target: &Target) -> Result<()> {
    let paths = target.volumes.iter().flat_map(|volume| &volume.path);
    let open: Vec<PathBuf> = (paths.filter(|path| Dir::open(path).is_ok()).cloned()).collect();
    if is_unfinished(&open)? {
        return Err(Error::new(
            Code::RecoverNeeded,
            "a restore or wipe of these volumes is unfinished; keep the server stopped and run `savepoint recover`",
        ));
    }
    Ok(())
}

/// Like [`refuse_if_unfinished`], but also fails if a required volume cannot be opened. It is for a
/// command whose success tells that the server may start.
pub fn refuse_unless_finished(target: &Target) -> Result<()> {
    refuse_if_unfinished(target)?;
    refuse_if_closed(target).map_err(|error| error.with_code(Code::RecoverNeeded))
}

/// Fails if a required volume cannot be opened, since it may hide a journal. Other volumes are not
/// checked: the game's installation often belongs to another user and can never be opened. Where a
/// swap has begun in such a volume, the roster still reports it.
pub(super) fn refuse_if_closed(target: &Target) -> Result<()> {
    (target.volumes.iter())
        .filter(|volume| volume.role == Role::Required)
        .flat_map(|volume| &volume.path)
        .try_for_each(|path| open_root(path).map(drop))
}

/// `None` if there is no such folder.
pub(super) fn open_root(path: &Path) -> Result<Option<Dir>> {
    match Dir::open(path) {
        Ok(root) => Ok(Some(root)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(Error::failed(format!(
            "cannot open {}, so it is not known whether a restore of it is unfinished: {error}; give this user access to it, or run this as one who has",
            path.display()
        ))),
    }
}

/// For a failure after which the volumes may hold a mixture.
pub(super) fn unfinished(error: Error) -> Error {
    let problems = error.problems.clone();
    let cause = if error.code == Code::Refused {
        "it cannot go on".to_owned()
    } else {
        error.to_string()
    };
    let message = format!(
        "{cause}; the restore is unfinished, so keep the server stopped, remove the cause and run `savepoint recover`"
    );
    Error::new(Code::RecoverNeeded, message).with_problems(problems)
}
