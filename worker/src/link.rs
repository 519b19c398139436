//! Blocking access to what this Job may see: its lease, its operation, and the pods.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use savepoint_cluster::{Holder, OperationStatus, Outcome, Phase, Plan, ServerLease, once};
use savepoint_engine::Control;
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_manifest::Target;
use savepoint_repository::{Access, Silence};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::api::{connect, retry, retry_until};

pub type Annotations = BTreeMap<String, String>;
type FindAccess = dyn Fn(&Target) -> Result<Access> + Send + Sync;

pub struct Link {
    pub control: Control,
    /// Gives the repository of a target, with the credentials of this Job.
    pub access: Box<FindAccess>,
    pub client: Client,
    pub runtime: Runtime,
    lease: String,
    pub job_uid: String,
    /// As it was when this worker began.
    pub holder: Holder,
    pub generation: u64,
    pub plan: Plan,
    /// Of the repository.
    pub silence: Silence,
    /// Since when the snapshots that it waits for have got nowhere.
    pub stuck_since: Mutex<Option<Instant>>,
}

impl Link {
    /// Marks the worker as started, which only one mover of the lease's own Job can do.
    pub fn start(name: &str, access: Box<FindAccess>, control: &Control) -> Result<Self> {
        let job_uid = std::env::var(Plan::JOB_UID)
            .context(|| "`worker` only runs in a Job that the operator made")?;
        let (runtime, client) = connect()?;
        let api = Api::<ServerLease>::default_namespaced(client.clone());
        let lease = update(
            &runtime,
            &api,
            name,
            |holder| holder.started_by(&job_uid),
            |_, _| {},
        )?;
        let holder = lease.spec.holder.ok_or_else(not_ours)?;
        let plan = serde_json::from_str(&holder.plan).context(|| "cannot read the lease's plan")?;
        Ok(Self {
            control: control.clone(),
            access,
            client,
            runtime,
            lease: name.to_owned(),
            job_uid,
            holder,
            generation: lease.spec.generation,
            plan,
            silence: Silence::default(),
            stuck_since: Mutex::default(),
        })
    }

    /// For how long the repository, or the snapshots, have kept it waiting without any progress.
    pub fn stalled_for(&self) -> Duration {
        let since = self.stuck_since.lock().ok().and_then(|since| *since);
        let stuck = since.map_or(Duration::ZERO, |since| since.elapsed());
        stuck.max(self.silence.duration())
    }

    /// Fails unless the lease still lets this worker work.
    pub fn confirm(&self) -> Result<()> {
        self.change(true, |_| {})
    }

    /// Writes to the lease. With `is_new_work`, not once the operator has begun to end the operation.
    pub fn change(&self, is_new_work: bool, change: impl Fn(&mut Holder)) -> Result<()> {
        let changed = |holder: &Holder| {
            let is_allowed = if is_new_work {
                holder.lets_work(&self.job_uid)
            } else {
                holder.has_worker(&self.job_uid)
            };
            let mut holder = is_allowed.then(|| holder.clone())?;
            change(&mut holder);
            Some(holder)
        };
        let annotate = |lease: &mut ServerLease, next: &Holder| {
            if next.swapping && !next.inherited_swap {
                once::note_begun(lease, &self.plan.task);
            }
        };
        update(
            &self.runtime,
            &Api::default_namespaced(self.client.clone()),
            &self.lease,
            changed,
            annotate,
        )
        .map(drop)
    }

    pub fn report(&self, status: &OperationStatus) -> Result<()> {
        let write = || {
            self.holder.operation.patch_status(
                &self.client,
                self.client.default_namespace(),
                None,
                json!(status),
            )
        };
        retry(&self.runtime, write).context(|| "cannot write the operation's status")
    }

    /// The operation's, as it is now. One that has been deleted has an empty status.
    pub fn status(&self) -> Result<OperationStatus> {
        let namespace = self.client.default_namespace();
        let operation = retry(&self.runtime, || {
            self.holder.operation.get(&self.client, namespace)
        })
        .context(|| "cannot read the operation")?;
        Ok(operation.map(|found| found.status).unwrap_or_default())
    }

