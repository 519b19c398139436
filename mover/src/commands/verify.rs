//! `savepoint verify`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_host::{HostTarget, Settings, tasks};
use savepoint_manifest::printable;
use serde_json::json;

use crate::output::Output;

/// Read points back, and name what is damaged
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  savepoint -f survival.yaml verify\n  savepoint -r /backups verify latest --sample 10"
)]
pub struct Args {
    /// [default: all points of the server, or of the repository if none is named]
    pub point: Option<String>,
    /// Read only this share of the data, chosen at random
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = percent)]
    sample: u8,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let findings = tasks::upkeep::verify(&loaded, args.point.as_deref(), args.sample, control)?;
    let mut lines = Vec::new();
    for damage in &findings.damaged {
        lines.push(format!("Point {} is damaged:", damage.label));
        lines.extend(
            damage
                .problems
                .iter()
                .chain(&damage.files)
                .map(|line| format!("  {}", printable(line))),
        );
        lines.extend(
            damage
                .count
                .checked_sub(damage.files.len() as u64)
                .filter(|more| *more > 0)
                .map(|more| format!("  and {more} more")),
        );
    }
    lines.extend(
        findings
            .repository_files
            .iter()
            .map(|file| format!("Damaged or missing in the repository: {file}")),
    );
    let outcome = findings.outcome();
    lines.extend(
        outcome
            .iter()
            .map(|summary| format!("Verified: {summary}.")),
    );
    Ok(Output::new(lines, json!(findings)).with_error(outcome.err()))
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (1..=100).contains(share))
        .ok_or("give a whole number from 1 to 100")
}
