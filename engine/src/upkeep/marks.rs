//! What a person can say of a point afterwards: keep it, or accept it as good.
//!
//! A mark is a tag. As with `restic tag`, the snapshot gets a new id, and the point's id stays.

use savepoint_manifest::{Problem, Suspicion};
use savepoint_repository::{Id, Session, Snapshot};

use crate::error::{Error, Result};
use crate::points::{self, ACCEPTED_TAG, History, KEEP_TAG, Named, Point, Standing};

/// A point whose mark was set or taken off.
pub struct Marked {
    /// As it was found.
    pub point: Point,
    /// The snapshot that holds it now.
    pub snapshot: Id,
}

/// A point that counts as good now.
pub struct Accepted {
    /// The point, and its new snapshot.
    pub marked: Marked,
    /// Why it was suspect. With none, it was good already and nothing has changed.
    pub reasons: Vec<Suspicion>,
    /// Where the server stands afterwards, if one was named.
    pub standing: Option<Standing>,
}

/// Puts a point out of every retention's reach, or back within it.
pub fn keep(session: &Session, named: Named, is_kept: bool) -> Result<Marked> {
    let point = named.find(session)?;
    let snapshot = set_kept(session, &point, is_kept)?;
    Ok(Marked { point, snapshot })
}

pub fn set_kept(session: &Session, point: &Point, is_kept: bool) -> Result<Id> {
    require_pinned(point, "no policy forgets those")?;
    set_tag(session, point, KEEP_TAG, is_kept)
}

/// Makes a suspect point a good one.
pub fn accept(session: &Session, named: Named) -> Result<Accepted> {
    let point = named.find(session)?;
    require_pinned(&point, "those are not judged")?;
    let reasons = points::suspicions(session, &point)?;
    let snapshot = match reasons[..] {
        [] => point.snapshot_id,
        _ => set_tag(session, &point, ACCEPTED_TAG, true)?,
    };
    let history = named.server.map(|owner| History::afresh(session, owner));
    Ok(Accepted {
        marked: Marked { point, snapshot },
        reasons,
        standing: history.transpose()?.map(|history| history.standing()),
    })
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
