//! The server that a backup or restore is about, on a host or in a cluster.

use std::path::PathBuf;

use savepoint_manifest::{Operation, Target};
use savepoint_repository::Access;

use crate::access::local_folder;
use crate::error::Result;
use crate::points::Owner;
use crate::server::Server;

/// One server, for the length of one operation.
#[derive(Clone)]
pub struct Subject<'a> {
    /// Its volumes and rules. The paths are absolute.
    pub target: &'a Target,
    /// Pauses, stops and resumes it.
    pub server: &'a dyn Server,
    /// Tells its points from those of another server of the same name.
    pub owner: Owner,
    /// Goes into the manifests and journals that are written.
    pub operation: Operation,
    /// A private folder outside the volumes, for the spool and the list of volumes in mid-swap.
    pub scratch: PathBuf,
    /// Savepoint's own files. Where one lies inside a volume, it is neither captured nor deleted.
    pub protected: Vec<PathBuf>,
}

impl Subject<'_> {
    /// The same, with the repository's folder among the protected ones.
    pub(crate) fn protecting(&self, access: &Access) -> Result<Self> {
        let mut subject = self.clone();
        subject.protected.extend(local_folder(access)?);
        Ok(subject)
    }
}
