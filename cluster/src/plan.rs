//! A worker's orders, fixed when the lease is taken. Later edits to the target do not reach them.

use std::path::Path;
use std::time::Duration;

use k8s_openapi::api::core::v1::{
    Affinity, EnvVar, NodeAffinity, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm,
    PodSecurityContext, PodSpec, ResourceRequirements,
};
use savepoint_manifest::{Problem, Strategy, Target, TargetSpec, duration, local_path};
use serde::{Deserialize, Serialize};

use crate::snapshots::Orders;
use crate::{BackupSpec, BackupTarget, Discovered, Mount, Task};

/// A lease can outlive an upgrade, so a field that is added needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub task: Task,
    /// Its paths are those in the worker's container.
    pub target: Target,
    pub mounts: Vec<Mount>,
    /// The server's container.
    pub container: String,
    pub repository_secret: Option<String>,
    pub repository_claim: Option<String>,
    pub init_repository: bool,
    pub hook_secret: Option<String>,
    /// References to the Secrets that give the server its RCON password.
    pub env: Vec<EnvVar>,
    /// What the worker's pod takes from the server's: placement and identity.
    pub pod: PodSpec,
    pub resources: Option<ResourceRequirements>,
    pub start_deadline: Duration,
    pub deadline: Duration,
    /// Filled in by the operator, if the task takes or reads CSI snapshots.
    pub snapshots: Option<Orders>,
}

impl Plan {
    pub const VOLUMES: &str = "/volumes";
    pub const REPOSITORY: &str = "/repository";
    pub const HOOK_SECRET: &str = "/hooks";
    pub const SCRATCH: &str = "/tmp";

    pub fn new(owner: &BackupTarget, found: Discovered, task: Task) -> Result<Self, Problem> {
        let spec = &owner.spec;
        let pod = worker_pod(&found, spec.worker.run_as_user);
        let Discovered {
            mut target,
            mut mounts,
            container,
            ..
        } = found;
        if let Task::Backup(backup) = &task {
            target.consistency = backup.consistency.unwrap_or(target.consistency);
            target.skip_quiesce = backup.skip_quiesce.unwrap_or(target.skip_quiesce);
        }
        for volume in &mut target.volumes {
            let is_named = match &task {
                Task::Backup(_) => false,
                Task::Restore(restore) => restore
                    .only
                    .iter()
                    .any(|item| item.split('/').next() == Some(&volume.name)),
                Task::Wipe(wipe) => wipe.volumes.contains(&volume.name),
            };
            volume.path = (volume.is_captured() || is_named)
                .then(|| Path::new(Self::VOLUMES).join(&volume.name));
        }
        mounts.retain(|mount| {
            target
                .volume(&mount.volume)
                .is_some_and(|volume| volume.path.is_some())
        });
        target.repository = repository(
            target.repository.as_deref(),
            spec.repository_claim.is_some(),
        )?;
        let has_repository = spec.strategy != Strategy::Csi;
        if has_repository && spec.repository_secret.is_none() {
            let message = format!("the strategy {} needs a repository", spec.strategy);
            return Err(Problem::error("BadTarget", message, "set repositorySecret"));
        }
        target.anchor(Path::new(Self::HOOK_SECRET));
        let password = target
            .rcon
            .as_ref()
            .and_then(|rcon| rcon.password_env.as_ref());
        let is_password = |variable: &EnvVar| {
            Some(&variable.name) == password
                && variable
                    .value_from
                    .as_ref()
                    .is_some_and(|from| from.secret_key_ref.is_some())
        };

        Ok(Self {
            env: container
                .env
                .into_iter()
                .flatten()
                .filter(is_password)
                .collect(),
            container: container.name,
            repository_secret: spec.repository_secret.clone().filter(|_| has_repository),
            repository_claim: spec.repository_claim.clone().filter(|_| has_repository),
            // Once there has been a point, a missing repository is an unmounted one.
            init_repository: spec.init_repository && !owner.has_point(),
            hook_secret: spec.hook_secret.clone(),
            resources: spec.worker.resources.clone(),
            start_deadline: owner.start_deadline()?,
            deadline: duration(spec.worker.deadline.as_deref().unwrap_or("6h"))?,
            snapshots: None,
            task,
            target,
            mounts,
            pod,
        })
    }

