//! The API server and the pool. Each change can be repeated.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

pub struct World {
    pub client: Client,
    pub pool: PathBuf,
    pub drivers: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Snapshot,
    Content,
    Group,
    GroupContent,
    Claim,
    Volume,
    StorageClass,
    Event,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        // The oldest version of groups, so that a test can stop serving the others.
        let groups = |kind| ("groupsnapshot.storage.k8s.io", "v1beta1", kind);
        let (group, version, kind) = match self {
            Self::Snapshot => ("snapshot.storage.k8s.io", "v1", "VolumeSnapshot"),
            Self::Content => ("snapshot.storage.k8s.io", "v1", "VolumeSnapshotContent"),
            Self::Group => groups("VolumeGroupSnapshot"),
            Self::GroupContent => groups("VolumeGroupSnapshotContent"),
            Self::Claim => ("", "v1", "PersistentVolumeClaim"),
            Self::Volume => ("", "v1", "PersistentVolume"),
            Self::StorageClass => ("storage.k8s.io", "v1", "StorageClass"),
            Self::Event => ("", "v1", "Event"),
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
    }
}

impl World {
    /// In the namespace of `near`, if the kind has namespaces.
    pub fn api(&self, kind: Kind, near: &DynamicObject) -> Api<DynamicObject> {
        let (client, resource) = (self.client.clone(), kind.resource());
        match near.namespace() {
            Some(namespace)
                if matches!(
                    kind,
                    Kind::Snapshot | Kind::Group | Kind::Claim | Kind::Event
                ) =>
            {
                Api::namespaced_with(client, &namespace, &resource)
            }
            _ => Api::all_with(client, &resource),
        }
    }

    pub async fn list(&self, kind: Kind, near: &DynamicObject) -> Result<Vec<DynamicObject>> {
        Ok(self.api(kind, near).list(&Default::default()).await?.items)
    }

    /// Returns the new object, or the one that has its name already.
    pub async fn create(
        &self,
        kind: Kind,
        near: &DynamicObject,
        mut body: Value,
    ) -> Result<DynamicObject> {
        body["apiVersion"] = json!(kind.resource().api_version);
        body["kind"] = json!(kind.resource().kind);
        let (api, object): (_, DynamicObject) =
            (self.api(kind, near), serde_json::from_value(body)?);
        match api.create(&Default::default(), &object).await {
            Err(kube::Error::Api(status)) if status.code == 409 => {
                Ok(api.get(&object.name_any()).await?)
            }
            other => Ok(other?),
        }
    }

    pub async fn delete(&self, kind: Kind, near: &DynamicObject, name: &str) -> Result<()> {
        let api = self.api(kind, near);
        unless(404, api.delete(name, &Default::default()).await)
    }

    pub async fn set_status(&self, kind: Kind, of: &DynamicObject, status: Value) -> Result<()> {
        let (api, patch) = (self.api(kind, of), Patch::Merge(json!({"status": status})));
        let (name, params) = (of.name_any(), Default::default());
        unless(404, api.patch_status(&name, &params, &patch).await)
    }

    /// Adds and removes finalizers. It fails if the object has changed since it was read.
    pub async fn finalize(
        &self,
        kind: Kind,
        of: &DynamicObject,
        add: &[&str],
        remove: &[&str],
    ) -> Result<()> {
        let mut all = Vec::from_iter(of.finalizers().iter().map(String::as_str));
        all.extend(
            add.iter()
                .filter(|new| !of.finalizers().iter().any(|old| old == *new)),
        );
        all.retain(|name| !remove.contains(name));
        if all == of.finalizers() {
            return Ok(());
        }
        self.set_metadata(
            kind,
            of,
            json!({"finalizers": all, "resourceVersion": of.resource_version()}),
        )
        .await
    }

    pub async fn annotate(
        &self,
        kind: Kind,
        of: &DynamicObject,
        key: &str,
        value: Option<&str>,
    ) -> Result<()> {
        self.set_metadata(kind, of, json!({"annotations": {key: value}}))
            .await
    }

    async fn set_metadata(&self, kind: Kind, of: &DynamicObject, metadata: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": metadata}));
        let (api, name) = (self.api(kind, of), of.name_any());
        unless(404, api.patch(&name, &Default::default(), &patch).await)
    }

    /// A snapshot is not deleted while a claim waits to be filled from it.
    pub async fn is_being_cloned(&self, snapshot: &DynamicObject) -> Result<bool> {
        Ok(self.list(Kind::Claim, snapshot).await?.iter().any(|claim| {
            claim.data["spec"]["dataSource"]["name"] == snapshot.name_any()
                && claim.data["status"]["phase"] == "Pending"
        }))
    }

    /// Those of `claims` that are bound to a volume with one of these handles.
    pub async fn claims_on(
        &self,
        claims: Vec<DynamicObject>,
        volumes: &[&str],
    ) -> Result<Vec<DynamicObject>> {
        let mut found = Vec::new();
        for claim in claims {
            if claim.data["status"]["phase"] == "Bound"
                && volumes.contains(&text(&self.source(&claim).await?["volumeHandle"]))
            {
                found.push(claim);
            }
        }
        Ok(found)
    }

    /// The `csi` block of the claim's volume.
    pub async fn source(&self, claim: &DynamicObject) -> Result<Value> {
        let name = text(&claim.data["spec"]["volumeName"]);
        let mut volume = self.api(Kind::Volume, claim).get(name).await?;
        Ok(volume.data["spec"]["csi"].take())
    }

    pub fn place(&self, near: &DynamicObject, name: &str) -> PathBuf {
        self.pool
            .join(near.namespace().unwrap_or_default())
            .join(name)
    }
}

/// Does nothing if `to` exists. Inode numbers and ctimes survive only inside an image file.
pub async fn copy(from: &Path, to: &Path) -> Result<()> {
    let (from, to) = (from.to_owned(), to.to_owned());
    let copy = move || {
        let partial = to.with_extension("partial");
        std::fs::create_dir_all(to.parent().context("the pool has no folder")?)?;
        if !to.exists() {
            remove(&partial)?;
            run(Command::new("cp").arg("-aT").args([&from, &partial]))?;
            std::fs::rename(partial, to)?;
        }
        Ok(())
    };
    tokio::task::spawn_blocking(copy).await?
}

pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => Ok(std::fs::remove_dir_all(path)?),
        Ok(_) => Ok(std::fs::remove_file(path)?),
        Err(_) => Ok(()),
    }
}

pub fn run(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {said}");
    Ok(())
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_deleted(object: &DynamicObject) -> bool {
    object.metadata.deletion_timestamp.is_some()
}

pub fn reference(to: &DynamicObject) -> Value {
    json!({"namespace": to.namespace(), "name": to.name_any(), "uid": to.uid()})
}

fn unless<T>(code: u16, outcome: kube::Result<T>) -> Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == code => Ok(()),
        other => Ok(other.map(drop)?),
    }
}
