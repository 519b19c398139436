//! What the operator and the worker share in a cluster.
//!
//! - `target` (with `csi_spec`, `worker_spec`, `target_status`), `policy`, `task`, `status`, `lease`, `reading`:
//!   the custom resources. `crds` generates their definitions. `conditions`, `digest`, `labels` and `quantity` serve them all.
//! - `checkup`: the orders and the record of the Job that tries a new target.
//! - `operation`: one view of the three kinds of `task`.
//! - `discovery`: from a workload and a target to volumes. `stored`: what a point keeps of the target. Pure.
//! - `plan`: a worker's orders, and `placement`, where and as whom it runs. Pure.
//! - `lifecycle`: what to do next with a held lease. Pure, and the model checker drives it.
//! - `standing`: the part of a status that tells of suspect points.
//! - `drill`: the orders for a drill, and the pod in which it boots the game. Pure.
//! - `once`: what a lease remembers of restores and wipes that are to run only once. Pure.
//! - `snapshots`: the rules and resources of CSI snapshots.
//! - `health`: what the resources tell of each target, for metrics and `savepoint status`. Pure.
//! - `pods`: pure facts about pods.
//! - `survey`, `fence`, `api`: the thin layer that reads and writes the API server.

mod api;
mod checkup;
mod conditions;
#[cfg(test)]
mod crds;
mod csi_spec;
mod digest;
mod discovery;
pub mod drill;
pub mod fence;
mod health;
mod labels;
mod lease;
pub mod lifecycle;
pub mod once;
mod operation;
mod placement;
mod plan;
pub mod pods;
pub mod policy;
mod quantity;
pub mod reading;
pub mod snapshots;
mod standing;
mod status;
mod stored;
mod survey;
mod target;
mod target_status;
mod task;
mod worker_spec;

pub use api::{Error, Result, is_status};
pub use checkup::{Checkup, CheckupOrders, ServerUser};
pub use conditions::set_condition;
pub use digest::digest;
pub use discovery::{Discovered, Mount, Survey, Workload, has_claims};
pub use health::Activity;
pub use labels::{CANCEL_ANNOTATION, FINALIZER, JOIN_LABEL, OPERATION_LABEL, START_LABEL};
pub use lease::{
    Debt, DebtKind, Holder, LeaseState, PodRef, Preparation, SecondStage, ServerLease,
    ServerLeaseSpec, Worker,
};
pub use operation::{Operation, OperationRef};
pub use plan::Plan;
pub use policy::BackupPolicy;
pub use quantity::amount;
pub use reading::Reading;
pub use standing::{ACCEPT_ANNOTATION, Acceptance, LastPoint, Standing, SuspectPoint};
pub use status::{OperationStatus, Outcome, Phase, VolumeStatus};
pub use survey::{survey, survey_among, workload_api};
pub use target::{BackupTarget, BackupTargetSpec, WorkloadKind, WorkloadRef, is_object_name};
pub use target_status::{Destination, TargetStatus};
pub use task::{Backup, BackupSpec, OperationKind, Restore, RestoreSpec, Task, Wipe, WipeSpec};

/// The name that version 0.1 has for [`LeaseState`].
pub use lease::LeaseState as LeasePhase;

/// The names that version 0.1 has for what is in [`lifecycle`].
pub mod step {
    pub use crate::lifecycle::{
        Fence, Move as Step, Seen, SeenJob as Job, UNFINISHED, WORKER_LOST, Waiting, next,
    };
}
