//! The snapshots that hold one and the same point.
//!
//! A mark writes the snapshot anew. The old one stays if the storage is append-only, if the command
//! is killed, or if two marks are set at once. They count as one, with the tags of all.

use std::collections::HashMap;

use jiff::Timestamp;
use savepoint_repository::{Id, Session, Snapshot};

use super::layout::{is_ours, is_working, tagged_id};
use super::origin::Origin;

/// What no mark changes. The tree holds the manifest, and so the point's id.
type Identity<'a> = (Id, Timestamp, &'a str, Option<&'a str>);

/// A session's snapshots by point. The first of each stands for the others.
pub struct Twins<'a>(HashMap<Identity<'a>, Vec<(Id, &'a Snapshot)>>);

fn identity(snapshot: &Snapshot) -> Option<Identity<'_>> {
    let is_point = is_ours(snapshot) && !is_working(snapshot);
    let (tree, time) = (snapshot.tree, snapshot.time);
    is_point.then(|| (tree, time, &*snapshot.hostname, tagged_id(snapshot)))
}

impl<'a> Twins<'a> {
    pub fn of(session: &'a Session) -> Self {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for (id, read) in session.snapshots() {
            if let Ok(snapshot) = read
                && let Some(identity) = identity(snapshot)
            {
                all.entry(identity).or_default().push((*id, snapshot));
            }
        }
        for twins in all.values_mut() {
            // `restic tag` drops the record of where a point came from.
            twins.sort_by_key(|(id, snapshot)| {
                let has_origin = Origin::recorded_in(snapshot).is_some();
                std::cmp::Reverse((has_origin, snapshot.tags.len(), *id))
            });
        }
        Self(all)
    }

    /// Whether another snapshot stands for this one.
    pub fn is_spare(&self, id: Id, snapshot: &Snapshot) -> bool {
        (self.all_like(snapshot).first()).is_some_and(|(first, _)| *first != id)
    }

    /// Every snapshot of the point, with `id` last.
    pub fn ids(&self, id: Id, snapshot: &Snapshot) -> Vec<Id> {
        let all = self.all_like(snapshot).into_iter().map(|(id, _)| id);
        all.filter(|other| *other != id).chain([id]).collect()
    }

    /// The snapshot with the tags of its twins too.
    pub fn merged(&self, snapshot: &Snapshot) -> Snapshot {
        let mut merged = snapshot.clone();
        for (_, twin) in self.all_like(snapshot) {
            for tag in &twin.tags {
                if !merged.tags.contains(tag) {
                    merged.tags.push(tag.clone());
                }
            }
        }
        merged
    }

    fn all_like<'b>(&'b self, snapshot: &'b Snapshot) -> Vec<(Id, &'b Snapshot)> {
        let found = identity(snapshot).and_then(|identity| self.0.get(&identity));
        found.cloned().unwrap_or_default()
    }
}
