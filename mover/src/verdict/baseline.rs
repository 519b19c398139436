//! What a volume of a new point may look like without being suspect.

use std::collections::HashMap;

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest, Role};
use savepoint_repository::{Node, Session};

use super::Replacement;
use crate::error::{Code, Result};
use crate::points::{self, History, Point};

#[derive(Clone, Copy)]
pub enum Baseline<'a> {
    /// This is the volume's first point.
    None,
    /// It was wiped, or filled from a snapshot that has no manifest.
    Anything,
    /// As in this point, under this root.
    Point(&'a Point, &'a Node),
}

pub struct Baselines<'a> {
    last_good: Option<&'a Point>,
    /// By volume, the good point that was restored since. `None` is [`Baseline::Anything`].
    restored: HashMap<String, Option<Point>>,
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
        let mut restored = HashMap::new();
        let mut states = Vec::new();
        for replacement in replacements.iter().filter(|each| each.time > since) {
            states.push((replacement.time, restored.clone()));
            let source = match &replacement.point {
                Some(label) => find(session, label)?.filter(|point| point.pinned().is_some()),
                None => None,
            };
            for volume in &replacement.volumes {
                let explanation = match &source {
                    // An undo brings back what was there, and is explained by what explained that.
                    Some(safety) if safety.is_pinned(Kind::Safety) => {
                        match states
                            .iter()
                            .find(|(time, _)| *time == safety.snapshot.time)
                        {
                            Some((_, earlier)) => earlier.get(volume).cloned(),
                            None => Some(source.clone()),
                        }
                    }
                    // Or `restore latest` on a bad night would make the bad world the good one.
                    Some(point)
                        if point.is_pinned(Kind::Backup)
                            && !points::suspicions(session, point)?.is_empty() =>
                    {
                        None
                    }
                    _ => Some(source.clone()),
                };
                match explanation {
                    Some(state) => restored.insert(volume.clone(), state),
                    None => restored.remove(volume),
                };
            }
        }
        Ok(Self {
            last_good,
            restored,
        })
    }

    /// The last good point stays among them, since a restore may have failed or been partial.
    pub fn of(&self, volume: &str) -> Vec<Baseline<'_>> {
        let last_good = self.last_good.and_then(|point| within(point, volume));
        let restored = self.restored.get(volume).and_then(|state| match state {
            Some(point) => within(point, volume),
            None => Some(Baseline::Anything),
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
            .filter_map(|record| Some((record.name.clone(), within(last?, &record.name)?)))
            .collect()
    }
}

fn within<'a>(point: &'a Point, volume: &str) -> Option<Baseline<'a>> {
    Some(Baseline::Point(point, point.volume(volume)?))
}

/// `None` if it has been forgotten since.
fn find(session: &Session, label: &str) -> Result<Option<Point>> {
    match points::find(session, label, None) {
        Err(error) if error.code == Code::Refused => Ok(None),
        found => found.map(Some),
    }
}
