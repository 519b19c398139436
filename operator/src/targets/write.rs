//! Writes a target's status.

use anyhow::Result;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use savepoint_cluster::BackupTarget;
use savepoint_manifest::Problem;
use serde_json::{Value, json};

use crate::api::unless;
use crate::context::Context;
use crate::table::key;

/// Only over the version that was read. A conflict is no error: the newer version is on its way
/// to the cache, and brings another look with it.
pub async fn write(context: &Context, read: &ObjectMeta, status: Value) -> Result<()> {
    let (namespace, name) = &key(read);
    let api = Api::<DynamicObject>::namespaced_with(
        context.client.clone(),
        namespace,
        &ApiResource::erase::<BackupTarget>(&()),
    );
    let patch = Patch::Merge(
        json!({"metadata": {"resourceVersion": read.resource_version}, "status": status}),
    );
    unless(
        &[404, 409],
        api.patch_status(name, &PatchParams::default(), &patch)
            .await,
    )
}

/// For the condition `Ready`.
pub fn api_error(what: &str, error: &anyhow::Error) -> Problem {
    Problem::error(
        "ApiError",
        format!("{what}: {error}"),
        "this is tried again",
    )
}
