//! Takes the mark off pods that no lease holds, as after a lease was removed by force, and off
//! workers that have ended, so that they do not pile up while a recovery is retried.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::runtime::controller::Action;
use kube::{Api, ResourceExt};
use savepoint_cluster::{OPERATION_LABEL, ServerLease, pods};

use crate::context::Context;
use crate::controller::{self, Reconciler};
use crate::marks;
use crate::throttle::Throttle;

/// A pod does not change when its lease goes, so it is looked at again and again.
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(1);

struct Reaper {
    context: Arc<Context>,
    throttle: Throttle,
}

pub async fn run(context: &Arc<Context>) {
    let reaper = Reaper {
        context: Arc::clone(context),
        throttle: Throttle::default(),
    };
    controller::run(&context.cache.pods, reaper).await
}

impl Reconciler for Reaper {
    type Object = Pod;
    const DOING: &str = "unmarking of pod";
    /// Lets the lease's own task go first. It reads how a worker ended, and then unmarks it itself.
    const DEBOUNCE: Duration = Duration::from_secs(2);

    async fn reconcile(&self, pod: &Pod) -> Result<Action> {
        let leases = &self.context.cache.leases;
        if leases.matching(|lease| needs_mark(pod, lease)).is_empty() {
            self.throttle.run(|| reap(&self.context, pod)).await?;
        }
        Ok(Action::requeue(LOOK_AGAIN_AFTER))
    }
}

fn needs_mark(pod: &Pod, lease: &ServerLease) -> bool {
    lease.spec.holder.as_ref().is_some_and(|holder| {
        let is_spent_worker = pods::is_worker(pod, holder)
            && pods::is_spent(pod)
            && pod.metadata.deletion_timestamp.is_some();
        pod.labels().get(OPERATION_LABEL) == Some(&holder.operation.uid) && !is_spent_worker
    })
}

async fn reap(context: &Context, pod: &Pod) -> Result<()> {
    let namespace = &pod.namespace().unwrap_or_default();
    // The cache may not show the lease yet. A lease is written before its pods are marked, so an
    // uncached list does.
    let leases = Api::<ServerLease>::namespaced(context.client.clone(), namespace)
        .list(&ListParams::default())
        .await?;
    if leases.iter().any(|lease| needs_mark(pod, lease)) {
        return Ok(());
    }
    marks::unmark(&Api::namespaced(context.client.clone(), namespace), pod).await
}
