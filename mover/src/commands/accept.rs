//! `savepoint accept`

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::upkeep::Marked;
use savepoint_host::{HostTarget, Settings, tasks};
use savepoint_manifest::{Suspicion, printable};
use serde_json::json;

use crate::output::Output;
use crate::when::At;

/// Declare a suspect point good, because the change in it was intended
#[derive(clap::Args)]
#[command(after_help = "Example:
  savepoint -f survival.yaml accept latest   # the map was trimmed on purpose")]
pub struct Args {
    /// `latest`, `good`, or the start of an id from `list`
    #[arg(required_unless_present = "at")]
    point: Option<String>,
    #[command(flatten)]
    at: At,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let point = args.at.point(args.point.as_deref())?;
    let accepted = tasks::upkeep::accept(&HostTarget::load(settings)?, &point, control)?;
    let (Marked { point, snapshot }, reasons) = (accepted.marked, accepted.reasons);
    let mut lines = vec![match reasons[..] {
        [] => format!("Point {} is good already.", point.label()),
        _ => format!(
            "Point {} now counts as good, although {}.",
            point.label(),
            printable(&Suspicion::join(&reasons))
        ),
    }];
    let standing = accepted.standing;
    lines.extend(
        standing
            .and_then(|now| now.suspect)
            .map(|newest| format!("The newest point, {:.12}, is still suspect.", newest.id)),
    );
    let json = json!({"id": point.id(), "snapshot": snapshot, "accepted": reasons});
    Ok(Output::new(lines, json))
}
