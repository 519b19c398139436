//! What a person can say of a point afterwards: keep it, or accept it as good.
//!
//! A mark is a tag. As with `restic tag`, the snapshot gets a new id, and the point's id stays.
//! Where the old snapshot cannot be removed, the two are read as one, with the tags of both.

use savepoint_manifest::Suspicion;
use savepoint_repository::{Id, Session, Snapshot};

use crate::error::{Error, Result};
use crate::points::{self, ACCEPTED_TAG, History, KEEP_TAG, Named, Point, Standing, Twins};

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

fn set_kept(session: &Session, point: &Point, is_kept: bool) -> Result<Id> {
    require_pinned(point, "no policy forgets those")?;
    match is_kept {
        true => add_tags(session, point, [KEEP_TAG]),
        false => remove_tag(session, point, KEEP_TAG),
    }
}

/// Makes a suspect point a good one.
pub fn accept(session: &Session, named: Named) -> Result<Accepted> {
    let point = named.find(session)?;
    require_pinned(&point, "those are not judged")?;
    let reasons = points::suspicions(session, &point)?;
    let tags = [ACCEPTED_TAG.to_owned()]
        .into_iter()
        .chain(points::pardon(&point));
    let snapshot = match reasons[..] {
        [] => point.snapshot_id,
        _ => add_tags(session, &point, tags)?,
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
    Err(Error::refusal("not-pinned", message, "it needs no mark"))
}

/// Gives the point those of `tags` that it lacks, and returns the snapshot that holds it now. If it
/// has them all, nothing is written. This works on append-only storage too.
pub(crate) fn add_tags(
    session: &Session,
    point: &Point,
    tags: impl IntoIterator<Item = impl Into<String>>,
) -> Result<Id> {
    let twins = Twins::of(session);
    let mut marked = twins.merged(&point.snapshot);
    let before = marked.tags.len();
    for tag in tags.into_iter().map(Into::into) {
        if !marked.tags.contains(&tag) {
            marked.tags.push(tag);
        }
    }
    if marked.tags.len() == before {
        return Ok(point.snapshot_id);
    }
    let id = commit(session, point, marked)?;
    if let Err(error) = remove_earlier(session, point, &twins) {
        tracing::debug!("the point's earlier snapshot stays: {error}");
    }
    Ok(id)
}

fn remove_tag(session: &Session, point: &Point, tag: &str) -> Result<Id> {
    if !point.has_tag(tag) {
        return Ok(point.snapshot_id);
    }
    let twins = Twins::of(session);
    let mut unmarked = twins.merged(&point.snapshot);
    unmarked.tags.retain(|other| other != tag);
    let id = commit(session, point, unmarked)?;
    remove_earlier(session, point, &twins).map_err(|error| {
        error.context("the mark stays, since only deleting the marked snapshot takes it off")
    })?;
    Ok(id)
}

fn commit(session: &Session, point: &Point, mut snapshot: Snapshot) -> Result<Id> {
    snapshot.original.get_or_insert(point.snapshot_id);
    Ok(session.commit(&snapshot)?)
}

fn remove_earlier(session: &Session, point: &Point, twins: &Twins) -> Result<()> {
    let earlier = twins.ids(point.snapshot_id, &point.snapshot);
    Ok((earlier.iter()).try_for_each(|id| session.remove_snapshot(id))?)
}
