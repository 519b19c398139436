//! A restore from clones, or a wipe, whose safety point is a set of snapshots.

use std::time::Instant;

use jiff::Timestamp;
use savepoint_cluster::snapshots::{Orders, SnapshotPoint};
use savepoint_cluster::{OperationStatus, Plan};
use savepoint_engine::Subject;
use savepoint_engine::capture::{Draft, Stopped};
use savepoint_engine::error::{Error, Result};
use savepoint_engine::restore::{
    self, Approval, Comparison, Keeper, Proposal, Request, SafetyPoint, Store, Wanted,
};
use savepoint_manifest::Volume;

use super::clones::clone_source;
use super::point;
use super::set::Set;
use crate::link::Link;
use crate::server::PodServer;
use crate::status::replaced;
use crate::subject::subject;

pub fn replace(
    link: &Link,
    server: &PodServer,
    orders: &Orders,
    mut request: Request,
) -> Result<()> {
    let mut point = None;
    if let (Some(manifest), Some(text)) = (clone_source(link)?, &orders.source) {
        point = Some(SnapshotPoint::parse(text).map_err(|flaw| Error::refused(vec![flaw]))?);
        request.wanted = Wanted::Clones {
            manifest: Box::new(manifest),
            folder: Plan::CLONES.into(),
        };
    }
    let show = |proposal: &Proposal| {
        let warnings = proposal.warnings.iter().map(ToString::to_string);
        link.report(&OperationStatus {
            warnings: Some(warnings.chain(orders.warnings.clone()).collect()),
            ..point
                .as_ref()
                .map(SnapshotPoint::status)
                .unwrap_or_default()
        })
    };
    let subject = &subject(link, server);
    let store = Store::Snapshots(Box::new(AsSnapshots {
        link,
        subject,
        orders,
        restoring: point.as_ref().map(|point| point.label().to_string()),
    }));
    let report = restore::replace(
        subject,
        store,
        &request,
        Approval::Ask(&show),
        &link.control,
    )?;
    link.report(&replaced(&report))
}

/// Keeps the safety point as snapshots of the claims that are about to change.
struct AsSnapshots<'a> {
    link: &'a Link,
    subject: &'a Subject<'a>,
    orders: &'a Orders,
    restoring: Option<String>,
}

impl Keeper for AsSnapshots<'_> {
    /// `maxPause` for the cut, and `csi.readyTimeout` for the rest.
    fn has_time_limits(&self) -> bool {
        true
    }

    /// Waits until the snapshots are ready: one that is only cut may still fail.
    fn commit(&mut self, volumes: &mut Comparison, stopped: Stopped) -> Result<SafetyPoint> {
        let (link, target, scan_started_at) = (self.link, self.subject.target, Timestamp::now());
        let covered = |name: &str| volumes.covered().find(|volume| volume.name == name);
        let mounts = link.plan.mounts.iter();
        let claims = mounts.filter_map(|mount| covered(&mount.volume).map(|_| mount.claim.clone()));
        let mut set = Set::new(link, self.orders, claims.collect())?;
        set.cut(Instant::now() + target.max_pause)?;
        let draft = Draft::safety(self.restoring.clone(), scan_started_at, stopped);
        let record = |volume: &Volume| {
            covered(&volume.name).map_or_else(|| draft.left_out(volume), Volume::record)
        };
        let records = target.volumes.iter().map(record).collect();
        let manifest = point::manifest_of(link, self.subject, &set, draft, records)?;
        let id = point::commit(link, &manifest)?.id;
        link.report(&OperationStatus {
            safety_point: Some(id.clone()),
            ..OperationStatus::default()
        })?;
        Ok(SafetyPoint { id })
    }
}
