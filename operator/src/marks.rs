//! The mark on a pod: a label that names the operation, and a finalizer. With it the operator
//! watches the pod, and can still read how it ended after it has been deleted.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use savepoint_cluster::{FINALIZER, OPERATION_LABEL, PodRef};
use serde_json::json;

use crate::api::unless;

/// Fails if another pod has taken the name.
pub async fn mark(pods: &Api<Pod>, pod: &PodRef, operation_uid: &str) -> Result<()> {
    let metadata = json!({"uid": pod.uid, "labels": {OPERATION_LABEL: operation_uid}, "finalizers": [FINALIZER]});
    let patch = Patch::Strategic(json!({"metadata": metadata}));
    pods.patch(&pod.name, &PatchParams::default(), &patch)
        .await?;
    Ok(())
}

/// Only from the version that was read, so that a later operation's mark is never taken off.
pub async fn unmark(pods: &Api<Pod>, pod: &Pod) -> Result<()> {
    let others: Vec<&String> = pod
        .finalizers()
        .iter()
        .filter(|name| *name != FINALIZER)
        .collect();
    let patch = json!({"metadata": {"resourceVersion": pod.resource_version(), "labels": {OPERATION_LABEL: null}, "finalizers": others}});
    unless(
        &[404],
        pods.patch(
            &pod.name_any(),
            &PatchParams::default(),
            &Patch::Merge(patch),
        )
        .await,
    )
}
