//! Turns a set of snapshots, and a listing of their volumes, into a manifest and a committed point.

use std::sync::mpsc;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{Patch, PatchParams};
use savepoint_cluster::snapshots::{Orders, SnapshotPoint, record_name};
use savepoint_engine::Subject;
use savepoint_engine::capture::{Draft, Medium, count};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_engine::verdict::Inventories;
use savepoint_manifest::{Manifest, Problem, SnapshotRecord, VolumeRecord};

use super::set::Set;
use crate::api::retry;
use crate::link::Link;

/// Waits for the snapshots to be ready, and gives each included volume its own.
pub fn manifest_of(
    link: &Link,
    subject: &Subject,
    set: &Set,
    draft: Draft,
    mut volumes: Vec<VolumeRecord>,
) -> Result<Manifest> {
    let snapshots = set.ready()?;
    for volume in volumes.iter_mut().filter(|volume| volume.included) {
        let mount = link.plan.mounts.iter().find(|m| m.volume == volume.name);
        volume.snapshot = mount.and_then(|mount| {
            Some(SnapshotRecord {
                sub_path: mount.sub_path.clone(),
                ..snapshots.get(&mount.claim)?.clone()
            })
        });
    }
    Ok(draft.finish(subject, Medium::Snapshots(set.atomicity()), volumes))
}

/// Lists the live volumes. After the cut, so that a loss which the snapshots hold is not missed.
pub fn list(link: &Link, orders: &Orders) -> Inventories {
    if !orders.counts_files {
        return None;
    }
    let (target, limit) = (link.plan.target.clone(), link.plan.target.max_pause);
    let control = link.control.clone();
    // A mount that hangs must not keep a stopped server down, so the thread may be left behind.
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        sender
            .send(count(&target, &control).map_err(|error| error.with_causes()))
            .is_ok()
    });
    let too_slow = |_| Err("that took longer than maxPause".into());
    Some(receiver.recv_timeout(limit).unwrap_or_else(too_slow))
}

/// Refuses a manifest that a restore would refuse.
pub fn encode(manifest: &Manifest) -> Result<SnapshotPoint> {
    let failed = |problems| Error::failed("no point was made").with_problems(problems);
    let problems = manifest.check();
    if problems.iter().any(Problem::is_error) {
        return Err(failed(problems));
    }
    let text = String::from_utf8_lossy(&manifest.to_bytes()).into_owned();
    SnapshotPoint::parse(&text).map_err(|problem| failed(vec![problem]))
}

pub fn commit(link: &Link, manifest: &Manifest) -> Result<SnapshotPoint> {
    let point = encode(manifest)?;
    link.control.check()?;
    link.confirm()?;
    let records = Api::<ConfigMap>::default_namespaced(link.client.clone());
    let name = record_name(&link.holder.operation.uid);
    let patch = match &link.plan.task {
        savepoint_cluster::Task::Backup(spec) if spec.keep => point.commit_kept(),
        _ => point.commit(),
    };
    let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
    retry(&link.runtime, || records.patch(&name, &params, &patch))
        .context(|| format!("cannot write the manifest into the ConfigMap {name}"))?;
    link.control.step("csi.committed")?;
    Ok(point)
}
