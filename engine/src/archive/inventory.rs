//! What goes into an archive, in either format.

use std::path::PathBuf;

use jiff::Timestamp;
use savepoint_repository::Session;

use crate::control::Control;
use crate::tree::Entry;

pub const CANNOT_WRITE: &str = "cannot write the archive";

pub struct Inventory<'a> {
    pub session: &'a Session,
    pub control: &'a Control,
    pub manifest: &'a [u8],
    pub captured_at: Timestamp,
    /// Each folder comes before what it holds.
    pub entries: Vec<(PathBuf, &'a Entry)>,
}

pub fn total_size<'a>(entries: impl Iterator<Item = &'a Entry>) -> u64 {
    entries.fold(0, |sum, entry| entry.stat.size.saturating_add(sum))
}
