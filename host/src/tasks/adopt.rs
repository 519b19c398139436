//! Makes points of another tool's snapshots.

use savepoint_engine::Control;
use savepoint_engine::adopt::{self, Adoption, Request};
use savepoint_engine::error::{Error, Result};

use crate::target::HostTarget;

/// Adopts them for this target, and records where the server stands afterwards.
pub fn adopt(loaded: &HostTarget, request: &Request, control: &Control) -> Result<Vec<Adoption>> {
    let Some(owner) = loaded.server() else {
        let message =
            "say whose snapshots these are: pass a target file with -f, or a name with --server";
        return Err(Error::usage(message));
    };
    let (target, session) = (&loaded.target, loaded.session(control)?);
    // On a machine without the volumes, there are no files of Savepoint's in them to leave out.
    let host = loaded.watch(control).ok();
    let protected = host.map(|host| loaded.own_files(&host)).transpose()?;
    let protected = protected.unwrap_or_default();
    let adoptions = adopt::adopt(&session, target, &owner, &protected, request, control)?;
    if !request.dry_run {
        loaded.note_standing(&session)?;
    }
    Ok(adoptions)
}
