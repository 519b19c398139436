//! What a worker needs to take snapshots: its rights, and an empty record.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::PostParams;
use savepoint_cluster::OPERATION_LABEL;
use savepoint_cluster::snapshots::{GROUP_API, SNAPSHOT_API, record_name};
use serde_json::{Value, json};

use crate::api::unless;
use crate::held::Held;

/// RBAC can narrow neither a create nor a list. The worker deletes nothing.
pub fn rules(held: &Held) -> Vec<Value> {
    let rules = [
        json!({"apiGroups": [SNAPSHOT_API], "resources": ["volumesnapshots"], "verbs": ["get", "list", "create"]}),
        json!({"apiGroups": [GROUP_API], "resources": ["volumegroupsnapshots"], "verbs": ["get", "create"]}),
        json!({
            "apiGroups": [""], "resources": ["configmaps"], "verbs": ["patch"],
            "resourceNames": [record_name(&held.holder.operation.uid)],
        }),
    ];
    match held.plan.snapshots {
        Some(_) => rules.into(),
        None => Vec::new(),
    }
}

pub async fn put_up(held: &Held<'_>) -> Result<()> {
    let (Some(orders), operation) = (&held.plan.snapshots, &held.holder.operation) else {
        return Ok(());
    };
    if orders.keeps_snapshots() {
        let record = serde_json::from_value(json!({"metadata": {
            "name": record_name(&operation.uid),
            "labels": {OPERATION_LABEL: operation.uid},
            "ownerReferences": orders.owners(operation),
        }}))?;
        let records = held.api::<ConfigMap>();
        unless(
            &[409],
            records.create(&PostParams::default(), &record).await,
        )?;
    }
    Ok(())
}
