//! `savepoint accept`

use savepoint_manifest::Suspicion;
use serde_json::json;

use super::setup::Setup;
use super::{Global, Output};
use crate::error::Result;
use crate::{points, upkeep};

/// Declare a suspect point good, so that later ones are compared with it and retention goes on
#[derive(clap::Args)]
#[command(after_help = "Example:
  savepoint -f survival.yaml accept latest   # the map was trimmed on purpose")]
pub struct Args {
    point: String,
}

pub fn run(global: &Global, args: &Args) -> Result<Output> {
    let setup = Setup::load(global)?;
    let session = setup.session()?;
    let point = points::find(&session, &args.point, setup.server().as_ref())?;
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
    let standing = setup.note_standing(&session)?;
    lines.extend(
        standing
            .and_then(|now| now.suspect)
            .map(|newest| format!("The newest point, {:.12}, is still suspect.", newest.id)),
    );
    let json = json!({"id": point.id(), "snapshot": accepted.snapshot_id, "accepted": reasons});
    Ok(Output::new(lines, json))
}
