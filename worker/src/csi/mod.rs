//! The worker's part in CSI snapshots.
//!
//! `set` takes the snapshots of some claims, and `point` makes them a manifest and commits it.
//! `backup` does so under the ordinary pause. `restore` does so for its safety point, and otherwise
//! is the ordinary restore, reading the `clones` that the operator has mounted.

mod backup;
mod clones;
mod point;
mod restore;
mod set;

pub use backup::backup;
pub use restore::replace;
