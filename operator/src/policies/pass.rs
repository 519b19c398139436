//! What must be written so that each workload has the target that its policy wants. Pure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use savepoint_cluster::{BackupPolicy, BackupTarget, START_LABEL, digest};
use savepoint_manifest::Problem;
use serde_json::json;

use super::made::{self, Maker};
use super::rule::Rule;
use super::tally::Fate;
use crate::cache::Target;
use crate::first_start;
use crate::rows::{Labels, WorkloadRow};
use crate::table::{Key, key};

/// More wait for the next pass, so that a new fleet takes little memory.
const CHANGES_AT_ONCE: usize = 200;

/// All that the decision rests on.
pub struct World<'a> {
    pub policies: &'a [Arc<BackupPolicy>],
    pub workloads: &'a [Arc<WorkloadRow>],
    pub targets: &'a [Arc<Target>],
    /// The labels of each namespace.
    pub namespaces: &'a BTreeMap<String, Labels>,
    /// Whether Savepoint may work in a namespace, as far as that has been asked.
    pub bound: &'a HashMap<String, bool>,
    /// Why the API server refused a target a moment ago.
    pub refused: &'a HashMap<Key, String>,
}

pub enum Change {
    /// It has a resource version if it replaces one.
    Write(Box<BackupTarget>),
    /// Somebody has edited it, so it is theirs now.
    Disown(ObjectMeta),
    Delete(ObjectMeta),
}

pub struct Pass<'a> {
    world: &'a World<'a>,
    targets: HashMap<Key, &'a Target>,
    /// The names of the targets that people wrote, by namespace and the lease of their workload.
    by_hand: HashMap<Key, String>,
    /// The targets that a policy still wants.
    wanted: HashSet<Key>,
    pub changes: Vec<Change>,
    /// Those in which it would write, if it may.
    pub namespaces: HashSet<String>,
}

impl<'a> Pass<'a> {
    pub fn new(world: &'a World) -> Self {
        let parsed = world.targets.iter().flat_map(|target| &target.0);
        let by_hand =
            parsed.filter(|target| !matches!(made::by(&target.metadata), Maker::Policy(_)));
        let by_hand = by_hand.map(|target| {
            let (namespace, name) = key(&target.metadata);
            ((namespace, target.spec.workload_ref.lease_name()), name)
        });
        Self {
            world,
            targets: (world.targets.iter())
                .map(|it| (key(it.meta()), &**it))
                .collect(),
            by_hand: by_hand.collect(),
            wanted: HashSet::new(),
            changes: Vec::new(),
            namespaces: HashSet::new(),
        }
    }

    /// The UID of the policy that has made a target of the workload's name.
    pub fn maker(&self, workload: &WorkloadRow) -> Option<&String> {
        match made::by(self.targets.get(&key(&workload.metadata))?.meta()) {
            Maker::Policy(uid) => Some(uid),
            Maker::Person | Maker::Editor => None,
        }
    }

    pub fn place(&mut self, rule: &Rule, workload: &WorkloadRow, namespace: &Labels) -> Fate {
        let (selected, place) = (&workload.selected, key(&workload.metadata));
        self.namespaces.insert(place.0.clone());
        let existing = self.targets.get(&place).copied();
        let is_anothers =
            existing.is_some_and(|it| !matches!(made::by(it.meta()), Maker::Policy(_)));
        let is_established = rule.came_after(workload);
        if let Some(name) = self
            .by_hand
            .get(&(place.0.clone(), selected.workload.lease_name()))
        {
            return Fate::left_out(
                "HandWritten",
                format!("the BackupTarget {name} describes it"),
            );
        } else if !workload.has_claims {
            return Fate::left_out("NoClaims", "it mounts no PersistentVolumeClaim");
        } else if self.world.bound.get(&place.0) == Some(&false) {
            let message = "Savepoint may not work in its namespace; add that to the chart's `namespaces` or, with `joinByLabel`, label it savepoint.dev/enabled=true";
            return Fate::left_out("NamespaceNotBound", message);
        } else if is_anothers || !self.wanted.insert(place.clone()) {
            let message =
                "a BackupTarget of its name is for another workload; write one for it by hand";
            return Fate::failing("NameTaken", message, is_established);
        }
        let source = digest(&json!([rule.template_digest, selected]));
        let is_released = existing.is_some_and(|it| it.labels().contains_key(START_LABEL));
        let failing = |reason: &str, message: &str| {
            Fate::failing(reason, message, is_released || is_established)
        };
        if existing.is_none_or(|target| !made::is_from(target.meta(), &source))
            && let Err(problem) = self.write(rule, workload, existing, source)
        {
            // A target that it has goes on as it was.
            return failing(problem.code, &problem.to_string());
        }
        let status = match existing.map(|target| &target.0) {
            Some(Ok(target)) => target.status.as_ref(),
            Some(Err(invalid)) => return failing("BadTarget", &invalid.error),
            None => return Fate::Pending,
        };
        let trouble = status.and_then(|status| {
            let mut all = ["Ready", "BackedUp", "Good"].into_iter();
            (status.stuck_start()).or(all.find_map(|kind| status.trouble(kind)))
        });
        match trouble {
            Some(trouble) => Fate::failing(&trouble.reason, &trouble.message, is_released),
            None if rule.policy.spec.holds_new_servers()
                && !rule.selects_pod(workload, namespace) =>
            {
                failing(
                    "StartNotHeld",
                    "it is backed up, but restoreIfEmpty can hold a first start only if the pod has the selector's labels too",
                )
            }
            None if status.is_none() => Fate::Pending,
            None => Fate::Covered { is_released },
        }
    }

    fn write(
        &mut self,
        rule: &Rule,
        workload: &WorkloadRow,
        existing: Option<&Target>,
        source: String,
    ) -> Result<(), Problem> {
        let place = key(&workload.metadata);
        if let Some(why) = self.world.refused.get(&place) {
            return Err(Problem::error("ApiError", why, "this is tried again"));
        }
        let changes = &mut self.changes;
        if changes.len() < CHANGES_AT_ONCE && self.world.bound.contains_key(&place.0) {
            let spec = workload.selected.spec(&rule.policy.spec.template)?;
            let mut target =
                made::target(rule.policy, place, spec, existing.map(Target::meta), source);
            if existing.is_none() && (!target.spec.restore_if_empty || rule.came_after(workload)) {
                target
                    .labels_mut()
                    .insert(START_LABEL.into(), first_start::FREE.into());
            }
            changes.push(Change::Write(target.into()));
        }
        Ok(())
    }

    /// Lets go of the targets that no policy of these UIDs wants any more.
    pub fn sweep(&mut self, policies: &[String]) {
        for (place, target) in &self.targets {
            let change = match made::by(target.meta()) {
                Maker::Editor => Change::Disown(target.meta().clone()),
                Maker::Policy(uid) if policies.contains(uid) && !self.wanted.contains(place) => {
                    Change::Delete(target.meta().clone())
                }
                _ => continue,
            };
            self.namespaces.insert(place.0.clone());
            let may_write = self.world.bound.get(&place.0) == Some(&true);
            if may_write && !self.world.refused.contains_key(place) {
                self.changes.push(change);
            }
        }
    }
}
