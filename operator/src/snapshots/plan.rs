//! Adds the orders for snapshots to a plan, or says what is missing for them.

use anyhow::Result;
use jiff::Timestamp;
use kube::{Client, ResourceExt};
use savepoint_cluster::snapshots::{
    History, Method, Orders, Owner, Past, SnapshotPoint, storage, verify,
};
use savepoint_cluster::{BackupTarget, Plan, RestoreSpec, Task, is_status};
use savepoint_manifest::{Problem, SnapshotRecord, Strategy, duration};

use super::points;
use crate::{Context, report};

/// The inner error is one that only the user can mend.
pub async fn complete(
    context: &Context,
    target: &BackupTarget,
    mut plan: Plan,
) -> Result<Result<Plan, Problem>> {
    let is_by_snapshots = match target.spec.strategy {
        Strategy::Restic => false,
        Strategy::Csi => true,
        // Its points are ordinary ones.
        Strategy::CsiRestic => matches!(plan.task, Task::Backup(_)),
    };
    if is_by_snapshots {
        match split(orders(context, target, &plan).await)? {
            Ok(orders) => plan.snapshots = Some(orders),
            Err(problem) => return Ok(Err(problem)),
        }
    }
    Ok(Ok(plan))
}

pub(super) enum Failure {
    Problem(Problem),
    Api(kube::Error),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

impl From<savepoint_cluster::Error> for Failure {
    fn from(error: savepoint_cluster::Error) -> Self {
        Self::Api(*error.cause)
    }
}

/// Tells what is worth trying again from what the user must mend.
pub(super) fn split<T>(outcome: Result<T, Failure>) -> Result<Result<T, Problem>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failure::Problem(problem)) => Ok(Err(problem)),
        Err(Failure::Api(error)) if is_status(&error, &[403]) => Ok(Err(Problem::error(
            "SnapshotsNotAllowed",
            "Savepoint has no right to use snapshots here",
            "set the chart's `snapshots` to true",
        ))),
        Err(Failure::Api(error)) => {
            Err(anyhow::Error::new(error).context("cannot look at the snapshots"))
        }
    }
}

async fn orders(context: &Context, target: &BackupTarget, plan: &Plan) -> Result<Orders, Failure> {
    let (client, owner) = (
        &context.client,
        points::owner(context, target, Some(&plan.target)),
    );
    let (spec, strategy) = (&target.spec.csi, target.spec.strategy);
    let namespace = target.namespace().unwrap_or_default();
    let (takes_snapshots, low_space) = match &plan.task {
        Task::Backup(_) => (true, false),
        Task::Restore(task) => (!task.no_safety_point, task.low_space),
        Task::Wipe(task) => (!task.no_safety_point, task.low_space),
    };
    if low_space {
        let message = "lowSpace cannot be used with the strategy csi";
        let remedy = "expand the claim, or restore into newClaims";
        return Err(Problem::error("Refused", message, remedy).into());
    }
    let mut orders = Orders {
        strategy,
        method: None,
        source: None,
        clone_storage_class: spec.clone_storage_class.clone(),
        ready_timeout: duration(spec.ready_timeout.as_deref().unwrap_or("1h"))?,
        delete_with_backup: spec.delete_with_backup && matches!(plan.task, Task::Backup(_)),
        counts_files: false,
        past: Past::default(),
        warnings: Vec::new(),
    };
    if takes_snapshots {
        let storage = storage::read(client, &namespace, &plan.claims()).await?;
        orders.method = Some(Method::choose(strategy, spec, &storage)?);
    }
    if strategy == Strategy::Csi && matches!(plan.task, Task::Backup(_)) {
        orders.counts_files =
            spec.count_files != Some(false) && orders.method.iter().all(Method::lets_worker_mount);
        orders.past = points::past(client, &namespace, &owner, plan).await?;
    }
    if let Task::Restore(restore) = &plan.task {
        let (point, warnings) = find_point(client, &namespace, &owner, restore).await?;
        orders.warnings = warnings;
        let (cloned, class) = (
            plan.cloned(&point.manifest),
            spec.clone_storage_class.as_deref(),
        );
        check_clonable(client, &namespace, &cloned, class).await?;
        orders.source = Some(point.text);
    }
    Ok(orders)
}

/// Also returns what to warn of.
pub(super) async fn find_point(
    client: &Client,
    namespace: &str,
    owner: &Owner,
    restore: &RestoreSpec,
) -> Result<(SnapshotPoint, Vec<String>), Failure> {
    if !restore.map.is_empty() {
        let message = "`map` is for legacy snapshots in a repository";
        return Err(Problem::error("Refused", message, "remove it").into());
    }
    let records = storage::records(client, namespace).await?;
    let wanted = restore.point.as_deref().unwrap_or_default();
    let history = History::new(&records, owner);
    let found = history.resolve(wanted, Timestamp::now())?;
    let point = found.point.clone();
    let flaws = point.manifest.check().into_iter().filter(Problem::is_error);
    let flaws = flaws.map(|flaw| Problem {
        code: "Refused",
        ..flaw
    });
    refuse(flaws.collect())?;
    Ok((
        point,
        found.warning().into_iter().chain(owner.rivals()).collect(),
    ))
}

pub(super) async fn check_clonable(
    client: &Client,
    namespace: &str,
    volumes: &[(&str, &SnapshotRecord)],
    class: Option<&str>,
) -> Result<(), Failure> {
    refuse(verify(client, namespace, volumes).await?)?;
    Ok(refuse(
        storage::check_clone_classes(client, volumes, class).await?,
    )?)
}

fn refuse(problems: Vec<Problem>) -> Result<(), Problem> {
    match problems.is_empty() {
        true => Ok(()),
        false => Err(report::as_one(problems)),
    }
}
