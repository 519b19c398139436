//! The worker's part in CSI snapshots.
//!
//! `set` takes the snapshots of some claims, and `point` makes them a manifest and commits it.
//! `backup` does so under the ordinary pause. `restore` does so for its safety point, and otherwise
//! is the ordinary restore, reading the clones that the operator has mounted.

mod backup;
mod point;
mod restore;
mod set;

use savepoint_cluster::snapshots::verify;
use savepoint_manifest::Manifest;

pub use backup::backup;
pub use restore::replace;

use crate::link::{Link, retry};
use savepoint_engine::error::{Context, Error, Result};

/// The manifest of the snapshots whose clones are mounted, if any are.
///
/// A clone names its snapshot only by name, so they are verified once more now that it exists.
fn clone_source(link: &Link) -> Result<Option<Manifest>> {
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
