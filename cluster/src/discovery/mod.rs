//! From a workload and a target to the server's volumes. Pure.

mod volumes;
mod workload;

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};
use kube::api::ObjectMeta;
use kube::core::{Selector, SelectorExt};
use savepoint_manifest::{Problem, Profile, Strategy, Target};
use sha2::{Digest, Sha256};

use crate::{BackupTarget, ServerUser, pods};
pub use volumes::Mount;
pub use workload::{Workload, has_claims};

/// What the API server has on one target.
pub struct Survey {
    pub workload: Workload,
    pub(crate) selector: Selector,
    /// Those that the selector matches.
    pub(crate) pods: Vec<Pod>,
    /// All claims of the namespace.
    pub(crate) claims: Vec<Arc<ObjectMeta>>,
    pub(crate) profile: Option<Profile>,
}

pub struct Discovered {
    /// Its volumes have claims, and no paths.
    pub(crate) target: Target,
    /// Where each volume's files are, in the order of the target's volumes.
    pub(crate) mounts: Vec<Mount>,
    /// Of the running pod, or else of the one that the workload would make.
    pub(crate) pod_spec: PodSpec,
    pub(crate) container: Container,
}

impl Survey {
    /// The workload's own pods that have not ended.
    pub fn live_pods(&self) -> Vec<&Pod> {
        self.pods
            .iter()
            .filter(|pod| pods::is_of(pod, &self.workload.metadata) && !pods::has_ended(pod))
            .collect()
    }

    /// As whom this container of the server runs, if the kubelet says so.
    pub fn user_of(&self, container: &str) -> Option<ServerUser> {
        let pod = self.live_pods().into_iter().next()?;
        let user = pods::container(pod, container)?
            .user
            .as_ref()?
            .linux
            .as_ref()?;
        Some(ServerUser {
            uid: user.uid,
            gid: user.gid,
        })
    }

    /// The names of the claims that belong to the server, in order.
    fn owned_claims(&self) -> Vec<&String> {
        let ours = [
            self.workload.metadata.uid.clone().unwrap_or_default(),
            self.workload.server_uid(),
        ];
        let is_owned = |claim: &&Arc<ObjectMeta>| {
            let mut owners = claim.owner_references.iter().flatten();
            owners.any(|owner| ours.contains(&owner.uid))
                || (claim.labels.iter()).any(|labels| self.selector.matches(labels))
        };
        let owned = self.claims.iter().filter(is_owned);
        let mut names = Vec::from_iter(owned.filter_map(|claim| claim.name.as_ref()));
        names.sort();
        names
    }

    pub fn discover(&self, owner: &BackupTarget) -> Result<Discovered, Vec<Problem>> {
        if owner.spec.target.runtime.is_some() {
            return Err(vec![Problem::error(
                "BadTarget",
                "`runtime` is only for a server on a host",
                "remove it; in a cluster, workloadRef says what runs the server",
            )]);
        }
        if owner.spec.target.environment_file.is_some() {
            return Err(vec![Problem::error(
                "BadTarget",
                "`environmentFile` is only for a server on a host",
                "remove it, and put its variables in the repository's Secret",
            )]);
        }
        if owner.spec.strategy == Strategy::Csi && owner.spec.target.drill.is_some() {
            return Err(vec![Problem::error(
                "BadTarget",
                "a drill restores from a repository, which the strategy csi does not have",
                "remove `drill`, or use csi-restic",
            )]);
        }
        if owner.spec.strategy == Strategy::Csi && owner.spec.restore_if_empty {
            return Err(vec![Problem::error(
                "BadTarget",
                "restoreIfEmpty restores from a repository, which the strategy csi does not have",
                "remove it, or use csi-restic",
            )]);
        }
        let workload = &self.workload;
        if workload.replicas() > 1 {
            let message = format!("the workload has {} replicas", workload.replicas());
            return Err(vec![Problem::error(
                "TooManyReplicas",
                message,
                "give each server its own workload with one replica",
            )]);
        }
        let pod_spec = self
            .live_pods()
            .first()
            .and_then(|pod| pod.spec.clone())
            .unwrap_or_else(|| workload.pod_spec());
        let container = server_container(&pod_spec, owner.spec.container.as_deref())
            .map_err(|problem| vec![problem])?;
        let found = volumes::find(&self.owned_claims(), &pod_spec, &owner.spec)?;
        let mut spec = owner.spec.target.clone();
        spec.name = Some(owner.server_name());
        spec.volumes = found.iter().map(|volume| volume.spec.clone()).collect();
        let mut target = spec.resolve(self.profile.as_ref())?;
        target.stored = owner.stored(self.profile.as_ref()).map(Box::new);
        target.server_uid = Some(workload.server_uid());
        let template = serde_json::to_vec(&workload.spec.template.spec).unwrap_or_default();
        target
            .versions
            .template_digest
            .get_or_insert_with(|| format!("sha256:{}", hex::encode(Sha256::digest(template))));
        target.versions.images = pod_spec
            .containers
            .iter()
            .filter_map(|container| container.image.clone())
            .collect();
        let mut problems = Vec::new();
        for (volume, found) in target.volumes.iter_mut().zip(&found) {
            volume.mount_paths.clone_from(&found.mount_paths);
            let uid = self
                .claims
                .iter()
                .find(|claim| claim.name.as_ref() == Some(&found.mount.claim))
                .and_then(|claim| claim.uid.clone());
            if uid.is_none() && volume.is_captured() {
                let message = format!(
                    "the claim {} of volume {} does not exist",
                    found.mount.claim, volume.name
                );
                problems.push(Problem::error(
                    "ClaimNotFound",
                    message,
                    "create it, or start the server once",
                ));
            }
            volume
                .claim
                .iter_mut()
                .for_each(|claim| claim.uid.clone_from(&uid));
        }
        if !target.volumes.iter().any(|volume| volume.is_captured()) {
            problems.push(Problem::error(
                "NoVolumes",
                "the server has no claim that would be captured",
                "keep its data in a PersistentVolumeClaim",
            ));
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        Ok(Discovered {
            target,
            mounts: found.into_iter().map(|volume| volume.mount).collect(),
            pod_spec,
            container,
        })
    }
}

fn server_container(spec: &PodSpec, name: Option<&str>) -> Result<Container, Problem> {
    let is_claim = |volume: &str| pods::claims(spec).any(|(name, _)| name == volume);
    let mounts_a_claim = |container: &&Container| {
        container
            .volume_mounts
            .iter()
            .flatten()
            .any(|mount| is_claim(&mount.name))
    };
    let found = match name {
        Some(name) => spec
            .containers
            .iter()
            .find(|container| container.name == name),
        None => spec
            .containers
            .iter()
            .find(mounts_a_claim)
            .or(spec.containers.first()),
    };
    let message = format!(
        "the server's pod has no container {:?}",
        name.unwrap_or_default()
    );
    found
        .cloned()
        .ok_or_else(|| Problem::error("ContainerNotFound", message, "correct `container`"))
}
