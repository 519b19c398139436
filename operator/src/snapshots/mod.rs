//! The operator's part in CSI snapshots. The worker takes them; all that surrounds that is here.
//!
//! - `plan` adds the orders to a plan, from what the cluster offers, before the lease is taken.
//! - `guards` prepares for the worker, and `clones` makes the claims that it reads.
//! - `groups` has what a group snapshot needs besides.
//! - `sweep` removes all that did not become a point, before the lease is freed, and then
//!   applies `retention`.
//! - `points` reads a server's history for those, and notes in it what was restored, wiped or accepted.
//! - `new_claims` is the one restore that needs no lease and no worker.

pub mod clones;
pub mod groups;
pub mod guards;
pub mod new_claims;
pub mod plan;
pub mod points;
mod retention;
pub mod sweep;

/// On a temporary clone, with its operation's UID. The operator may delete no other claim.
const CLONE_LABEL: &str = "savepoint.dev/clone";
/// On each claim made from a point, with the UID of the operation that made the point.
const SOURCE_LABEL: &str = "savepoint.dev/source";
