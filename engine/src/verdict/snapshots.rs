//! Judges a point of CSI snapshots. Nobody reads those, so it goes by a listing of the live volumes
//! and by their claims. Pure.

use std::collections::BTreeMap;

use savepoint_manifest::{Counted, Manifest, Role, Suspicion, VolumeRecord};

use super::census::{Census, Censuses, Tally};
use super::inventory::{Inventories, Inventory};
use super::{fingerprint, rules};

/// The good points that a new one is compared with.
#[derive(Default)]
pub struct Past {
    /// A first point has none.
    pub last_good: Option<Counts>,
    /// By volume, the point that it was restored from since. After a wipe there is none.
    pub replaced: BTreeMap<String, Option<Counts>>,
}

/// A good point, as much as its manifest tells.
pub struct Counts {
    /// The start of its id.
    pub label: String,
    /// With the counts of their files, if those were taken.
    pub volumes: Vec<VolumeRecord>,
}

impl Counts {
    /// The point's label, and a volume that it holds.
    fn volume(&self, name: &str) -> Option<(&str, &VolumeRecord)> {
        let mut held = self.volumes.iter().filter(|volume| volume.included);
        Some((&self.label, held.find(|volume| volume.name == name)?))
    }
}

/// Fills in the manifest's `suspect`, its `fingerprint` and its counts.
pub fn judge_snapshots(manifest: &mut Manifest, past: &Past, listings: &Inventories) {
    let listed = listings.as_ref().and_then(|listed| listed.as_ref().ok());
    let earlier = past.last_good.iter().flat_map(|last| &last.volumes);
    let mut unmatched = Vec::from_iter(
        earlier.filter(|then| then.included && manifest.volume(&then.name).is_none()),
    );
    for now in &mut manifest.volumes {
        let listing = listed.and_then(|listed| listed.get(&now.name));
        let Some(snapshot) = &mut now.snapshot else {
            continue;
        };
        snapshot.counted = listing.map(|listing| counted(&listing.census));
        let renamed = unmatched
            .iter()
            .position(|then| is_in_same_place(then, now));
        let name = renamed.map_or(&now.name, |at| &unmatched.remove(at).name);
        manifest.suspect.extend(reasons(now, name, past, listing));
        // Passing it as good would let retention delete the points that are known to be.
        if let (Some(Err(why)), Role::Required) = (listings, now.role) {
            manifest.suspect.push(rules::uncounted(&now.name, why));
        }
    }
    let gone = unmatched.iter().filter(|then| then.role == Role::Required);
    manifest
        .suspect
        .extend(gone.map(|then| rules::volume_gone(&then.name)));
    manifest.fingerprint = listed.map(|listed| {
        let sums = listed.iter().map(|(name, listing)| (name, listing.digest));
        fingerprint::of_volumes(sums.collect())
    });
}

/// `name` is the volume's in the last good point.
fn reasons(
    now: &VolumeRecord,
    name: &str,
    past: &Past,
    listing: Option<&Inventory>,
) -> Vec<Suspicion> {
    let then = past.last_good.as_ref().and_then(|last| last.volume(name));
    let shrunk = |(label, then): (&str, &VolumeRecord)| {
        rules::lost(
            &now.name,
            label,
            &census(then.snapshot.as_ref()?.counted?),
            &listing?.census,
        )
    };
    let had = then.and_then(|(_, then)| then.snapshot.as_ref()?.counted);
    let moved = |(label, then)| {
        (claim_of(then)? != claim_of(now)?).then(|| rules::other_claim(&now.name, label))
    };
    // No point of version 0.1 was counted, so it cannot show that a volume should be empty.
    let empty = listing.filter(|listing| listing.is_empty && had.is_none());
    let change = (then.and_then(shrunk))
        .or(empty.map(|_| rules::empty(&now.name)))
        .or(then.and_then(moved));
    let (is_explained, was_wiped) = match past.replaced.get(&now.name) {
        Some(Some(source)) => (
            source
                .volume(&now.name)
                .is_some_and(|then| shrunk(then).is_none()),
            false,
        ),
        Some(None) => (true, true),
        None => (false, false),
    };
    let mut reasons =
        Vec::from_iter(change.filter(|_| now.role == Role::Required && !is_explained));
    // A wiped volume lacks its essentials until the game has made a new world.
    let was_empty = was_wiped || had.is_some_and(|had| had.all[0] == 0);
    let listing = listing.filter(|listing| !was_empty || listing.census.volume.all.files > 0);
    reasons.extend(
        listing
            .into_iter()
            .flat_map(|listing| listing.lacks_essentials.clone()),
    );
    reasons
}

fn claim_of(volume: &VolumeRecord) -> Option<&String> {
    volume.claim.as_ref()?.uid.as_ref()
}

