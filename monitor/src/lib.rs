//! How a server's backups are doing, in one form for a host and a cluster, and how others learn it.
//!
//! - `health`: the facts, all of them from stored state, and the one judge of them. `copies` is its
//!   part for copies. Pure.
//! - `concern`, `work`: the kinds of thing that can be wrong, and of work that can fail.
//! - `notice`, `message`: which outcomes a webhook hears of, and in what words. Pure.
//! - `metrics`: the same facts for Prometheus, and the routes that serve them.
//! - `http`: the server behind those routes and `savepoint ui`.

mod concern;
mod copies;
mod health;
pub mod http;
mod message;
mod metrics;
mod notice;
mod work;

pub use concern::Concern;
pub use health::{Claimant, Health};
pub use message::Message;
pub use metrics::routes;
pub use notice::{Alarms, Notice, Outlook, Tone};
pub use savepoint_manifest::{LastGood, Suspect};
pub use work::Work;
