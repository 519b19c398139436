//! Keeps a BackupTarget for each workload that a BackupPolicy selects.
//!
//! `assign` gives each workload to a `rule`. A `pass` works out the writes from the marks of what was
//! `made`, and a `tally` each policy's status. Policies compete for workloads, so this is one loop over all of them.

mod assign;
mod made;
mod pass;
mod rule;
mod tally;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use savepoint_cluster::policy::PolicyStatus;
use savepoint_cluster::{BackupPolicy, BackupTarget, is_status};
use serde_json::json;

use crate::api::{patiently, unless};
use crate::context::Context;
use crate::table::{Key, key};
use pass::{Change, World};

/// Makes one pass serve a burst of changes, and lets the cache show the last pass's writes.
const BETWEEN_PASSES: Duration = Duration::from_millis(500);
/// Rights and refusals change without an event.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);
const TRUST_RIGHTS_FOR: Duration = Duration::from_secs(60);
const WAIT_AFTER_REFUSAL: Duration = Duration::from_secs(30);
const WRITES_AT_ONCE: usize = 4;

struct Keeper<'a> {
    context: &'a Context,
    /// By namespace: whether Savepoint may work there, and when that was asked.
    bound: HashMap<String, (bool, Instant)>,
    refused: HashMap<Key, (String, Instant)>,
}

pub async fn run(context: &Arc<Context>) {
    let mut keeper = Keeper {
        context,
        bound: HashMap::new(),
        refused: HashMap::new(),
    };
    let mut changes = context.cache.subscribe();
    loop {
        if context.cache.policies.is_ready() && !context.cache.policies.store().is_empty() {
            keeper.pass().await;
        }
        tokio::time::sleep(BETWEEN_PASSES).await;
        changes.next_or(ASK_AGAIN_AFTER).await;
    }
}

impl Keeper<'_> {
    async fn pass(&mut self) {
        let (context, policies) = (self.context, self.context.cache.policies.all());
        self.refused
            .retain(|_, (_, at)| at.elapsed() < WAIT_AFTER_REFUSAL);
        let namespaces = context.cache.namespaces.all().into_iter();
        let assignment = assign::assign(&World {
            policies: &policies,
            workloads: &context.cache.workloads(),
            targets: &context.cache.targets.all(),
            namespaces: &namespaces
                .map(|it| (it.name_any(), it.labels().clone()))
                .collect(),
            bound: &(self.bound.iter())
                .map(|(name, (is, _))| (name.clone(), *is))
                .collect(),
            refused: &(self.refused.iter())
                .map(|(key, (why, _))| (key.clone(), why.clone()))
                .collect(),
        });
        let carried_out = stream::iter(assignment.changes).map(|change| carry_out(context, change));
        let outcomes: Vec<_> = carried_out.buffer_unordered(WRITES_AT_ONCE).collect().await;
        for (place, outcome) in outcomes {
            if let Err(error) = outcome {
                tracing::warn!("target {}/{} of a policy: {error:#}", place.0, place.1);
                self.refused
                    .insert(place, (error.to_string(), Instant::now()));
            }
        }
        for (policy, status) in policies.iter().zip(assignment.statuses) {
            if let Err(error) = patiently(write_status(context, policy, status)).await {
                tracing::warn!("policy {}: {error:#}", policy.name_any());
            }
        }
        self.bound
            .retain(|name, _| assignment.namespaces.contains(name));
        for namespace in assignment.namespaces {
            self.ask_for_rights(namespace).await;
        }
    }

    /// The operator may read Jobs only where it may work, and a read leaves no trace.
    async fn ask_for_rights(&mut self, namespace: String) {
        let known = self.bound.get(&namespace).copied();
        let lasts = |is_bound| {
            if is_bound {
                TRUST_RIGHTS_FOR
            } else {
                ASK_AGAIN_AFTER
            }
        };
        if known.is_some_and(|(is_bound, at)| at.elapsed() < lasts(is_bound)) {
            return;
        }
        let jobs = Api::<Job>::namespaced(self.context.client.clone(), &namespace);
        let is_bound = match patiently(async { Ok(jobs.get_opt("savepoint").await) }).await {
            Ok(Ok(_)) => true,
            Ok(Err(error)) if is_status(&error, &[403]) => false,
            _ => return,
        };
        self.bound.insert(namespace, (is_bound, Instant::now()));
        if known.is_none_or(|(was_bound, _)| was_bound != is_bound) {
            self.context.cache.touch();
        }
    }
}

/// Each write holds only for the version that was read. A conflict brings another pass with it.
async fn carry_out(context: &Context, change: Change) -> (Key, Result<()>) {
    let place = key(match &change {
        Change::Write(target) => &target.metadata,
        Change::Disown(metadata) | Change::Delete(metadata) => metadata,
    });
    let (api, name) = (
        Api::<BackupTarget>::namespaced(context.client.clone(), &place.0),
        &place.1,
    );
    let as_policy = PostParams {
        field_manager: Some(made::MANAGER.into()),
        ..PostParams::default()
    };
    let write = async {
        let outcome = match &change {
            Change::Write(target) if target.resource_version().is_some() => {
                api.replace(name, &as_policy, target).await.map(drop)
            }
            Change::Write(target) => api.create(&as_policy, target).await.map(drop),
            Change::Disown(target) => {
                let patch = Patch::Merge(made::unmarking(target));
                api.patch_metadata(name, &PatchParams::default(), &patch)
                    .await
                    .map(drop)
            }
            Change::Delete(target) => {
                let as_read = DeleteParams::default().preconditions(Preconditions {
                    uid: target.uid.clone(),
                    resource_version: target.resource_version.clone(),
                });
                api.delete(name, &as_read).await.map(drop)
            }
        };
        unless(&[404, 409], outcome)
    };
    let outcome = patiently(write).await;
    (place, outcome)
}

async fn write_status(
    context: &Context,
    policy: &BackupPolicy,
    status: PolicyStatus,
) -> Result<()> {
    if policy.status.as_ref() == Some(&status) {
        return Ok(());
    }
    let mut patch =
        json!({"metadata": {"resourceVersion": policy.resource_version()}, "status": status});
    // A merge keeps the keys that it is not told to remove.
    for reason in policy.status.iter().flat_map(|old| old.reasons.keys()) {
        patch["status"]["reasons"][reason] = json!(status.reasons.get(reason));
    }
    let api = Api::<BackupPolicy>::all(context.client.clone());
    let (name, params) = (policy.name_any(), PatchParams::default());
    unless(
        &[404, 409],
        api.patch_status(&name, &params, &Patch::Merge(patch)).await,
    )
}
