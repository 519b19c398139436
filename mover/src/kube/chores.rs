//! `savepoint chores TARGET CHORE…`: forget, prune and verify in a Job, reported in the target's status.

use kube::Api;
use kube::api::{Patch, PatchParams};
use savepoint_cluster::BackupTarget;
use savepoint_manifest::{Chore, Upkeep};
use savepoint_repository::Access;
use serde_json::json;

use super::link::{connect, retry};
use super::work::check_lasting;
use crate::error::{Context, Result};
use crate::points::Owner;
use crate::{interrupt, upkeep};

pub fn run(name: &str, chores: &[Chore], access: impl Fn() -> Result<Access>) -> Result<()> {
    let (runtime, client) = connect()?;
    let targets = Api::<BackupTarget>::default_namespaced(client);
    let target = retry(&runtime, || targets.get(name)).context(|| "cannot read the target")?;
    let server = target.server_name();
    let last_point = target
        .status
        .as_ref()
        .and_then(|status| Some(status.last_point.as_ref()?.id.as_str()));
    for chore in chores {
        let done = upkeep::perform(
            *chore,
            target.spec.target.calendar(&server),
            &Owner::of_point(&server, last_point),
            last_point,
            || access().and_then(|access| check_lasting(&access).map(|()| access)),
        );
        interrupt::check()?;
        tracing::info!("{chore}: {}", done.message);
        let mut status = json!({});
        if *chore == Chore::Verify && done.succeeded {
            status["lastVerified"] = json!(done.time);
        }
        let mut upkeep = Upkeep::default();
        upkeep.record(*chore, done);
        status["upkeep"] = json!(upkeep);
        let (params, patch) = (
            PatchParams::default(),
            Patch::Merge(json!({"status": status})),
        );
        retry(&runtime, || targets.patch_status(name, &params, &patch))
            .context(|| "cannot report")?;
    }
    Ok(())
}
