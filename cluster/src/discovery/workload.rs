//! What a StatefulSet and a Deployment have in common.

use k8s_openapi::api::apps::v1::StatefulSetOrdinals;
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimVolumeSource, PodSpec, PodTemplateSpec, Volume,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
pub struct Workload {
    pub metadata: ObjectMeta,
    pub(crate) spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Spec {
    replicas: Option<i32>,
    pub selector: LabelSelector,
    pub template: PodTemplateSpec,
    #[serde(default)]
    volume_claim_templates: Vec<PersistentVolumeClaim>,
    ordinals: Option<StatefulSetOrdinals>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    replicas: Option<i32>,
}

impl Workload {
    pub fn replicas(&self) -> i32 {
        self.spec.replicas.unwrap_or(1)
    }

    pub fn is_asleep(&self) -> bool {
        self.replicas() == 0
            && self.status.replicas.unwrap_or(0) == 0
            && self.status.observed_generation >= self.metadata.generation
    }

    /// That of its controlling owner, such as a game panel's resource, or else its own.
    pub(super) fn server_uid(&self) -> String {
        let owner = self
            .metadata
            .owner_references
            .iter()
            .flatten()
            .find(|owner| owner.controller == Some(true));
        owner
            .map(|owner| owner.uid.clone())
            .or(self.metadata.uid.clone())
            .unwrap_or_default()
    }

    /// The pod that it would make, with the claims of its claim templates.
    pub(super) fn pod_spec(&self) -> PodSpec {
        let mut spec = self.spec.template.spec.clone().unwrap_or_default();
        let ordinal = self
            .spec
            .ordinals
            .as_ref()
            .and_then(|ordinals| ordinals.start)
            .unwrap_or(0);
        let volumes = spec.volumes.get_or_insert_default();
        for (index, name) in self
            .spec
            .volume_claim_templates
            .iter()
            .map(ResourceExt::name_any)
            .enumerate()
        {
            let claim_name = format!(
                "{name}-{}-{ordinal}",
                self.metadata.name.as_deref().unwrap_or_default()
            );
            let claim = PersistentVolumeClaimVolumeSource {
                claim_name,
                read_only: None,
            };
            volumes.retain(|volume| volume.name != name);
            volumes.insert(
                index.min(volumes.len()),
                Volume {
                    name,
                    persistent_volume_claim: Some(claim),
                    ..Volume::default()
                },
            );
        }
        spec
    }
}

/// Whether the pod of a StatefulSet or Deployment has a PersistentVolumeClaim.
pub fn has_claims(workload: &DynamicObject) -> bool {
    let spec = &workload.data["spec"];
    let volumes = spec["template"]["spec"]["volumes"].as_array();
    let mut volumes = volumes.into_iter().flatten();
    spec["volumeClaimTemplates"].get(0).is_some()
        || volumes.any(|volume| volume.get("persistentVolumeClaim").is_some())
}
