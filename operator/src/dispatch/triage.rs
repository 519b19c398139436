//! Whether an operation can queue, for which lease, and as what.

use std::time::Duration;

use savepoint_cluster::{Operation, OperationKind, Outcome, Phase, Task};

use super::notices::Notice;
use super::queue::Kind;
use crate::cache::Cache;
use crate::replacers::Replacers;
use crate::table::Key;
use crate::{acquire, clock, targets};

/// A target that is applied together with its operation may arrive a little later.
const WAIT_FOR_TARGET: Duration = Duration::from_secs(60);

/// For an operation that is unfinished and has no driver.
pub fn lease_for(cache: &Cache, operation: &Operation) -> Result<Key, Notice> {
    if operation.status.phase == Some(Phase::Running) || operation.is_cancelled() {
        return Err(Notice::EndWithoutLease);
    }
    let (name, target) = (operation.task.target(), cache.target_of(operation));
    let cause = match target.as_ref().map(|target| &target.0) {
        Some(Ok(target)) => match target.check_names() {
            Ok(()) => {
                let lease = target.spec.workload_ref.lease_name();
                return Ok((operation.namespace().to_owned(), lease));
            }
            Err(problem) => Outcome::failed(problem.code, problem.to_string()),
        },
        Some(Err(invalid)) => Outcome::failed(
            "BadTarget",
            format!("the target {name} is not valid: {}", invalid.error),
        ),
        None => Outcome::failed(
            "TargetNotFound",
            format!("there is no BackupTarget {name} in this namespace"),
        ),
    };
    Err(match clock::age(&operation.metadata) > WAIT_FOR_TARGET {
        true => Notice::Failed(cause),
        false => Notice::Waiting {
            reason: cause.reason,
            what: cause.message,
        },
    })
}

pub fn kind_of(cache: &Cache, operation: &Operation, lease: &Key) -> Kind {
    // A server that keeps crashing may need the very restore that is queued behind this backup.
    let waits_in_vain = || {
        operation.status.reason() == Some(acquire::CRASHING)
            && !Replacers::of(cache, lease).need(&operation.reference())
    };
    // Many servers that cannot be filled would otherwise take every slot from the backups.
    let has_failed_to_fill = || {
        let target = cache.target_of(operation);
        let status = target
            .as_ref()
            .and_then(|target| target.0.as_ref().ok()?.status.as_ref());
        matches!(&operation.task, Task::Restore(spec) if spec.if_empty)
            && status.is_some_and(|status| status.stuck_start().is_some())
    };
    match operation.task.kind() {
        OperationKind::Restore if has_failed_to_fill() => Kind::Yielding,
        OperationKind::Backup if targets::is_scheduled(operation) || waits_in_vain() => {
            Kind::Yielding
        }
        OperationKind::Backup => Kind::Backup,
        OperationKind::Wipe => Kind::Wipe,
        OperationKind::Restore => Kind::Restore,
    }
}
