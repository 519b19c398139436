//! `savepoint doctor`

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::search::Scope;
use savepoint_host::{HostTarget, Settings};
use savepoint_overview::doctor::{Check, Grade, cluster, host};
use savepoint_overview::fleet::Cluster;
use serde_json::json;

use super::sources::KubeFlags;
use crate::each::{self, Manner};
use crate::output::{Output, table};

/// Check that a server can be backed up and restored, without pausing it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml doctor
  savepoint doctor --cluster -n games survival")]
pub struct Args {
    /// With --cluster: the name of the BackupTarget
    #[arg(requires = "cluster", required_if_eq("cluster", "true"))]
    name: Option<String>,
    #[command(flatten)]
    kube: KubeFlags,
}

pub fn run(scope: &Scope, args: Args, control: &Control) -> Result<Output> {
    let Some(name) = &args.name else {
        return each::server(scope, Manner::InTurn, control, |settings, control| {
            on_host(settings, control).map(report)
        });
    };
    let found = Cluster::connect(args.kube.context, None)?;
    let namespace = args.kube.namespace.as_deref();
    let namespace = namespace.unwrap_or(found.client.default_namespace());
    let checks = cluster::check(&found.client, namespace, name);
    Ok(report(found.runtime.block_on(checks)))
}

fn report(checks: Vec<Check>) -> Output {
    let rows = Vec::from_iter(checks.iter().map(|check| {
        let grade = match check.grade {
            Grade::Ok => "ok",
            Grade::Warning => "WARNING",
            Grade::Failed => "FAILED",
            Grade::NotChecked => "not checked",
        };
        [grade, check.name, &check.detail].map(String::from)
    }));
    let failed = checks.iter().filter(|check| check.grade == Grade::Failed);
    let error = match failed.count() {
        0 => None,
        count => Some(Error::failed(format!(
            "{} failed",
            savepoint_manifest::count(count as u64, "check")
        ))),
    };
    Output::new(table(&rows), json!({"checks": checks})).with_error(error)
}

pub(super) fn on_host(settings: &Settings, control: &Control) -> Result<Vec<Check>> {
    if !settings.has_target() {
        let message = "`doctor` needs a target: pass -f or --targets, or --cluster NAME";
        return Err(Error::usage(message));
    }
    let loaded = HostTarget::load(settings)?;
    let (host, access) = (loaded.watch(control)?, loaded.access(false));
    let protected = loaded.protected(&host, access.as_ref().unwrap_or(&Default::default()));
    Ok(host::check(&host::Checkup {
        target: &loaded.target,
        host: &host,
        folder: &loaded.folder,
        protected: protected.unwrap_or_default(),
        access,
        copies: Vec::from_iter(
            loaded
                .copies
                .iter()
                .map(|copy| (&*copy.name, loaded.access_to(copy))),
        ),
        control,
    }))
}
