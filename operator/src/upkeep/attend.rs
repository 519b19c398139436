//! One look at a target's upkeep: starts its Job, or sees how that has ended and clears it away.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use savepoint_cluster::{BackupTarget, pods};
use savepoint_manifest::{Chore, Done, Strategy};
use serde_json::json;

use super::work::Work;
use super::{drill, job};
use crate::account;
use crate::api::{is_over_quota, is_refusal, unless};
use crate::clock::age;
use crate::context::Context;
use crate::hindrance;
use crate::unleased::Unleased;

const WAIT_FOR_QUOTA: Duration = Duration::from_secs(10);

/// What becomes of the target's place among those that may have a Job at once.
pub enum Slot {
    /// It needs another look, even if nothing is due then.
    Keep,
    Free,
}

pub async fn attend(context: &Context, target: &BackupTarget, due: &Work) -> Result<Slot> {
    // Points of snapshots are in no repository, so they need no Job.
    if target.spec.strategy == Strategy::Csi && !due.accepts.is_empty() {
        return crate::snapshots::points::accept(context, target, &due.accepts)
            .await
            .map(|()| Slot::Free);
    }
    let namespace = target.namespace().unwrap_or_default();
    let jobs = Api::<Job>::namespaced(context.client.clone(), &namespace);
    let name = format!("savepoint-upkeep-{}", target.uid().unwrap_or_default());
    let Some(job) = jobs.get_opt(&name).await? else {
        if due.is_empty() {
            return Ok(Slot::Free);
        }
        return begin(context, target, due, &name, &jobs).await;
    };
    let uid = job.uid().unwrap_or_default();
    let its_own =
        ListParams::default().labels(&format!("batch.kubernetes.io/controller-uid={uid}"));
    let workers = Api::<Pod>::namespaced(context.client.clone(), &namespace);
    let worker = workers.list(&its_own).await?.items.pop();
    let created = job
        .creation_timestamp()
        .map_or(Timestamp::MIN, |time| time.0);
    let ending = ending(context, target, &job, worker.as_ref()).await?;
    let left = Work::left_by(&job, target, created);
    if Work::chores_of(&job).any(|chore| chore == Chore::Drill) {
        let is_needed = ending.is_none() && left.chores.contains(&Chore::Drill);
        drill::tend_pod(context, target, &job, is_needed).await;
    }
    let Some(why) = ending else {
        return Ok(Slot::Keep);
    };
    // The account may be a lasting one, which must not keep the Job's rights.
    account::revoke(&context.client, &namespace, &name).await?;
    // An ended Job is left until its time to live is over, so that its log can be read. It goes now
    // if the next one needs its name, if it was a checkup, or if a sidecar keeps its pod running.
    if due.is_empty() && !Work::is_checkup(&job) && worker.as_ref().is_none_or(pods::has_ended) {
        return Ok(Slot::Free);
    }
    if !left.is_empty() {
        fail(context, target, &left, &why).await?;
    }
    unless(
        &[404],
        jobs.delete(&name, &DeleteParams::background()).await,
    )?;
    Ok(Slot::Keep)
}

async fn begin(
    context: &Context,
    target: &BackupTarget,
    due: &Work,
    name: &str,
    jobs: &Api<Job>,
) -> Result<Slot> {
    let found = match Unleased::of(context, target).await? {
        Ok(found) => found,
        Err(problem) => {
            return fail(context, target, due, &problem.to_string())
                .await
                .map(|()| Slot::Free);
        }
    };
    let refusal = match job::start(context, target, found, name, due, jobs).await {
        Err(error) if is_refusal(&error) => error,
        other => return other.map(|()| Slot::Keep),
    };
    account::revoke(
        &context.client,
        &target.namespace().unwrap_or_default(),
        name,
    )
    .await?;
    // A chore that fails waits for its next time, while a full quota may have room in a moment.
    if due.checkup.is_none() && is_over_quota(&refusal) {
        tokio::time::sleep(WAIT_FOR_QUOTA).await;
        return Err(refusal);
    }
    let why = format!("its Job was refused: {refusal}");
    fail(context, target, due, &why).await.map(|()| Slot::Free)
}

/// Once the Job is over: what to say of any work that it has left undone.
async fn ending(
    context: &Context,
    target: &BackupTarget,
    job: &Job,
    worker: Option<&Pod>,
) -> Result<Option<String>> {
    if pods::final_condition(job).is_some() || worker.is_some_and(pods::is_spent) {
        let log = worker.and_then(hindrance::last_words);
        let log = log.map(|log| format!("; its log ends with: {}", log.trim()));
        return Ok(Some(format!(
            "its Job ended without a result{}",
            log.unwrap_or_default()
        )));
    }
    if worker.is_some_and(|pod| pods::running_container(pod, pods::MOVER).is_some()) {
        return Ok(None);
    }
    let events = Api::namespaced(context.client.clone(), &job.namespace().unwrap_or_default());
    let (uid, waited) = (job.uid().unwrap_or_default(), age(&job.metadata));
    let trouble = hindrance::find(&events, worker, &uid, waited).await?;
    let deadline = target.start_deadline().unwrap_or(Duration::MAX);
    Ok(hindrance::verdict(trouble.as_deref(), waited, deadline))
}

/// Records that `work` has failed. Only over the version that was read: the Job's own report
/// may not have reached the cache yet.
async fn fail(context: &Context, target: &BackupTarget, work: &Work, why: &str) -> Result<()> {
    let mut status = target.status.clone().unwrap_or_default();
    let done = Done {
        time: Timestamp::now(),
        succeeded: false,
        message: why.to_owned(),
    };
    for chore in &work.chores {
        status.upkeep.record(*chore, done.clone());
    }
    let (copies, newest) = (
        &target.spec.target.copies,
        status.newest().map(|it| it.time),
    );
    for copy in copies
        .iter()
        .filter(|copy| work.copies.contains(&copy.name))
    {
        let mut record = copy.record(&status.copies, done.time);
        record.note(done.clone(), newest);
        record.file_in(&mut status.copies);
    }
    if let Some(checkup) = status.checkup.as_mut().filter(|_| work.checkup.is_some()) {
        checkup.note(done.clone());
    }
    for point in &work.accepts {
        status.note_accepted(point, &done);
    }
    let patch = Patch::Merge(
        json!({"metadata": {"resourceVersion": target.resource_version()}, "status": status}),
    );
    let targets = Api::<BackupTarget>::namespaced(
        context.client.clone(),
        &target.namespace().unwrap_or_default(),
    );
    targets
        .patch_status(&target.name_any(), &PatchParams::default(), &patch)
        .await?;
    Ok(())
}
