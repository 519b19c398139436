//! `BackupTarget`: a target file whose volumes are a workload's claims.

use std::time::Duration;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use kube::api::ApiResource;
use kube::{CustomResource, ResourceExt};
use savepoint_manifest::{Problem, Strategy, TargetSpec, duration};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use crate::csi_spec::CsiSpec;
use crate::worker_spec::WorkerSpec;
use crate::{TargetStatus, digest};

/// One server: its workload, its repository, and how to back it up.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "savepoint.dev",
    version = "v1alpha1",
    kind = "BackupTarget",
    namespaced,
    status = "TargetStatus"
)]
#[kube(
    category = "savepoint",
    shortname = "sptarget",
    doc = "One server: its workload, its repository, and how to back it up."
)]
#[kube(printcolumn = r#"{"name":"Workload","type":"string","jsonPath":".spec.workloadRef.name"}"#)]
#[kube(
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type=='Ready')].status"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Good","type":"string","jsonPath":".status.conditions[?(@.type=='Good')].status"}"#
)]
#[kube(printcolumn = r#"{"name":"Last point","type":"date","jsonPath":".status.lastPoint.time"}"#)]
#[kube(
    printcolumn = r#"{"name":"Consistency","type":"string","jsonPath":".status.lastPoint.achieved"}"#
)]
#[kube(
    printcolumn = r#"{"name":"Last proven","type":"date","jsonPath":".status.lastProven.time"}"#
)]
#[kube(printcolumn = r#"{"name":"Next run","type":"string","jsonPath":".status.nextRun"}"#)]
#[serde(rename_all = "camelCase")]
pub struct BackupTargetSpec {
    /// The StatefulSet or Deployment that runs the server, with at most one replica.
    pub workload_ref: WorkloadRef,
    /// `restic` copies files. `csi` keeps CSI snapshots. `csi-restic` copies from their clones.
    #[serde(default)]
    pub strategy: Strategy,
    #[serde(default)]
    pub csi: CsiSpec,
    /// A Secret of restic's environment variables. Only the strategy `csi` needs none.
    #[serde(default, deserialize_with = "name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository_secret: Option<String>,
    /// A claim that holds the repository. `repository` is then a path inside it.
    #[serde(default, deserialize_with = "name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository_claim: Option<String>,
    /// Gives the server a repository of its own below the one that is named, with a password that
    /// is derived from the Secret's. The same holds for each copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) repository_per_server: bool,
    /// While the server's claims are new, it does not start until its last good point is restored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restore_if_empty: bool,
    /// Runs no Job that tries the Secrets, the repository and the hooks ahead of the first backup.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skip_checkup: bool,
    /// Lets Savepoint create the repository, and each copy, until it has held a point.
    #[serde(default)]
    pub init_repository: bool,
    /// A Secret for the hooks. Its keys are variables, and files that relative paths name.
    #[serde(default, deserialize_with = "name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook_secret: Option<String>,
    /// A ConfigMap whose key `profile.yaml` is the profile.
    #[serde(default, deserialize_with = "name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) profile_config_map: Option<String>,
    /// The server's container. Default: the first that mounts a claim.
    #[serde(default, deserialize_with = "name")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) container: Option<String>,
    /// How many finished, scheduled Backup objects to keep. Their points stay. Default: 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_limit: Option<u16>,
    #[serde(default)]
    pub(crate) worker: WorkerSpec,
    #[serde(flatten)]
    pub target: TargetSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadRef {
    pub kind: WorkloadKind,
    #[schemars(length(min = 1, max = 240))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WorkloadKind {
    StatefulSet,
    Deployment,
}

/// Templates write an empty name for one that is not set.
pub(crate) fn name<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(from)?.filter(|name| !name.is_empty()))
}

/// Whether an object could have this name. Any other cannot even be asked for.
pub fn is_object_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_plain)
            && label.ends_with(is_plain)
            && label.chars().all(|c| is_plain(c) || c == '-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

impl WorkloadKind {
    pub fn resource(self) -> ApiResource {
        match self {
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
            Self::Deployment => ApiResource::erase::<Deployment>(&()),
        }
    }
}

impl WorkloadRef {
    /// By name, so that a workload that is deleted and made again still meets its old lease.
    pub fn lease_name(&self) -> String {
        format!("{:?}-{}", self.kind, self.name).to_lowercase()
    }
}

impl BackupTarget {
    /// Of the fields that say where points go. A digest, since a location may hold a password.
    pub fn destination_digest(&self) -> String {
        let spec = &self.spec;
        // Without a `repository`, the Secret names it.
        let location = spec
            .target
            .repository
            .as_ref()
            .or(spec.repository_secret.as_ref());
        let repository =
            (spec.strategy != Strategy::Csi).then_some((&spec.repository_claim, location));
        let mut place = vec![json!(self.server_name()), json!(repository)];
        place.extend(spec.repository_per_server.then(|| json!("per server")));
        digest(&place.into())[..8].to_owned()
    }

    /// Whether a point is known to be where points now go. The status may lag behind an edit.
    pub(crate) fn has_point(&self) -> bool {
        self.status.as_ref().is_some_and(|status| {
            let known = status.destination.as_ref();
            (status.newest().is_some() || status.inherited)
                && known.is_none_or(|known| known.digest == self.destination_digest())
        })
    }

    /// Of the other objects that it refers to.
    pub fn check_names(&self) -> Result<(), Problem> {
        let spec = &self.spec;
        let names = [
            ("workloadRef.name", Some(&spec.workload_ref.name)),
            ("repositorySecret", spec.repository_secret.as_ref()),
            ("repositoryClaim", spec.repository_claim.as_ref()),
            ("hookSecret", spec.hook_secret.as_ref()),
            ("profileConfigMap", spec.profile_config_map.as_ref()),
            (
                "worker.serviceAccountName",
                spec.worker.service_account_name.as_ref(),
            ),
            (
                "worker.priorityClassName",
                spec.worker.priority_class_name.as_ref(),
            ),
        ];
        for (field, name) in names {
            if let Some(name) = name.filter(|name| !is_object_name(name)) {
                return Err(Problem::error(
                    "BadTarget",
                    format!("{field} is {name:?}, which no object can be called"),
                    "give the bare name of one in this namespace",
                ));
            }
        }
        Ok(())
    }

    pub fn start_deadline(&self) -> Result<Duration, Problem> {
        duration(self.spec.worker.start_deadline.as_deref().unwrap_or("5m"))
    }

    /// The default has the namespace in it, since targets of one name may share a repository.
    pub fn server_name(&self) -> String {
        let default = || {
            format!(
                "{}.{}",
                self.namespace().unwrap_or_default(),
                self.name_any()
            )
        };
        self.spec.target.name.clone().unwrap_or_else(default)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_name_is_unset_and_an_impossible_one_is_refused() {
        for field in [
            "repositorySecret",
            "repositoryClaim",
            "hookSecret",
            "profileConfigMap",
        ] {
            let with = |name: &str| {
                let workload = json!({"kind": "StatefulSet", "name": "game"});
                let spec = json!({"workloadRef": workload, field: name});
                BackupTarget::new("game", serde_json::from_value(spec).unwrap())
            };
            assert!(json!(with("").spec).get(field).is_none());
            assert!(with("my-own.2").check_names().is_ok());
            for name in [" ", "games/mine", "Mine", "mine\n", "..", "a?watch=1"] {
                let problem = with(name).check_names().unwrap_err();
                assert!(problem.to_string().contains(field), "{problem}");
            }
        }
    }
}
