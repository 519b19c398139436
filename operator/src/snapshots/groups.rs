//! What a group snapshot needs beyond single ones: labels on its claims, and care in deleting it.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{DynamicObject, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use savepoint_cluster::snapshots::{Classes, Group, Method, group_resource, snapshot_resource};
use savepoint_cluster::{OPERATION_LABEL, is_status};
use serde_json::{Value, json};

use crate::api::unless;
use crate::held::Held;

/// The fence is already down during this wait, so it delays only the server's next operation.
const WAIT_TO_SETTLE: SignedDuration = SignedDuration::from_secs(20);
const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Done when the Job is created, and no sooner: after an upgrade in between, the new worker might
/// select by other labels.
pub async fn label_claims(held: &Held<'_>) -> Result<()> {
    // Only the first worker takes snapshots. A failure here must not keep a later one from resuming
    // the server.
    match held.holder.attempt == 0 && held.holder.second_stage.is_none() {
        true => set_labels(held, true).await,
        false => Ok(()),
    }
}

pub(super) async fn unlabel_claims(held: &Held<'_>) -> Result<()> {
    set_labels(held, false).await
}

async fn set_labels(held: &Held<'_>, is_on: bool) -> Result<()> {
    let Some((method, _)) = planned(held) else {
        return Ok(());
    };
    let (claims, params) = (held.api::<PersistentVolumeClaim>(), PatchParams::default());
    for claim in method.shapes.keys() {
        let labels = method.labels(&held.holder.operation.uid, claim).into_iter();
        let labels = Value::from_iter(labels.map(|(key, value)| (key, is_on.then_some(value))));
        let patch = Patch::Merge(json!({"metadata": {"labels": labels}}));
        unless(&[404], claims.patch(claim, &params, &patch).await)?;
    }
    Ok(())
}

/// Ties the groups of a committed point to their Backup, if they are to go with it.
pub(super) async fn give_owners(held: &Held<'_>) -> Result<()> {
    let orders = held.plan.snapshots.iter();
    let owners = Vec::from_iter(orders.flat_map(|orders| orders.owners(&held.holder.operation)));
    let Some((_, api)) = planned(held).filter(|_| !owners.is_empty()) else {
        return Ok(());
    };
    let patch = Patch::Merge(json!({"metadata": {"ownerReferences": owners}}));
    for group in list(held, &api).await? {
        let (name, params) = (group.name_any(), PatchParams::default());
        unless(&[404], api.patch(&name, &params, &patch).await)?;
    }
    Ok(())
}

/// Returns once the controller would clean up after the operation's groups if they were deleted.
pub(super) async fn settle(held: &Held<'_>) -> Result<()> {
    let Some((_, api)) = planned(held) else {
        return Ok(());
    };
    let (client, kind) = (held.context.client.clone(), snapshot_resource());
    let snapshots = Api::<DynamicObject>::namespaced_with(client, held.namespace, &kind);
    loop {
        let groups = list(held, &api).await?;
        if groups.is_empty() {
            return Ok(());
        }
        let snapshots = snapshots.list(&ListParams::default()).await?.items;
        let is_late = held.lease.spec.changed_at.is_none_or(|released| {
            Timestamp::now().duration_since(released).abs() > WAIT_TO_SETTLE
        });
        let is_settled = |object| Group::new(object, &snapshots).is_settled();
        if is_late || groups.iter().all(is_settled) {
            for object in &groups {
                if Group::new(object, &snapshots).would_leave_its_content() {
                    add_finalizer(&api, object).await?;
                }
            }
            return Ok(());
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// The controller was stopped between two writes. With this, it cleans up when it is back.
async fn add_finalizer(api: &Api<DynamicObject>, group: &DynamicObject) -> Result<()> {
    let (mut finalizers, version) = (group.finalizers().to_vec(), group.resource_version());
    finalizers.push(Group::FINALIZER.into());
    let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
    let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
    unless(&[404], api.patch(&group.name_any(), &params, &patch).await)
}

/// The operation's groups that are not yet being deleted. There are none if their API is gone.
async fn list(held: &Held<'_>, api: &Api<DynamicObject>) -> kube::Result<Vec<DynamicObject>> {
    let label = format!("{OPERATION_LABEL}={}", held.holder.operation.uid);
    let mut groups = match api.list(&ListParams::default().labels(&label)).await {
        Err(error) if is_status(&error, &[404]) => Vec::new(),
        other => other?.items,
    };
    groups.retain(|group| group.metadata.deletion_timestamp.is_none());
    Ok(groups)
}

/// `None` unless the plan is to take a group snapshot.
fn planned<'a>(held: &'a Held<'_>) -> Option<(&'a Method, Api<DynamicObject>)> {
    let method = held.plan.snapshots.as_ref()?.method.as_ref()?;
    let Classes::Group { version, .. } = &method.classes else {
        return None;
    };
    let (client, kind) = (held.context.client.clone(), group_resource(version));
    Some((method, Api::namespaced_with(client, held.namespace, &kind)))
}
