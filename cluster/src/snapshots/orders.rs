//! The part of a plan that comes from the target's `csi` block and from what the cluster offers.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use savepoint_manifest::Strategy;
use serde::{Deserialize, Serialize};

use super::{Method, Past};
use crate::OperationRef;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Orders {
    pub strategy: Strategy,
    /// `None` for a restore or wipe without a safety point, which takes no snapshot.
    pub method: Option<Method>,
    /// The manifest of the point to restore, as stored.
    pub source: Option<String>,
    pub clone_storage_class: Option<String>,
    pub ready_timeout: Duration,
    pub delete_with_backup: bool,
    #[serde(default)]
    pub counts_files: bool,
    /// What a backup's point is compared with.
    #[serde(default)]
    pub past: Past,
    /// For a Restore's status.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Orders {
    /// Whether the snapshots that it takes are to become a point.
    pub fn keeps_snapshots(&self) -> bool {
        self.strategy == Strategy::Csi && self.method.is_some()
    }

    /// The owners of a point's record and snapshots: none, unless they are to go with their Backup.
    pub fn owners(&self, operation: &OperationRef) -> Vec<OwnerReference> {
        let resource = operation.kind.resource();
        Vec::from_iter(self.delete_with_backup.then(|| OwnerReference {
            api_version: resource.api_version,
            kind: resource.kind,
            name: operation.name.clone(),
            uid: operation.uid.clone(),
            ..OwnerReference::default()
        }))
    }
}
