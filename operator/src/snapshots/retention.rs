//! Applies a target's `retention` to its points of snapshots, after each backup that made one.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use savepoint_cluster::snapshots::{History, Stored, storage, verify};
use savepoint_cluster::{Restore, Task};

use super::clones::SOURCE_LABEL;
use super::delete::delete_snapshots;
use super::points;
use crate::api::unless;
use crate::held::Held;

/// By id, the points that could not be restored, with the codes that say why.
type Flaws = HashMap<String, Vec<&'static str>>;

pub async fn apply(held: &Held<'_>) -> Result<()> {
    let target = &held.plan.target;
    let (Task::Backup(_), Some(retention)) = (&held.plan.task, &target.retention) else {
        return Ok(());
    };
    // Whoever suspends the schedule wants the points left as they are.
    if target.schedule.iter().any(|schedule| schedule.suspend) {
        return Ok(());
    }
    // An unfinished Restore may name one of these points, so retention is left to the next backup.
    let restores = held.api::<Restore>().list(&ListParams::default()).await?;
    let is_finished = |restore: &Restore| restore.status.iter().any(|now| now.is_finished());
    let (true, Some(owner)) = (restores.iter().all(is_finished), points::owner_of(held)) else {
        return Ok(());
    };
    let records = storage::records(&held.context.client, held.namespace).await?;
    let history = History::new(&records, &owner);
    let is_new =
        |stored: &&Stored| stored.point.manifest.operation.uid == held.holder.operation.uid;
    let Some(newest) = history.own().find(is_new) else {
        return Ok(());
    };
    let expired = |flaws: &Flaws| {
        let expired = history.expired(retention, newest, |stored| {
            flaws.contains_key(&stored.point.id)
        });
        expired.map_err(|problem| anyhow!("{problem}"))
    };
    if expired(&Flaws::new())?.is_empty() {
        return Ok(());
    }
    let flaws = flaws(held, &history).await?;
    for Stored { record, point, .. } in expired(&flaws)? {
        // Snapshots that only have the names of the point's are not ours to delete. A tool may have
        // copied them from another namespace, along with the record.
        let are_others = flaws
            .get(&point.id)
            .is_some_and(|codes| codes.contains(&"SnapshotReplaced"));
        let uid = &point.manifest.operation.uid;
        if !are_others && !is_being_read(held, uid).await? {
            // The record goes last, so that after a crash the point is found and deleted again.
            delete_snapshots(held, uid).await?;
            let (api, name) = (held.api::<ConfigMap>(), record.name_any());
            unless(&[404], api.delete(&name, &DeleteParams::default()).await)?;
            tracing::info!(
                "retention deleted point {} of {}",
                point.label(),
                target.name
            );
        }
    }
    Ok(())
}

async fn flaws(held: &Held<'_>, history: &History<'_>) -> Result<Flaws> {
    const AT_ONCE: usize = 16;
    let checks = history.own().map(|Stored { point, .. }| async move {
        let snapshots = point.manifest.snapshots();
        let snapshots =
            Vec::from_iter(snapshots.map(|(volume, snapshot)| (volume.name.as_str(), snapshot)));
        (
            point,
            verify(&held.context.client, held.namespace, &snapshots).await,
        )
    });
    let mut checks = stream::iter(Vec::from_iter(checks)).buffered(AT_ONCE);
    let mut flaws = Flaws::new();
    while let Some((point, problems)) = checks.next().await {
        let problems = problems?;
        if let Some(problem) = problems.first() {
            tracing::warn!(
                "point {} in {} is unusable: {problem}",
                point.label(),
                held.namespace
            );
            flaws.insert(
                point.id.clone(),
                problems.iter().map(|problem| problem.code).collect(),
            );
        }
    }
    Ok(flaws)
}

/// A new claim may be filled only once its first pod comes.
async fn is_being_read(held: &Held<'_>, operation_uid: &str) -> Result<bool> {
    let made_from = ListParams::default().labels(&format!("{SOURCE_LABEL}={operation_uid}"));
    let claims = held.api::<PersistentVolumeClaim>().list(&made_from).await?;
    let mut specs = claims.iter().flat_map(|claim| &claim.spec);
    Ok(specs.any(|spec| spec.volume_name.is_none()))
}
