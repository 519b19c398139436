//! How a server's backups are doing, in one form for a host and a cluster, and how others learn it.
//!
//! - `health`: the facts, all of them from stored state, and what is wrong with them. Pure.
//! - `metrics`: the same facts for Prometheus, and the routes that serve them.
//! - `http`: the small read-only server behind those routes and `savepoint ui`.

mod health;
pub mod http;
mod metrics;

pub use health::{Claimant, Health, LastGood, Suspect};
pub use metrics::routes;
