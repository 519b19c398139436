//! Removes the clones of an operation whose workers have ended, and its snapshots unless they are a
//! point. The lease is freed only after this, so it happens whoever was killed.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::api::{DeleteParams, DynamicObject, ListParams, Preconditions};
use kube::{Api, ResourceExt};
use savepoint_cluster::snapshots::{
    SnapshotPoint, group_resource, record_name, snapshot_resource, storage,
};
use savepoint_cluster::{OPERATION_LABEL, is_status};

use super::{clones, groups, points, retention};
use crate::act::unless;
use crate::drive::Held;

/// Well within the time for a step, which would otherwise be repeated and never free the lease.
const RETENTION_TIME: Duration = Duration::from_secs(30);

pub async fn run(held: &Held<'_>) -> Result<()> {
    if held.plan.snapshots.is_none() {
        return Ok(());
    }
    match sweep(held).await {
        // Rights that were taken away must not keep a lease held.
        Err(error) if error.downcast_ref().is_some_and(|e| is_status(e, &[403])) => {
            let operation = &held.holder.operation;
            tracing::warn!("snapshots or clones of {operation} may be left behind: {error:#}");
            Ok(())
        }
        other => other,
    }
}

async fn sweep(held: &Held<'_>) -> Result<()> {
    let uid = &held.holder.operation.uid;
    let claims = held.api::<PersistentVolumeClaim>();
    for clone in claims.list_metadata(&clones::of_operation(held)).await? {
        let deleted = claims.delete(&clone.name_any(), &Default::default()).await;
        unless(&[404], deleted)?;
    }
    // Early, so that a controller that is late finds nothing to take.
    let unlabelled = groups::unlabel_claims(held).await;
    points::note_replacement(held).await?;
    if !is_committed(held).await? {
        groups::settle(held).await?;
        return delete_snapshots(held, uid).await.and(unlabelled);
    }
    groups::give_owners(held).await?;
    let applied = tokio::time::timeout(RETENTION_TIME, retention::apply(held)).await;
    if let Err(error) = applied.unwrap_or_else(|late| Err(late.into())) {
        tracing::warn!(
            "cannot apply retention after {}: {error:#}",
            held.holder.operation
        );
    }
    unlabelled
}

/// Once this has answered no, the record is gone and no late write can commit it.
async fn is_committed(held: &Held<'_>) -> kube::Result<bool> {
    let (api, name) = (
        held.api::<ConfigMap>(),
        record_name(&held.holder.operation.uid),
    );
    let Some(record) = api.get_opt(&name).await? else {
        return Ok(false);
    };
    if SnapshotPoint::of(&record).is_some() {
        return Ok(true);
    }
    let as_read = DeleteParams::default().preconditions(Preconditions {
        resource_version: record.resource_version(),
        uid: record.uid(),
    });
    api.delete(&name, &as_read).await.map(|_| false)
}

/// The snapshot controller deletes a group's members with it.
pub(super) async fn delete_snapshots(held: &Held<'_>, operation_uid: &str) -> Result<()> {
    let client = &held.context.client;
    let served = storage::served(client).await?;
    let kinds = [
        served.group_version.map(group_resource),
        served.snapshots.then(snapshot_resource),
    ];
    let theirs = ListParams::default().labels(&format!("{OPERATION_LABEL}={operation_uid}"));
    for kind in kinds.iter().flatten() {
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), held.namespace, kind);
        api.delete_collection(&DeleteParams::default(), &theirs)
            .await?;
    }
    Ok(())
}
