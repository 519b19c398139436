//! What a volume of a new point may look like without being suspect. Pure.

use std::collections::HashMap;

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest, Role, VolumeRecord};
use savepoint_repository::Node;

/// An earlier point, as far as a comparison needs it.
#[derive(Clone)]
pub struct Reference {
    pub label: String,
    pub time: Timestamp,
    /// `None` if it has no manifest.
    pub scan_started_at: Option<Timestamp>,
    pub records: Vec<VolumeRecord>,
    /// The volumes' folders.
    pub roots: Vec<Node>,
}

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
    pub point: &'a Reference,
    pub root: &'a Node,
    /// When the volume was made equal to it, if a restore did that.
    pub restored_at: Option<Timestamp>,
}

/// What a restore or wipe has made of a volume.
#[derive(Clone)]
pub enum Made {
    Anything,
    Like(Reference, Timestamp),
}

/// Of all of a server's volumes.
#[derive(Clone)]
pub struct Baselines {
    pub last_good: Option<Reference>,
    /// By volume, what has become of it since.
    pub made: HashMap<String, Made>,
}

impl Baselines {
    /// The last good point stays among them, since a restore may have failed or been partial.
    pub fn of(&self, volume: &str) -> Vec<Baseline<'_>> {
        let last_good = self
            .last_good
            .as_ref()
            .and_then(|point| within(point, volume, None));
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
        let last = self
            .last_good
            .as_ref()
            .filter(|_| manifest.kind == Kind::Backup);
        let records = last.map(|last| &last.records);
        let records = records.into_iter().flatten();
        records
            .filter(|record| record.role == Role::Required && record.files > 0)
            .filter(|record| manifest.volume(&record.name).is_none())
            .filter_map(|record| Some((record.name.clone(), within(last?, &record.name, None)?)))
            .collect()
    }
}

fn within<'a>(
    point: &'a Reference,
    volume: &str,
    restored_at: Option<Timestamp>,
) -> Option<Baseline<'a>> {
    Some(Baseline::Point(Earlier {
        point,
        root: (point.roots.iter()).find(|root| root.name == volume.as_bytes())?,
        restored_at,
    }))
}
