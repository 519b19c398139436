//! What an operation works with, on a host or in a cluster.

use std::path::PathBuf;

use crate::control::Control;
use savepoint_manifest::{Operation, ServerIdentity, Target};
use savepoint_repository::{Access, Session};

use crate::points::Owner;
use crate::server::Server;

pub struct Job<'a> {
    pub target: &'a Target,
    pub server: &'a dyn Server,
    pub identity: ServerIdentity,
    /// Tells its points from those of another server of the same name.
    pub owner: Owner,
    pub operation: Operation,
    pub session: &'a Session,
    /// For handing the repository to stock restic.
    pub access: &'a Access,
    /// A private folder outside the volumes, for the spool.
    pub scratch: PathBuf,
    /// Our own files. Where one lies inside a volume, it is neither captured nor deleted.
    pub protected: &'a [PathBuf],
    pub control: &'a Control,
}
