//! What a point has added to its repository. restic's snapshots have a `summary` for that, which
//! `restic tag` preserves. The manifest cannot hold it: that is the same in every repository.

use savepoint_manifest::Manifest;
use savepoint_repository::Snapshot;
use serde_json::json;

const SUMMARY: &str = "summary";
const ADDED: &str = "data_added_packed";

/// With the totals too, since `restic snapshots` would otherwise show a size of 0.
pub(super) fn record(snapshot: &mut Snapshot, manifest: &Manifest, added: u64) {
    let volumes = manifest.volumes.iter();
    let files = volumes.clone().map(|volume| volume.files);
    let bytes = volumes.map(|volume| volume.bytes);
    let summary = json!({
        "backup_start": manifest.scan_started_at,
        "backup_end": manifest.captured_at,
        "total_files_processed": files.fold(0, u64::saturating_add),
        "total_bytes_processed": bytes.fold(0, u64::saturating_add),
        ADDED: added,
    });
    snapshot.other.insert(SUMMARY.into(), summary);
}

/// Savepoint 0.1 and restic before 0.17 did not record it.
pub(super) fn added(snapshot: &Snapshot) -> Option<u64> {
    snapshot.other.get(SUMMARY)?.get(ADDED)?.as_u64()
}
