//! What a person can say of a point afterwards: keep it, or accept it as good.
//!
//! A mark is a tag. As with `restic tag`, the snapshot gets a new id, and the point's id stays.

use savepoint_manifest::Problem;
use savepoint_repository::{Id, Session, Snapshot};

use crate::error::{Error, Result};
use crate::points::{self, ACCEPTED_TAG, KEEP_TAG, Point};

pub fn set_kept(session: &Session, point: &Point, is_kept: bool) -> Result<Id> {
    require_pinned(point, "no policy forgets those")?;
    set_tag(session, point, KEEP_TAG, is_kept)
}

/// Makes a suspect point a good one, and returns it so. A good one stays as it is.
pub fn accept(session: &Session, point: &Point) -> Result<Point> {
    require_pinned(point, "those are not judged")?;
    let mut accepted = point.clone();
    if !points::suspicions(session, point)?.is_empty() {
        accepted.snapshot_id = set_tag(session, point, ACCEPTED_TAG, true)?;
        accepted.snapshot = session.load_snapshot(&accepted.snapshot_id)?;
    }
    accepted.suspect.clear();
    Ok(accepted)
}

fn require_pinned(point: &Point, why: &str) -> Result<()> {
    if point.pinned().is_some() {
        return Ok(());
    }
    let (label, state) = (point.label(), point.state.name());
    let message = format!("snapshot {label} is {state}, and {why}");
    let problem = Problem::error("not-pinned", message, "it needs no mark");
    Err(Error::refused(vec![problem]))
}

fn set_tag(session: &Session, point: &Point, tag: &str, is_set: bool) -> Result<Id> {
    if point.has_tag(tag) == is_set {
        return Ok(point.snapshot_id);
    }
    let mut tags = point.snapshot.tags.clone();
    tags.retain(|other| other != tag);
    tags.extend(is_set.then(|| tag.to_owned()));
    let original = point.snapshot.original.or(Some(point.snapshot_id));
    let id = session.commit(&Snapshot {
        tags,
        original,
        ..point.snapshot.clone()
    })?;
    match session.remove_snapshot(&point.snapshot_id) {
        // Append-only storage keeps both, and one mark is enough.
        Err(error) if is_set => tracing::warn!(
            "the unmarked copy of the snapshot stays: {}",
            Error::from(error)
        ),
        other => other?,
    }
    Ok(id)
}
