//! Brings one copy up to date. It only ever adds: points, marks, and blobs that the copy has lost.

use std::collections::HashMap;

use jiff::Timestamp;
use savepoint_manifest::{Kind, count, human_bytes, is_in_future};
use savepoint_repository::{Access, ErrorKind, Repository, Session, Snapshot};
use serde::Serialize;

use super::choose::missing;
use super::tend::Errand;
use super::transfer::{Failure, Transfer};
use crate::access;
use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::points::{History, KEEP_TAG, Point, State};
use crate::upkeep::{add_tags, keep_locked};

/// The report of an update that ran to its end.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Copied {
    /// The ids of the points that the copy has gained, newest first.
    pub points: Vec<String>,
    /// What it has grown by.
    pub bytes_added: u64,
    /// For each point that the repository could not give, a sentence that says why.
    pub damaged: Vec<String>,
    /// Its last good point, if that is kept because the repository is a new one.
    pub rescued: Option<String>,
    /// The time of the newest backup that it holds now.
    pub newest: Option<Timestamp>,
}

impl Copied {
    /// A sentence on it, which is an error if a point was left behind.
    pub fn outcome(&self) -> Result<String> {
        let points = count(self.points.len() as u64, "point");
        let said = match (self.points.len(), self.bytes_added) {
            (0, 0) => "it had every point already".to_owned(),
            (_, bytes) => format!("it got {points}, {}", human_bytes(bytes)),
        };
        if let Some(id) = &self.rescued {
            return Err(Error::failed(format!(
                "{said}, from a new repository that has none of its earlier ones; the last of those, {id:.12}, is now kept: if the server has lost its world, restore that with --copy"
            )));
        }
        match &self.damaged[..] {
            [] => Ok(said),
            [first, ..] => Err(Error::failed(format!(
                "it got {points}, but {} in the repository cannot be read; run `savepoint verify`: {first}",
                count(self.damaged.len() as u64, "other point")
            ))),
        }
    }

    fn note_held(&mut self, point: &Point) {
        let time = point.snapshot.time;
        if point.is_pinned(Kind::Backup) && !is_in_future(time, Timestamp::now()) {
            self.newest = self.newest.max(Some(time));
        }
    }
}

/// The sessions of the repository and of its copy. The repository is locked last, so that a copy
/// that does not answer keeps no prune waiting.
pub fn open(
    source: &Access,
    copy: &Access,
    may_create: bool,
    control: &Control,
) -> Result<(Session, Session)> {
    let source = Repository::open(&control.govern(source));
    let source = source.map_err(|error| Error::from(error).context("cannot read the points"))?;
    let copy = &control.govern(copy);
    let opened = match Repository::open(copy) {
        Err(error) if error.kind() == ErrorKind::NoRepository && may_create => {
            // The servers that share a copy may all find it missing at once.
            source.init_copy(copy).or_else(|error| match error.kind() {
                ErrorKind::AlreadyExists => Repository::open(copy),
                _ => Err(error),
            })
        }
        Err(error) if error.kind() == ErrorKind::NoRepository => {
            let location = copy.shown_location();
            let message = format!(
                "there is no repository at {location}; check the location and that any disk is mounted, or create it with `savepoint copy --init`"
            );
            return Err(Error::new(Code::NoRepository, message));
        }
        other => other,
    };
    let to = opened?.session()?;
    access::require_writable(&to)?;
    if to.is_stored_with(&source)? {
        let message = "it is the repository itself, and so no copy; give it another location";
        return Err(Error::usage(message));
    }
    Ok((source.session()?, to))
}

/// Each point is committed by itself, so a run that is cut short keeps those that it finished.
pub fn update(
    (from, to): (Session, Session),
    errand: &Errand,
    control: &Control,
) -> Result<Copied> {
    let (owner, spec) = (errand.owner, errand.copy);
    let (source, copy) = (History::whole(&from, owner)?, History::whole(&to, owner)?);
    let (mut copied, mut transfer) = (Copied::default(), Transfer::new(&from, &to, control));
    let mut send = |point: &Point, copied: &mut Copied| match transfer.send(point.snapshot.tree) {
        Ok(()) => Ok(true),
        Err(Failure::Other(error)) => Err(error),
        Err(Failure::Damaged(why)) => {
            copied
                .damaged
                .push(format!("point {}: {why}", point.label()));
            Ok(false)
        }
    };
    let held = copy
        .points
        .iter()
        .map(|(held, _)| (held.snapshot.tree, held));
    let held = HashMap::<_, _>::from_iter(held);
    copy.lineage().for_each(|point| copied.note_held(point));
    let retention = spec.retention.clone().unwrap_or_default();
    if !errand.is_from_a_copy {
        copied.rescued = rescue((&from, &source), (&to, &copy))?;
    }
    for point in missing(&source, &copy, &retention, Timestamp::now())? {
        if send(point, &mut copied)? {
            control.step("copy.sent")?;
            to.commit(&Snapshot {
                original: point.snapshot.original.or(Some(point.snapshot_id)),
                parent: None,
                ..point.snapshot.clone()
            })?;
            copied.note_held(point);
            copied.points.extend(point.id().map(|id| id.to_string()));
        }
    }
    // Points that the copy has are sent again if it may have lost data. A lost index is not noted
    // as damage, but shows as an unreadable point. A copy back into the target's own repository is
    // always meant to mend it.
    let is_unreadable = |held: &&Point| held.state == State::Unreadable;
    let needs_mending = to.knows_of_damage() || spec.is_main() || held.values().any(is_unreadable);
    for point in source.lineage() {
        match held.get(&point.snapshot.tree) {
            Some(held) if point.pinned().is_some() => {
                if needs_mending && send(point, &mut copied)? {
                    copied.note_held(point);
                }
                add_tags(&to, held, &point.snapshot.tags)?;
            }
            None if point.state == State::Unreadable => {
                let why = point.problem.iter().map(|problem| &*problem.message);
                let (label, why) = (point.label(), String::from_iter(why));
                copied.damaged.push(format!("snapshot {label}: {why}"));
            }
            _ => {}
        }
    }
    to.flush()?;
    copied.bytes_added = to.added_bytes();
    keep_locked(to.repository(), control);
    Ok(copied)
}

/// After the loss of a host, a new repository has nothing to compare a fresh world with, and calls
/// it good. So the copy's last good point is kept, or its retention would soon forget it.
fn rescue(
    (from, source): (&Session, &History),
    (to, copy): (&Session, &History),
) -> Result<Option<String>> {
    let Some(last) = copy.last_good() else {
        return Ok(None);
    };
    let is_known = (source.lineage()).any(|point| point.snapshot.tree == last.snapshot.tree);
    let was_made_there = || {
        let stored = last.stored_target(to).ok().flatten();
        stored.is_some_and(|stored| stored.made_in == from.repository().id())
    };
    if is_known || was_made_there() {
        return Ok(None);
    }
    add_tags(to, last, [KEEP_TAG])?;
    // Said at once, since the run may be cut short.
    tracing::warn!(
        "the repository is a new one, so the copy keeps point {}",
        last.label()
    );
    Ok(last.id().map(|id| id.to_string()))
}
