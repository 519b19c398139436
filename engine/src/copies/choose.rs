//! Which points a copy is to get. Pure.

use std::collections::HashSet;

use jiff::Timestamp;
use savepoint_manifest::Retention;

use crate::error::Result;
use crate::points::{History, Kin, Point, worth_keeping};
use crate::upkeep::reasons_by_rule;

/// The points that the copy lacks and its retention would keep, newest first. Any other would be
/// forgotten there at once, and sent again the next time.
pub fn missing<'a>(
    source: &'a History,
    copy: &History,
    retention: &Retention,
    now: Timestamp,
) -> Result<Vec<&'a Point>> {
    let mut both = Vec::from_iter(source.lineage().chain(copy.lineage()));
    both.sort_by_key(|point| point.snapshot.time);
    let reasons = reasons_by_rule(&both, retention, now)?;
    let proven = worth_keeping(both.iter().copied());
    let is_wanted = |point: &Point, kin: Kin| {
        let by_rule = point.id().and_then(|id| reasons.get(&id));
        kin == Kin::Earlier
            || point.is_kept()
            || proven.contains(&point.snapshot_id)
            || by_rule.is_some_and(|why| !why.is_empty())
    };
    // The top tree holds the manifest, so its id identifies a point even if the manifest cannot be
    // read.
    let mut held = HashSet::<_>::from_iter(copy.points.iter().map(|(it, _)| it.snapshot.tree));
    let own = source.points.iter().rev();
    let own = own.filter(|(point, kin)| *kin != Kin::Rival && point.pinned().is_some());
    let wanted = own.filter(|(point, kin)| is_wanted(point, *kin));
    let wanted = wanted.map(|(point, _)| point);
    Ok(Vec::from_iter(
        wanted.filter(|point| held.insert(point.snapshot.tree)),
    ))
}
