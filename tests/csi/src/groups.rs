//! The snapshot controller, for a VolumeGroupSnapshot.
//!
//! It selects claims by `matchLabels` alone, so a selector without any takes the whole namespace. It
//! makes the content first and adds the group's finalizer in a later pass: a group that is deleted
//! in between leaves its content, and whatever the driver cuts for that. The members appear just
//! before the group shows its cut, with the group as their owner and with none of its labels.

use anyhow::{Result, ensure};
use kube::api::{DynamicObject, ListParams};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use crate::world::{Kind, World, is_deleted, reference, text};
use crate::{quirks, sidecar, snapshots};

const BOUND: &str = "groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-bound-protection";
const ON_CONTENT: &str =
    "groupsnapshot.storage.kubernetes.io/volumegroupsnapshotcontent-bound-protection";

/// Returns whether there is nothing more to do until it or its content changes.
pub async fn reconcile(world: &World, group: &DynamicObject) -> Result<bool> {
    let name = format!("groupsnapcontent-{}", group.uid().unwrap_or_default());
    let content = world.api(Kind::GroupContent, group).get_opt(&name).await?;
    if is_deleted(group) {
        return delete(world, group, content).await;
    }
    if group.data["status"]["readyToUse"] == true {
        return Ok(true);
    }
    let mut status =
        json!({"boundVolumeGroupSnapshotContentName": name, "readyToUse": false, "error": null});
    let Some(content) = content else {
        let claims = selected(world, group).await?;
        if quirks::on(&claims, "controller").is_some() {
            return Ok(false);
        }
        let made = create_content(world, group, &name, &claims).await;
        if let Err(error) = &made {
            let message = format!("failed to create group snapshot content with error {error}");
            status = json!({"readyToUse": false, "error": {"message": message}});
        }
        world.set_status(Kind::Group, group, status).await?;
        return Ok(made.is_ok());
    };
    let volumes = sidecar::volumes(&content);
    if world.quirk(group, &volumes, "finalizer").await?.is_some() {
        return Ok(false);
    }
    world.finalize(Kind::Group, group, &[BOUND], &[]).await?;
    let of = &content.data["status"];
    if of["volumeGroupSnapshotHandle"].is_string() {
        for (volume, member) in volumes.iter().zip(sidecar::copies(&content)) {
            create_member(world, group, &content, volume, &member).await?;
        }
        status["creationTime"] = of["creationTime"].clone();
    }
    (status["readyToUse"], status["error"]) =
        (json!(of["readyToUse"] == true), of["error"].clone());
    world.set_status(Kind::Group, group, status).await?;
    Ok(true)
}

async fn selected(world: &World, group: &DynamicObject) -> Result<Vec<DynamicObject>> {
    let labels = group.data["spec"]["source"]["selector"]["matchLabels"].as_object();
    let labels = labels.into_iter().flatten();
    let labels = Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", text(value))));
    let params = ListParams::default().labels(&labels.join(","));
    Ok(world.api(Kind::Claim, group).list(&params).await?.items)
}

/// A class has the name of its driver.
async fn create_content(
    world: &World,
    group: &DynamicObject,
    name: &str,
    claims: &[DynamicObject],
) -> Result<()> {
    ensure!(!claims.is_empty(), "its selector fits no claim");
    let driver = &group.data["spec"]["volumeGroupSnapshotClassName"];
    let mut volumes = Vec::new();
    for claim in claims {
        let (name, phase) = (claim.name_any(), &claim.data["status"]["phase"]);
        ensure!(phase == "Bound", "the claim {name} is not bound");
        let mut source = world.source(claim).await?;
        ensure!(source["driver"] == *driver, "{name} is not on {driver}");
        volumes.push(source["volumeHandle"].take());
    }
    let content = json!({"metadata": {"name": name, "finalizers": [ON_CONTENT]}, "spec": {
        "driver": driver, "deletionPolicy": "Delete", "source": {"volumeHandles": volumes},
        "volumeGroupSnapshotRef": reference(group),
    }});
    world.create(Kind::GroupContent, group, content).await?;
    Ok(())
}

async fn create_member(
    world: &World,
    group: &DynamicObject,
    whole: &DynamicObject,
    volume: &str,
    name: &str,
) -> Result<()> {
    let claims = world.list(Kind::Claim, group).await?;
    let claims = world.claims_on(claims, &[volume]).await?;
    let owner = group.owner_ref(&Kind::Group.resource());
    let member = json!({
        "metadata": {"name": name, "ownerReferences": [owner], "finalizers": [snapshots::IN_GROUP]},
        "spec": {"source": {"persistentVolumeClaimName": claims.first().map(ResourceExt::name_any)}},
    });
    let member = world.create(Kind::Snapshot, group, member).await?;
    let mut content = snapshots::content(&member, text(&whole.data["spec"]["driver"]), volume);
    content["metadata"]["annotations"] = json!({sidecar::OF_GROUP: whole.name_any()});
    let content = world.create(Kind::Content, group, content).await?;
    if content.data["status"] != Value::Null {
        return Ok(());
    }
    let cut_at: jiff::Timestamp = text(&whole.data["status"]["creationTime"]).parse()?;
    let status = json!({
        "snapshotHandle": world.place(group, name), "volumeGroupSnapshotHandle": whole.name_any(),
        "creationTime": i64::try_from(cut_at.as_nanosecond())?, "readyToUse": false,
    });
    world.set_status(Kind::Content, &content, status).await
}

async fn delete(
    world: &World,
    group: &DynamicObject,
    content: Option<DynamicObject>,
) -> Result<bool> {
    let mut members = world.list(Kind::Snapshot, group).await?;
    members.retain(|member| {
        let mut owners = member.owner_references().iter();
        owners.any(|owner| Some(&owner.uid) == group.metadata.uid.as_ref())
    });
    for member in &members {
        if world.is_being_cloned(member).await? {
            return Ok(false);
        }
    }
    for member in members {
        let name = member.name_any();
        world.delete(Kind::Snapshot, group, &name).await?;
    }
    match content.as_ref().map(ResourceExt::name_any) {
        Some(name) => world.delete(Kind::GroupContent, group, &name).await?,
        None => world.finalize(Kind::Group, group, &[], &[BOUND]).await?,
    }
    Ok(true)
}
