//! Runs a target's chores, and accepts its points, in Jobs. They take no lease, and neither pause nor fence the server.
//!
//! A chore is due until its end is in the target's status, so that is all the state there is.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Resource, ResourceExt};
use savepoint_cluster::{BackupTarget, Operation, Plan, Task, pods};
use savepoint_manifest::{Chore, Done, Problem, Strategy};
use serde_json::json;

use crate::act::unless;
use crate::cache::Key;
use crate::tasks::Tasks;
use crate::{Context, account, job, targets};

const CHORES_ANNOTATION: &str = "savepoint.dev/chores";
const ACCEPTS_ANNOTATION: &str = "savepoint.dev/accepts";

/// What one Job is to do.
#[derive(Default)]
struct Work {
    chores: Vec<Chore>,
    /// The points to accept.
    accepts: Vec<String>,
}

impl Work {
    fn is_empty(&self) -> bool {
        self.chores.is_empty() && self.accepts.is_empty()
    }

    /// What `job` was asked for, and the target's status does not show as ended.
    fn left_by(job: &Job, target: &BackupTarget, created: Timestamp) -> Self {
        let status = target.status.clone().unwrap_or_default();
        let asked = |key| {
            job.annotations()
                .get(key)
                .into_iter()
                .flat_map(|words| words.split(' '))
        };
        let is_open = |chore: &Chore| {
            status
                .upkeep
                .of(*chore)
                .is_none_or(|done| done.time < created)
        };
        let mut accepts = status.to_accept();
        accepts.retain(|point| asked(ACCEPTS_ANNOTATION).any(|word| word == point));
        let chores = asked(CHORES_ANNOTATION).filter_map(|word| word.parse().ok());
        Self {
            chores: chores.filter(is_open).collect(),
            accepts,
        }
    }
}

pub async fn run(context: &Arc<Context>) {
    // The targets that have a Job under way, or are being given one.
    let mut running: BTreeSet<Key> = BTreeSet::new();
    let mut tasks = Tasks::new();
    let cap = usize::from(context.config.max_concurrent).div_ceil(2);
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        for (key, outcome) in tasks.ended() {
            let warn = |error: &_| tracing::warn!("upkeep of {}/{}: {error:#}", key.0, key.1);
            if !outcome.inspect_err(warn).unwrap_or(false) {
                running.remove(&key);
            }
        }
        running.retain(|key| matches!(context.cache.targets.get(key).as_deref(), Some(Ok(_))));
        for (key, target) in context.cache.targets.all() {
            let Ok(target) = &*target else { continue };
            let work = due(context, target);
            if running.contains(&key) || (!work.is_empty() && running.len() < cap) {
                let (context, target) = (Arc::clone(context), target.clone());
                if tasks.start(&key, async move { attend(&context, &target, &work).await }) {
                    running.insert(key);
                }
            }
        }
    }
}

fn by_status(target: &BackupTarget, now: Timestamp) -> Option<Work> {
    let (status, created) = (target.status.as_ref()?, target.creation_timestamp()?);
    if target.metadata.deletion_timestamp.is_some() {
        return None;
    }
    if target.spec.strategy == Strategy::Csi {
        let accepts = status.to_accept();
        return Some(Work {
            accepts,
            ..Work::default()
        });
    }
    let (server, newest) = (
        target.server_name(),
        status.newest().map(|point| point.time),
    );
    Some(Work {
        chores: target
            .spec
            .target
            .calendar(&server)
            .due(&status.upkeep, newest, created.0, now),
        accepts: status.to_accept(),
    })
}

fn due(context: &Context, target: &BackupTarget) -> Work {
    let mut work = by_status(target, Timestamp::now()).unwrap_or_default();
    // A Restore that is still queued has not marked its point in the repository yet.
    let is_restoring = |operation: &Arc<Operation>| {
        matches!(operation.task, Task::Restore(_))
            && !operation.status.is_finished()
            && operation.metadata.namespace == target.metadata.namespace
    };
    if !work.chores.is_empty() && context.cache.operations().iter().any(is_restoring) {
        work.chores.retain(|chore| *chore == Chore::Verify);
    }
    work
}

