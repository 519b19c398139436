//! The BackupTarget that a Job without a lease works for and reports to.

use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use savepoint_cluster::{BackupTarget, TargetStatus};
use savepoint_engine::error::{Context, Result};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::api::{connect, retry};

pub struct Resource<'a> {
    pub runtime: Runtime,
    api: Api<BackupTarget>,
    name: &'a str,
}

impl<'a> Resource<'a> {
    pub fn connect(name: &'a str) -> Result<Self> {
        let (runtime, client) = connect()?;
        let api = Api::default_namespaced(client);
        Ok(Self { runtime, api, name })
    }

    pub fn client(&self) -> Client {
        self.api.clone().into_client()
    }

    pub fn namespace(&self) -> &str {
        self.api.namespace().unwrap_or_default()
    }

    pub fn read(&self) -> Result<BackupTarget> {
        retry(&self.runtime, || self.api.get(self.name)).context(|| "cannot read the target")
    }

    /// Merges these fields into its status.
    pub fn report(&self, status: serde_json::Value) -> Result<()> {
        let (params, patch) = (
            PatchParams::default(),
            Patch::Merge(json!({"status": status})),
        );
        let send = || self.api.patch_status(self.name, &params, &patch);
        retry(&self.runtime, send)
            .context(|| "cannot write the target's status")
            .map(drop)
    }

    /// Writes only over the version that `change` was shown.
    pub fn change(&self, change: impl Fn(&mut TargetStatus)) -> Result<()> {
        let report = || async {
            let target = self.api.get(self.name).await?;
            let mut status = status_of(&target);
            change(&mut status);
            let patch = json!({"metadata": {"resourceVersion": target.resource_version()}, "status": status});
            let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
            self.api.patch_status(self.name, &params, &patch).await
        };
        retry(&self.runtime, report)
            .context(|| "cannot write the target's status")
            .map(drop)
    }
}

pub fn status_of(target: &BackupTarget) -> TargetStatus {
    target.status.clone().unwrap_or_default()
}
