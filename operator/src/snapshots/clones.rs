//! Temporary claims made from snapshots, for a worker to read.

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::{ListParams, PostParams};
use savepoint_cluster::Plan;
use savepoint_cluster::snapshots::SNAPSHOT_API;
use savepoint_manifest::SnapshotRecord;
use serde_json::{Value, json};

use crate::api::unless;
use crate::events::last_warning;
use crate::held::Held;
use crate::worker_pod::Storage;

/// On a temporary clone, with its operation's UID. The operator may delete no other claim.
pub(super) const CLONE_LABEL: &str = "savepoint.dev/clone";
/// On each claim made from a point, with the UID of the operation that made the point.
pub(super) const SOURCE_LABEL: &str = "savepoint.dev/source";

/// Creates those that the present worker reads. Its pod waits for them to be provisioned.
pub async fn create(held: &Held<'_>) -> Result<Storage> {
    let (plan, operation, mut clones) = (&held.plan, &held.holder.operation, Storage::default());
    let source = plan.clone_source(held.holder);
    let source =
        source.map_err(|problem| anyhow!("cannot read the lease's manifest: {problem}"))?;
    let (Some(source), Some(orders)) = (source, &plan.snapshots) else {
        return Ok(clones);
    };
    let folder = match plan.mounts_claims() {
        true => Plan::CLONES,
        false => Plan::VOLUMES,
    };
    let cloned = plan.cloned(&source);
    for (index, (volume, snapshot)) in cloned.iter().enumerate() {
        // Volumes that share a claim share its clone.
        let earlier = cloned
            .iter()
            .take_while(|other| other.1.uid != snapshot.uid);
        let first = earlier.count();
        let name = format!("clone-{first}");
        let path = format!("{folder}/{volume}");
        let mount = json!({"name": name, "mountPath": path, "subPath": snapshot.sub_path, "readOnly": true});
        clones.mounts.push(mount);
        if first < index {
            continue;
        }
        let claim_name = format!("{}-{name}", operation.own_name());
        let mut claim = claim_from(&claim_name, snapshot, &source.operation.uid);
        claim["metadata"]["labels"][CLONE_LABEL] = json!(operation.uid);
        if let Some(class) = &orders.clone_storage_class {
            claim["spec"]["storageClassName"] = json!(class);
        }
        let (api, claim) = (
            held.api::<PersistentVolumeClaim>(),
            serde_json::from_value(claim)?,
        );
        unless(&[409], api.create(&PostParams::default(), &claim).await)?;
        // Not read-only itself: the file system may have a journal to replay.
        let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": claim_name}});
        clones.volumes.push(volume);
    }
    Ok(clones)
}

/// Adds to why the worker has not started. Its pod says at most that some claim is unbound, and
/// the provisioner gives its reason only in an event of that claim.
pub async fn explain(held: &Held<'_>, trouble: Option<String>) -> Result<Option<String>> {
    if !matches!(held.plan.clone_source(held.holder), Ok(Some(_))) {
        return Ok(trouble);
    }
    let clones = held.api::<PersistentVolumeClaim>();
    let mut causes = Vec::from_iter(trouble);
    // An error is ignored: it would hide the worker's own trouble, and so keep the operation from failing.
    let found = clones.list(&of_operation(held)).await;
    for clone in found.into_iter().flatten() {
        if clone.spec.iter().all(|spec| spec.volume_name.is_none()) {
            let warning = last_warning(&held.api(), &clone.uid().unwrap_or_default()).await?;
            let why = warning
                .map(|words| format!(": {words}"))
                .unwrap_or_default();
            causes.push(format!(
                "the clone {} is not provisioned{why}",
                clone.name_any()
            ));
        }
    }
    Ok(Some(causes.join("; ")).filter(|words| !words.is_empty()))
}

pub(super) fn of_operation(held: &Held<'_>) -> ListParams {
    ListParams::default().labels(&format!("{CLONE_LABEL}={}", held.holder.operation.uid))
}

/// `source` is the UID of the operation that took the snapshot.
pub(super) fn claim_from(name: &str, snapshot: &SnapshotRecord, source: &str) -> Value {
    let shape = &snapshot.shape;
    json!({
        "metadata": {"name": name, "labels": {SOURCE_LABEL: source}},
        "spec": {
            "storageClassName": shape.storage_class,
            "accessModes": shape.access_modes,
            "resources": {"requests": {"storage": shape.size}},
            "dataSource": {"apiGroup": SNAPSHOT_API, "kind": "VolumeSnapshot", "name": snapshot.name},
        },
    })
}
