//! Removes the clones of an operation whose workers have ended, and its snapshots unless they are a
//! point. The lease is freed only after this, so it happens whoever was killed.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use savepoint_cluster::is_status;
use savepoint_cluster::snapshots::{SnapshotPoint, record_name};

use super::delete::delete_snapshots;
use super::{clones, groups, points, retention};
use crate::api::unless;
use crate::held::Held;

/// Freeing a lease is given up and begun again after a minute, so slow retention must end before that.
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
    // First, so that a snapshot controller that only now gets to the group finds no claim in it.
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
