//! A policy with its selectors parsed. Pure.

use kube::ResourceExt;
use kube::core::{Selector, SelectorExt};
use savepoint_cluster::{BackupPolicy, digest};
use serde_json::json;

use crate::rows::{Labels, WorkloadRow};

pub struct Rule<'a> {
    pub policy: &'a BackupPolicy,
    /// For workloads, and for namespaces.
    selectors: Result<[Selector; 2], String>,
    pub template_digest: String,
}

impl<'a> Rule<'a> {
    pub fn new(policy: &'a BackupPolicy) -> Self {
        let spec = &policy.spec;
        let namespaces = spec.namespace_selector.clone().unwrap_or_default();
        let selectors = Selector::try_from(spec.selector.clone())
            .and_then(|workloads| Ok([workloads, namespaces.try_into()?]));
        Self {
            policy,
            selectors: selectors.map_err(|error| error.to_string()),
            template_digest: digest(&json!([policy.uid(), spec.template])),
        }
    }

    /// What is wrong with its selectors. It then selects nothing.
    pub fn flaw(&self) -> Option<&String> {
        self.selectors.as_ref().err()
    }

    pub fn selects(&self, workload: &WorkloadRow, namespace: &Labels) -> bool {
        self.policy.metadata.deletion_timestamp.is_none()
            && self.matches(workload.labels(), namespace)
    }

    /// What the admission policy makes of it, which sees only a pod's own labels.
    pub fn selects_pod(&self, workload: &WorkloadRow, namespace: &Labels) -> bool {
        self.matches(&workload.pod_labels, namespace)
    }

    /// Whether the server was there first, so that trouble with its target must not keep it down.
    pub fn came_after(&self, workload: &WorkloadRow) -> bool {
        workload.has_pod || workload.creation_timestamp() < self.policy.creation_timestamp()
    }

    fn matches(&self, labels: &Labels, namespace: &Labels) -> bool {
        let mut selectors = self.selectors.iter();
        selectors.any(|[own, namespaces]| own.matches(labels) && namespaces.matches(namespace))
    }
}
