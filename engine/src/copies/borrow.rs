//! A restore that takes from a copy what the repository has lost.

use savepoint_manifest::{Problem, count};
use savepoint_repository::{Access, Session};

use crate::access;
use crate::control::Control;
use crate::error::{Error, Result};

/// Gives `work` a session that borrows from the copies of `access`. Afterwards the damage is noted
/// in the repository, so that the next backup does not rely on it.
pub fn with_session<T>(
    access: &Access,
    control: &Control,
    work: impl FnOnce(&Session) -> Result<T>,
) -> Result<T> {
    let session = access::open(access, false, control)?.borrowing(&control.govern(access));
    let outcome = work(&session);
    let blobs = session.borrowed().into_iter().flat_map(|(_, blobs)| blobs);
    if let Err(error) = session.remember_damage(&Vec::from_iter(blobs)) {
        tracing::warn!(
            "the damage cannot be noted in the repository, so the next backup may rely on damaged data; run `savepoint verify`: {}",
            Error::from(error)
        );
    }
    outcome
}

/// One for each copy that has lent something so far.
pub fn warnings(session: &Session) -> Vec<Problem> {
    let warning = |(name, blobs): (&str, Vec<_>)| {
        let blobs = count(blobs.len() as u64, "blob");
        Problem::warning(
            "taken-from-copy",
            format!("the repository is damaged, so the copy {name} gave {blobs}"),
            format!("mend it with `savepoint verify`, then `savepoint --copy {name} copy main`"),
        )
    };
    session.borrowed().into_iter().map(warning).collect()
}
