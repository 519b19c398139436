//! `savepoint drill`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::{Settings, tasks};
use savepoint_manifest::printable;
use serde_json::json;

use super::verify::remarks;
use crate::output::Output;
use crate::when::At;

const SHOWN_LINES: usize = 15;

/// Try a point out: restore it elsewhere, check its files and start the game on it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml drill
  savepoint -f survival.yaml --copy offsite drill --at yesterday")]
pub struct Args {
    /// `latest`, `good`, or the start of an id from `list` [default: latest]
    point: Option<String>,
    #[command(flatten)]
    at: At,
}

impl Args {
    pub fn point(&self) -> Result<Option<String>> {
        self.at.or_typed(self.point.as_deref())
    }
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let report = tasks::drill::drill(settings, args.point()?.as_deref(), control)?;
    let outcome = report.outcome();
    let mut lines = Vec::from_iter(report.worlds.iter().flat_map(remarks));
    match &outcome {
        Ok(summary) => {
            lines.push(printable(&format!("Drilled: {summary}.")));
            let why = report.reason.iter();
            lines.extend(why.map(|why| format!("The game was not booted: {why}.")));
        }
        Err(_) => {
            let last = &report.output[report.output.len().saturating_sub(SHOWN_LINES)..];
            lines.extend(last.first().map(|_| "The game's last lines:".to_owned()));
            lines.extend(last.iter().map(|line| format!("  {}", printable(line))));
        }
    }
    Ok(Output::new(lines, json!(report)).with_error(outcome.err()))
}
