//! The snapshot controller, for a VolumeSnapshot: it makes a content, and shows that one's status.
//!
//! A snapshot gets its first finalizer before anything is made for it, so it can be deleted at any
//! time. A member of a group cannot: unless its status names the group by then, it stays for good.
//! It is then never ready, and so keeps the finalizer that a later snapshot puts on its claim.

use anyhow::{Context, Result};
use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use crate::quirks;
use crate::world::{Kind, World, is_deleted, reference, text};

pub const IN_GROUP: &str = "snapshot.storage.kubernetes.io/volumesnapshot-in-group-protection";
const AS_SOURCE: &str = "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection";
const BOUND: &str = "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection";
const ON_CLAIM: &str = "snapshot.storage.kubernetes.io/pvc-as-source-protection";
const ON_CONTENT: &str = "snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection";

/// Returns whether there is nothing more to do until it or its content changes.
pub async fn reconcile(world: &World, snapshot: &DynamicObject) -> Result<bool> {
    let claims = world.api(Kind::Claim, snapshot);
    let claim = claims.get_opt(claim_of(snapshot)).await?;
    if quirks::on(claim.as_slice(), "controller").is_some() {
        return Ok(false);
    }
    let contents = world.api(Kind::Content, snapshot);
    let content = contents.get_opt(&content_name(snapshot)).await?;
    if is_deleted(snapshot) {
        return delete(world, snapshot, content, claim).await;
    }
    if snapshot.data["status"]["readyToUse"] == true {
        return release(world, snapshot, claim).await.map(|()| true);
    }
    let wanted = [AS_SOURCE, BOUND];
    let wanted = &wanted[..1 + usize::from(content.is_some())];
    world
        .finalize(Kind::Snapshot, snapshot, wanted, &[])
        .await?;
    let is_member = snapshot.finalizers().iter().any(|f| f == IN_GROUP);
    let status = match (content, claim) {
        (Some(content), claim) => {
            if is_member && quirks::on(claim.as_slice(), "member").is_some() {
                return Ok(false);
            }
            status_from(world, &content).await?
        }
        // Its group is about to give it one.
        (None, _) if is_member => return Ok(true),
        (None, claim) => {
            create_content(world, snapshot, &claim.context("its claim is missing")?).await?;
            json!({"boundVolumeSnapshotContentName": content_name(snapshot), "readyToUse": false})
        }
    };
    world.set_status(Kind::Snapshot, snapshot, status).await?;
    Ok(true)
}

async fn create_content(
    world: &World,
    snapshot: &DynamicObject,
    claim: &DynamicObject,
) -> Result<()> {
    world.finalize(Kind::Claim, claim, &[ON_CLAIM], &[]).await?;
    let source = world.source(claim).await?;
    let content = content(
        snapshot,
        text(&source["driver"]),
        text(&source["volumeHandle"]),
    );
    world.create(Kind::Content, snapshot, content).await?;
    Ok(())
}

pub fn content(snapshot: &DynamicObject, driver: &str, volume: &str) -> serde_json::Value {
    json!({"metadata": {"name": content_name(snapshot), "finalizers": [ON_CONTENT]}, "spec": {
        "driver": driver, "deletionPolicy": "Delete", "source": {"volumeHandle": volume},
        "volumeSnapshotRef": reference(snapshot),
    }})
}

async fn status_from(world: &World, content: &DynamicObject) -> Result<serde_json::Value> {
    let of = &content.data["status"];
    let mut status = json!({
        "boundVolumeSnapshotContentName": content.name_any(),
        "readyToUse": of["readyToUse"] == true, "error": of["error"],
    });
    if let Some(nanoseconds) = of["creationTime"].as_i64() {
        let time = Timestamp::from_nanosecond(nanoseconds.into())?;
        status["creationTime"] = json!(format!("{time:.0}"));
        status["restoreSize"] = json!("1Gi");
    }
    // This driver's handle of a group is the name of its content.
    if let Some(handle) = of["volumeGroupSnapshotHandle"].as_str() {
        let mut group = world.api(Kind::GroupContent, content).get(handle).await?;
        let name = group.data["spec"]["volumeGroupSnapshotRef"]["name"].take();
        status["volumeGroupSnapshotName"] = name;
    }
    Ok(status)
}

async fn delete(
    world: &World,
    snapshot: &DynamicObject,
    content: Option<DynamicObject>,
    claim: Option<DynamicObject>,
) -> Result<bool> {
    if world.is_being_cloned(snapshot).await? {
        return Ok(false);
    }
    let mut ours = vec![AS_SOURCE, BOUND];
    if let Some(group) = snapshot.data["status"]["volumeGroupSnapshotName"].as_str() {
        let groups = world.api(Kind::Group, snapshot);
        if groups.get_opt(group).await?.is_some() {
            return Ok(false);
        }
        ours.push(IN_GROUP);
    }
    if let Some(content) = content {
        let name = content.name_any();
        world.delete(Kind::Content, snapshot, &name).await?;
        return Ok(true);
    }
    release(world, snapshot, claim).await?;
    world.finalize(Kind::Snapshot, snapshot, &[], &ours).await?;
    Ok(true)
}

/// A claim is protected for as long as any snapshot of it is not ready.
async fn release(
    world: &World,
    snapshot: &DynamicObject,
    claim: Option<DynamicObject>,
) -> Result<()> {
    let Some(claim) = claim.filter(|claim| claim.finalizers().iter().any(|f| f == ON_CLAIM)) else {
        return Ok(());
    };
    let is_busy = |other: &DynamicObject| {
        other.uid() != snapshot.uid()
            && claim_of(other) == claim_of(snapshot)
            && other.data["status"]["readyToUse"] != true
    };
    if world
        .list(Kind::Snapshot, snapshot)
        .await?
        .iter()
        .any(is_busy)
    {
        return Ok(());
    }
    world.finalize(Kind::Claim, &claim, &[], &[ON_CLAIM]).await
}

fn claim_of(snapshot: &DynamicObject) -> &str {
    text(&snapshot.data["spec"]["source"]["persistentVolumeClaimName"])
}

fn content_name(snapshot: &DynamicObject) -> String {
    format!("snapcontent-{}", snapshot.uid().unwrap_or_default())
}
