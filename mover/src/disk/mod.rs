//! File access through directory handles.
//!
//! A volume's contents are untrusted, so nothing here follows a symlink below a root.
//!
//! `dir` is an open folder. `stat`, `xattr` and `meta` read and set what an entry has beside its
//! content. `sync` makes writes durable. `whole` goes by path, and is only for the state folder.

mod dir;
mod meta;
mod stat;
mod sync;
mod whole;
mod xattr;

pub use dir::{Dir, is_plain_name, is_vanished};
pub use meta::Meta;
pub use stat::Stat;
pub use sync::sync;
pub use whole::write_whole;
pub use xattr::{Handle, Xattrs};

/// Folders nested deeper than this are refused.
pub const MAX_DEPTH: usize = 256;
