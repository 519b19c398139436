//! The clones of snapshots that the operator has mounted into this pod.

use savepoint_cluster::snapshots::verify;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::Manifest;

use crate::api::retry;
use crate::link::Link;

/// The manifest of the snapshots whose clones are mounted, if any are.
///
/// A clone names its snapshot only by name, so they are verified once more now that it exists.
pub fn clone_source(link: &Link) -> Result<Option<Manifest>> {
    let source = link.plan.clone_source(&link.holder);
    let Some(source) = source.map_err(|problem| Error::refused(vec![problem]))? else {
        return Ok(None);
    };
    let (client, cloned) = (&link.client, link.plan.cloned(&source));
    let check = || verify(client, client.default_namespace(), &cloned);
    let problems = retry(&link.runtime, check).context(|| "cannot verify the snapshots")?;
    match problems.is_empty() {
        true => Ok(Some(source)),
        false => Err(Error::refused(problems)),
    }
}
