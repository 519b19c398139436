//! Messages about a point that was chosen by its time, since the user has not seen which one that
//! is.

use jiff::Timestamp;
use savepoint_manifest::printable;
use savepoint_repository::Session;

use super::judged::warning;
use super::point::Point;
use crate::error::{Error, Result};

/// Logs the choice, and warns if that point is suspect.
pub(super) fn announce(session: &Session, point: &Point, limit: Timestamp) -> Result<()> {
    let (label, time) = (point.label(), point.snapshot.time);
    tracing::info!("the newest backup at or before {limit:.0} is point {label}, of {time:.0}");
    if let Some(problem) = warning(session, point)? {
        tracing::warn!("{}", printable(&problem.message));
    }
    Ok(())
}

pub(super) fn too_early(limit: Timestamp, oldest: &Point) -> Error {
    let (label, time) = (oldest.label(), oldest.snapshot.time);
    Error::refusal(
        "no-point",
        format!(
            "there is no backup at or before {limit:.0}; the oldest is point {label}, of {time:.0}"
        ),
        "give a later time; `savepoint list` shows the points",
    )
}
