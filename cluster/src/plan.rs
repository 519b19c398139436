//! A worker's orders, fixed when the lease is taken. Later edits to the target do not reach them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use k8s_openapi::api::core::v1::{EnvVar, PodSpec, ResourceRequirements};
use savepoint_manifest::{
    CopySpec, Manifest, Problem, SnapshotRecord, Strategy, Target, TargetSpec, duration,
    has_secret_login, local_path,
};
use serde::{Deserialize, Serialize};

use crate::placement::worker_pod;
use crate::snapshots::Orders;
use crate::{BackupSpec, BackupTarget, Discovered, Holder, Mount, Task, is_object_name};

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
    /// With `repositoryPerServer`: the server whose repository is opened.
    #[serde(default)]
    pub repository_of: Option<String>,
    pub init_repository: bool,
    /// Whether the worker gets the Secrets of the target's copies. A backup's does not.
    #[serde(default)]
    pub opens_copies: bool,
    pub hook_secret: Option<String>,
    /// References to the Secrets that give the server its consoles' passwords.
    pub env: Vec<EnvVar>,
    /// What the worker's pod takes from the server's: placement and identity.
    pub pod: PodSpec,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
    pub resources: Option<ResourceRequirements>,
    /// A claim is `ReadWriteOncePod`, so a first worker without the claims stops the server.
    #[serde(default)]
    pub stops_first: bool,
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
    /// The variable that holds the UID of the worker's Job.
    pub const JOB_UID: &str = "SAVEPOINT_JOB_UID";
    /// The variable that holds `repository_of`.
    pub const REPOSITORY_OF: &str = "SAVEPOINT_REPOSITORY_OF";

    pub fn new(owner: &BackupTarget, found: Discovered, task: Task) -> Result<Self, Problem> {
        let spec = &owner.spec;
        let pod = worker_pod(&found, &spec.worker, &task)?;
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
        for copy in &target.copies {
            check_copy(copy, has_repository)
                .map_err(|bad| bad.within(&format!("copy {}", copy.name)))?;
        }
        let repository_of = (spec.repository_per_server)
            .then(|| repository_of(&target.name, &task))
            .transpose()?;
        let chosen = task.copy().map(|name| CopySpec::find(&target.copies, name));
        let chosen = chosen.transpose().map_err(|problem| Problem {
            code: "NoPoint",
            ..problem
        })?;
        // A Restore from a copy must start although the repository's Secret and claim are lost.
        let has_repository = has_repository && chosen.is_none();
        let log = target.console.as_ref().and_then(|it| it.log.as_ref());
        if log.is_some_and(|log| log.starts_with('/')) {
            let message = "console.log is absolute, but a worker sees only the server's volumes";
            let remedy = "write its path from a volume's root, like logs/latest.log";
            return Err(Problem::error("BadTarget", message, remedy));
        }
        target.anchor(Path::new(Self::HOOK_SECRET));
        let endpoints = target.endpoints();
        let is_password = |variable: &EnvVar| {
            endpoints.reads_password_from(&variable.name)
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
            opens_copies: matches!(task, Task::Restore(_)),
            hook_secret: spec.hook_secret.clone(),
            repository_of,
            labels: spec.worker.labels.clone(),
            annotations: spec.worker.annotations.clone(),
            stops_first: false,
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
            opens_copies: false,
            hook_secret: None,
            repository_of: None,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            stops_first: false,
            env: Vec::new(),
            pod: PodSpec::default(),
            resources: None,
            start_deadline: Duration::MAX,
            deadline: Duration::MAX,
            snapshots: None,
        })
    }

    /// Whether the present worker is the one that only stops the server.
    pub fn only_stops(&self, holder: &Holder) -> bool {
        self.stops_first && !holder.second_stage.iter().any(|stage| stage.has_begun)
    }

    /// The ServiceAccount of a Job whose own would have this name.
    pub fn account<'a>(&'a self, own: &'a str) -> &'a str {
        self.pod.service_account_name.as_deref().unwrap_or(own)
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

/// What the orders for snapshots change for the worker.
impl Plan {
    /// Where a restore's worker finds the clones. A backup's has them in place of the volumes.
    pub const CLONES: &str = "/clones";

    /// A backup by snapshots needs the server's claims only to count their files.
    pub fn mounts_claims(&self) -> bool {
        let is_backup = matches!(self.task, Task::Backup(_));
        !is_backup
            || self
                .snapshots
                .as_ref()
                .is_none_or(|orders| orders.counts_files)
    }

    /// The manifest of the snapshots that the present worker reads, if it reads any.
    pub fn clone_source(&self, holder: &Holder) -> Result<Option<Manifest>, Problem> {
        let handed_over = holder.second_stage.as_ref().filter(|stage| stage.has_begun);
        let text = handed_over.map(|stage| &stage.manifest).or(self
            .snapshots
            .as_ref()
            .and_then(|orders| orders.source.as_ref()));
        // A recovery works from what was staged.
        text.filter(|_| holder.attempt == 0 && !self.stops_first)
            .map(|text| Manifest::parse(text.as_bytes()))
            .transpose()
    }

    /// The volumes of `source` that this task reads, by name.
    pub fn cloned<'a>(&self, source: &'a Manifest) -> Vec<(&'a str, &'a SnapshotRecord)> {
        let is_asked_for = |name: &str| match &self.task {
            Task::Restore(restore) if !restore.only.is_empty() => {
                let mut only = restore.only.iter();
                only.any(|item| item.split('/').next() == Some(name))
            }
            _ => true,
        };
        source
            .snapshots()
            .map(|(volume, snapshot)| (volume.name.as_str(), snapshot))
            .filter(|(name, _)| self.mounts.iter().any(|mount| mount.volume == *name))
            .filter(|(name, _)| is_asked_for(name))
            .collect()
    }
}

