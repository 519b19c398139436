//! The operator's part in CSI snapshots. The worker takes them; all that surrounds that is here.
//!
//! - `plan` adds the orders to a plan, from what the cluster offers, before the lease is taken.
//!   `source` finds the point that a restore is to read, and `failure` says why either cannot be done.
//! - `guards` prepares for the worker, and `clones` makes the claims that it reads.
//! - `groups` has what a group snapshot needs besides.
//! - `sweep` removes all that did not become a point, before the lease is freed, and then
//!   applies `retention`. Both `delete` snapshots.
//! - `points` reads a server's history for those, and notes in it what was restored, wiped or accepted.
//! - `new_claims` is the one restore that needs no lease and no worker.

pub mod clones;
mod delete;
mod failure;
pub mod groups;
pub mod guards;
pub mod new_claims;
pub mod plan;
pub mod points;
mod retention;
mod source;
pub mod sweep;
