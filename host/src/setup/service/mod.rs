//! The systemd unit that runs `savepoint run` on a folder of targets.
//!
//! `unit` is its text, and `install` puts it in place.

mod install;
mod unit;

pub use install::{Installer, Situation, situation};
