//! What one search is about.

use savepoint_cluster::Holder;
use savepoint_cluster::lifecycle::{Move, Seen};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Backup,
    /// Hands over to a second stage, and does so early enough to leave its debt unpaid.
    CopyOfClones,
    Restore,
}

pub struct Rules {
    /// Each with the number of its lease. All leases guard the same claim.
    pub operations: Vec<(Kind, usize)>,
    pub operators: usize,
    /// How many of the things in `faults` happen, at most.
    pub faults: u8,
    pub next: fn(&Holder, &Seen) -> Move,
}