    /// In place of one that cannot be read. It orders no work, and serves only to give a lease up.
    pub fn blank() -> Result<Self, Vec<Problem>> {
        Ok(Self {
            task: Task::Backup(BackupSpec::default()),
            target: TargetSpec::default().resolve(None)?,
            mounts: Vec::new(),
            container: String::new(),
            repository_secret: None,
            repository_claim: None,
            init_repository: false,
            hook_secret: None,
            env: Vec::new(),
            pod: PodSpec::default(),
            resources: None,
            start_deadline: Duration::MAX,
            deadline: Duration::MAX,
            snapshots: None,
        })
    }

    /// In name order.
    pub fn claims(&self) -> Vec<String> {
        let claims: std::collections::BTreeSet<_> = self
            .mounts
            .iter()
            .map(|mount| mount.claim.clone())
            .collect();
        claims.into_iter().collect()
    }
}

fn repository(location: Option<&str>, has_claim: bool) -> Result<Option<String>, Problem> {
    let bad = |message: &str, remedy| Problem::error("BadTarget", message, remedy);
    match (location.map(local_path), has_claim) {
        (None, true) => Ok(Some(Plan::REPOSITORY.to_owned())),
        (Some(Some(path)), true) if path.iter().all(|name| name != "..") => Ok(Some(
            Path::new(Plan::REPOSITORY)
                .join(path.strip_prefix("/").unwrap_or(path))
                .to_string_lossy()
                .into_owned(),
        )),
        (Some(_), true) => Err(bad(
            "with repositoryClaim, the repository must be a path inside that claim",
            "correct one of the two",
        )),
        (Some(Some(_)), false) => Err(bad(
            "the repository is a path, which would vanish with the worker",
            "name the claim that holds it in repositoryClaim",
        )),
        // The plan can be read by whoever can read the lease.
        (Some(None), false) if location.is_some_and(|url| url.contains('@')) => Err(bad(
            "the repository's URL holds a password",
            "put it in the Secret, as RESTIC_REPOSITORY",
        )),
        (_, false) => Ok(location.map(String::from)),
    }
}

fn worker_pod(found: &Discovered, run_as_user: Option<i64>) -> PodSpec {
    let server = &found.pod_spec;
    let (of_pod, of_container) = (
        server.security_context.clone().unwrap_or_default(),
        found.container.security_context.clone().unwrap_or_default(),
    );
    let security = PodSecurityContext {
        run_as_user: run_as_user
            .or(of_container.run_as_user)
            .or(of_pod.run_as_user),
        run_as_group: of_container.run_as_group.or(of_pod.run_as_group),
        se_linux_options: of_container.se_linux_options.or(of_pod.se_linux_options),
        // As `fsGroup`, it would have the kubelet rewrite the live volume.
        supplemental_groups: Some(
            of_pod
                .supplemental_groups
                .into_iter()
                .flatten()
                .chain(of_pod.fs_group)
                .collect(),
        ),
        ..PodSecurityContext::default()
    };
    // By affinity, not by name, so that the scheduler still checks room and binds volumes.
    let node_affinity = server.node_name.clone().map(on_node).or(server
        .affinity
        .clone()
        .and_then(|affinity| affinity.node_affinity));
    PodSpec {
        security_context: Some(security),
        affinity: Some(Affinity {
            node_affinity,
            ..Affinity::default()
        }),
        node_selector: server.node_selector.clone(),
        tolerations: server.tolerations.clone(),
        ..PodSpec::default()
    }
}

fn on_node(name: String) -> NodeAffinity {
    let field = NodeSelectorRequirement {
        key: "metadata.name".into(),
        operator: "In".into(),
        values: Some(vec![name]),
    };
    let node_selector_terms = vec![NodeSelectorTerm {
        match_fields: Some(vec![field]),
        match_expressions: None,
    }];
    NodeAffinity {
        required_during_scheduling_ignored_during_execution: Some(NodeSelector {
            node_selector_terms,
        }),
        ..NodeAffinity::default()
    }
}
