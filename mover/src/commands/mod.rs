//! One file for each command: its flags, one call, and its words.
//!
//! `replace` serves `restore` and `wipe`, `sources` serves `status` and `ui`, and `chunks` serves `diff`.

pub mod accept;
pub mod adopt;
pub mod archive;
pub mod backup;
pub mod browse;
pub mod cat;
mod chunks;
pub mod copy;
pub mod doctor;
pub mod drill;
pub mod health;
pub mod history;
pub mod init;
pub mod key;
pub mod list;
pub mod manifest;
pub mod profiles;
pub mod recover;
mod replace;
pub mod restore;
pub mod run;
pub mod setup;
mod sources;
pub mod status;
pub mod ui;
pub mod upkeep;
pub mod verify;
pub mod wipe;
