//! Which game servers this host has.
//!
//! `containers`, `units` and `panels` each list their `candidate`s, and `folders` makes a server of
//! a folder that the user names. `choose` picks among them.

mod candidate;
mod choose;
mod containers;
mod folders;
mod panels;
mod search;
mod units;

pub use search::{Findings, Wanted, find};
