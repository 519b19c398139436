//! Drives one held lease until it is free: observe, decide, act.

use std::time::Duration;

use anyhow::{Result, anyhow};
use jiff::{SignedDuration, Timestamp};
use kube::{Api, ResourceExt};
use savepoint_cluster::step::{self, Step, Waiting};
use savepoint_cluster::{Holder, LeasePhase, OPERATION_LABEL, Plan, ServerLease};

use crate::cache::Key;
use crate::config::crash_if_asked;
use crate::tasks::patiently;
use crate::{Context, act, observe, report};

/// A lease as it was read, with what every step needs of it.
pub struct Held<'a> {
    pub context: &'a Context,
    pub namespace: &'a str,
    pub lease: &'a ServerLease,
    pub holder: &'a Holder,
    pub plan: Plan,
}

impl Held<'_> {
    pub fn api<K: kube::Resource<Scope = k8s_openapi::NamespaceResourceScope, DynamicType = ()>>(
        &self,
    ) -> Api<K> {
        Api::namespaced(self.context.client.clone(), self.namespace)
    }
}

pub async fn run(context: &Context, key: &Key) {
    let mut failures = 0;
    loop {
        let before = fingerprint(context, key);
        let patience = match patiently(step(context, key)).await {
            Ok(None) => return,
            Ok(Some(patience)) => {
                failures = 0;
                patience
            }
            Err(error) => {
                // One conflict with the worker's own write is no news.
                if failures > 0 {
                    tracing::warn!("lease {}/{}: {error:#}", key.0, key.1);
                }
                failures += 1;
                Duration::from_millis(50 << failures.min(7))
            }
        };
        let mut changes = context.cache.subscribe();
        let changed = async {
            while fingerprint(context, key) == before {
                changes.next_or(patience).await;
            }
        };
        let _ = tokio::time::timeout(patience, changed).await;
    }
}

/// Returns how long to wait if nothing changes, or `None` once the lease is free.
async fn step(context: &Context, (namespace, name): &Key) -> Result<Option<Duration>> {
    let Some(lease) = Api::<ServerLease>::namespaced(context.client.clone(), namespace)
        .get_opt(name)
        .await?
    else {
        return Ok(None);
    };
    let Some(holder) = &lease.spec.holder else {
        return Ok(None);
    };
    let (plan, flaw) = match serde_json::from_str(&holder.plan) {
        Ok(plan) => (plan, None),
        Err(flaw) => {
            let blank =
                Plan::blank().map_err(|problems| anyhow!("{}", report::as_one(problems)))?;
            (blank, Some(flaw))
        }
    };
    let held = Held {
        context,
        namespace,
        lease: &lease,
        holder,
        plan,
    };
    let observation = observe::observe(&held).await?;
    // Giving a lease up starts no worker, so it is the one thing that needs no plan.
    let is_given_up = observation.seen.is_broken || observation.seen.namespace_is_ending;
    if let Some(flaw) = flaw.filter(|_| !is_given_up && holder.phase != LeasePhase::Releasing) {
        let what = format!(
            "an administrator: the plan in the lease {name} cannot be read ({flaw}); run the version of Savepoint that wrote it, or break the lease"
        );
        if let Some(operation) = observation
            .operation
            .filter(|now| !now.status.is_finished())
        {
            report::held_up(context, &operation, holder, Some(what.clone())).await?;
        }
        return Err(anyhow!("it waits for {what}"));
    }
    let step = step::next(holder, &observation.seen);
    let patience = match step {
        // No event tells when the admission policy has caught up.
        Step::Wait(Waiting::Fence | Waiting::FenceToLift) => Some(Duration::from_millis(100)),
        Step::Wait(_) => Some(Duration::from_secs(2)),
        Step::Free | Step::GiveBack => None,
        _ => Some(Duration::ZERO),
    };
    let writes = !matches!(step, Step::Wait(_));
    act::act(&held, &observation, step).await?;
    if writes {
        crash_if_asked();
    }
    Ok(patience)
}

/// Changes when the watches have news for this lease.
fn fingerprint(context: &Context, key: &Key) -> Vec<Option<String>> {
    let Some(lease) = context.cache.leases.get(key) else {
        return Vec::new();
    };
    let uid = lease
        .spec
        .holder
        .as_ref()
        .map(|holder| &holder.operation.uid);
    let pods = context
        .cache
        .pods
        .all()
        .into_iter()
        .filter(|(_, pod)| pod.labels().get(OPERATION_LABEL) == uid);
    pods.map(|(_, pod)| pod.resource_version())
        .chain([lease.resource_version()])
        .collect()
}

/// Whether a lease is long past its work and still cannot be freed.
pub fn is_stuck(lease: &ServerLease, now: Timestamp) -> bool {
    let is_old = lease
        .spec
        .changed_at
        .is_some_and(|since| now.duration_since(since) > SignedDuration::from_mins(2));
    let is_past_work = |holder: &Holder| {
        matches!(
            holder.phase,
            LeasePhase::Ending | LeasePhase::Recovering | LeasePhase::Releasing
        )
    };
    lease
        .spec
        .holder
        .as_ref()
        .is_some_and(|holder| holder.attempt > 1 || (is_past_work(holder) && is_old))
}
