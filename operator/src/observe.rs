//! Reads, uncached, what the step function needs to know in the lease's present phase.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Namespace, Pod};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use savepoint_cluster::step::{self, Fence, Seen};
use savepoint_cluster::{
    LeasePhase, Operation, Outcome, Phase, ServerLease, fence, is_status, pods, workload_api,
};

use crate::drive::Held;
use crate::give_way;
use crate::snapshots::clones;

const WAIT_FOR_FENCE: Duration = Duration::from_secs(20);
/// For causes that waiting rarely cures, such as a missing Secret.
const WAIT_FOR_HOPELESS: Duration = Duration::from_secs(15);
const HOPELESS: [&str; 3] = [
    "CreateContainerConfigError",
    "ErrImageNeverPull",
    "InvalidImageName",
];

#[derive(Default)]
pub struct Observation {
    pub seen: Seen,
    pub operation: Option<Operation>,
    /// Why the worker has not started, or why the fence cannot be proved.
    pub trouble: Option<String>,
    /// The pods of its Jobs.
    pub workers: Vec<Pod>,
}

pub async fn observe(held: &Held<'_>) -> Result<Observation> {
    let (holder, spec) = (held.holder, &held.lease.spec);
    let mut found = Observation::default();
    let namespace = Api::<Namespace>::all(held.context.client.clone())
        .get_metadata(held.namespace)
        .await?;
    found.seen.namespace_is_ending = namespace.metadata.deletion_timestamp.is_some();
    found.seen.is_broken = held.lease.is_broken();
    // Five seconds, doubling up to five minutes.
    let backoff = Duration::from_secs((5 << holder.attempt.saturating_sub(1).min(6)).min(300));
    found.seen.retry_is_due = holder.attempt == 0 || since(spec.changed_at) > backoff;
    match holder.phase {
        LeasePhase::Claiming => found.seen.has_rival = has_rival(held).await?,
        LeasePhase::Fencing | LeasePhase::Releasing => {
            (found.seen.fence, found.trouble) = fence::probe(&held.api(), holder).await?;
            // Only once the fence is proved does a list of pods stay true.
            if holder.phase == LeasePhase::Fencing && found.seen.fence != Fence::Down {
                found.seen.is_as_prepared = is_as_prepared(held).await?;
            }
        }
        LeasePhase::Working | LeasePhase::Recovering | LeasePhase::Ending => {
            workers(held, &mut found).await?
        }
    }
    // Last, so that a worker that was seen to have ended has also been heard.
    found.operation = holder
        .operation
        .get(&held.context.client, held.namespace)
        .await?;
    found.seen.result = found
        .operation
        .as_ref()
        .and_then(|operation| operation.status.result.clone());
    found.seen.abort = match abort(held, &found) {
        None => give_way::check(held, &found).await?,
        other => other,
    };
    Ok(found)
}

fn abort(held: &Held, found: &Observation) -> Option<Outcome> {
    let cancelled = |why| Some(Outcome::new(Phase::Cancelled, "Cancelled", why));
    let is_unproved = held.holder.phase == LeasePhase::Fencing && found.seen.fence == Fence::Down;
    if found.seen.is_broken {
        Some(Outcome::failed(
            "LeaseBroken",
            "an administrator broke the lease",
        ))
    } else if found.seen.namespace_is_ending {
        cancelled("its namespace is being deleted")
    } else if found
        .operation
        .as_ref()
        .is_none_or(|operation| operation.is_cancelled() || operation.status.is_finished())
    {
        cancelled("it was cancelled")
    } else if is_unproved && since(held.lease.spec.changed_at) > WAIT_FOR_FENCE {
        let answer = found
            .trouble
            .as_deref()
            .unwrap_or("a pod that mounts a held claim would be admitted");
        Some(Outcome::failed(
            "FenceNotEnforced",
            format!(
                "the fence is not enforced ({answer}); check that the chart's admission policy is bound to this namespace"
            ),
        ))
    } else if held.holder.phase == LeasePhase::Fencing
        && since(held.lease.spec.changed_at) > held.plan.start_deadline.max(2 * WAIT_FOR_FENCE)
    {
        Some(Outcome::failed(
            "WorkerNotStarted",
            "the worker's account, budget or pin could not be made; see the operator's log",
        ))
    } else if since(held.lease.spec.held_since) > held.plan.deadline {
        Some(Outcome::failed(
            "DeadlineExceeded",
            format!(
                "it did not finish in {:?}; raise worker.deadline",
                held.plan.deadline
            ),
        ))
    } else {
        None
    }
}

async fn has_rival(held: &Held<'_>) -> Result<bool> {
    let leases = held
        .api::<ServerLease>()
        .list(&ListParams::default())
        .await?;
    let mut others = leases
        .iter()
        .filter(|lease| lease.name_any() != held.lease.name_any())
        .filter_map(|lease| lease.spec.holder.as_ref());
    Ok(others.any(|other| {
        other
            .claims
            .iter()
            .any(|claim| held.holder.claims.contains(claim))
    }))
}

