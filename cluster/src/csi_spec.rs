//! A target's `csi` block.

use savepoint_manifest::Atomicity;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How snapshots are taken, under the strategies `csi` and `csi-restic`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct CsiSpec {
    /// A VolumeSnapshotClass. Default: the driver's default class, or its only one.
    pub(crate) snapshot_class: Option<String>,
    /// A VolumeGroupSnapshotClass. Default: the driver's default class, or its only one.
    pub(crate) group_snapshot_class: Option<String>,
    /// `group` requires a group snapshot, and `per-volume` never takes one. Default: a group if possible.
    pub atomicity: Option<Atomicity>,
    /// The StorageClass of temporary clones. Default: that of each claim.
    pub clone_storage_class: Option<String>,
    /// How long snapshots may take to become ready once they are taken. Default: `1h`.
    pub ready_timeout: Option<String>,
    /// Deleting a Backup then deletes its snapshots, also when `historyLimit` does it.
    #[serde(default)]
    pub delete_with_backup: bool,
    /// Under `csi`, a backup mounts the claims read-only, to count their files. Default: true.
    pub count_files: Option<bool>,
}
