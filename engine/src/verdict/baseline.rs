//! What a volume of a new point may look like without being suspect.

use std::collections::HashMap;

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest, Role};
use savepoint_repository::{Node, Session};

use super::Replacement;
use crate::error::{Code, Result};
use crate::points::{self, History, Point, State};

#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    /// This is the volume's first point.
    None,
    /// It was wiped, or filled from a snapshot that has no manifest.
    Anything,
    Point(Earlier<'a>),
}

#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    pub point: &'a Point,
    pub root: &'a Node,
    /// When the volume was made equal to it, if a restore did that.
    pub restored_at: Option<Timestamp>,
}

/// What a restore or wipe has made of a volume.
#[derive(Clone)]
enum Made {
    Anything,
    Like(Box<Point>, Timestamp),
}

type ByVolume = HashMap<String, Made>;

pub struct Baselines<'a> {
    last_good: Option<&'a Point>,
    made: ByVolume,
}

impl<'a> Baselines<'a> {
    pub fn find(
        session: &Session,
        history: &'a History,
        unrecorded: Option<&Replacement>,
    ) -> Result<Self> {
        let safety_points = history.lineage().filter_map(Point::pinned);
        let mut replacements = Vec::from_iter(safety_points.filter_map(Replacement::after));
        // The same replacement is in both places if it had a safety point, and means the same.
        replacements.extend(unrecorded.cloned());
        replacements.sort_by_key(|replacement| replacement.time);
        let last_good = history.last_good();
        let since = last_good.map_or(Timestamp::MIN, |point| point.snapshot.time);
        let (mut made, mut before) = (ByVolume::new(), HashMap::new());
        for replacement in replacements.iter().filter(|each| each.time > since) {
            before.insert(replacement.time, made.clone());
            let explained = explain(session, replacement, &before)?;
            if !replacement.is_partial {
                made.retain(|volume, _| !replacement.volumes.contains(volume));
            }
            made.extend(explained);
        }
        Ok(Self { last_good, made })
    }

    /// The last good point stays among them, since a restore may have failed or been partial.
    pub fn of(&self, volume: &str) -> Vec<Baseline<'_>> {
        let last_good = self.last_good.and_then(|point| within(point, volume, None));
        let restored = self.made.get(volume).and_then(|made| match made {
            Made::Like(point, time) => within(point, volume, Some(*time)),
            Made::Anything => Some(Baseline::Anything),
        });
        let all = [last_good.unwrap_or(Baseline::None)].into_iter();
        all.chain(restored).collect()
    }

    /// The required volumes with files that the last good point has, and that `manifest` does not
    /// even list. One that it lists with another role was left out on purpose.
    pub fn volumes_missing_from(&self, manifest: &Manifest) -> Vec<(String, Baseline<'_>)> {
        let last = self.last_good.filter(|_| manifest.kind == Kind::Backup);
        let records = last.and_then(Point::pinned).map(|last| &last.volumes);
        let records = records.into_iter().flatten();
        records
            .filter(|record| record.role == Role::Required && record.files > 0)
            .filter(|record| manifest.volume(&record.name).is_none())
            .filter_map(|record| Some((record.name.clone(), within(last?, &record.name, None)?)))
            .collect()
    }
}

/// A suspect state explains nothing. Otherwise `restore latest` on a bad night would make the bad
/// world the good one. `before` has what was explained at the time of each safety point.
fn explain(
    session: &Session,
    replacement: &Replacement,
    before: &HashMap<Timestamp, ByVolume>,
) -> Result<ByVolume> {
    let all = |made: Made| {
        replacement
            .volumes
            .iter()
            .map(|volume| (volume.clone(), made.clone()))
            .collect()
    };
    let Some(label) = &replacement.point else {
        return Ok(all(Made::Anything));
    };
    let Some(point) = find(session, label)? else {
        return Ok(ByVolume::new());
    };
    let is_suspect = match point.pinned().map(|manifest| manifest.kind) {
        None if point.state == State::Legacy && !replacement.is_partial => {
            return Ok(all(Made::Anything));
        }
        None => true,
        // Only whoever names an import gets it, so it is a choice.
        Some(Kind::Import) => false,
        Some(Kind::Backup) => !points::suspicions(session, &point)?.is_empty(),
        Some(Kind::Safety) => match before.get(&point.snapshot.time) {
            // An undo brings back what was there, and is explained by what explained that.
            Some(earlier) => return Ok(earlier.clone()),
            None => follows_a_suspect_point(session, &point)?,
        },
    };
    Ok(match is_suspect {
        true => ByVolume::new(),
        false => all(Made::Like(point.into(), replacement.time)),
    })
}

fn follows_a_suspect_point(session: &Session, safety: &Point) -> Result<bool> {
    let points = points::list(session, Some(&safety.snapshot.hostname))?;
    let mut earlier = points
        .iter()
        .filter(|point| point.snapshot.time < safety.snapshot.time);
    let last = earlier.rfind(|point| point.is_pinned(Kind::Backup));
    Ok(last.is_some_and(|point| !point.suspect.is_empty()))
}

fn within<'a>(
    point: &'a Point,
    volume: &str,
    restored_at: Option<Timestamp>,
) -> Option<Baseline<'a>> {
    Some(Baseline::Point(Earlier {
        point,
        root: point.volume(volume)?,
        restored_at,
    }))
}

/// `None` if it has been forgotten since.
fn find(session: &Session, label: &str) -> Result<Option<Point>> {
    match points::find(session, label, None) {
        Err(error) if error.code == Code::Refused => Ok(None),
        found => found.map(Some),
    }
}
