//! Holds a game still without its help, and tries to do so between two of its saves.
//!
//! - `tries` has the order: wait, catch up, hold, look at what was caught, and perhaps again.
//! - `settle` tells whether a save is under way.
//! - `once` is a single freeze or lock, which ends at `maxFreeze` whatever the cut does.
//! - `objection`: why a try was not good enough, and how often it is repeated for that.
//!
//! A hold is only the means. The label rests on the cut, whose last round found nothing changed.

mod objection;
mod once;
mod settle;
mod tries;

pub(super) use settle::Signs;
pub(super) use tries::{Caught, Tries};
