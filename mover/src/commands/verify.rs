//! `savepoint verify`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::upkeep::Worlds;
use savepoint_host::{HostTarget, Settings, tasks};
use savepoint_manifest::printable;
use serde_json::json;

use crate::output::Output;
use crate::when::At;

/// Read the backups from the repository, and name what is damaged
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  savepoint -f survival.yaml verify\n  savepoint -r /backups verify latest --sample 10\n  savepoint -f survival.yaml verify --worlds good"
)]
pub struct Args {
    /// Only this point [default: all points of the server, or of the repository if none is named]
    point: Option<String>,
    #[command(flatten)]
    at: At,
    /// Read only this share of the data, chosen at random
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = percent)]
    sample: u8,
    /// Also parse every file of a known format, in one point [default: latest]
    #[arg(long)]
    worlds: bool,
}

impl Args {
    pub fn point(&self) -> Result<Option<String>> {
        self.at.or_typed(self.point.as_deref())
    }
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let verify = match args.worlds {
        true => tasks::upkeep::verify_worlds,
        false => tasks::upkeep::verify,
    };
    let findings = verify(&loaded, args.point()?.as_deref(), args.sample, control)?;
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
    lines.extend(findings.worlds.iter().flat_map(remarks));
    let outcome = findings
        .outcome()
        .and_then(|summary| match &findings.worlds {
            Some(worlds) => Ok(format!("{summary}; {}", worlds.outcome()?)),
            None => Ok(summary),
        });
    lines.extend(
        outcome
            .iter()
            .map(|summary| format!("Verified: {summary}.")),
    );
    Ok(Output::new(lines, json!(findings)).with_error(outcome.err()))
}

pub(super) fn remarks(worlds: &Worlds) -> impl Iterator<Item = String> {
    let unchecked = worlds.unchecked.iter().map(|file| ("Not checked", file));
    let broken = worlds.broken.iter().map(|file| ("Broken", file));
    unchecked
        .chain(broken)
        .map(|(state, remark)| printable(&format!("{state}: {}: {}", remark.file, remark.message)))
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (1..=100).contains(share))
        .ok_or("give a whole number from 1 to 100")
}
