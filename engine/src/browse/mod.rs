//! Looking at points. Nothing here changes a repository or a volume.
//!
//! `list` gives the points, `files` what one of them holds, `changes` how two differ, and `chunks`
//! where in the world they do. `manifest` reads and checks what a point says about itself. `cat`
//! gives one file, and `history` the backups in which one changed; both go by a `lookup`.

mod cat;
mod changes;
mod chunks;
mod files;
mod history;
mod list;
mod lookup;
mod manifest;

pub use cat::{StoredFile, cat};
pub use changes::{Against, changes};
pub use chunks::chunks;
pub use files::files;
pub use history::{ChangedFiles, Revision, history};
pub use list::{Catalog, list};
pub use manifest::{StoredManifest, Validation};
pub use savepoint_worlds::parts::{Change, ChunkChange, ChunkChanges};
