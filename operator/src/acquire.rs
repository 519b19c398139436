//! Takes a lease for one operation, or says what it is waiting for.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use savepoint_cluster::{
    Backup, BackupTarget, Holder, LeasePhase, Operation, OperationRef, Outcome, Phase, Plan,
    PodRef, Preparation, ServerLease, ServerLeaseSpec, Survey, Task, is_object_name, is_status,
    once, pods, survey,
};
use savepoint_manifest::Problem;

use crate::cache::Key;
use crate::config::crash_if_asked;
use crate::tasks::patiently;
use crate::{Context, dispatch, report, snapshots, targets};

/// What the user applied together with the operation has this long to arrive.
const WAIT_FOR_REMEDY: SignedDuration = SignedDuration::from_secs(60);
/// After a release, a deferred sleep, wake or rollout goes before the next operation.
const YIELD_AFTER_RELEASE: Duration = Duration::from_secs(1);
/// Without an end, a stuck rollout would stop the schedule and no backup would ever fail.
const WAIT_FOR_SERVER: SignedDuration = SignedDuration::from_hours(6);
const WAIT_FOR_POD: SignedDuration = SignedDuration::from_secs(10);
const WAIT_FOR_READY: SignedDuration = SignedDuration::from_mins(3);

/// The reason of a Backup that waits for a server that keeps crashing.
pub const CRASHING: &str = "ServerCrashing";

enum Obstacle {
    /// It will pass by itself.
    Wait(String),
    /// This pod keeps crashing. It may come up yet, but a restore should not wait to see.
    Crashing(String),
    Problem(Problem),
    /// It needed no lease, and is finished.
    Done,
}

/// Returns whether the lease is held now, by this operation or another.
pub async fn run(context: &Context, lease: &Key, operation: &Operation) -> Result<bool> {
    let outcome = patiently(take(context, lease, &operation.reference())).await;
    // An error that lasts would otherwise hold the operation, and its schedule, without a word.
    if let Err(error) = &outcome
        && !error.chain().any(is_conflict)
    {
        let what = format!("an error to pass: {error}");
        patiently(wait(context, operation, "ApiError", &what)).await?;
    }
    outcome
}

