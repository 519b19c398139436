//! Finds what a new point is compared with: the last good point, and whatever a restore or wipe has
//! put in its place since.

use std::collections::HashMap;

use jiff::Timestamp;
use savepoint_manifest::Kind;
use savepoint_repository::Session;

use super::history::History;
use super::point::{Point, State};
use super::{judged, select};
use crate::error::{Code, Result};
use crate::verdict::{Baselines, Made, Reference, Replacement};

type ByVolume = HashMap<String, Made>;

/// `unrecorded` is a restore or wipe that may have left no safety point to tell of it.
pub fn baselines(
    session: &Session,
    history: &History,
    unrecorded: Option<&Replacement>,
) -> Result<Baselines> {
    let safety_points = history.lineage().filter_map(Point::pinned);
    let mut replacements = Vec::from_iter(safety_points.filter_map(Replacement::after));
    // One that had a safety point is then listed twice, which does no harm.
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
    let last_good = last_good.map(reference);
    Ok(Baselines { last_good, made })
}

/// What a restore or wipe has made of its volumes. Restoring a suspect point yields nothing here,
/// or the next backup of that broken world would count as good. `before` has the result so far at
/// the time of each safety point.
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
        // An import is restored only by its id, so the user has chosen that very state.
        Some(Kind::Import) => false,
        Some(Kind::Backup) => !judged::suspicions(session, &point)?.is_empty(),
        Some(Kind::Safety) => match before.get(&point.snapshot.time) {
            // An undo brings back the state before that restore, and so the baselines of that time.
            Some(earlier) => return Ok(earlier.clone()),
            None => follows_a_suspect_point(session, &point)?,
        },
    };
    Ok(match is_suspect {
        true => ByVolume::new(),
        false => all(Made::Like(reference(&point), replacement.time)),
    })
}

fn follows_a_suspect_point(session: &Session, safety: &Point) -> Result<bool> {
    let points = judged::list(session, Some(&safety.snapshot.hostname))?;
    let mut earlier = points
        .iter()
        .filter(|point| point.snapshot.time < safety.snapshot.time);
    let last = earlier.rfind(|point| point.is_pinned(Kind::Backup));
    Ok(last.is_some_and(|point| !point.suspect.is_empty()))
}

/// `None` if it has been forgotten since.
fn find(session: &Session, label: &str) -> Result<Option<Point>> {
    match select::find(session, label, None) {
        Err(error) if error.code == Code::Refused => Ok(None),
        found => found.map(Some),
    }
}

fn reference(point: &Point) -> Reference {
    let records = point.pinned().map(|manifest| manifest.volumes.clone());
    Reference {
        label: point.label(),
        time: point.snapshot.time,
        scan_started_at: point.pinned().map(|manifest| manifest.scan_started_at),
        records: records.unwrap_or_default(),
        roots: point.volumes.clone(),
    }
}