/// Returns whether to look again, even if nothing is due then.
async fn attend(context: &Context, target: &BackupTarget, due: &Work) -> Result<bool> {
    // Points of snapshots are in no repository, so they need no Job.
    if target.spec.strategy == Strategy::Csi && !due.accepts.is_empty() {
        return crate::snapshots::points::accept(context, target, &due.accepts)
            .await
            .map(|()| false);
    }
    let namespace = target.namespace().unwrap_or_default();
    let jobs = Api::<Job>::namespaced(context.client.clone(), &namespace);
    let name = format!("savepoint-upkeep-{}", target.uid().unwrap_or_default());
    let Some(job) = jobs.get_opt(&name).await? else {
        if due.is_empty() {
            return Ok(false);
        }
        return match plan(context, target).await? {
            Ok(plan) => start(context, target, &plan, &name, due, &jobs)
                .await
                .map(|()| true),
            Err(problem) => fail(context, target, due, &problem.to_string())
                .await
                .map(|()| false),
        };
    };
    let uid = job.uid().unwrap_or_default();
    let its_own =
        ListParams::default().labels(&format!("batch.kubernetes.io/controller-uid={uid}"));
    let workers = Api::<Pod>::namespaced(context.client.clone(), &namespace);
    let worker = workers.list(&its_own).await?.items.pop();
    let created = job
        .creation_timestamp()
        .map_or(Timestamp::MIN, |time| time.0);
    let age = Timestamp::now().duration_since(created).unsigned_abs();
    let is_late = target.start_deadline().is_ok_and(|limit| age > limit);
    let Some(why) = ending(&job, worker.as_ref(), is_late) else {
        return Ok(true);
    };
    // Its log can stay for a while, unless a sidecar keeps the pod running.
    if due.is_empty() && worker.as_ref().is_none_or(pods::has_ended) {
        return Ok(false);
    }
    let unreported = Work::left_by(&job, target, created);
    if !unreported.is_empty() {
        fail(context, target, &unreported, why).await?;
    }
    unless(
        &[404],
        jobs.delete(&name, &DeleteParams::background()).await,
    )?;
    Ok(true)
}

fn ending(job: &Job, worker: Option<&Pod>, is_late: bool) -> Option<&'static str> {
    if job::final_condition(job).is_some() || worker.is_some_and(pods::is_spent) {
        return Some("its Job ended without a result");
    }
    let has_started = worker.is_some_and(|pod| pods::running_container(pod, pods::MOVER).is_some());
    (!has_started && is_late).then_some("its Job did not start; check the image and the Secret")
}

/// That of a backup, for the same user and node, but with none of the server's volumes.
async fn plan(context: &Context, target: &BackupTarget) -> Result<Result<Plan, Problem>> {
    let plan = targets::backup_plan(context, target).await?;
    Ok(plan.map(|plan| Plan {
        mounts: Vec::new(),
        env: Vec::new(),
        ..plan
    }))
}

async fn start(
    context: &Context,
    target: &BackupTarget,
    plan: &Plan,
    name: &str,
    work: &Work,
    jobs: &Api<Job>,
) -> Result<()> {
    let (namespace, target_name) = (target.namespace().unwrap_or_default(), target.name_any());
    let mut metadata = json!({"name": name, "ownerReferences": [target.owner_ref(&())]});
    let rules = [
        account::rule("savepoint.dev", "backuptargets", &target_name, &["get"]),
        account::rule(
            "savepoint.dev",
            "backuptargets/status",
            &target_name,
            &["patch"],
        ),
    ];
    account::create(
        &context.client,
        &namespace,
        account::objects(name, &namespace, &rules),
        &metadata,
    )
    .await?;
    let words: Vec<&str> = work.chores.iter().map(|chore| chore.as_str()).collect();
    let mut arguments = vec!["chores".to_owned(), target_name];
    arguments.extend(words.iter().map(ToString::to_string));
    arguments.extend(
        plan.target
            .repository
            .iter()
            .map(|location| format!("--repo={location}")),
    );
    arguments.extend(
        plan.target
            .password_file
            .iter()
            .map(|path| format!("--password-file={}", path.display())),
    );
    metadata["annotations"] =
        json!({CHORES_ANNOTATION: words.join(" "), ACCEPTS_ANNOTATION: work.accepts.join(" ")});
    let pod = job::pod(
        &context.config,
        &job::Order {
            plan,
            account: name.to_owned(),
            arguments,
            needs_data: true,
        },
        Default::default(),
    );
    let template = json!({"metadata": {"labels": {"app.kubernetes.io/name": "savepoint-worker"}}, "spec": pod});
    let spec = json!({"backoffLimit": 0, "ttlSecondsAfterFinished": 600, "activeDeadlineSeconds": plan.deadline.as_secs().max(1), "template": template});
    unless(
        &[409],
        jobs.create(
            &PostParams::default(),
            &serde_json::from_value(json!({"metadata": metadata, "spec": spec}))?,
        )
        .await,
    )
}

/// Only over the version that was read: the Job's own report may not have reached the cache yet.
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

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn retention_needs_no_schedule_but_waits_for_one_that_is_suspended() {
        let due = |schedule: Value| {
            let target = json!({
                "metadata": {"name": "game", "creationTimestamp": "2027-01-01T00:00:00Z"},
                "spec": {"workloadRef": {"kind": "StatefulSet", "name": "game"}, "retention": {"keepLast": 1}, "schedule": schedule},
                "status": {"lastPoint": {"id": "1", "time": "2027-01-02T00:00:00Z", "achieved": "stopped"}},
            });
            let now = "2027-01-03T00:00:00Z".parse().unwrap();
            by_status(&serde_json::from_value(target).unwrap(), now)
                .unwrap()
                .chores
        };
        assert_eq!(due(Value::Null), [Chore::Forget, Chore::Prune]);
        assert_eq!(due(json!({"cron": "0 * * * *", "suspend": true})), []);
    }
}
