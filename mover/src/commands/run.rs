//! `savepoint run`

use std::net::SocketAddr;
use std::num::NonZeroUsize;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::search::Scope;
use savepoint_host::service::{self, Options};
use serde_json::json;

use super::ui::listen;
use crate::output::Output;

/// Recover, then follow each target's schedule, retention and verification until stopped
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint run --targets /etc/savepoint/targets
  savepoint run --docker -r /backups
  savepoint -f survival.yaml run --init")]
pub struct Args {
    /// Create the repository if there is none and no backup has succeeded yet
    #[arg(long)]
    init: bool,
    /// Serve /metrics, /healthz and /readyz there, such as 127.0.0.1:9283
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// How many backups and chores may work at once [default: one for each core, from 2 to 4]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn run(scope: &Scope, args: &Args, control: &Control) -> Result<Output> {
    let listener = args.listen.map(listen).transpose()?;
    let mut options = Options::default();
    (options.may_create, options.jobs) = (args.init, args.jobs.unwrap_or(options.jobs));
    let records = service::run(scope, options, listener, control)?;
    let json = match &records[..] {
        [(_, record)] if scope.searches.is_empty() => json!(record),
        _ => {
            let each = records.iter();
            let each = each.map(|(name, record)| json!({"server": name, "result": record}));
            json!({"servers": Vec::from_iter(each)})
        }
    };
    Ok(Output::new([], json))
}
