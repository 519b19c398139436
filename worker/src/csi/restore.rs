//! A restore from clones, or a wipe, whose safety point is a set of snapshots.

use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use savepoint_cluster::snapshots::{Orders, SnapshotPoint};
use savepoint_cluster::{OperationStatus, Plan};
use savepoint_manifest::{
    Changed, Consistency, Kind, Level, Policy, Preparation, Role, Volume, VolumeRecord,
};
use savepoint_repository::Access;

use super::point::{self, Draft};
use super::set::Set;
use crate::link::Link;
use crate::server::PodServer;
use crate::work::{self, with_access};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_engine::restore::{self, Request, Wanted};

pub fn replace(
    link: &Link,
    server: &PodServer,
    orders: &Orders,
    mut request: Request,
) -> Result<()> {
    let (mut status, mut note) = (OperationStatus::default(), "before a wipe".to_owned());
    if let (Some(manifest), Some(text)) = (super::clone_source(link)?, &orders.source) {
        let point = SnapshotPoint::parse(text).map_err(|flaw| Error::refused(vec![flaw]))?;
        (status, note) = (
            point.status(),
            format!("before restoring {}", point.label()),
        );
        request.wanted = Wanted::Clones {
            manifest: Box::new(manifest),
            folder: Plan::CLONES.into(),
        };
    }
    let wants_safety_point = std::mem::take(&mut request.safety_point);
    let before_swap = |changed: &[&Volume], achieved, preparation| match wants_safety_point {
        true => save(link, orders, changed, &note, achieved, preparation),
        false => Ok(()),
    };
    // Comparing files takes a repository's chunker. This one stays empty, and goes with the pod.
    let scratch = tempfile::tempdir_in(Path::new(Plan::SCRATCH))
        .context(|| "cannot create a scratch folder")?;
    let access = Access {
        location: scratch.path().to_string_lossy().into_owned(),
        password: "it holds nothing".into(),
        cheap_key: true,
        ..Access::default()
    };
    with_access(link, server, &access, true, |job| {
        let mut prepared = restore::prepare(job, request)?;
        let warnings = prepared.warnings.iter().map(ToString::to_string);
        status.warnings = Some(warnings.chain(orders.warnings.clone()).collect());
        link.report(&status)?;
        work::report_replaced(link, &prepared.execute_with(job, &before_swap)?)
    })
}

/// Nothing is destroyed until the snapshots are ready: one that is only cut may still fail.
fn save(
    link: &Link,
    orders: &Orders,
    changed: &[&Volume],
    note: &str,
    achieved: Level,
    preparation: Preparation,
) -> Result<()> {
    let (target, scan_started_at) = (&link.plan.target, Timestamp::now());
    let covered = |name: &str| changed.iter().find(|volume| volume.name == name);
    let mounts = link.plan.mounts.iter();
    let claims = mounts.filter_map(|mount| covered(&mount.volume).map(|_| mount.claim.clone()));
    let mut set = Set::new(link, orders, claims.collect())?;
    set.cut(Instant::now() + target.max_pause)?;
    let record = |volume: &Volume| match covered(&volume.name) {
        Some(covered) => covered.record(),
        None => VolumeRecord {
            role: Role::Excluded,
            included: false,
            reason: Some("it was not going to be changed".into()),
            ..volume.record()
        },
    };
    let draft = Draft {
        kind: Kind::Safety,
        scan_started_at,
        captured_at: Timestamp::now(),
        note: Some(note.to_owned()),
        consistency: Consistency {
            requested: Policy::BestEffort,
            achieved,
            preparation,
            pause_ms: 0,
            changed_during_copy: Changed::default(),
            reason: None,
        },
        volumes: target.volumes.iter().map(record).collect(),
    };
    let point = point::commit(link, &draft.pin(link, &set)?)?;
    link.report(&OperationStatus {
        safety_point: Some(point.id),
        ..OperationStatus::default()
    })
}
