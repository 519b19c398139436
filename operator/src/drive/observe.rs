//! Reads, uncached, what `lifecycle::next` needs to know in the lease's present state.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use savepoint_cluster::lifecycle::Fence;
use savepoint_cluster::{LeaseState, ServerLease, fence, pods, workload_api};

use super::observation::Observation;
use super::{abort, give_way, workers};
use crate::clock::since;
use crate::held::Held;

pub async fn observe(held: &Held<'_>) -> Result<Observation> {
    let (holder, spec) = (held.holder, &held.lease.spec);
    let mut found = Observation::default();
    let namespace = Api::<Namespace>::all(held.context.client.clone())
        .get_metadata(held.namespace)
        .await?;
    found.seen.namespace_is_ending = namespace.metadata.deletion_timestamp.is_some();
    found.seen.is_broken = held.lease.is_broken();
    // Five seconds, doubling up to five minutes.
    let backoff = Duration::from_secs((5 << holder.attempt.saturating_sub(1).min(6)).min(300));
    found.seen.retry_is_due = holder.attempt == 0 || since(spec.changed_at) > backoff;
    match holder.phase {
        LeaseState::Claiming => found.seen.has_rival = has_rival(held).await?,
        LeaseState::Fencing | LeaseState::Releasing => {
            (found.seen.fence, found.trouble) = fence::probe(&held.api(), holder).await?;
            // Before the fence is proved, a pod could still come or go right after we have looked.
            if holder.phase == LeaseState::Fencing && found.seen.fence != Fence::Down {
                found.seen.is_as_prepared = is_as_prepared(held).await?;
            }
        }
        LeaseState::Working | LeaseState::Recovering | LeaseState::Ending => {
            workers::observe(held, &mut found).await?
        }
    }
    // A worker reports before it ends. So the operation is read last, to have the result of any
    // worker that was seen to have ended.
    found.operation = holder
        .operation
        .get(&held.context.client, held.namespace)
        .await?;
    found.seen.result = found
        .operation
        .as_ref()
        .and_then(|operation| operation.status.result.clone());
    found.seen.abort = match abort::check(held, &found) {
        None => give_way::check(held, &found).await?,
        other => other,
    };
    Ok(found)
}

async fn has_rival(held: &Held<'_>) -> Result<bool> {
    let leases = held
        .api::<ServerLease>()
        .list(&ListParams::default())
        .await?;
    let mut others = leases
        .iter()
        .filter(|lease| lease.name_any() != held.lease.name_any())
        .filter_map(|lease| lease.spec.holder.as_ref());
    Ok(others.any(|other| {
        other
            .claims
            .iter()
            .any(|claim| held.holder.claims.contains(claim))
    }))
}

async fn is_as_prepared(held: &Held<'_>) -> Result<bool> {
    let prepared = &held.holder.preparation;
    if let Some(prepared_pod) = &prepared.pod {
        let pod = held.api::<Pod>().get_opt(&prepared_pod.name).await?;
        return Ok(pod.is_some_and(|pod| {
            pod.uid().as_ref() == Some(&prepared_pod.uid)
                && pod.metadata.deletion_timestamp.is_none()
        }));
    }
    // No pod ran when the lease was taken. One may have come before the fence went up, unless the
    // workload was asleep and has not changed since.
    let wanted = &held.lease.spec.workload;
    let workload = workload_api(&held.context.client, held.namespace, wanted.kind)
        .get_opt(&wanted.name)
        .await?;
    let Some(workload) = workload else {
        return Ok(true);
    };
    if prepared.asleep && workload.metadata.generation == Some(prepared.workload_generation) {
        return Ok(true);
    }
    let all = held.api::<Pod>().list(&ListParams::default()).await?;
    Ok(!pods::users(&all.items, held.holder).any(|pod| pods::is_of(pod, &workload.metadata)))
}
