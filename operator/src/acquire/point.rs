//! The point of the Backup that a Restore names.

use anyhow::Result;
use kube::Api;
use savepoint_cluster::{Backup, Operation, Task, is_object_name};
use savepoint_manifest::Problem;

use super::obstacle::Obstacle;
use crate::context::Context;

/// The task, with a Restore's `backup` turned into that Backup's point.
pub async fn with_point(
    context: &Context,
    operation: &Operation,
) -> Result<Result<Task, Obstacle>> {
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
