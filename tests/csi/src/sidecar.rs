//! The driver with its csi-snapshotter sidecar. It knows only contents, of a snapshot or of a group.
//!
//! A group's volumes are copied one after the other and all get the same `creationTime`, as with the
//! host-path driver. Nothing in the API tells that from a group that was cut at one instant.

use anyhow::Result;
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::quirks::Quirk;
use crate::world::{Kind, World, copy, is_deleted, remove, text};

/// On the content of a group's member, which is cut and removed with its group.
pub const OF_GROUP: &str = "groupsnapshot.storage.k8s.io/volumeGroupSnapshotHandle";

/// Returns whether there is nothing more to do until the content changes.
pub async fn reconcile(world: &World, kind: Kind, content: &DynamicObject) -> Result<bool> {
    let (status, owner) = (&content.data["status"], owner(content));
    let is_member = content.annotations().contains_key(OF_GROUP);
    let places = copies(content).into_iter().filter(|_| !is_member);
    let places = Vec::from_iter(places.map(|name| world.place(&owner, &name)));
    // On a content while the driver is at work on it. Until then it is not deleted.
    let busy = match kind {
        Kind::Content => "snapshot.storage.kubernetes.io/volumesnapshot-being-created",
        _ => "groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-being-created",
    };
    let is_busy = content.annotations().contains_key(busy);
    if is_deleted(content) && !is_busy {
        places.iter().try_for_each(|place| remove(place))?;
        let all = Vec::from_iter(content.finalizers().iter().map(String::as_str));
        return world
            .finalize(kind, content, &[], &all)
            .await
            .map(|()| true);
    }
    let is_cut = !status["creationTime"].is_null();
    if status["readyToUse"] == true || (is_member && !is_cut) {
        return Ok(true);
    }
    let volumes = volumes(content);
    if world.quirk(&owner, &volumes, "sidecar").await?.is_some() {
        return Ok(false);
    }
    let step = if is_cut { "ready" } else { "cut" };
    let quirk = world.quirk(&owner, &volumes, step).await?;
    if !is_cut && !is_busy && quirk != Some(Quirk::Fail) {
        world.annotate(kind, content, busy, Some("yes")).await?;
    }
    let status = match quirk {
        Some(Quirk::Hold) => return Ok(false),
        Some(Quirk::Fail) => {
            json!({"readyToUse": false, "error": {"message": "the array is on fire"}})
        }
        None if is_cut => json!({"readyToUse": true, "error": null}),
        None => {
            let now = Timestamp::now();
            for (volume, place) in volumes.iter().zip(&places) {
                copy(volume.as_ref(), place).await?;
            }
            match kind {
                Kind::Content => json!({
                    "snapshotHandle": places.first(), "creationTime": i64::try_from(now.as_nanosecond())?,
                    "readyToUse": false, "error": null,
                }),
                _ => json!({
                    "volumeGroupSnapshotHandle": content.name_any(), "creationTime": format!("{now:.0}"),
                    "readyToUse": false, "error": null,
                }),
            }
        }
    };
    world.set_status(kind, content, status).await?;
    if is_busy || (!is_cut && quirk.is_none()) {
        world.annotate(kind, content, busy, None).await?;
    }
    Ok(quirk.is_none())
}

/// The snapshot or group that a content is for. It may be gone.
pub fn owner(content: &DynamicObject) -> DynamicObject {
    let spec = &content.data["spec"];
    let of = spec.get("volumeSnapshotRef");
    let of = of.unwrap_or(&spec["volumeGroupSnapshotRef"]);
    let mut owner = DynamicObject::new(text(&of["name"]), &Kind::Snapshot.resource());
    owner.metadata.uid = of["uid"].as_str().map(String::from);
    owner.within(text(&of["namespace"]))
}

/// The handles of the volumes that a content is of.
pub fn volumes(content: &DynamicObject) -> Vec<&str> {
    let source = &content.data["spec"]["source"];
    let several = source["volumeHandles"].as_array().into_iter().flatten();
    let all = several.chain([&source["volumeHandle"]]);
    all.filter_map(Value::as_str).collect()
}

/// The name of each volume's copy in the pool, which is also that of its snapshot.
pub fn copies(content: &DynamicObject) -> Vec<String> {
    let owner = owner(content);
    match content.data["spec"]["source"]["volumeHandles"].as_array() {
        None => vec![owner.name_any()],
        Some(volumes) => (0..volumes.len())
            .map(|index| format!("snapshot-{}-{index}", owner.uid().unwrap_or_default()))
            .collect(),
    }
}
