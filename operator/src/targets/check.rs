//! Finds out now and then whether each target could be backed up, and which volumes it has.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::error_boundary::InvalidObject;
use kube::runtime::controller::Action;
use savepoint_cluster::{
    BackupSpec, BackupTarget, Plan, Survey, Task, VolumeStatus, pods, set_condition, survey_among,
};
use savepoint_manifest::Problem;
use serde_json::json;

use super::decide::{Discovery, Found};
use super::write::{api_error, write};
use crate::cache::Target;
use crate::context::Context;
use crate::controller::Reconciler;
use crate::table::{Key, Wake, key};
use crate::throttle::Throttle;
use crate::{problems, snapshots};

const CHECK_READY_EVERY: Duration = Duration::from_secs(120);
const CHECK_UNREADY_EVERY: Duration = Duration::from_secs(5);

/// One check. It holds only for this object and this generation of its spec.
#[derive(Clone)]
pub struct Check {
    uid: Option<String>,
    generation: Option<i64>,
    /// Another state of the workload brings the next check forward.
    workload: Option<WorkloadState>,
    repeat_at: Instant,
    pub found: Found,
}

#[derive(Clone, PartialEq)]
struct WorkloadState {
    uid: Option<String>,
    generation: Option<i64>,
    has_pod: bool,
    is_ready: bool,
}

/// Each target's last check.
#[derive(Default)]
pub struct Checks(Mutex<HashMap<Key, Check>>);

impl Checks {
    pub fn of(&self, target: &ObjectMeta) -> Option<Check> {
        let check = self.all().get(&key(target)).cloned();
        check.filter(|check| check.uid == target.uid && check.generation == target.generation)
    }

    fn all(&self) -> MutexGuard<'_, HashMap<Key, Check>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Checker {
    pub context: Arc<Context>,
    pub checks: Arc<Checks>,
    pub throttle: Throttle,
}

impl Reconciler for Checker {
    type Object = Target;
    const DOING: &str = "check of target";

    async fn reconcile(&self, target: &Target) -> Result<Action> {
        let (metadata, targets) = (target.meta(), &self.context.cache.targets);
        let workload = (target.0.as_ref().ok()).and_then(|it| self.context.cache.workload_of(it));
        let workload = workload.map(|row| WorkloadState {
            uid: row.metadata.uid.clone(),
            generation: row.metadata.generation,
            has_pod: row.has_pod,
            is_ready: row.is_ready,
        });
        let last = self
            .checks
            .of(metadata)
            .filter(|last| last.workload == workload);
        let left = last.and_then(|last| last.repeat_at.checked_duration_since(Instant::now()));
        if let Some(left) = left {
            return Ok(Action::requeue(left));
        }
        let found = self.throttle.run(|| examine(&self.context, target)).await;
        let found =
            found.unwrap_or_else(|error| Err(api_error("the target cannot be checked", &error)));
        let lasts = match found {
            Ok(_) => CHECK_READY_EVERY,
            Err(_) => CHECK_UNREADY_EVERY,
        };
        let check = Check {
            uid: metadata.uid.clone(),
            generation: metadata.generation,
            workload,
            repeat_at: Instant::now() + lasts,
            found,
        };
        let mut checks = self.checks.all();
        if checks.len() > 2 * targets.store().len() {
            checks.retain(|key, _| targets.get(key).is_some());
        }
        checks.insert(key(metadata), check);
        targets.wake(Wake::One(key(metadata)));
        Ok(Action::requeue(lasts))
    }
}

async fn examine(context: &Context, target: &Target) -> Result<Found> {
    match &target.0 {
        Ok(target) => discover(context, target).await,
        Err(invalid) => report_invalid(context, invalid)
            .await
            .map(|()| Ok(Discovery::default())),
    }
}

/// A target that cannot be parsed has no schedule to keep, so this is all of its status.
async fn report_invalid(context: &Context, target: &InvalidObject) -> Result<()> {
    let created = target.metadata.creation_timestamp.as_ref();
    // The condition is dated by the target's creation, so that writing it again changes nothing.
    let since = created.map_or_else(Timestamp::now, |time| time.0);
    let mut conditions = Vec::new();
    set_condition(
        &mut conditions,
        "Ready",
        false,
        "BadTarget",
        &target.error,
        since,
    );
    let status = json!({"conditions": conditions, "nextRun": null});
    write(context, &target.metadata, status).await
}

async fn discover(context: &Context, target: &BackupTarget) -> Result<Found> {
    let survey = survey_among(&context.client, target, context.cache.claims_beside(target)).await?;
    let is_asleep = survey.iter().any(|survey| survey.workload.is_asleep());
    let is_up = (survey.iter()).any(|survey| survey.live_pods().into_iter().any(pods::is_ready));
    let planned = survey.and_then(|survey| Ok((plan_from(&survey, target)?, survey)));
    let user = planned
        .iter()
        .find_map(|(plan, survey)| survey.user_of(&plan.container));
    let plan = match planned {
        Ok((plan, _)) => snapshots::plan::complete(context, target, plan).await?,
        Err(problem) => Err(problem),
    };
    Ok(plan.map(|plan| {
        let volumes = plan.target.volumes.iter();
        let volumes = volumes.map(|volume| VolumeStatus::from(&volume.record()));
        Discovery {
            volumes: volumes.collect(),
            is_asleep,
            is_up,
            user,
            can_check_up: false,
            images: plan.target.versions.images.clone(),
        }
    }))
}

/// The plan that a backup of the target would have now, before any orders for snapshots.
pub fn plan_from(survey: &Survey, target: &BackupTarget) -> Result<Plan, Problem> {
    let found = survey.discover(target).map_err(problems::as_one)?;
    Plan::new(target, found, Task::Backup(BackupSpec::default()))
}
