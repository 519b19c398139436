//! `savepoint accept`

use savepoint_engine::Control;
use savepoint_manifest::Suspicion;
use serde_json::json;

use crate::output::Output;
use savepoint_engine::error::Result;
use savepoint_engine::points;
use savepoint_engine::upkeep;
use savepoint_host::HostTarget;
use savepoint_host::Settings;

/// Declare a suspect point good, so that later ones are compared with it and retention goes on
#[derive(clap::Args)]
#[command(after_help = "Example:
  savepoint -f survival.yaml accept latest   # the map was trimmed on purpose")]
pub struct Args {
    point: String,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let session = loaded.session(control)?;
    let point = points::find(&session, &args.point, loaded.server().as_ref())?;
    let reasons = points::suspicions(&session, &point)?;
    let accepted = upkeep::accept(&session, &point)?;
    let mut lines = vec![match reasons[..] {
        [] => format!("Point {} is good already.", point.label()),
        _ => format!(
            "Point {} now counts as good, although {}.",
            point.label(),
            savepoint_manifest::printable(&Suspicion::join(&reasons))
        ),
    }];
    let standing = loaded.note_standing(&session)?;
    lines.extend(
        standing
            .and_then(|now| now.suspect)
            .map(|newest| format!("The newest point, {:.12}, is still suspect.", newest.id)),
    );
    let json = json!({"id": point.id(), "snapshot": accepted.snapshot_id, "accepted": reasons});
    Ok(Output::new(lines, json))
}
