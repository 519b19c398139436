//! Takes the pin off pods that no lease holds, as after a lease was removed by force, and off
//! workers that have ended, so that they do not pile up while a recovery is retried.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use savepoint_cluster::{OPERATION_LABEL, ServerLease, pods};

use crate::tasks::Tasks;
use crate::{Context, guards};

pub async fn run(context: &Arc<Context>) {
    let mut tasks = Tasks::new();
    loop {
        tokio::time::sleep(Duration::from_secs(3)).await;
        for ((namespace, name), outcome) in tasks.ended() {
            if let Err(error) = outcome {
                tracing::debug!("cannot unpin pod {namespace}/{name}: {error:#}");
            }
        }
        let leases = context.cache.leases.all();
        for (key, pod) in context.cache.pods.all() {
            if !leases.iter().any(|(_, lease)| needs_pin(&pod, lease)) {
                tasks.start(&key, reap(Arc::clone(context), pod));
            }
        }
    }
}

fn needs_pin(pod: &Pod, lease: &ServerLease) -> bool {
    lease.spec.holder.as_ref().is_some_and(|holder| {
        let is_spent_worker = pods::is_worker(pod, holder)
            && pods::is_spent(pod)
            && pod.metadata.deletion_timestamp.is_some();
        pod.labels().get(OPERATION_LABEL) == Some(&holder.operation.uid) && !is_spent_worker
    })
}

async fn reap(context: Arc<Context>, pod: Arc<Pod>) -> Result<()> {
    let namespace = &pod.namespace().unwrap_or_default();
    // A pin comes after its lease, so a list that is read now cannot be too early for it.
    let leases = Api::<ServerLease>::namespaced(context.client.clone(), namespace)
        .list(&ListParams::default())
        .await?;
    if leases.iter().any(|lease| needs_pin(&pod, lease)) {
        return Ok(());
    }
    guards::unpin(&Api::namespaced(context.client.clone(), namespace), &pod).await
}
