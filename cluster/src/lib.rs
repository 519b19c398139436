//! What the operator and the mover share in a cluster.
//!
//! - `target`, `operation`, `status`, `lease`: the custom resources. `crds` generates their definitions.
//! - `discovery`: from a workload and a target to volumes, and `plan`, a worker's orders. Pure.
//! - `step`: what to do next with a held lease. Pure, and the model checker drives it.
//! - `standing`: the part of a status that tells of suspect points.
//! - `once`: what a lease remembers of restores and wipes that are to run only once. Pure.
//! - `snapshots`: the rules and resources of CSI snapshots.
//! - `health`: what the resources tell of each target, for metrics and `savepoint status`. Pure.
//! - `pods`: pure facts about pods.
//! - `survey`, `fence`, `api`: the thin layer that reads and writes the API server.

mod api;
#[cfg(test)]
mod crds;
mod discovery;
pub mod fence;
mod health;
mod lease;
pub mod once;
mod operation;
mod plan;
pub mod pods;
pub mod snapshots;
mod standing;
mod status;
pub mod step;
mod survey;
mod target;

pub use api::{Error, Result, is_status};
pub use discovery::{Discovered, Mount, Survey, Workload};
pub use health::Activity;
pub use lease::{
    Debt, DebtKind, Holder, LeasePhase, PodRef, Preparation, SecondStage, ServerLease,
    ServerLeaseSpec, Worker,
};
pub use operation::{
    Backup, BackupSpec, Operation, OperationKind, OperationRef, Restore, RestoreSpec, Task, Wipe,
    WipeSpec,
};
pub use plan::Plan;
pub use standing::{ACCEPT_ANNOTATION, Acceptance, Standing, SuspectPoint};
pub use status::{OperationStatus, Outcome, Phase, VolumeStatus, set_condition};
pub use survey::{survey, workload_api};
pub use target::{
    BackupTarget, BackupTargetSpec, Destination, LastPoint, TargetStatus, WorkloadKind,
    WorkloadRef, is_object_name,
};

/// On a lease while its fence is up. The admission policy selects by it.
const FENCE_LABEL: &str = "savepoint.dev/fence";
/// On the pinned pod and on all that is made for an operation. Its value is the operation's UID.
pub const OPERATION_LABEL: &str = "savepoint.dev/operation";
/// Keeps a held lease, and a pinned or worker pod, visible.
pub const FINALIZER: &str = "savepoint.dev/held";
/// On an operation, with any value: stop it.
const CANCEL_ANNOTATION: &str = "savepoint.dev/cancel";
/// On a lease, with its holder's UID: release it without waiting for workers or debts.
const BREAK_ANNOTATION: &str = "savepoint.dev/break";
