//! File access through directory handles.
//!
//! A volume's contents are untrusted, so nothing here follows a symlink below a root.
//!
//! `dir` is an open folder. `stat`, `xattr` and `meta` read and set what an entry has beside its
//! content. `file_system` knows where timestamps can be believed, and `sync` makes writes durable.
//! `whole` goes by path, and is only for the state folder.

mod dir;
mod file_system;
mod meta;
mod stat;
mod sync;
mod whole;
mod xattr;

pub(crate) use dir::{Dir, MAX_DEPTH, is_plain_name, is_vanished};
pub(crate) use file_system::FileSystem;
pub use file_system::id_in_this_boot;
pub(crate) use meta::Meta;
pub use stat::Stat;
pub(crate) use stat::now;
pub use sync::sync;
pub(crate) use sync::sync_data;
pub use whole::write_whole;
pub(crate) use xattr::{Handle, Xattrs};
