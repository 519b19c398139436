//! A server on this machine.
//!
//! - `host`: the [`Host`], which the files below give its methods.
//! - `state`, `state_name`, `locks`, `owner`: the state folder, and who owns the volumes, for
//!   which `purpose`.
//! - `traces`: what is known of a server whose target file is broken.
//! - `controls`, `exec`, `inherit`: its runtime and its hooks, as they run here.
//! - `observe`, `frozen`, `wait`: what state the server is in.
//! - `pause`: the [`Server`](savepoint_engine::server::Server) trait, up to the pause.
//!   `before_start` is the same for an init step.
//! - `debt`, `incur`, `pay`, `resume`: what a paused server is owed, and paying it.
//! - `watchdog`, `link`: the process that pays when the command cannot.

mod before_start;
mod controls;
mod debt;
mod exec;
mod frozen;
mod host;
mod incur;
mod inherit;
mod link;
mod locks;
mod observe;
mod owner;
mod pause;
mod pay;
mod purpose;
mod resume;
mod state;
mod state_name;
mod traces;
mod wait;
mod watchdog;

pub(crate) use before_start::BeforeStart;
pub(crate) use debt::{has_debt, is_abandoned};
pub use host::Host;
pub(crate) use inherit::withhold_secrets;
pub(crate) use purpose::Purpose;
pub use state::log_of_the_page;
pub(crate) use state::{base as state_base, made_base, owner, state_dir};
pub(crate) use traces::{Traces, others_here};
pub(crate) use wait::wait_until;
pub use watchdog::watchdog;
