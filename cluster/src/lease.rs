//! `ServerLease`: who owns a workload, and all that it takes to give it back.

use jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::labels::{BREAK_ANNOTATION, FENCE_LABEL, FINALIZER};
use crate::{Error, OperationRef, Outcome, Result, WorkloadRef};

const SWAP_ANNOTATION: &str = "savepoint.dev/unfinished-swap";

/// Everything is in the spec, so that each change is one compare-and-swap.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "savepoint.dev",
    version = "v1alpha1",
    kind = "ServerLease",
    namespaced
)]
#[kube(
    category = "savepoint",
    shortname = "splease",
    doc = "Which operation owns a workload. Only Savepoint writes it."
)]
#[kube(printcolumn = r#"{"name":"Kind","type":"string","jsonPath":".spec.holder.operation.kind"}"#)]
#[kube(
    printcolumn = r#"{"name":"Holder","type":"string","jsonPath":".spec.holder.operation.name"}"#
)]
#[kube(printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".spec.holder.phase"}"#)]
#[kube(printcolumn = r#"{"name":"Debt","type":"string","jsonPath":".spec.holder.debt.kind"}"#)]
#[kube(printcolumn = r#"{"name":"Held","type":"date","jsonPath":".spec.heldSince"}"#)]
#[serde(rename_all = "camelCase")]
pub struct ServerLeaseSpec {
    pub workload: WorkloadRef,
    /// Counts the times that the lease was taken.
    pub generation: u64,
    pub holder: Option<Holder>,
    pub held_since: Option<Timestamp>,
    /// When the holder's phase last changed, or the lease was freed.
    pub changed_at: Option<Timestamp>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub operation: OperationRef,
    pub server_uid: String,
    pub phase: LeaseState,
    /// No other pod may mount these, and they cannot be deleted.
    pub claims: Vec<String>,
    /// It never changes. If the server does before the fence is up, the operation queues again.
    pub preparation: Preparation,
    /// The worker's orders, as JSON. With them, the lease can be recovered when all else is deleted.
    pub plan: String,
    /// The first Job is number 0. Later ones only resume the server or finish the swap.
    pub attempt: u32,
    pub worker: Option<Worker>,
    pub debt: Option<Debt>,
    /// The volumes may hold a mixture of two states, so the server must stay down.
    pub swapping: bool,
    /// That mixture is an earlier operation's, so finishing it does not make this one a success.
    #[serde(default)]
    pub inherited_swap: bool,
    /// Why the operator ended the work, if it did.
    pub abort: Option<Outcome>,
    pub second_stage: Option<SecondStage>,
}

/// Work that the first worker leaves to another, which can mount clones of its snapshots, or claims
/// that the server had to let go of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecondStage {
    /// Of the snapshots, or else empty.
    pub manifest: String,
    /// From then on, `attempt` counts this stage's Jobs.
    pub has_begun: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum LeaseState {
    Claiming,
    Fencing,
    Working,
    Ending,
    Recovering,
    Releasing,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preparation {
    /// The server's pod, which is marked.
    pub pod: Option<PodRef>,
    /// The workload's controller had observed zero replicas.
    pub asleep: bool,
    pub workload_generation: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PodRef {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Worker {
    /// Only this Job's pod may mount the claims.
    pub job_uid: String,
    /// Set by the mover before it does anything, so that a second one cannot.
    pub started: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Debt {
    pub kind: DebtKind,
    pub pod_uid: String,
    /// Another container in the same pod inherits nothing.
    pub container_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum DebtKind {
    Unquiesce,
    Start,
    Thaw,
}

impl Holder {
    pub fn is_fenced(&self) -> bool {
        !matches!(self.phase, LeaseState::Claiming | LeaseState::Releasing)
    }

    pub fn job_name(&self) -> String {
        let stage = match &self.second_stage {
            Some(stage) if stage.has_begun => "copy-",
            _ => "",
        };
        format!("{}-{stage}{}", self.operation.own_name(), self.attempt)
    }

    /// Whether the mover of this Job is the one that the lease waits for.
    pub fn has_worker(&self, job_uid: &str) -> bool {
        self.worker
            .as_ref()
            .is_some_and(|worker| worker.job_uid == job_uid)
    }

    /// Whether that mover may pause the server or change a volume. It may always resume the server.
    pub fn lets_work(&self, job_uid: &str) -> bool {
        self.has_worker(job_uid)
            && matches!(self.phase, LeaseState::Working | LeaseState::Recovering)
    }

    /// The lease once that mover has begun, or `None` if it must not.
    pub fn started_by(&self, job_uid: &str) -> Option<Self> {
        let is_first =
            self.lets_work(job_uid) && self.worker.as_ref().is_some_and(|worker| !worker.started);
        is_first.then(|| Self {
            worker: Some(Worker {
                job_uid: job_uid.to_owned(),
                started: true,
            }),
            ..self.clone()
        })
    }
}

impl ServerLease {
    /// Whether it was given up in mid-swap, and no worker has seen the volumes whole since.
    pub fn was_left_in_swap(&self) -> bool {
        self.spec.holder.is_none() && self.annotations().contains_key(SWAP_ANNOTATION)
    }

    pub fn is_broken(&self) -> bool {
        let holder = self
            .spec
            .holder
            .as_ref()
            .map(|holder| &holder.operation.uid);
        holder.is_some() && self.annotations().get(BREAK_ANNOTATION) == holder
    }

    /// Writes `holder`, unless the lease has changed since this copy was read. The label and the
    /// finalizer follow from the holder, in the same write.
    pub async fn swap(&self, api: &Api<Self>, holder: Option<Holder>) -> Result<Self> {
        let mut next = self.clone();
        let (before, now) = (self.spec.holder.as_ref(), Timestamp::now());
        if before.map(|holder| holder.phase) != holder.as_ref().map(|holder| holder.phase) {
            next.spec.changed_at = Some(now);
        }
        match (before.filter(|holder| holder.swapping), &holder) {
            (Some(_), None) => drop(
                next.annotations_mut()
                    .insert(SWAP_ANNOTATION.into(), "true".into()),
            ),
            (Some(_), Some(holder)) if !holder.swapping => {
                drop(next.annotations_mut().remove(SWAP_ANNOTATION))
            }
            _ => {}
        }
        next.labels_mut().remove(FENCE_LABEL);
        next.labels_mut().extend(
            holder
                .iter()
                .filter(|holder| holder.is_fenced())
                .map(|_| (FENCE_LABEL.into(), "up".into())),
        );
        next.finalizers_mut().retain(|name| name != FINALIZER);
        // The API server refuses new finalizers on a deleted object. If someone has stripped ours
        // from a deleted lease, adding it again would make every write fail.
        if holder.is_some()
            && (self.metadata.deletion_timestamp.is_none()
                || self.finalizers().iter().any(|name| name == FINALIZER))
        {
            next.finalizers_mut().push(FINALIZER.into());
        }
        next.spec.generation += u64::from(before.is_none() && holder.is_some());
        next.spec.held_since = holder.as_ref().map(|_| self.spec.held_since.unwrap_or(now));
        next.spec.holder = holder;
        let written = match self.metadata.resource_version {
            Some(_) => {
                api.replace(&self.name_any(), &PostParams::default(), &next)
                    .await
            }
            None => api.create(&PostParams::default(), &next).await,
        };
        written.map_err(Error::while_trying(format!(
            "write the lease {}",
            self.name_any()
        )))
    }
}
