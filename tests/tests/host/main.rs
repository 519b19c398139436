//! Acceptance tests of `savepoint` on a plain host. Stock restic is the judge.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic fails the test")]

mod backup_crashes;
mod bad_input;
mod capture;
mod changes;
mod command_line;
mod common;
mod disasters;
mod file_systems;
mod holds;
mod if_empty;
mod late_writes;
mod legacy;
mod locks;
mod low_space;
mod metadata;
mod old_repositories;
mod races;
mod random_trees;
mod real_data;
mod refusals;
mod restore;
mod restore_across_devices;
mod restore_crashes;
mod restore_hazards;
mod restore_rights;
mod setup;
mod setup_again;
mod setup_questions;
mod stock_restic;
mod symlinks;
mod unfinished;
mod upgrades;
mod wipe;
mod writers;
