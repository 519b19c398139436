//! The provisioner: a claim whose source is a ready snapshot gets a copy of it.
//!
//! If its class has the parameter `fail`, the claim gets an event with those words instead, which is
//! the only place where a provisioner says why.

use anyhow::Result;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use crate::world::{Kind, World, copy, is_deleted, reference, remove, text};

const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";

/// Returns whether there is nothing more to do until the object changes.
pub async fn provision(world: &World, claim: &DynamicObject) -> Result<bool> {
    let spec = &claim.data["spec"];
    let (class, source) = (
        text(&spec["storageClassName"]),
        text(&spec["dataSource"]["name"]),
    );
    if source.is_empty() || spec["volumeName"].is_string() || is_deleted(claim) {
        return Ok(true);
    }
    let class = world.api(Kind::StorageClass, claim).get(class).await?;
    let driver = &class.data["provisioner"];
    if !world.drivers.iter().any(|ours| ours == driver) {
        return Ok(true);
    }
    if let Some(words) = class.data["parameters"]["fail"].as_str() {
        let mut about = reference(claim);
        about["kind"] = json!(Kind::Claim.resource().kind);
        let event = json!({
            "metadata": {"name": claim.uid()}, "involvedObject": about,
            "type": "Warning", "reason": "ProvisioningFailed", "message": words,
        });
        return world.create(Kind::Event, claim, event).await.map(|_| true);
    }
    let snapshot = world.api(Kind::Snapshot, claim).get(source).await?;
    if snapshot.data["status"]["readyToUse"] != true {
        return Ok(false);
    }
    let name = format!("pvc-{}", claim.uid().unwrap_or_default());
    let place = world.place(claim, &name);
    copy(&world.place(claim, source), &place).await?;
    let volume = json!({"metadata": {"name": name, "annotations": {PROVISIONED_BY: driver}}, "spec": {
        "storageClassName": class.name_any(), "persistentVolumeReclaimPolicy": "Delete",
        "accessModes": spec["accessModes"], "capacity": spec["resources"]["requests"],
        "claimRef": reference(claim),
        "csi": {"driver": driver, "volumeHandle": place},
    }});
    world.create(Kind::Volume, claim, volume).await?;
    Ok(true)
}

pub async fn reclaim(world: &World, volume: &DynamicObject) -> Result<bool> {
    let by = volume.annotations().get(PROVISIONED_BY);
    let is_ours = by.is_some_and(|driver| world.drivers.contains(driver));
    if is_ours && volume.data["status"]["phase"] == "Released" {
        remove(text(&volume.data["spec"]["csi"]["volumeHandle"]).as_ref())?;
        let name = volume.name_any();
        world.delete(Kind::Volume, volume, &name).await?;
    }
    Ok(true)
}
