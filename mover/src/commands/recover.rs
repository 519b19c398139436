//! `savepoint recover`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::tasks::recover::{Settled, check_before_start, recover};
use savepoint_host::{HostTarget, Settings};
use serde_json::json;

use crate::output::Output;

/// Finish a restore that was interrupted, and resume a server that was left paused
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml recover
  savepoint -f survival.yaml recover --check && start-the-server")]
pub struct Args {
    /// Only report: exit 22 if there is something to recover
    #[arg(long)]
    check: bool,
    /// With --check: fail only for an unfinished restore, and not for a server that is still paused or stopped; for the check before a server's start
    #[arg(long, requires = "check")]
    ignore_debt: bool,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    if args.check {
        check_before_start(settings, args.ignore_debt, control)?;
        let json = json!({"restore": Settled::None, "debt": null});
        return Ok(Output::new(["Nothing to recover.".to_owned()], json));
    }
    let report = recover(&HostTarget::load(settings)?, control)?;
    let restore = match report.restore {
        Settled::None => "No restore was unfinished.",
        Settled::RolledBack => "The unfinished restore had changed nothing, and was dropped.",
        Settled::Completed => "The unfinished restore is now complete.",
    };
    let debt = report
        .debt
        .map(|_| "The server is no longer paused or stopped by Savepoint.");
    let lines = [restore].into_iter().chain(debt).map(String::from);
    Ok(Output::new(lines, json!(report)))
}
