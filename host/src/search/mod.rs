//! Finding the servers of a host.
//!
//! - `places`, `containers`: where to look, and what is there.
//! - `finder`: loads each target by itself, and again when it changes.
//! - `found`, `clashes`: a server that was found, and two that cannot both be run.
//! - `scope`: which of them a command is about.

mod clashes;
mod containers;
mod finder;
mod found;
mod places;
mod scope;

pub use finder::Finder;
pub use found::Found;
pub(crate) use places::default_folder;
pub use places::{Search, existing_default_folder};
pub use scope::{Scope, ways_into_each_repository};
