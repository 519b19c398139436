//! One view of a Backup, Restore or Wipe, and reading and writing whichever it is.

use kube::api::{DynamicObject, ObjectMeta, Patch, PatchParams};
use kube::{Api, Client};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::labels::CANCEL_ANNOTATION;
use crate::{Error, OperationKind, OperationStatus, Result, Task};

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