fn is_in_same_place(one: &VolumeRecord, other: &VolumeRecord) -> bool {
    let folder = |volume: &VolumeRecord| volume.snapshot.as_ref()?.sub_path.clone();
    claim_of(one).is_some() && claim_of(one) == claim_of(other) && folder(one) == folder(other)
}

fn counted(census: &Censuses) -> Counted {
    let pair = |tally: Tally| [tally.files, tally.bytes];
    Counted {
        all: pair(census.volume.all),
        data: pair(census.volume.data),
        world: pair(census.volume.world),
        around_essentials: pair(census.around_essentials.all),
    }
}

fn census(counted: Counted) -> Censuses {
    let tally = |[files, bytes]: [u64; 2]| Tally { files, bytes };
    let census = |all, data, world| Census {
        all: tally(all),
        data: tally(data),
        world: tally(world),
        ..Census::default()
    };
    Censuses {
        volume: census(counted.all, counted.data, counted.world),
        around_essentials: census(counted.around_essentials, [0; 2], [0; 2]),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    const TIME: &str = "2026-01-01T00:00:00Z";

    fn volume(name: &str, claim: &str, files: Option<u64>) -> Value {
        let counted = files.map(
            |files| json!({"all": [files, files], "data": [0, 0], "world": [0, 0], "aroundEssentials": [0, 0]}),
        );
        json!({"name": name, "role": "required", "included": true, "claim": {"name": "", "uid": claim}, "snapshot": {
            "name": "", "uid": "", "content": "", "handle": "", "cutAt": TIME,
            "storageClass": "", "accessModes": [], "size": "", "counted": counted}})
    }

    fn point(name: &str, claim: &str, files: Option<u64>) -> Value {
        json!([volume(name, claim, files)])
    }

    /// The world's essential file is missing only if all are.
    fn listed(files: u64) -> Inventories {
        let mut listing = Inventory {
            is_empty: files == 0,
            lacks_essentials: Vec::from_iter(
                (files == 0).then(|| rules::essential("world", "", "")),
            ),
            ..Inventory::default()
        };
        listing.census.volume.all = Tally {
            files,
            bytes: files,
        };
        Some(Ok([("world".into(), listing)].into()))
    }

    /// Of the volume `world` on the claim `ours`.
    fn codes(last_good: Value, replaced: Value, listings: Inventories) -> String {
        let mut manifest: Manifest = from_value(json!({
            "schemaVersion": 1, "kind": "backup", "scanStartedAt": TIME, "capturedAt": TIME,
            "server": {"name": ""}, "operation": {"uid": "", "generation": 1},
            "strategy": "csi", "volumes": [volume("world", "ours", None)],
            "consistency": {"requested": "stopped", "achieved": "stopped", "preparation": "stopped"},
        }))
        .unwrap();
        let good = |volumes: Value| {
            let (label, volumes) = ("0123456789ab".into(), from_value(volumes).ok()?);
            Some(Counts { label, volumes })
        };
        let replaced: BTreeMap<String, Value> = from_value(replaced).unwrap();
        let past = Past {
            last_good: good(last_good),
            replaced: replaced
                .into_iter()
                .map(|(name, point)| (name, good(point)))
                .collect(),
        };
        judge_snapshots(&mut manifest, &past, &listings);
        assert_eq!(
            manifest.fingerprint.is_some(),
            matches!(listings, Some(Ok(_)))
        );
        Vec::from_iter(manifest.suspect.into_iter().map(|why| why.code)).join(" ")
    }

    #[test]
    fn a_loss_another_claim_or_a_count_that_failed_is_suspect() {
        let full = || point("world", "ours", Some(20));
        for (last_good, listings, wanted) in [
            (Value::Null, listed(1), ""),
            (Value::Null, listed(0), "empty essential"),
            (full(), listed(10), ""),
            (full(), listed(9), "shrunk"),
            (full(), None, ""),
            (full(), Some(Err("denied".into())), "uncounted"),
            (point("world", "ours", None), listed(1), ""),
            (point("world", "ours", None), listed(0), "empty essential"),
            (point("world", "ours", Some(0)), listed(0), ""),
            (point("world", "old", Some(20)), listed(20), "other-claim"),
            (point("world", "old", None), None, "other-claim"),
            (point("data", "ours", Some(20)), listed(3), "shrunk"),
            (point("data", "old", Some(20)), listed(20), "volume-gone"),
        ] {
            assert_eq!(
                codes(last_good.clone(), json!({}), listings),
                wanted,
                "{last_good}"
            );
        }
    }

    #[test]
    fn a_restore_explains_what_resembles_its_point_and_a_wipe_anything() {
        let after = |source, files| {
            codes(
                point("world", "old", Some(20)),
                json!({"world": source}),
                listed(files),
            )
        };
        assert_eq!(after(point("world", "old", Some(4)), 4), "");
        assert_eq!(after(point("world", "old", Some(4)), 1), "shrunk");
        assert_eq!(after(Value::Null, 0), "");
    }
}
