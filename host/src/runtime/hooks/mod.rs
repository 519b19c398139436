//! A server that the target's `status`, `stop` and `start` hooks look after.
//!
//! `steps` runs them. `words` and `systemctl` read what the status hook prints.

mod steps;
mod systemctl;
mod words;

pub use steps::ByHooks;
#[cfg(test)]
pub use words::read;
