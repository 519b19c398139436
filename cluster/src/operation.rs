//! `Backup`, `Restore` and `Wipe`: one-shot operations on a target, and one view of all three.

use std::collections::BTreeMap;

use kube::api::{ApiResource, DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client, CustomResource};
use savepoint_manifest::{Accept, Policy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{CANCEL_ANNOTATION, Error, OperationStatus, Result, once};

/// Captures a target's volumes as one point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "savepoint.dev",
    version = "v1alpha1",
    kind = "Backup",
    namespaced,
    status = "OperationStatus"
)]
#[kube(
    category = "savepoint",
    doc = "Captures a target's volumes as one point."
)]
#[serde(rename_all = "camelCase")]
pub struct BackupSpec {
    /// The name of a BackupTarget in this namespace.
    pub target: String,
    /// Default: the target's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consistency: Option<Policy>,
    /// Default: the target's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_quiesce: Option<bool>,
    /// Text to keep in the manifest.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub note: Option<String>,
    /// Accepts a required volume that is empty for the first time.
    #[serde(default)]
    pub allow_empty: bool,
}

/// Makes a target's volumes equal to a point.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "savepoint.dev",
    version = "v1alpha1",
    kind = "Restore",
    namespaced,
    status = "OperationStatus"
)]
#[kube(
    category = "savepoint",
    doc = "Makes a target's volumes equal to a point."
)]
#[serde(rename_all = "camelCase")]
pub struct RestoreSpec {
    /// The name of a BackupTarget in this namespace.
    pub target: String,
    /// The Backup whose point to restore. Give this or `point`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    /// `latest`, `good`, `undo`, or the start of a point id or snapshot id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<String>,
    /// Differences from the point to allow.
    #[serde(default)]
    pub accept: Vec<Accept>,
    /// For a legacy snapshot: `FROM=VOLUME`.
    #[serde(default)]
    pub map: Vec<String>,
    /// Restores only `VOLUME` or `VOLUME/GLOB`.
    #[serde(default)]
    pub only: Vec<String>,
    /// For a point of CSI snapshots: the claim to create for each volume. The server is not touched.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub new_claims: BTreeMap<String, String>,
    /// Does not save the present state first.
    #[serde(default)]
    pub no_safety_point: bool,
    /// With no room to stage: verifies all data, then deletes and writes in place.
    #[serde(default)]
    pub low_space: bool,
    /// A word of your choice. If a Restore with the same word has run on this server, nothing is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = once::PATTERN))]
    pub once: Option<String>,
}

/// Empties a target's volumes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "savepoint.dev",
    version = "v1alpha1",
    kind = "Wipe",
    namespaced,
    status = "OperationStatus"
)]
#[kube(category = "savepoint", doc = "Empties a target's volumes.")]
#[serde(rename_all = "camelCase")]
pub struct WipeSpec {
    /// The name of a BackupTarget in this namespace.
    pub target: String,
    /// Default: the required volumes.
    #[serde(default)]
    pub volumes: Vec<String>,
    /// Does not save the present state first.
    #[serde(default)]
    pub no_safety_point: bool,
    /// For a volume with no free space at all.
    #[serde(default)]
    pub low_space: bool,
    /// A word of your choice. If a Wipe with the same word has run on this server, nothing is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = once::PATTERN))]
    pub once: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "spec")]
pub enum Task {
    Backup(BackupSpec),
    Restore(RestoreSpec),
    Wipe(WipeSpec),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum OperationKind {
    Backup,
    Restore,
    Wipe,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct OperationRef {
    pub kind: OperationKind,
    pub name: String,
    pub uid: String,
}

/// Any of the three kinds.
#[derive(Clone, Debug)]
pub struct Operation {
    pub metadata: ObjectMeta,
    pub task: Task,
    pub status: OperationStatus,
}

impl OperationKind {
    pub const ALL: [Self; 3] = [Self::Backup, Self::Restore, Self::Wipe];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Backup => ApiResource::erase::<Backup>(&()),
            Self::Restore => ApiResource::erase::<Restore>(&()),
            Self::Wipe => ApiResource::erase::<Wipe>(&()),
        }
    }
}

impl Task {
    pub fn kind(&self) -> OperationKind {
        match self {
            Self::Backup(_) => OperationKind::Backup,
            Self::Restore(_) => OperationKind::Restore,
            Self::Wipe(_) => OperationKind::Wipe,
        }
    }

    /// Whether it replaces data without saving it first.
    pub fn skips_safety_point(&self) -> bool {
        match self {
            Self::Backup(_) => false,
            Self::Restore(spec) => spec.no_safety_point,
            Self::Wipe(spec) => spec.no_safety_point,
        }
    }

    pub fn target(&self) -> &str {
        match self {
            Self::Backup(BackupSpec { target, .. })
            | Self::Restore(RestoreSpec { target, .. })
            | Self::Wipe(WipeSpec { target, .. }) => target,
        }
    }
}

impl Operation {
    pub fn parse(kind: OperationKind, object: DynamicObject) -> Result<Self> {
        let parse = || {
            let task = serde_json::from_value(json!({"kind": kind, "spec": object.data["spec"]}))?;
            let status: Option<OperationStatus> =
                serde_json::from_value(object.data["status"].clone())?;
            Ok((task, status.unwrap_or_default()))
        };
        let (task, status) = parse()
            .map_err(kube::Error::SerdeError)
            .map_err(Error::while_trying(format!("understand a {kind:?}")))?;
        Ok(Self {
            metadata: object.metadata,
            task,
            status,
        })
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn reference(&self) -> OperationRef {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        OperationRef {
            kind: self.task.kind(),
            name: text(&self.metadata.name),
            uid: text(&self.metadata.uid),
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
            || self
                .metadata
                .annotations
                .as_ref()
                .is_some_and(|notes| notes.contains_key(CANCEL_ANNOTATION))
    }
}

impl OperationRef {
    /// An uncached read. Another object of the same name is not this operation.
    pub async fn get(&self, client: &Client, namespace: &str) -> Result<Option<Operation>> {
        let found = self
            .api(client, namespace)
            .get_opt(&self.name)
            .await
            .map_err(Error::while_trying(format!("read {self}")))?;
        let found = found.filter(|object| object.metadata.uid.as_ref() == Some(&self.uid));
        found
            .map(|object| Operation::parse(self.kind, object))
            .transpose()
    }

    /// Merges `status` in, only into `version` of the object if that is given. An operation that
    /// has been deleted needs no status.
    pub async fn patch_status(
        &self,
        client: &Client,
        namespace: &str,
        version: Option<&str>,
        status: Value,
    ) -> Result<()> {
        let mut patch = json!({"metadata": {"uid": self.uid}, "status": status});
        if let Some(version) = version {
            patch["metadata"]["resourceVersion"] = version.into();
        }
        match self
            .api(client, namespace)
            .patch_status(&self.name, &PatchParams::default(), &Patch::Merge(patch))
            .await
        {
            Err(error) if self.get(client, namespace).await?.is_some() => Err(Error::while_trying(
                format!("write the status of {self}"),
            )(error)),
            _ => Ok(()),
        }
    }

    /// The name of the ServiceAccount, Role and other things that are made for this operation.
    pub fn own_name(&self) -> String {
        format!("savepoint-{}", self.uid)
    }

    fn api(&self, client: &Client, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(client.clone(), namespace, &self.kind.resource())
    }
}

impl std::fmt::Display for OperationRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} {}", self.kind, self.name)
    }
}
