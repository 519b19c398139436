//! The target's `csi` block, and the part of a plan that comes from it.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use savepoint_manifest::{Atomicity, Manifest, Problem, SnapshotRecord, Strategy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Method, Past};
use crate::{Holder, OperationRef, Plan, Task};

/// How snapshots are taken, under the strategies `csi` and `csi-restic`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CsiSpec {
    /// A VolumeSnapshotClass. Default: the driver's default class, or its only one.
    pub(crate) snapshot_class: Option<String>,
    /// A VolumeGroupSnapshotClass. Default: the driver's default class, or its only one.
    pub(crate) group_snapshot_class: Option<String>,
    /// `group` requires a group snapshot, and `per-volume` never takes one. Default: a group if possible.
    pub atomicity: Option<Atomicity>,
    /// The StorageClass of temporary clones. Default: that of each claim.
    pub clone_storage_class: Option<String>,
    /// How long snapshots may take to become ready once they are cut. Default: `1h`.
    pub ready_timeout: Option<String>,
    /// Deleting a Backup then deletes its snapshots, also when `historyLimit` does it.
    #[serde(default)]
    pub delete_with_backup: bool,
    /// Under `csi`, a backup mounts the claims read-only, to count their files. Default: true.
    pub count_files: Option<bool>,
}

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

impl Plan {
    /// Where a restore's worker finds the clones. A backup's has them in place of the volumes.
    pub const CLONES: &str = "/clones";

    /// A backup by snapshots needs the server's claims only to count their files.
    pub fn mounts_claims(&self) -> bool {
        let is_backup = matches!(self.task, Task::Backup(_));
        !is_backup
            || self
                .snapshots
                .as_ref()
                .is_none_or(|orders| orders.counts_files)
    }

    /// The manifest of the snapshots that the present worker reads, if it reads any.
    pub fn clone_source(&self, holder: &Holder) -> Result<Option<Manifest>, Problem> {
        let handed_over = holder.second_stage.as_ref().filter(|stage| stage.has_begun);
        let text = handed_over.map(|stage| &stage.manifest).or(self
            .snapshots
            .as_ref()
            .and_then(|orders| orders.source.as_ref()));
        // A recovery works from what was staged.
        text.filter(|_| holder.attempt == 0)
            .map(|text| Manifest::parse(text.as_bytes()))
            .transpose()
    }

    /// The volumes of `source` that this task reads, by name.
    pub fn cloned<'a>(&self, source: &'a Manifest) -> Vec<(&'a str, &'a SnapshotRecord)> {
        let is_asked_for = |name: &str| match &self.task {
            Task::Restore(restore) if !restore.only.is_empty() => {
                let mut only = restore.only.iter();
                only.any(|item| item.split('/').next() == Some(name))
            }
            _ => true,
        };
        source
            .snapshots()
            .map(|(volume, snapshot)| (volume.name.as_str(), snapshot))
            .filter(|(name, _)| self.mounts.iter().any(|mount| mount.volume == *name))
            .filter(|(name, _)| is_asked_for(name))
            .collect()
    }
}
