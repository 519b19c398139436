//! A volume's entries in memory: scanned from disk, loaded from a point, or stored as restic trees.
//!
//! `entry` is the tree. A folder's `entries` keep its files in `block`s, `packed` to save memory.
//! `scan` reads a tree from disk, `load` from a point, and `store` writes it. `diff` compares two.
//! `watch` finds what moved during a scan. `view` shows trees to the games' formats, and `local`
//! one file on disk.

mod block;
mod diff;
mod entries;
mod entry;
mod load;
mod local;
mod packed;
mod scan;
mod store;
#[cfg(test)]
mod tests;
mod view;
mod watch;

pub(crate) use block::{Among, Chosen};
pub use diff::Difference;
pub(crate) use diff::diff;
pub(crate) use entries::Entries;
pub(crate) use entry::{Body, Data, Entry, Folder};
pub(crate) use load::load;
pub(crate) use local::Local;
pub(crate) use scan::{Findings, Scan};
pub(crate) use store::store;
pub(crate) use view::{Bytes, FolderView, View};
pub(crate) use watch::{Change, Watch};
