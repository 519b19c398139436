//! Runs hook steps and judges their answers. Knows nothing of debts, or of where the server runs.
//! It is internal to Savepoint: its interface may change in any release.
//!
//! - `runner` holds what lasts between steps, such as its `connections`. `step` takes one to the right
//!   client: `rcon`, `console`, `http`, `agent`, `query`, or the `site` for `exec`.
//!   A new way to type into a console is a file in `console`, and a `Way`. A new kind of step is a
//!   file beside those clients, and an arm in each `match` on `Action` in this crate.
//! - `watch` waits for the game's `output`, and `patterns` judge it.
//! - `pause` adds up the steps of a flush, a pause and a resume, with Bedrock's `lengths`.
//! - `players` counts the players, and tells them things.
//! - `answer`: what comes of a step. `secret`: reading passwords when they are needed.
//! - `around` runs `before` and `after`, and `template` tells their HTTP steps the outcome.
//! - `life` waits for the sign of life of a game that a drill has started.
//! - `webhook` tells the user how a backup went.

#![warn(missing_docs)]

mod agent;
mod answer;
mod around;
mod connections;
mod console;
mod http;
mod lengths;
mod life;
mod output;
mod patterns;
mod pause;
mod players;
mod query;
mod rcon;
mod runner;
mod secret;
mod site;
mod step;
mod template;
mod watch;
pub mod webhook;

pub use agent::may_decline;
pub use answer::{Answer, Failure, FailureKind, MAX_OUTPUT, excerpt};
pub use around::{Account, Around, Ending};
pub use console::wings_output;
pub use http::{request, send};
pub use life::{Sight, await_life};
pub use output::Output;
pub use pause::quiesce;
pub use players::{is_dozing, is_marked_paused};
pub use runner::Runner;
pub use secret::{password, rcon_password};
pub use site::{Exited, Remote, Site, Variables, time_left};
