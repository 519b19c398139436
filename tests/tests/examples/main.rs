//! The examples and the manual's hooks, under a real systemd and Docker from `scripts/one-host`.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic fails the test")]

mod docker;
mod machine;
mod systemd;
