//! Finds the point that a user means.

use std::collections::BTreeSet;

use jiff::Timestamp;
use savepoint_manifest::{Kind, is_at_or_before, is_in_future};
use savepoint_repository::{Session, Snapshot};

use super::at;
use super::history::History;
use super::kin::Kin;
use super::layout::{is_ours, tagged_id};
use super::origin::{Origin, Owner};
use super::point::{Point, State};
use super::read::{ours, read, snapshots};
use super::selector::Selector;
use super::twins::Twins;
use crate::error::{Error, Result};

const SEE_LIST: &str = "`savepoint list` shows the points";

/// A point as a user names it.
#[derive(Clone, Copy)]
pub struct Named<'a> {
    wanted: &'a str,
    /// Whose point a keyword means. Without it, the repository must have only one server.
    pub server: Option<&'a Owner>,
}

impl<'a> Named<'a> {
    /// `wanted` is a [`Selector`] as text.
    pub fn new(wanted: &'a str, server: Option<&'a Owner>) -> Self {
        Self { wanted, server }
    }

    /// Finds it without protecting it from a `forget` elsewhere. That is enough for marking it.
    pub fn find(self, session: &Session) -> Result<Point> {
        find(session, self.wanted, self.server)
    }

    /// Finds it, and keeps `forget` from it while the session lasts.
    pub fn resolve(self, session: &Session) -> Result<Point> {
        resolve(session, self.wanted, self.server)
    }
}

/// The kinds of point of which a keyword means the newest.
#[derive(Clone, Copy, PartialEq)]
enum Newest {
    Backup,
    BackupAt(Timestamp),
    GoodBackup,
    SafetyPoint,
}

impl Newest {
    fn fits(self, point: &Point) -> bool {
        match self {
            Self::Backup => point.is_pinned(Kind::Backup),
            Self::BackupAt(_) => point.is_pinned(Kind::Backup) && !self.is_too_new(point),
            Self::GoodBackup => point.is_pinned(Kind::Backup) && point.suspect.is_empty(),
            Self::SafetyPoint => point.is_pinned(Kind::Safety),
        }
    }

    fn is_too_new(self, point: &Point) -> bool {
        matches!(self, Self::BackupAt(limit) if !is_at_or_before(point.snapshot.time, limit))
    }
}

/// Whether this is `latest`, `good`, `undo` or a time, and not the start of an id.
pub fn is_keyword(wanted: &str) -> bool {
    !matches!(wanted.into(), Selector::Prefix(_))
}

/// Like [`find`], and keeps `forget` away from the point while the session lasts.
pub fn resolve(
    session: &Session,
    wanted: impl Into<Selector>,
    owner: Option<&Owner>,
) -> Result<Point> {
    let point = find(session, wanted, owner)?;
    session.mark_reading(&point.snapshot_id)?;
    Ok(point)
}

/// Without an `owner`, a keyword needs a repository that holds only one server's points.
pub fn find(
    session: &Session,
    wanted: impl Into<Selector>,
    owner: Option<&Owner>,
) -> Result<Point> {
    let wanted = match wanted.into() {
        Selector::Prefix(prefix) => return by_prefix(session, &prefix),
        Selector::Latest => Newest::Backup,
        Selector::At(time) => Newest::BackupAt(time),
        Selector::Good => Newest::GoodBackup,
        Selector::Undo => Newest::SafetyPoint,
    };
    match owner {
        Some(owner) => newest(session, owner, wanted),
        None => newest(session, &only_server(session)?, wanted),
    }
}

/// The server's backups, oldest first.
pub fn backups(session: &Session, owner: Option<&Owner>) -> Result<Vec<Point>> {
    let owner = owner.cloned().map_or_else(|| only_server(session), Ok)?;
    let history = History::whole(session, &owner)?;
    require_one_server(&history, &owner)?;
    for point in history.lineage().filter(|point| point.problem.is_some()) {
        tracing::warn!(
            "passing over the {} snapshot {}",
            point.state.name(),
            point.label()
        );
    }
    let backups = history
        .lineage()
        .filter(|point| point.is_pinned(Kind::Backup));
    Ok(backups.cloned().collect())
}

fn only_server(session: &Session) -> Result<Owner> {
    let servers: BTreeSet<&str> = ours(session, None)
        .iter()
        .filter_map(|(_, read)| Some(read.as_ref().ok()?.hostname.as_str()))
        .collect();
    if servers.len() > 1 {
        let message = format!("the repository holds points of several servers: {servers:?}");
        return Err(Error::refusal(
            "ambiguous-server",
            message,
            "choose one with --server or -f",
        ));
    }
    Ok(Owner::named(servers.first().unwrap_or(&"")))
}

