//! Reads, uncached, what the cluster offers for snapshots.

use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolume, PersistentVolumeClaim};
use k8s_openapi::api::storage::v1::StorageClass;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, ResourceExt, Result};
use savepoint_manifest::{Problem, SnapshotRecord};

use super::objects::{content_resource, resource};
use super::{Claim, Class, GROUP_API, POINT_LABEL, SNAPSHOT_API, Storage};

/// Newest first.
const GROUP_VERSIONS: [&str; 3] = ["v1", "v1beta2", "v1beta1"];

pub struct Served {
    pub snapshots: bool,
    pub group_version: Option<&'static str>,
}

pub async fn served(client: &Client) -> Result<Served> {
    let groups = client.list_api_groups().await?.groups;
    let has = |name: &str, version: &str| {
        let named = groups.iter().filter(|group| group.name == name);
        let mut versions = named.flat_map(|group| &group.versions);
        versions.any(|served| served.version == version)
    };
    Ok(Served {
        snapshots: has(SNAPSHOT_API, "v1"),
        group_version: GROUP_VERSIONS.into_iter().find(|v| has(GROUP_API, v)),
    })
}

pub async fn read(client: &Client, namespace: &str, claims: &[String]) -> Result<Storage> {
    let (served, mut storage) = (served(client).await?, Storage::default());
    if !served.snapshots {
        return Ok(storage);
    }
    let kind = resource(SNAPSHOT_API, "v1", "VolumeSnapshotClass");
    storage.classes = Some(classes(client, &kind).await?);
    if let Some(version) = served.group_version {
        let kind = resource(GROUP_API, version, "VolumeGroupSnapshotClass");
        storage.groups = Some((version.to_owned(), classes(client, &kind).await?));
    }
    storage.storage_classes = classes(client, &ApiResource::erase::<StorageClass>(&())).await?;
    for name in claims {
        storage.claims.push(claim(client, namespace, name).await?);
    }
    Ok(storage)
}

/// A problem for each snapshot whose clone would come from a class of another driver, which may
/// hand out an empty volume. `chosen` overrides the class that each snapshot names.
pub async fn check_clone_classes(
    client: &Client,
    volumes: &[(&str, &SnapshotRecord)],
    chosen: Option<&str>,
) -> Result<Vec<Problem>> {
    let known = classes(client, &ApiResource::erase::<StorageClass>(&())).await?;
    let contents = Api::<DynamicObject>::all_with(client.clone(), &content_resource());
    let mut problems = Vec::new();
    for (volume, named) in volumes {
        let name = chosen.unwrap_or(&named.shape.storage_class);
        let content = contents.get(&named.content).await?;
        let fits =
            |class: &Class| class.name == name && content.data["spec"]["driver"] == *class.driver;
        if !known.iter().any(fits) {
            let message = format!(
                "no claim could be made from the snapshot of volume {volume}, since {name:?} is not a StorageClass of its driver"
            );
            let remedy =
                "create that class or, to restore in place, name one in `csi.cloneStorageClass`";
            problems.push(Problem::error("NoStorageClass", message, remedy));
        }
    }
    Ok(problems)
}

/// The records of the namespace's points.
pub async fn records(client: &Client, namespace: &str) -> Result<Vec<ConfigMap>> {
    let api = Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let committed = ListParams::default().labels(POINT_LABEL);
    Ok(api.list(&committed).await?.items)
}

/// The three kinds of class differ only in the names of their fields.
async fn classes(client: &Client, kind: &ApiResource) -> Result<Vec<Class>> {
    let api = Api::<DynamicObject>::all_with(client.clone(), kind);
    let class = |object: DynamicObject| {
        let either = |a: &str, b: &str| object.data[a].as_str().or(object.data[b].as_str());
        let mut notes = object.annotations().iter();
        Class {
            name: object.name_any(),
            driver: either("driver", "provisioner").unwrap_or_default().into(),
            retains: either("deletionPolicy", "reclaimPolicy") == Some("Retain"),
            is_default: notes.any(|(key, value)| {
                key.ends_with(".kubernetes.io/is-default-class") && value == "true"
            }),
        }
    };
    let list = api.list(&ListParams::default()).await?;
    Ok(list.into_iter().map(class).collect())
}

async fn claim(client: &Client, namespace: &str, name: &str) -> Result<Claim> {
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    let claim = claims.get_opt(name).await?.unwrap_or_default();
    let spec = claim.spec.unwrap_or_default();
    let status = claim.status.unwrap_or_default();
    let volume = match (spec.volume_name, status.phase.as_deref()) {
        (Some(name), Some("Bound")) if spec.volume_mode.as_deref() != Some("Block") => {
            let volumes = Api::<PersistentVolume>::all(client.clone());
            volumes.get_opt(&name).await?
        }
        _ => None,
    };
    let size = status.capacity.and_then(|mut all| all.remove("storage"));
    Ok(Claim {
        name: name.to_owned(),
        driver: volume.and_then(|volume| Some(volume.spec?.csi?.driver)),
        storage_class: spec.storage_class_name,
        access_modes: spec.access_modes.unwrap_or_default(),
        size: size.unwrap_or_default().0,
    })
}
