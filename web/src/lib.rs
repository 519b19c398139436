//! The read-only page and JSON API. Pages are rendered here and hold no script.
//! It is internal to Savepoint: its interface may change in any release.
//!
//! - `gate`: who may look. `routes`: which address shows what. `readings`: what there is to show.
//! - `fleet`, `server`, `point`: the three views. `parts`, `chart`: what they are made of.

#![warn(missing_docs)]

mod chart;
mod fleet;
mod gate;
mod parts;
mod point;
mod readings;
mod routes;
mod server;

use std::net::TcpListener;
use std::time::Duration;

use savepoint_engine::Control;
use savepoint_engine::error::{Context, Result};
use savepoint_monitor::http;
use savepoint_overview::fleet::Source;

pub use gate::Gate;
use readings::Readings;

/// Reads each source `every` so often, and answers from memory. Returns when it is cancelled, once
/// no repository is locked.
pub fn serve(
    listener: TcpListener,
    gate: Gate,
    sources: Vec<Box<dyn Source>>,
    every: Duration,
    control: &Control,
) -> Result<()> {
    let readings = Readings::awaiting(&sources);
    let router = routes::router(gate, readings.clone());
    http::serve_router(listener, router).context(|| "cannot serve the page")?;
    readings.keep_fresh(sources, every, control);
    Ok(())
}
