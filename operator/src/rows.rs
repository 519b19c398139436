//! The little that is kept of each workload and claim in the cluster. Pure.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use savepoint_cluster::policy::{SETTING_PREFIX, Selected};
use savepoint_cluster::{WorkloadKind, WorkloadRef, has_claims};
use savepoint_manifest::Profile;
use serde_json::Value;

pub type Labels = BTreeMap<String, String>;

/// Each kind has a table of its own, so it does not matter that all pass for StatefulSets there.
#[derive(Clone, kube::Resource)]
#[resource(inherit = StatefulSet)]
pub struct WorkloadRow {
    /// Its labels include those of its pods.
    pub metadata: ObjectMeta,
    pub pod_labels: Labels,
    pub selected: Selected,
    pub has_claims: bool,
    pub wants_pod: bool,
    pub has_pod: bool,
    pub is_ready: bool,
}

#[derive(Clone, kube::Resource)]
#[resource(inherit = PersistentVolumeClaim)]
pub struct ClaimRow {
    metadata: ObjectMeta,
    /// Also has the labels and owners, which discovery reads.
    pub shared: Arc<ObjectMeta>,
}

impl WorkloadRow {
    pub fn new(kind: WorkloadKind, object: DynamicObject) -> Self {
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let (pod, labels) = (
            &spec["template"]["spec"],
            &spec["template"]["metadata"]["labels"],
        );
        let pod_labels: Labels = serde_json::from_value(labels.clone()).unwrap_or_default();
        let mut labels = object.labels().clone();
        labels.extend(pod_labels.clone());
        let settings = object.annotations().iter().filter_map(|(name, text)| {
            Some((name.strip_prefix(SETTING_PREFIX)?.to_owned(), text.clone()))
        });
        Self {
            selected: Selected {
                namespace: object.namespace().unwrap_or_default(),
                workload: WorkloadRef {
                    kind,
                    name: object.name_any(),
                },
                game: items(&pod["containers"]).find_map(game),
                settings: settings.collect(),
            },
            has_claims: has_claims(&object),
            wants_pod: spec["replicas"] != 0,
            has_pod: status["replicas"].as_u64() > Some(0),
            is_ready: status["readyReplicas"].as_u64() > Some(0),
            metadata: ObjectMeta {
                labels: Some(labels),
                generation: object.metadata.generation,
                creation_timestamp: object.metadata.creation_timestamp.clone(),
                ..identity(&object.metadata)
            },
            pod_labels,
        }
    }
}

impl ClaimRow {
    pub fn new(claim: PersistentVolumeClaim) -> Self {
        let metadata = identity(&claim.metadata);
        let shared = Arc::new(ObjectMeta {
            labels: claim.metadata.labels,
            owner_references: claim.metadata.owner_references,
            ..metadata.clone()
        });
        Self { metadata, shared }
    }
}

fn identity(whole: &ObjectMeta) -> ObjectMeta {
    ObjectMeta {
        namespace: whole.namespace.clone(),
        name: whole.name.clone(),
        uid: whole.uid.clone(),
        deletion_timestamp: whole.deletion_timestamp.clone(),
        ..ObjectMeta::default()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The name of the profile that knows the container's image, and the container's own.
fn game(container: &Value) -> Option<(String, String)> {
    static PROFILES: LazyLock<Vec<Profile>> = LazyLock::new(Profile::all_builtin);
    let profile = Profile::of_image(&PROFILES, container["image"].as_str()?)?;
    Some((
        profile.name.clone()?,
        container["name"].as_str()?.to_owned(),
    ))
}