fn is_conflict(error: &(dyn std::error::Error + 'static)) -> bool {
    let ours = error.downcast_ref::<savepoint_cluster::Error>();
    let cause = ours.map(|ours| &*ours.cause).or(error.downcast_ref());
    cause.is_some_and(|cause| is_status(cause, &[409]))
}

fn age(operation: &Operation) -> SignedDuration {
    let created = operation.metadata.creation_timestamp.as_ref();
    Timestamp::now().duration_since(created.map_or(Timestamp::MAX, |time| time.0))
}

async fn wait(context: &Context, operation: &Operation, reason: &str, what: &str) -> Result<()> {
    if age(operation) > WAIT_FOR_SERVER {
        let outcome = Outcome::failed("DeadlineExceeded", format!("it waited too long for {what}"));
        return report::finished(context, operation, &outcome, true).await;
    }
    report::waiting(context, operation, reason, what).await
}

async fn take(context: &Context, (namespace, name): &Key, wanted: &OperationRef) -> Result<bool> {
    let leases = Api::<ServerLease>::namespaced(context.client.clone(), namespace);
    // The lease is read before the operation. One that has run was finished before its lease was
    // freed, so it cannot look new here and also win the compare-and-swap.
    let lease = leases.get_opt(name).await?;
    if lease
        .as_ref()
        .is_some_and(|lease| lease.spec.holder.is_some())
    {
        return Ok(false);
    }
    let freed = lease
        .as_ref()
        .and_then(|lease| lease.spec.changed_at)
        .unwrap_or(Timestamp::UNIX_EPOCH);
    tokio::time::sleep(
        YIELD_AFTER_RELEASE.saturating_sub(Timestamp::now().duration_since(freed).unsigned_abs()),
    )
    .await;
    let operation = wanted.get(&context.client, namespace).await?;
    let Some(operation) = operation.filter(|operation| {
        matches!(operation.status.phase, None | Some(Phase::Pending)) && !operation.is_cancelled()
    }) else {
        return Ok(false);
    };
    let target = Api::<BackupTarget>::namespaced(context.client.clone(), namespace)
        .get(operation.task.target())
        .await?;
    if target.spec.workload_ref.lease_name() != *name {
        return Ok(false);
    }
    if let Some(outcome) = lease
        .as_ref()
        .and_then(|lease| once::repeated(lease, &operation.task))
    {
        report::finished(context, &operation, &outcome, true).await?;
        return Ok(false);
    }
    if matches!(operation.task, Task::Backup(_))
        && lease.as_ref().is_some_and(ServerLease::was_left_in_swap)
    {
        let message = "a lease was broken while the volumes may have held an unfinished restore; a new Restore finishes it";
        report::finished(
            context,
            &operation,
            &Outcome::failed("RecoverNeeded", message),
            true,
        )
        .await?;
        return Ok(false);
    }
    match holder(context, &operation, &target, freed).await? {
        Ok(holder) => {
            let spec = ServerLeaseSpec {
                workload: target.spec.workload_ref,
                generation: 0,
                holder: None,
                held_since: None,
                changed_at: None,
            };
            lease
                .unwrap_or_else(|| ServerLease::new(name, spec))
                .swap(&leases, Some(holder))
                .await?;
            crash_if_asked();
            return Ok(true);
        }
        Err(Obstacle::Done) => {}
        Err(Obstacle::Wait(what)) => wait(context, &operation, "Queued", &what).await?,
        Err(Obstacle::Crashing(pod)) => {
            let what = format!("pod {pod}, which keeps crashing, to be ready");
            wait(context, &operation, CRASHING, &what).await?
        }
        Err(Obstacle::Problem(problem)) => {
            let (reason, message) = (report::reason(&problem), problem.to_string());
            match age(&operation) > WAIT_FOR_REMEDY {
                true => {
                    report::finished(context, &operation, &Outcome::failed(reason, message), true)
                        .await?
                }
                false => report::waiting(context, &operation, reason, &message).await?,
            }
        }
    }
    Ok(false)
}

/// Ends an operation that was cancelled while it queued, or whose lease was removed by force.
pub async fn finish_without_lease(context: &Context, operation: &Operation) -> Result<()> {
    let leases = Api::<ServerLease>::namespaced(context.client.clone(), operation.namespace())
        .list(&ListParams::default())
        .await?;
    if leases
        .iter()
        .filter_map(|lease| lease.spec.holder.as_ref())
        .any(|holder| holder.operation == operation.reference())
    {
        return Ok(());
    }
    let has_run = operation.status.phase == Some(Phase::Running);
    let outcome = match has_run {
        true => Outcome::failed(
            "LeaseLost",
            "its lease was removed while it ran; check that the server is saving, and repeat a restore",
        ),
        false => Outcome::new(
            Phase::Cancelled,
            "Cancelled",
            "it was cancelled before it began",
        ),
    };
    report::finished(context, operation, &outcome, !has_run).await
}

async fn holder(
    context: &Context,
    operation: &Operation,
    target: &BackupTarget,
    freed: Timestamp,
) -> Result<Result<Holder, Obstacle>> {
    let task = match with_point(context, operation).await? {
        Ok(task) => task,
        Err(obstacle) => return Ok(Err(obstacle)),
    };
    if let Task::Restore(spec) = &task
        && !spec.new_claims.is_empty()
    {
        let done = snapshots::new_claims::restore(context, operation, target, spec).await?;
        return Ok(Err(done.map_or_else(Obstacle::Problem, |()| Obstacle::Done)));
    }
    let is_needed = || {
        let lease = (
            operation.namespace().into(),
            target.spec.workload_ref.lease_name(),
        );
        dispatch::is_needed(
            &operation.reference(),
            &dispatch::replacers(context, &lease),
        )
    };
    let planned = survey(&context.client, target)
        .await?
        .map_err(Obstacle::Problem)
        .and_then(|survey| {
            let found = survey
                .discover(target)
                .map_err(|problems| Obstacle::Problem(report::as_one(problems)))?;
            match is_settled(&survey, &task, freed, Timestamp::now()) {
                // The rescue cannot pass this backup, so the backup takes the server as it is.
                Err(Obstacle::Crashing(_)) if is_needed() => {}
                other => other?,
            }
            Ok((
                Plan::new(target, found, task).map_err(Obstacle::Problem)?,
                preparation(&survey),
            ))
        });
    let (plan, preparation) = match planned {
        Ok(planned) => planned,
        Err(obstacle) => return Ok(Err(obstacle)),
    };
    let mut plan = match snapshots::plan::complete(context, target, plan).await? {
        Ok(plan) => plan,
        Err(problem) => return Ok(Err(Obstacle::Problem(problem))),
    };
    if targets::is_scheduled(operation) {
        // The history limit deletes these objects, even the newest good one after a run of failures.
        plan.snapshots
            .iter_mut()
            .for_each(|orders| orders.delete_with_backup = false);
    }
    let holder = Holder {
        operation: operation.reference(),
        server_uid: plan.target.server_uid.clone().unwrap_or_default(),
        phase: LeasePhase::Claiming,
        claims: plan.claims(),
        preparation,
        plan: serde_json::to_string(&plan)?,
        attempt: 0,
        worker: None,
        debt: None,
        swapping: false,
        inherited_swap: false,
        abort: None,
        second_stage: None,
    };
    Ok(check_claims(context, operation.namespace(), &holder, &plan)
        .await?
        .map_or(Ok(holder), Err))
}

/// The task, with a Restore's `backup` turned into that Backup's point.
async fn with_point(context: &Context, operation: &Operation) -> Result<Result<Task, Obstacle>> {
    let mut task = operation.task.clone();
    if let Task::Restore(restore) = &mut task
        && let Some(name) = &restore.backup
    {
        let backups = Api::<Backup>::namespaced(context.client.clone(), operation.namespace());
        let backup = match is_object_name(name) {
            true => backups.get_opt(name).await?,
            false => None,
        };
        let unusable = |why: &str| {
            Obstacle::Problem(Problem::error(
                "NoPoint",
                format!("the Backup {name} {why}"),
                "name another, or a `point` in the repository",
            ))
        };
        match backup.map(|backup| backup.status.unwrap_or_default()) {
            None => return Ok(Err(unusable("does not exist"))),
            Some(status) if !status.is_finished() => {
                return Ok(Err(Obstacle::Wait(format!("Backup {name} to finish"))));
            }
            Some(status) if status.point.is_none() => return Ok(Err(unusable("made no point"))),
            Some(status) => restore.point = status.point,
        }
    }
    Ok(Ok(task))
}

/// `Err` names a change of the server that is under way.
fn is_settled(
    survey: &Survey,
    task: &Task,
    freed: Timestamp,
    now: Timestamp,
) -> Result<(), Obstacle> {
    let is_young = |pod: &Pod| {
        pod.creation_timestamp()
            .is_some_and(|created| now.duration_since(created.0) < WAIT_FOR_READY)
    };
    Err(Obstacle::Wait(match survey.live_pods().as_slice() {
        [] if survey.workload.replicas() > 0 && now.duration_since(freed) < WAIT_FOR_POD => {
            "the server's pod to be created".into()
        }
        [pod] if pod.metadata.deletion_timestamp.is_some() => {
            format!("pod {} to end", pod.name_any())
        }
        // A game that is still loading would not answer its hooks.
        [pod] if matches!(task, Task::Backup(_)) && !pods::is_ready(pod) && is_young(pod) => {
            if pods::is_crashing(pod) {
                return Err(Obstacle::Crashing(pod.name_any()));
            }
            format!("pod {} to be ready", pod.name_any())
        }
        [] | [_] => return Ok(()),
        _ => "the workload's rollout to end".into(),
    }))
}

fn preparation(survey: &Survey) -> Preparation {
    let pod = survey.live_pods().first().map(|pod| PodRef {
        name: pod.name_any(),
        uid: pod.uid().unwrap_or_default(),
    });
    Preparation {
        asleep: pod.is_none() && survey.workload.is_asleep(),
        pod,
        workload_generation: survey.workload.metadata.generation.unwrap_or_default(),
    }
}

async fn check_claims(
    context: &Context,
    namespace: &str,
    holder: &Holder,
    plan: &Plan,
) -> Result<Option<Obstacle>> {
    // From the cache, to spare a write. The step function checks again once the claims are written.
    for (key, lease) in context.cache.leases.all() {
        let other = lease
            .spec
            .holder
            .as_ref()
            .filter(|other| key.0 == namespace && other.operation != holder.operation);
        if let Some((other, claim)) = other.and_then(|other| {
            Some((
                other,
                holder
                    .claims
                    .iter()
                    .find(|claim| other.claims.contains(claim))?,
            ))
        }) {
            return Ok(Some(Obstacle::Wait(format!(
                "the claim {claim}, held by {}",
                other.operation
            ))));
        }
    }
    for name in holder
        .claims
        .iter()
        .filter(|_| holder.preparation.pod.is_some() && plan.mounts_claims())
    {
        let claim = Api::<PersistentVolumeClaim>::namespaced(context.client.clone(), namespace)
            .get_opt(name)
            .await?;
        if claim
            .and_then(|claim| claim.spec?.access_modes)
            .is_some_and(|modes| modes.iter().any(|mode| mode == "ReadWriteOncePod"))
        {
            let message = format!(
                "the claim {name} is ReadWriteOncePod, so no worker can mount it beside the running server"
            );
            return Ok(Some(Obstacle::Problem(Problem::error(
                "ReadWriteOncePod",
                message,
                "scale the server to zero first",
            ))));
        }
    }
    Ok(None)
}