fn newest(session: &Session, owner: &Owner, wanted: Newest) -> Result<Point> {
    let history = History::until(session, owner, |history| match wanted {
        Newest::GoodBackup => history.reaches_a_good_point(),
        _ => history
            .points
            .iter()
            .any(|(point, kin)| *kin == Kin::Own && wanted.fits(point)),
    })?;
    require_one_server(&history, owner)?;
    let oldest = history
        .lineage()
        .find(|point| point.is_pinned(Kind::Backup))
        .cloned();
    // Once this installation has a point of its own, `undo` skips the safety points of an earlier
    // one that may still run.
    let has_own = history
        .points
        .iter()
        .any(|(point, kin)| *kin == Kin::Own && Origin::recorded_in(&point.snapshot).is_some());
    let skips_earlier = has_own && wanted == Newest::SafetyPoint;
    let lineage = history.points.into_iter();
    let lineage =
        lineage.filter(|(_, kin)| *kin != Kin::Rival && !(skips_earlier && *kin == Kin::Earlier));
    for (point, _) in lineage.rev().filter(|(point, _)| !wanted.is_too_new(point)) {
        match (&point.problem, point.state) {
            // Passing over it would silently restore something older than the user expects.
            (Some(problem), State::Unreadable) => {
                let message = format!(
                    "snapshot {} may be the newest, but {}",
                    point.label(),
                    problem.message
                );
                return Err(Error::refusal(
                    "unreadable",
                    message,
                    format!("name a point by its id; {SEE_LIST}"),
                ));
            }
            (Some(_), _) => {
                tracing::warn!("passing over the altered snapshot {}", point.label())
            }
            _ if wanted.fits(&point) => {
                if let Newest::BackupAt(time) = wanted {
                    at::announce(session, &point, time)?;
                }
                return unless_in_future(point);
            }
            _ => {}
        }
    }
    if let (Newest::BackupAt(time), Some(oldest)) = (wanted, oldest) {
        return Err(at::too_early(time, &oldest));
    }
    let kind = match wanted {
        Newest::Backup | Newest::BackupAt(_) => "backup",
        Newest::GoodBackup => "good",
        Newest::SafetyPoint => "safety",
    };
    let whose = match owner.name.as_str() {
        "" => String::new(),
        name => format!(" of server {name:?}"),
    };
    Err(Error::refusal(
        "no-point",
        format!("the repository holds no {kind} point{whose}"),
        SEE_LIST,
    ))
}

fn require_one_server(history: &History, owner: &Owner) -> Result<()> {
    if let Some([one, other]) = &history.either {
        let message = format!(
            "two servers, at {one} and at {other}, back up as {:?}",
            owner.name
        );
        let remedy = format!("name a point by its id; {SEE_LIST}");
        return Err(Error::refusal("ambiguous-server", message, remedy));
    }
    history
        .rivals
        .iter()
        .for_each(|rival| tracing::warn!("{}", savepoint_manifest::printable(rival)));
    Ok(())
}

/// Refuses a point from the future. Its clock or ours is wrong, so which point is the newest cannot
/// be told.
fn unless_in_future(point: Point) -> Result<Point> {
    let (label, time) = (point.label(), point.snapshot.time);
    if !is_in_future(time, Timestamp::now()) {
        return Ok(point);
    }
    Err(Error::refusal(
        "future-point",
        format!("point {label} is dated {time:.0}, in the future, so it may not be the newest"),
        format!("check the clock, then name a point by its id or forget that one; {SEE_LIST}"),
    ))
}

fn by_prefix(session: &Session, prefix: &str) -> Result<Point> {
    let may_match = |snapshot: &Snapshot| {
        is_ours(snapshot) && tagged_id(snapshot).is_none_or(|id| id.starts_with(prefix))
    };
    let twins = Twins::of(session);
    let by_snapshot = |id, snapshot: &Snapshot| {
        let mut ids = twins.ids(id, snapshot).into_iter().map(|id| id.to_string());
        ids.find(|id| id.starts_with(prefix))
    };
    let mut listed = snapshots(session, None);
    listed.retain(|(id, read)| match read {
        _ if prefix.is_empty() => false,
        Ok(snapshot) => may_match(snapshot) || by_snapshot(*id, snapshot).is_some(),
        Err(_) => id.to_string().starts_with(prefix),
    });
    let mut matches = Vec::new();
    for point in read(session, &listed)? {
        let id = tagged_id(&point.snapshot)
            .map(str::to_owned)
            .or(point.id().map(|id| id.to_string()));
        let ids = [id, by_snapshot(point.snapshot_id, &point.snapshot)];
        matches.extend(
            ids.into_iter()
                .flatten()
                .find(|id| id.starts_with(prefix))
                .map(|id| (id, point)),
        );
    }
    if matches.iter().any(|(id, _)| *id != matches[0].0) {
        return Err(Error::refusal(
            "ambiguous-point",
            format!("several points start with {prefix:?}"),
            "give more of the id",
        ));
    }
    // `restic rewrite` can leave one point id on two snapshots.
    let best = matches
        .into_iter()
        .map(|(_, point)| point)
        .max_by_key(|point| point.state == State::Pinned);
    best.ok_or_else(|| Error::refusal("no-point", format!("no point matches {prefix:?}"), SEE_LIST))
}
