//! The `savepoint` binary, which does all the data work, on a host or in a Job.
//!
//! - `cli`: the commands. Wiring and output only.
//! - `capture`, `restore`: the two halves of the work. Each gets a `job`, and reaches its `server`
//!   through one trait, which `host` and `kube` implement with `hooks`.
//! - `points`: recovery points in a repository. `access`: opening it. `restic`: the stock binary.
//!   `lasting`: whether it lies in a place that lasts.
//! - `verdict`: whether a new point holds a good world.
//! - `upkeep`, `archive`, `service`: retention and verification, tar, and `savepoint run`.
//! - `overview`, `ui`, `doctor`: what an administrator is shown, as a model, a page and checks.
//! - `tree`, `disk`: a volume's entries in memory, and safe access to them on disk.
//! - `error`, `interrupt`, `progress`, `fault`: exit codes, signals, the bar, and crash tests.
//! - `home`: `~` and `$HOME` in the paths that people type.
//! - `tether`: children that stop when we die.

mod access;
mod archive;
mod capture;
mod cli;
mod disk;
mod doctor;
mod error;
mod fault;
mod home;
mod hooks;
mod host;
mod interrupt;
mod job;
mod kube;
mod lasting;
mod overview;
mod points;
mod progress;
mod restic;
mod restore;
mod server;
mod service;
mod tether;
mod tree;
mod ui;
mod upkeep;
mod verdict;

fn main() -> std::process::ExitCode {
    cli::main()
}
