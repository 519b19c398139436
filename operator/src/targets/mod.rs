//! Keeps each target's status true, starts its scheduled backups, and bounds their history.
//!
//! Nothing is written unless it has changed, so an idle fleet causes no writes.

mod decide;
mod points;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, ObjectMeta, Patch, PatchParams, PostParams,
};
use kube::{Api, ResourceExt};
use savepoint_cluster::{
    Backup, BackupSpec, BackupTarget, Operation, OperationKind, Plan, Task, VolumeStatus,
    set_condition, survey,
};
use savepoint_manifest::Problem;
use serde_json::{Value, json};

use crate::act::unless;
use crate::cache::{self, Key, Target};
use crate::tasks::Tasks;
use crate::{Context, report, snapshots};
use decide::Decision;
pub use decide::is_scheduled;

const CHECK_READY_EVERY: Duration = Duration::from_secs(120);
const CHECK_UNREADY_EVERY: Duration = Duration::from_secs(5);

type Found = Result<Vec<VolumeStatus>, Problem>;
/// A target's UID and generation.
type Identity = (Option<String>, Option<i64>);

/// What discovery last found.
struct Check {
    of: Identity,
    at: Instant,
    found: Found,
}

pub async fn run(context: &Arc<Context>) {
    let mut checks: HashMap<Key, Check> = HashMap::new();
    // Apart, so that a target whose discovery hangs still keeps its schedule.
    let (mut checking, mut writing) = (Tasks::new(), Tasks::new());
    let mut changes = context.cache.subscribe();
    loop {
        for (key, outcome) in checking.ended() {
            let of = context
                .cache
                .targets
                .get(&key)
                .map(|target| identity(metadata(&target)));
            let check = outcome.unwrap_or_else(|error| Check {
                of: of.unwrap_or_default(),
                at: Instant::now(),
                found: Err(api_error("the target cannot be checked", &error)),
            });
            checks.insert(key, check);
        }
        for ((namespace, name), outcome) in writing.ended() {
            if let Err(error) = outcome {
                tracing::warn!("target {namespace}/{name}: {error:#}");
            }
        }
        checks.retain(|key, _| context.cache.targets.get(key).is_some());
        let mut backups = backups_by_target(context);
        for (key, target) in context.cache.targets.all() {
            let check = checks.get(&key);
            let of = identity(metadata(&target));
            if is_stale(check, &of) {
                checking.start(&key, examine(Arc::clone(context), Arc::clone(&target)));
            }
            if let Ok(parsed) = &*target {
                let found = check
                    .filter(|check| check.of == of)
                    .map(|check| &check.found);
                let backups = backups.remove(&key).unwrap_or_default();
                let decision = decide::decide(parsed, found, &backups, Timestamp::now());
                if Some(&decision.status) != parsed.status.as_ref() || !decision.expired.is_empty()
                {
                    writing.start(
                        &key,
                        carry_out(Arc::clone(context), parsed.clone(), decision),
                    );
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
        if checking.is_empty() && writing.is_empty() {
            changes.next_or(Duration::from_secs(1)).await;
        }
    }
}

fn backups_by_target(context: &Context) -> HashMap<Key, Vec<Arc<Operation>>> {
    let mut backups: HashMap<_, Vec<_>> = HashMap::new();
    for operation in context.cache.operations() {
        if operation.task.kind() == OperationKind::Backup {
            let key = (operation.namespace().into(), operation.task.target().into());
            backups.entry(key).or_default().push(operation);
        }
    }
    backups
}

async fn examine(context: Arc<Context>, target: Arc<Target>) -> Result<Check> {
    let found = match &*target {
        Ok(target) => discover(&context, target).await?,
        Err((metadata, error)) => {
            let mut conditions = Vec::new();
            let created = metadata.creation_timestamp.as_ref();
            // With a time that stays, writing this again changes nothing.
            let since = created.map_or_else(Timestamp::now, |time| time.0);
            set_condition(&mut conditions, "Ready", false, "BadTarget", error, since);
            let status = json!({"conditions": conditions, "nextRun": null});
            write(&context, metadata, status).await?;
            Ok(Vec::new())
        }
    };
    Ok(Check {
        of: identity(metadata(&target)),
        at: Instant::now(),
        found,
    })
}

async fn carry_out(context: Arc<Context>, target: BackupTarget, decision: Decision) -> Result<()> {
    let namespace = target.namespace().unwrap_or_default();
    let api = Api::<Backup>::namespaced(context.client.clone(), &namespace);
    if let Some(name) = &decision.start {
        let spec = BackupSpec {
            target: target.name_any(),
            ..BackupSpec::default()
        };
        let mut backup = Backup::new(name, spec);
        backup
            .labels_mut()
            .insert(decide::SCHEDULED_LABEL.into(), "true".into());
        // Its name comes from the run's time, so a retry finds it there.
        if let Err(error) = unless(&[409], api.create(&PostParams::default(), &backup).await) {
            let problem = api_error("the scheduled Backup cannot be created", &error);
            let mut status = target.status.clone().unwrap_or_default();
            decide::note_ready(&mut status, &Err(problem), Timestamp::now());
            write(&context, &target.metadata, json!(status)).await?;
            tokio::time::sleep(CHECK_UNREADY_EVERY).await;
            return Err(error);
        }
    }
    if Some(&decision.status) != target.status.as_ref() {
        // The history goes only after the status has taken over what it knew.
        return write(&context, &target.metadata, json!(decision.status)).await;
    }
    for name in &decision.expired {
        unless(&[404], api.delete(name, &DeleteParams::default()).await)?;
    }
    Ok(())
}

fn api_error(what: &str, error: &anyhow::Error) -> Problem {
    Problem::error(
        "ApiError",
        format!("{what}: {error}"),
        "this is tried again",
    )
}

/// The plan that a backup of the target would have now, before any orders for snapshots.
pub async fn backup_plan(
    context: &Context,
    target: &BackupTarget,
) -> Result<Result<Plan, Problem>> {
    Ok(survey(&context.client, target).await?.and_then(|survey| {
        Plan::new(
            target,
            survey.discover(target).map_err(report::as_one)?,
            Task::Backup(BackupSpec::default()),
        )
    }))
}

async fn discover(context: &Context, target: &BackupTarget) -> Result<Found> {
    let plan = match backup_plan(context, target).await? {
        Ok(plan) => snapshots::plan::complete(context, target, plan).await?,
        Err(problem) => Err(problem),
    };
    Ok(plan.map(|plan| {
        plan.target
            .volumes
            .iter()
            .map(|volume| VolumeStatus::from(&volume.record()))
            .collect()
    }))
}

/// A conflict means that the cache is behind; the next pass has the newer version.
async fn write(context: &Context, read: &ObjectMeta, status: Value) -> Result<()> {
    let (namespace, name) = &cache::key(read);
    let api = Api::<DynamicObject>::namespaced_with(
        context.client.clone(),
        namespace,
        &ApiResource::erase::<BackupTarget>(&()),
    );
    let patch = Patch::Merge(
        json!({"metadata": {"resourceVersion": read.resource_version}, "status": status}),
    );
    unless(
        &[404, 409],
        api.patch_status(name, &PatchParams::default(), &patch)
            .await,
    )
}

fn is_stale(check: Option<&Check>, of: &Identity) -> bool {
    check.is_none_or(|check| {
        check.of != *of
            || check.at.elapsed()
                > if check.found.is_ok() {
                    CHECK_READY_EVERY
                } else {
                    CHECK_UNREADY_EVERY
                }
    })
}

fn metadata(target: &Target) -> &ObjectMeta {
    match target {
        Ok(target) => &target.metadata,
        Err((metadata, _)) => metadata,
    }
}

fn identity(metadata: &ObjectMeta) -> Identity {
    (metadata.uid.clone(), metadata.generation)
}