async fn is_as_prepared(held: &Held<'_>) -> Result<bool> {
    let prepared = &held.holder.preparation;
    if let Some(pinned) = &prepared.pod {
        let pod = held.api::<Pod>().get_opt(&pinned.name).await?;
        return Ok(pod.is_some_and(|pod| {
            pod.uid().as_ref() == Some(&pinned.uid) && pod.metadata.deletion_timestamp.is_none()
        }));
    }
    // A pod that came just before the fence is the server's if its workload has changed or wants one.
    let wanted = &held.lease.spec.workload;
    let workload = workload_api(&held.context.client, held.namespace, wanted.kind)
        .get_opt(&wanted.name)
        .await?;
    let Some(workload) = workload else {
        return Ok(true);
    };
    if prepared.asleep && workload.metadata.generation == Some(prepared.workload_generation) {
        return Ok(true);
    }
    let all = held.api::<Pod>().list(&ListParams::default()).await?;
    Ok(!pods::users(&all.items, held.holder).any(|pod| pods::is_of(pod, &workload.metadata)))
}

async fn workers(held: &Held<'_>, found: &mut Observation) -> Result<()> {
    let (holder, seen) = (held.holder, &mut found.seen);
    let job = match held.api::<Job>().get_opt(&holder.job_name()).await {
        // Our rights in a namespace are deleted with it.
        Err(error) if (seen.namespace_is_ending || seen.is_broken) && is_status(&error, &[403]) => {
            None
        }
        other => other?.filter(|job| job.metadata.deletion_timestamp.is_none()),
    };
    let by_account = ListParams::default().fields(&format!(
        "spec.serviceAccountName={}",
        holder.operation.own_name()
    ));
    found.workers = held.api::<Pod>().list(&by_account).await?.items;
    seen.has_live_worker = !found.workers.iter().all(pods::is_spent);
    if let (Some(debt), Some(pinned), LeasePhase::Ending) =
        (&holder.debt, &holder.preparation.pod, holder.phase)
    {
        let pod = held.api::<Pod>().get_opt(&pinned.name).await?;
        seen.debtor_is_gone = pod.is_none_or(|pod| !pods::has_debtor(&pod, debt));
    }
    let pod = found.workers.iter().find(|pod| {
        pod.owner_references()
            .iter()
            .any(|owner| holder.has_worker(&owner.uid))
    });
    seen.job = job.as_ref().map(|job| step::Job {
        uid: job.uid().unwrap_or_default(),
        is_suspended: job.spec.as_ref().and_then(|spec| spec.suspend) == Some(true),
        ending: ending(job, pod),
    });
    if holder.phase == LeasePhase::Ending
        || holder.worker.as_ref().is_some_and(|worker| worker.started)
    {
        return Ok(());
    }
    let waited = since(held.lease.spec.changed_at);
    match (&seen.job, pod) {
        (Some(job), _) if job.is_suspended => {
            seen.fence = fence::probe(&held.api(), holder).await?.0
        }
        (Some(job), pod) => {
            found.trouble = pod.and_then(obstacle);
            if found.trouble.is_none() && waited > Duration::from_secs(3) {
                let uid = pod.and_then(Pod::uid).unwrap_or_else(|| job.uid.clone());
                found.trouble = last_warning(held, &uid).await?;
            }
            found.trouble = clones::explain(held, found.trouble.take()).await?;
        }
        (None, _) => {}
    }
    let is_hopeless = found
        .trouble
        .as_ref()
        .is_some_and(|trouble| HOPELESS.iter().any(|reason| trouble.starts_with(reason)));
    if waited > held.plan.start_deadline || (is_hopeless && waited > WAIT_FOR_HOPELESS) {
        let why = found
            .trouble
            .as_deref()
            .unwrap_or("see the operator's log and the Job's events");
        seen.start_failure = Some(Outcome::failed(
            "WorkerNotStarted",
            format!("the worker did not start: {why}"),
        ));
    }
    Ok(())
}

/// The pod tells sooner than its Job does.
fn ending(job: &Job, pod: Option<&Pod>) -> Option<String> {
    if let Some(pod) = pod.filter(|pod| pods::is_spent(pod)) {
        let said = pods::mover_end(pod).map(|end| {
            format!(
                "{} (exit code {})",
                end.reason.as_deref().unwrap_or("it ended"),
                end.exit_code
            )
        });
        return said
            .or(pod
                .status
                .as_ref()
                .and_then(|status| status.message.clone()))
            .or(Some("its pod was deleted".into()));
    }
    let ended = crate::job::final_condition(job);
    ended.map(|condition| condition.message.clone().unwrap_or_default())
}

fn obstacle(pod: &Pod) -> Option<String> {
    let words = |reason: &Option<String>, message: &Option<String>| {
        Some(format!("{}: {}", reason.as_ref()?, message.as_ref()?))
    };
    let waiting = pods::container(pod, pods::MOVER)
        .and_then(|status| status.state.as_ref()?.waiting.as_ref());
    let unplaced = pod
        .status
        .as_ref()?
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    waiting
        .and_then(|state| words(&state.reason, &state.message))
        .or(unplaced.and_then(|condition| words(&condition.reason, &condition.message)))
}

/// A pod that a quota denied, or whose volume does not mount, shows that only in an event.
pub async fn last_warning(held: &Held<'_>, uid: &str) -> Result<Option<String>> {
    let events = held
        .api::<Event>()
        .list(&ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning")))
        .await?;
    Ok(events
        .items
        .into_iter()
        .next_back()
        .and_then(|event| event.message))
}

pub fn since(time: Option<Timestamp>) -> Duration {
    time.and_then(|time| Timestamp::now().duration_since(time).try_into().ok())
        .unwrap_or_default()
}
