//! Capture: a live pass while the server runs, a short cut while it is held still, then the commit.
//!
//! `source` opens a volume and `parent` takes over what is unchanged, by the rules in `trust`.
//! `read` opens the rest for an `engine`. `pause` surrounds the `cut`, which copies to the `spool`.
//! `gaps` warns of what is left out unexpectedly.
//! `clones` is the same without a pause, for volumes that a CSI snapshot has already cut.
//! `chunks` and `stock` serve the two engines. `draft` commits the point, and `backup` has the order.

mod backup;
mod chunks;
mod clones;
mod cut;
mod draft;
mod engine;
mod gaps;
mod parent;
mod pause;
mod read;
mod source;
mod spool;
mod stock;
mod trust;

pub use backup::{Backup, Options, backup, check_repository};
pub use chunks::split;
pub use clones::copy_clones;
pub use cut::{Cut, PATIENT};
pub use draft::{Draft, put_checked};
pub use engine::Engine;
pub use gaps::unmatched_includes;
pub use pause::{Pause, worse};
pub use read::Pass;
pub use source::{Source, bad_globs, boundaries, links_on_the_way, root_of};