    /// A success that has been reported stands.
    pub fn report_failure(&self, failure: Outcome) -> Result<()> {
        match self.status()?.result {
            Some(result) if result.phase == Phase::Succeeded => Ok(()),
            _ => self.report(&OperationStatus {
                result: Some(failure),
                ..OperationStatus::default()
            }),
        }
    }

    /// The marked pod as it is now, if there was one and it still exists.
    pub fn pod(&self) -> Result<Option<Pod>> {
        self.pod_by(None)
    }

    /// The same, but without waiting for the API server past `deadline`.
    pub fn pod_by(&self, deadline: Option<Instant>) -> Result<Option<Pod>> {
        let (Some(marked), api) = (&self.holder.preparation.pod, self.pods()) else {
            return Ok(None);
        };
        let pod = retry_until(&self.runtime, deadline, || api.get_opt(&marked.name))
            .context(|| "cannot read the server's pod")?;
        Ok(pod.filter(|pod| pod.uid().as_ref() == Some(&marked.uid)))
    }

    /// The marked pod, if the server's container runs in it.
    pub fn running_pod(&self) -> Result<Option<Pod>> {
        let container = &self.plan.container;
        let is_running =
            |pod: &Pod| savepoint_cluster::pods::running_container(pod, container).is_some();
        Ok(self.pod()?.filter(is_running))
    }

    /// Changes the lease's annotations, which outlast the operation. Returns them as they were.
    pub fn annotate(&self, change: impl Fn(&mut Annotations)) -> Result<Annotations> {
        let api = Api::<ServerLease>::default_namespaced(self.client.clone());
        let attempt = || async {
            let mut lease = api.get(&self.lease).await?;
            let before = lease.annotations().clone();
            change(lease.annotations_mut());
            if *lease.annotations() != before {
                api.replace(&self.lease, &PostParams::default(), &lease)
                    .await?;
            }
            Ok::<_, kube::Error>(before)
        };
        retry(&self.runtime, attempt).context(|| "cannot annotate the lease")
    }

    /// The names of the pods that may still write to a held claim.
    pub fn users(&self) -> Result<Vec<String>> {
        Ok(self
            .using_pods()?
            .iter()
            .map(ResourceExt::name_any)
            .collect())
    }

    /// In words, each pod other than the server's that mounts a held claim for writing.
    pub fn other_writers(&self) -> Result<Vec<String>> {
        let marked = self.holder.preparation.pod.as_ref().map(|pod| &pod.uid);
        let may_write = |pod: &&Pod| {
            pod.uid().as_ref() != marked
                && savepoint_cluster::pods::may_write(pod, &self.holder.claims)
        };
        Ok(self
            .using_pods()?
            .iter()
            .filter(may_write)
            .map(|pod| format!("whatever pod {} writes", pod.name_any()))
            .collect())
    }

    fn using_pods(&self) -> Result<Vec<Pod>> {
        let (api, all) = (self.pods(), ListParams::default());
        let pods = retry(&self.runtime, || api.list(&all)).context(|| "cannot list the pods")?;
        Ok(savepoint_cluster::pods::users(&pods.items, &self.holder)
            .cloned()
            .collect())
    }

    pub fn pods(&self) -> Api<Pod> {
        Api::default_namespaced(self.client.clone())
    }
}

/// Compare-and-swap until it holds. `changed` gives `None` if this worker has no right to write.
fn update(
    runtime: &Runtime,
    api: &Api<ServerLease>,
    name: &str,
    changed: impl Fn(&Holder) -> Option<Holder>,
    annotate: impl Fn(&mut ServerLease, &Holder),
) -> Result<ServerLease> {
    let attempt = || async {
        let Some(mut lease) = api
            .get_opt(name)
            .await
            .map_err(savepoint_cluster::Error::while_trying("read the lease"))?
        else {
            return Ok(None);
        };
        match lease.spec.holder.as_ref().and_then(&changed) {
            None => Ok(None),
            same if same == lease.spec.holder => Ok(Some(lease)),
            Some(next) => {
                annotate(&mut lease, &next);
                lease.swap(api, Some(next)).await.map(Some)
            }
        }
    };
    retry(runtime, attempt)
        .context(|| "cannot use the lease")?
        .ok_or_else(not_ours)
}

fn not_ours() -> Error {
    Error::new(
        Code::Interrupted,
        "the lease no longer lets this worker go on",
    )
}
