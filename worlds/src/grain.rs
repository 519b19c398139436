//! Which files a game rewrites in place, a page at a time, and how finely those are worth storing.

use crate::anvil;
use crate::format::Format;

/// A finer one stores less for each changed page, and lengthens the folder's listing, which every
/// point stores anew. Changing it makes each repository store those files once more.
pub const GRAIN: usize = 64 << 10;
/// Every SQLite file is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

/// Whether the file's bytes are known to stay where they are. `head` is its start.
pub fn has_grain(name: &str, head: &[u8]) -> bool {
    let format = head.get(..16).and_then(|head| Format::by_head(name, head));
    matches!(format, Some(Format::Region | Format::Sqlite))
}

/// Whether the file is worth opening to ask if it [has a grain](has_grain).
pub fn may_have_grain(name: &str, size: u64) -> bool {
    anvil::is_region(name) || has_the_size_of_a_database(size)
}

/// Whether it is a whole number of SQLite's pages.
pub fn has_the_size_of_a_database(size: u64) -> bool {
    size > 0 && size.is_multiple_of(SMALLEST_PAGE)
}
