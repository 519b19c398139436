//! `savepoint verify`

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_manifest::{Chore, printable};
use serde_json::json;

use crate::output::Output;
use savepoint_engine::access;
use savepoint_engine::error::{Code, Result};
use savepoint_engine::points;
use savepoint_engine::upkeep;
use savepoint_engine::upkeep::Findings;
use savepoint_host::HostTarget;
use savepoint_host::Settings;

/// Read points back, and name what is damaged
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  savepoint -f survival.yaml verify\n  savepoint -r /backups verify latest --sample 10"
)]
pub struct Args {
    /// [default: all points of the server, or of the repository if none is named]
    point: Option<String>,
    /// Read only this share of the data, chosen at random
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = percent)]
    sample: u8,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let began = Timestamp::now();
    let findings = read_back(&loaded, args, control);
    let damage = findings.as_ref().ok().and_then(Findings::as_error);
    let summary = findings.as_ref().map(Findings::summary);
    let outcome = damage
        .as_ref()
        .map_or(summary.as_deref().map_err(|error| *error), Err);
    // A part that is sound says nothing of damage that was found elsewhere.
    let is_news = match outcome {
        Ok(_) => args.point.is_none() && args.sample == 100,
        Err(error) => !matches!(error.code, Code::Refused | Code::Usage | Code::Interrupted),
    };
    if is_news {
        loaded.note_chore(Chore::Verify, upkeep::done(began, outcome));
    }
    let findings = findings?;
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
    let error = damage;
    lines.extend(
        error
            .is_none()
            .then(|| format!("Verified: {}.", findings.summary())),
    );
    Ok(Output::new(lines, json!(findings)).with_error(error))
}

fn read_back(loaded: &HostTarget, args: &Args, control: &Control) -> Result<Findings> {
    // A cached copy would hide damage in the storage.
    let session = access::open(&loaded.access(false)?.without_cache(), false, control)?;
    let points = match (&args.point, loaded.server()) {
        (Some(wanted), server) => vec![points::resolve(&session, wanted, server.as_ref())?],
        (None, Some(server)) => points::list_own(&session, &server.name)?,
        (None, None) => points::list(&session, None)?,
    };
    upkeep::verify(&session, &points, args.sample, control)
}

fn percent(text: &str) -> Result<u8, &'static str> {
    text.trim_end_matches('%')
        .parse()
        .ok()
        .filter(|share| (1..=100).contains(share))
        .ok_or("give a whole number from 1 to 100")
}
