//! The snapshot resources. They are read untyped, since the few fields used are in every version.

use jiff::Timestamp;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, ResourceExt};
use savepoint_manifest::{ClaimShape, Problem, SnapshotRecord};
use serde_json::Value;

use crate::{Error, Result, amount};

pub const SNAPSHOT_API: &str = "snapshot.storage.k8s.io";
pub const GROUP_API: &str = "groupsnapshot.storage.k8s.io";

pub(super) fn resource(group: &str, version: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

pub fn snapshot_resource() -> ApiResource {
    resource(SNAPSHOT_API, "v1", "VolumeSnapshot")
}

pub fn content_resource() -> ApiResource {
    resource(SNAPSHOT_API, "v1", "VolumeSnapshotContent")
}

pub fn group_resource(version: &str) -> ApiResource {
    resource(GROUP_API, version, "VolumeGroupSnapshot")
}

/// How far a snapshot or a group has come.
pub struct Progress<'a> {
    /// Once this is set, later writes do not reach the snapshot.
    pub cut_at: Option<Timestamp>,
    pub is_ready: bool,
    /// The controller goes on trying, so this is never final.
    pub error: Option<&'a str>,
    pub content: Option<&'a str>,
}

impl<'a> Progress<'a> {
    pub fn of(object: &'a DynamicObject) -> Self {
        let status = &object.data["status"];
        let of_group = status["boundVolumeGroupSnapshotContentName"].as_str();
        Self {
            cut_at: status["creationTime"].as_str().and_then(|t| t.parse().ok()),
            is_ready: status["readyToUse"] == true,
            error: status["error"]["message"].as_str(),
            content: status["boundVolumeSnapshotContentName"]
                .as_str()
                .or(of_group),
        }
    }
}

/// The claim that a snapshot is of.
pub fn claim_of(snapshot: &DynamicObject) -> &str {
    let name = &snapshot.data["spec"]["source"]["persistentVolumeClaimName"];
    name.as_str().unwrap_or_default()
}

/// What a manifest keeps to recognise the snapshot by. `None` until the snapshot is ready, and its
/// content refers back to it and has a handle.
pub fn identify(
    snapshot: &DynamicObject,
    content: &DynamicObject,
    claim: &ClaimShape,
) -> Option<SnapshotRecord> {
    let (progress, uid) = (Progress::of(snapshot), snapshot.uid()?);
    if !progress.is_ready || content.data["spec"]["volumeSnapshotRef"]["uid"] != uid {
        return None;
    }
    // The claim may have grown since it was looked at. Some drivers report less than it has.
    let needed = match &snapshot.data["status"]["restoreSize"] {
        Value::String(text) => text.clone(),
        other => other.as_u64().unwrap_or(0).to_string(),
    };
    let mut shape = claim.clone();
    if amount(&needed) > amount(&claim.size) {
        shape.size = needed;
    }
    Some(SnapshotRecord {
        name: snapshot.name_any(),
        uid,
        content: content.name_any(),
        handle: content.data["status"]["snapshotHandle"].as_str()?.into(),
        cut_at: progress.cut_at?,
        sub_path: None,
        shape,
        counted: None,
    })
}

/// A problem for each volume whose snapshot is not there, not ready, or not the one that the manifest names.
pub async fn verify(
    client: &Client,
    namespace: &str,
    volumes: &[(&str, &SnapshotRecord)],
) -> Result<Vec<Problem>> {
    let snapshots = Api::namespaced_with(client.clone(), namespace, &snapshot_resource());
    let contents = Api::all_with(client.clone(), &content_resource());
    let mut problems = Vec::new();
    for (volume, named) in volumes {
        let reading = || Error::while_trying(format!("read the snapshot {}", named.name));
        let snapshot = snapshots.get_opt(&named.name).await.map_err(reading())?;
        let content = contents.get_opt(&named.content).await.map_err(reading())?;
        problems.extend(
            flaw(named, snapshot.as_ref(), content.as_ref()).map(|(code, flaw)| {
                let message = format!("the snapshot {} of volume {volume} {flaw}", named.name);
                Problem::error(code, message, "use another point")
            }),
        );
    }
    Ok(problems)
}

fn flaw(
    named: &SnapshotRecord,
    snapshot: Option<&DynamicObject>,
    content: Option<&DynamicObject>,
) -> Option<(&'static str, &'static str)> {
    let lasts = |object: &&DynamicObject| object.metadata.deletion_timestamp.is_none();
    let replaced = Some(("SnapshotReplaced", "is not the one that the point recorded"));
    let Some(snapshot) = snapshot.filter(lasts) else {
        return Some(("SnapshotMissing", "has been deleted"));
    };
    if snapshot.uid().as_ref() != Some(&named.uid) {
        return replaced;
    }
    let Some(content) = content.filter(lasts) else {
        return Some(("SnapshotMissing", "has lost its content"));
    };
    let progress = Progress::of(snapshot);
    if !progress.is_ready {
        return Some(("SnapshotNotReady", "is not ready to use"));
    }
    let is_same = progress.content == Some(&named.content)
        && identify(snapshot, content, &named.shape).is_some_and(|now| now.handle == named.handle);
    if is_same { None } else { replaced }
}
