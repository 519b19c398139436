//! A game server on a machine, and all that is done to it there.
//! It is internal to Savepoint: its interface may change in any release.
//!
//! - `settings`, `credentials`, `environment`, `home`: what the user said beside the target file.
//!   `ways`: the credentials of its repository and of each copy. `per_server`: those of one server in a fleet.
//! - `files`, `spec`, `target`: a target as it is read, and as it is loaded here. `stored`: as its points keep it.
//! - `search`: finding all the servers of a host.
//! - `tasks`: the use cases, one function each. The command line and the service both call them.
//! - `runtime`: Docker, systemd, a panel, a pid file or hooks, which observe, stop and start it.
//! - `server`: owning, pausing and resuming the server, whoever crashes.
//! - `drill`: booting a game on restored files, out of the server's reach.
//! - `record`, `remember`, `health`: how its backups have gone so far.
//! - `service`: `savepoint run`. `precedence`: how a restore goes before its work.
//! - `setup`: `savepoint setup`.
//! - `pool`, `errands`: threads that keep one server from holding up another.

#![warn(missing_docs)]

mod credentials;
pub mod drill;
mod environment;
mod errands;
mod files;
mod health;
pub mod home;
mod per_server;
pub mod pool;
mod precedence;
pub mod record;
mod remember;
pub mod runtime;
pub mod search;
pub mod server;
pub mod service;
mod settings;
pub mod setup;
mod spec;
mod stored;
mod target;
pub mod tasks;
mod ways;

pub use credentials::Credentials;
pub use errands::Errands;
pub use files::{absolute, read_up_to};
pub use health::OnHost;
pub use settings::Settings;
pub use target::HostTarget;
pub use ways::Ways;
