//! The restic repository format and its storage. Knows nothing of servers or manifests.
//!
//! Open a [`Repository`], then start a [`Session`] to read and write blobs and snapshots. All calls
//! block, and both types can be shared between threads. `docs/repository.md` has the invariants.
//!
//! - `format`: bytes to values and back (keys, blobs, packs, indexes, trees, snapshots). No I/O.
//! - `chunker`: cuts files where restic does.
//! - `storage`: named files in a folder or behind a network (`docs/storage.md`). Sees only ciphertext.
//! - `open`, `init`: opening and creating. `repository`: the files that are not packs.
//! - `keys`: adding and removing passwords.
//! - `refetch`: another try at what arrives damaged.
//! - `protection`: Object Lock, and whether the credentials could destroy the repository.
//! - `session`: the lock, the index, and reading and writing packs.
//! - `id`, `error`, `host`, `parallel`: digests, the error type, this machine's names, and threads.

mod chunker;
mod error;
mod format;
mod host;
mod id;
mod init;
mod keys;
mod open;
mod parallel;
mod protection;
mod refetch;
mod repository;
mod session;
mod storage;

pub use chunker::Chunker;
pub use error::{Error, ErrorKind, Result};
pub use format::blob::BlobKind;
pub use format::key::KeyLabel;
pub use format::node::{Node, NodeKind};
pub use format::snapshot::Snapshot;
pub use format::time::Time;
pub use format::tree::{Tree, TreeEncoder};
pub use id::{Id, ParseIdError};
pub use keys::Key;
pub use protection::{Extended, Protection};
pub use repository::Repository;
pub use session::Session;
pub use storage::{Access, Silence, Variables};
