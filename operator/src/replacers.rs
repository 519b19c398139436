//! The restores and wipes that wait for a server. A backup may have to make way for them.

use std::sync::Arc;

use savepoint_cluster::{Operation, OperationKind, OperationRef, Phase, Task};

use crate::cache::Cache;
use crate::table::Key;

pub struct Replacers(Vec<Arc<Operation>>);

impl Replacers {
    /// Those that want this lease and have not begun.
    pub fn of(cache: &Cache, (namespace, lease): &Key) -> Self {
        let wants_lease = |operation: &Operation| {
            let target = cache.target_of(operation);
            let target = target.as_ref().and_then(|target| target.0.as_ref().ok());
            target.is_some_and(|target| target.spec.workload_ref.lease_name() == *lease)
        };
        let mut operations = cache.operations();
        operations.retain(|operation| {
            operation.task.kind() != OperationKind::Backup
                && operation.namespace() == namespace
                && matches!(operation.status.phase, None | Some(Phase::Pending))
                && !operation.is_cancelled()
                && wants_lease(operation)
        });
        Self(operations)
    }

    pub fn first(&self) -> Option<&Arc<Operation>> {
        self.0.first()
    }

    /// Whether one of them restores this backup, or saves no safety point and so counts on it.
    pub fn need(&self, backup: &OperationRef) -> bool {
        self.0.iter().any(|other| {
            other.task.skips_safety_point()
                || named_backup(other).is_some_and(|(_, name)| name == backup.name)
        })
    }
}

/// The Backup whose point this operation is to restore.
pub fn named_backup(operation: &Operation) -> Option<Key> {
    let Task::Restore(restore) = &operation.task else {
        return None;
    };
    Some((operation.namespace().to_owned(), restore.backup.clone()?))
}
