//! `restoreIfEmpty`: keeps a server from starting on new claims until they are filled.
//!
//! The chart's admission policy denies the pods of such a target for as long as it lacks the label
//! [`START_LABEL`]. `decide` says when to set that, and `fill` has the claims restored. Every other target
//! gets the label too, only so that the API server need not look at it for each pod.

mod decide;
mod fill;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::{Api, ResourceExt};
use savepoint_cluster::{BackupTarget, START_LABEL, digest, set_condition, survey_among};
use serde_json::json;

use crate::api::unless;
use crate::cache::{Cache, Target};
use crate::clock::since;
use crate::context::Context;
use crate::controller::{self, Reconciler};
use crate::nudge::nudge;
use crate::table::key;
use crate::targets::write_status;
use crate::throttle::Throttle;
pub use decide::FREE;
use decide::{Claims, Next};
use fill::Filling;

const CONDITION: &str = "MayStart";
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// The API server's caches, and a policy's own hold, take a moment to follow a release.
const NUDGE_EVERY: Duration = Duration::from_secs(2);
const NUDGES: u32 = 10;

struct Starter {
    context: Arc<Context>,
    throttle: Throttle,
    /// By the UID of a released target: how often its workload has been nudged, and when last.
    nudges: Mutex<HashMap<String, (u32, Instant)>>,
}

pub fn is_held(target: &BackupTarget) -> bool {
    target.spec.restore_if_empty && !target.labels().contains_key(START_LABEL)
}

pub async fn run(context: &Arc<Context>) {
    let starter = Starter {
        context: Arc::clone(context),
        throttle: Throttle::default(),
        nudges: Mutex::default(),
    };
    controller::run(&context.cache.targets, starter).await
}

impl Reconciler for Starter {
    type Object = Target;
    const DOING: &str = "first start of";

    async fn reconcile(&self, target: &Target) -> Result<Action> {
        let Ok(target) = &target.0 else {
            return Ok(Action::await_change());
        };
        // Until discovery has spoken, it is not known whether Savepoint may work here.
        let mut conditions = target.status.iter().flat_map(|status| &status.conditions);
        if !conditions.any(|found| found.type_ == "Ready" && found.reason != "NamespaceNotBound") {
            return Ok(Action::await_change());
        }
        self.throttle.run(|| self.tend(target)).await
    }
}

impl Starter {
    async fn tend(&self, target: &BackupTarget) -> Result<Action> {
        let label = target.labels().get(START_LABEL).map(String::as_str);
        if !target.spec.restore_if_empty {
            let mut conditions = target.status.iter().flat_map(|status| &status.conditions);
            return match label {
                None => self
                    .label(target, Some(FREE))
                    .await
                    .map(|()| Action::await_change()),
                // It may have been held until just now.
                Some(_) if conditions.any(|found| found.type_ == CONDITION) => {
                    self.open(target).await
                }
                Some(_) => Ok(Action::await_change()),
            };
        }
        let claims = claims(&self.context.cache, target);
        let next = match decide::next(label, &claims, None) {
            None => decide::next(label, &claims, Some(self.runs(target).await?)),
            settled => settled,
        };
        match next.unwrap_or(Next::Wait) {
            Next::Open => return self.open(target).await,
            Next::Release(value) => self.label(target, Some(value)).await?,
            Next::Hold => self.label(target, None).await?,
            Next::Wait => {
                let what = match &claims {
                    Claims::Going(name) => format!("a new claim {name}"),
                    _ => "its claims to be found; the condition Ready says more".into(),
                };
                self.tell(target, "Waiting", &format!("it waits for {what}"))
                    .await?;
            }
            Next::Fill(digest) => self.fill(target, digest).await?,
        }
        Ok(Action::requeue(LOOK_EVERY))
    }

    async fn fill(&self, target: &BackupTarget, digest: &str) -> Result<()> {
        let status = target.status.as_ref();
        let held = status.and_then(|status| status.trouble(CONDITION));
        let held_for = since(held.map(|held| held.last_transition_time.0));
        let (reason, message) = match fill::tend(&self.context, target, digest, held_for).await? {
            Filling::Done => return self.label(target, Some(digest)).await,
            // The cause stays in sight while it is tried again.
            Filling::UnderWay(_) if status.is_some_and(|it| it.stuck_start().is_some()) => {
                return Ok(());
            }
            Filling::UnderWay(name) => ("Restoring", format!("it waits for the Restore {name}")),
            Filling::Failed(why) => (
                "RestoreFailed",
                format!(
                    "the server is held, since its last good point cannot be restored: {why}. This is tried again; to start without it, turn restoreIfEmpty off"
                ),
            ),
        };
        self.tell(target, reason, &message).await
    }

