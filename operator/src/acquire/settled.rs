//! Whether a server is in a steady state, so that an operation can begin on it. Pure.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use savepoint_cluster::{Survey, Task, pods};

use super::obstacle::Obstacle;

/// After a release, the workload's controller has this long to create the pod that it was denied.
const WAIT_FOR_POD: SignedDuration = SignedDuration::from_secs(10);
/// A pod that is older and still not ready is backed up as it is.
const WAIT_FOR_READY: SignedDuration = SignedDuration::from_mins(3);

/// `Err` names a change of the server that is under way. `freed` is when its lease was last freed.
pub fn check(
    survey: &Survey,
    task: &Task,
    freed: Timestamp,
    now: Timestamp,
) -> Result<(), Obstacle> {
    let is_young = |pod: &Pod| {
        pod.creation_timestamp()
            .is_some_and(|created| now.duration_since(created.0) < WAIT_FOR_READY)
    };
    Err(Obstacle::Wait(match survey.live_pods().as_slice() {
        [] if survey.workload.replicas() > 0 && now.duration_since(freed) < WAIT_FOR_POD => {
            "the server's pod to be created".into()
        }
        [pod] if pod.metadata.deletion_timestamp.is_some() => {
            format!("pod {} to end", pod.name_any())
        }
        // A game that is still loading would not answer its hooks.
        [pod] if matches!(task, Task::Backup(_)) && !pods::is_ready(pod) && is_young(pod) => {
            if pods::is_crashing(pod) {
                return Err(Obstacle::Crashing(pod.name_any()));
            }
            format!("pod {} to be ready", pod.name_any())
        }
        [] | [_] => return Ok(()),
        _ => "the workload's rollout to end".into(),
    }))
}
