//! Points as tar or zip archives: `manifest.json` first, then `volumes/<name>/…`.
//!
//! - `export` makes an `inventory` of a point for `write_tar` or `write_zip`, and `content` streams
//!   its data to the `destination`. A `part` of a point gets a manifest of its own.
//! - `import` has `unpack` read any archive, through `read_tar` or `read_zip`. It either proves the
//!   result against its manifest or, with a `map`, makes a `foreign` one a point of unknown
//!   consistency. `members` stores what is read, and `nest` makes trees of it.
//! - `exact` is what both formats need on top of their own fields to give back the same point.

mod content;
mod destination;
mod exact;
mod export;
mod foreign;
mod import;
mod inventory;
mod map;
mod members;
mod nest;
mod part;
mod read_tar;
mod read_zip;
#[cfg(test)]
mod tests;
mod unpack;
mod write_tar;
mod write_zip;

pub(crate) use content::Content;
pub use destination::{Compression, Destination, NewFile};
pub use export::export;
pub use import::{Import, import};