    /// Uncached, since a pod that has gone must not let the next one start on new claims.
    async fn runs(&self, target: &BackupTarget) -> Result<bool> {
        let survey = survey_among(&self.context.client, target, Vec::new()).await?;
        let mut pods = survey.iter().flat_map(|survey| survey.live_pods());
        Ok(pods.any(|pod| pod.metadata.deletion_timestamp.is_none()))
    }

    /// Says that the server may start, and nudges a workload that still lacks its pod, a few times at most.
    async fn open(&self, target: &BackupTarget) -> Result<Action> {
        self.tell(target, "Released", "").await?;
        let (workload, uid) = (
            self.context.cache.workload_of(target),
            target.uid().unwrap_or_default(),
        );
        {
            let mut nudges = self.nudges();
            if !workload.is_some_and(|row| row.wants_pod && !row.has_pod) {
                nudges.remove(&uid);
                return Ok(Action::await_change());
            }
            let (count, last) = nudges.entry(uid).or_insert((0, Instant::now()));
            if *count >= NUDGES {
                return Ok(Action::await_change());
            } else if last.elapsed() < NUDGE_EVERY {
                return Ok(Action::requeue(NUDGE_EVERY.saturating_sub(last.elapsed())));
            }
            (*count, *last) = (*count + 1, Instant::now());
        }
        let (namespace, now) = (
            target.namespace().unwrap_or_default(),
            Timestamp::now().to_string(),
        );
        let nudged = nudge(
            &self.context.client,
            &namespace,
            &target.spec.workload_ref,
            &now,
        )
        .await;
        unless(&[404], nudged).map(|()| Action::requeue(NUDGE_EVERY))
    }

    /// Sets or removes the start label, unless the target has changed since it was read.
    async fn label(&self, target: &BackupTarget, value: Option<&str>) -> Result<()> {
        let (namespace, name) = key(&target.metadata);
        self.nudges().remove(&target.uid().unwrap_or_default());
        let metadata =
            json!({"resourceVersion": target.resource_version(), "labels": {START_LABEL: value}});
        let api = Api::<BackupTarget>::namespaced(self.context.client.clone(), &namespace);
        let (params, patch) = (
            PatchParams::default(),
            Patch::Merge(json!({"metadata": metadata})),
        );
        unless(&[404, 409], api.patch(&name, &params, &patch).await)
    }

    fn nudges(&self) -> MutexGuard<'_, HashMap<String, (u32, Instant)>> {
        self.nudges.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets the condition `MayStart`.
    async fn tell(&self, target: &BackupTarget, reason: &str, message: &str) -> Result<()> {
        let before = target
            .status
            .as_ref()
            .map_or(&[][..], |status| &status.conditions);
        let mut conditions = before.to_vec();
        set_condition(
            &mut conditions,
            CONDITION,
            reason == "Released",
            reason,
            message,
            Timestamp::now(),
        );
        if conditions == before {
            return Ok(());
        }
        write_status(
            &self.context,
            &target.metadata,
            json!({"conditions": conditions}),
        )
        .await
    }
}

fn claims(cache: &Cache, target: &BackupTarget) -> Claims {
    let volumes = target.status.iter().flat_map(|status| &status.volumes);
    let mut uids = Vec::new();
    for name in volumes
        .filter(|volume| volume.included)
        .flat_map(|volume| &volume.claim)
    {
        let claim = cache
            .claims
            .get(&(target.namespace().unwrap_or_default(), name.clone()));
        match claim.filter(|claim| claim.shared.deletion_timestamp.is_none()) {
            Some(claim) => uids.push(claim.shared.uid.clone()),
            None => return Claims::Going(name.clone()),
        }
    }
    uids.sort();
    match uids.is_empty() {
        true => Claims::Unknown,
        false => Claims::Are(digest(&json!(uids))),
    }
}
