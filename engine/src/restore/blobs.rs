//! Where the content of restored files comes from: the repository, or a snapshot's clone.

use savepoint_repository::{BlobKind, Id, Session};

use crate::error::{Code, Error, Result};

/// Takes one blob. It is called from many threads at once.
pub type Deliver<'a> = &'a (dyn Fn(&Id, &[u8]) -> Result<()> + Sync);

pub trait Blobs: Sync {
    /// `None` if there is no such blob.
    fn length_of(&self, id: &Id) -> Option<u64>;

    /// Delivers each blob once, in any order, after checking it against its id.
    fn read_each(&self, ids: &[Id], deliver: Deliver) -> Result<()>;
}

impl Blobs for Session {
    fn length_of(&self, id: &Id) -> Option<u64> {
        self.blob_len(BlobKind::Data, id).map(u64::from)
    }

    fn read_each(&self, ids: &[Id], deliver: Deliver) -> Result<()> {
        self.read_many(BlobKind::Data, ids, |id, data| {
            deliver(id, data.map_err(|error| damaged(error.into()))?)
        })
    }
}

pub const DAMAGE_REMEDY: &str =
    "use another point or --only, and run `restic check --read-data` on the repository";

/// For a failure to read the point before anything was changed.
pub fn damaged(error: Error) -> Error {
    match error.code {
        Code::Failed => Error::refusal("unreadable-data", error.to_string(), DAMAGE_REMEDY),
        _ => error,
    }
}
