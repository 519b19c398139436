//! `savepoint run`

use std::net::SocketAddr;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::{Settings, service};
use serde_json::json;

use super::ui::listen;
use crate::output::Output;

/// Recover, then follow the target's schedule, retention and verification until stopped
#[derive(clap::Args)]
#[command(after_help = "Example:\n  savepoint -f survival.yaml run --init")]
pub struct Args {
    /// Create the repository if there is none and no backup has succeeded yet
    #[arg(long)]
    init: bool,
    /// Serve /metrics, /healthz and /readyz there, such as 127.0.0.1:9283
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let listener = args.listen.map(listen).transpose()?;
    let record = service::run(settings, args.init, listener, control)?;
    Ok(Output::new([], json!(record)))
}