fn repository_of(own: &str, task: &Task) -> Result<String, Problem> {
    let (server, needs_safety_point) = match task {
        Task::Restore(restore) => (
            restore.from.as_deref().unwrap_or(own),
            !(restore.no_safety_point || restore.if_empty),
        ),
        _ => (own, false),
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if server.starts_with('.') || !server.chars().all(is_plain) {
        let message = format!("with repositoryPerServer, the name {server:?} becomes a folder's");
        let remedy = "use only letters, digits, dots, - and _";
        return Err(Problem::error("BadTarget", message, remedy));
    }
    if server != own && needs_safety_point {
        let message = format!(
            "with repositoryPerServer, a clone opens only the repository of {server}, where no safety point of this server belongs"
        );
        let remedy = "set ifEmpty for a new server, or make a Backup and set noSafetyPoint";
        return Err(Problem::error("Refused", message, remedy));
    }
    Ok(server.to_owned())
}

fn check_copy(copy: &CopySpec, has_repository: bool) -> Result<(), Problem> {
    let location = copy.repository.as_deref();
    let (message, remedy) = match copy.repository_secret.as_deref() {
        _ if !has_repository => (
            "the strategy csi puts no point into a repository",
            "use csi-restic, or remove `copies`",
        ),
        _ if copy.environment_file.is_some() => (
            "`environmentFile` is only for a server on a host",
            "put its variables in a Secret, and name that in its repositorySecret",
        ),
        _ if location.and_then(local_path).is_some() => (
            "it is a path, but a copy has to outlast the cluster",
            "use remote storage, such as s3:, sftp: or rest:",
        ),
        Some(name) if is_object_name(name) => return repository(location, false).map(drop),
        _ => (
            "it names no Secret",
            "set its repositorySecret to the bare name of one in this namespace",
        ),
    };
    Err(Problem::error("BadTarget", message, remedy))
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
        (Some(None), false) if location.is_some_and(has_secret_login) => Err(bad(
            "the repository's URL holds a password",
            "put it in the Secret, as RESTIC_REPOSITORY",
        )),
        (_, false) => Ok(location.map(String::from)),
    }
}
