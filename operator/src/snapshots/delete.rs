//! Deletes the snapshots that one operation took.

use anyhow::Result;
use kube::Api;
use kube::api::{DeleteParams, DynamicObject, ListParams};
use savepoint_cluster::OPERATION_LABEL;
use savepoint_cluster::snapshots::{group_resource, snapshot_resource, storage};

use crate::held::Held;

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
