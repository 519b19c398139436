//! `savepoint run`

use std::net::SocketAddr;
use std::num::NonZeroUsize;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::search::Scope;
use savepoint_host::service::{self, Options};
use serde_json::json;

use super::sources::Sources;
use super::ui::{PageFlags, listen};
use crate::output::Output;

/// Run as a service that backs up, deletes old points and verifies on schedule
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint run --targets /etc/savepoint/targets
  savepoint run --docker -r /backups
  savepoint run --ui 127.0.0.1:7283 --allow-actions --token-file /etc/savepoint/ui-token
  savepoint -f survival.yaml run --init")]
#[command(mut_group("page", |group| group.requires("ui")))]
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
    /// Serve the page there, such as 127.0.0.1:7283; any address but loopback needs a token
    #[arg(long, value_name = "ADDRESS")]
    ui: Option<SocketAddr>,
    #[command(flatten)]
    page: PageFlags,
}

pub fn run(scope: &Scope, args: &Args, control: &Control) -> Result<Output> {
    let listener = args
        .listen
        .map(|address| listen(address, "the metrics are"));
    let listener = listener.transpose()?;
    let open = |address| args.page.open(address, &Sources::default(), scope, control);
    let page = args.ui.map(open).transpose()?;
    let mut options = Options::default();
    (options.may_create, options.jobs) = (args.init, args.jobs.unwrap_or(options.jobs));
    let records = std::thread::scope(|threads| {
        if let Some(page) = page {
            threads.spawn(|| args.page.serve(page, control));
        }
        let records = service::run(scope, options, listener, control);
        // The page ends with the service, also with one that could not start.
        control.cancel();
        records
    })?;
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
