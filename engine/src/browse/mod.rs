//! Looking at points. Nothing here changes a repository or a volume.
//!
//! `list` gives the points, `files` what one of them holds, and `changes` how two differ.
//! `manifest` reads and checks what a point says about itself.

mod changes;
mod files;
mod list;
mod manifest;

pub use changes::{Against, changes};
pub use files::files;
pub use list::{Catalog, list};
pub use manifest::{StoredManifest, Validation};
