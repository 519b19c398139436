//! `savepoint chores TARGET CHORE…`: forget, prune and verify in a Job, reported in the target's status.
//! First it accepts the points that the status lists as asked for.

use jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use savepoint_cluster::{BackupTarget, Standing, TargetStatus};
use savepoint_engine::Control;
use savepoint_manifest::{Chore, Upkeep};
use savepoint_monitor::{Notice, Outlook};
use savepoint_repository::Access;
use serde_json::json;
use tokio::runtime::Runtime;

use super::announce;
use super::link::{connect, retry};
use super::status::stored;
use super::subject::check_lasting;
use savepoint_engine::access;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_engine::points::{Named, Owner};
use savepoint_engine::upkeep;

/// The BackupTarget, in the API server.
struct Resource<'a> {
    runtime: Runtime,
    api: Api<BackupTarget>,
    name: &'a str,
}

/// Does the chores of the BackupTarget `name`, in order. One that fails is reported in the status,
/// and the next still runs.
pub fn run(
    name: &str,
    chores: &[Chore],
    access: impl Fn() -> Result<Access>,
    control: &Control,
) -> Result<()> {
    let (runtime, client) = connect()?;
    let api = Api::default_namespaced(client);
    let resource = Resource { runtime, api, name };
    let access = || access().and_then(|access| check_lasting(&access).map(|()| access));
    for point in status_of(&resource.read()?).to_accept() {
        resource.accept(&point, access, control)?;
    }
    let target = resource.read()?;
    let (server, known) = (target.server_name(), status_of(&target));
    let calendar = target.spec.target.calendar(&server);
    let last_good = known.last_point.as_ref().map(|point| point.id.as_str());
    for chore in chores {
        let done = upkeep::perform(
            *chore,
            calendar,
            &owner(&target),
            last_good,
            access,
            control,
        );
        control.check()?;
        tracing::info!("{chore}: {}", done.message);
        let mut status = json!({});
        if *chore == Chore::Verify && done.succeeded {
            status["lastVerified"] = json!(done.time);
        }
        let mut upkeep = Upkeep::default();
        upkeep.record(*chore, done.clone());
        status["upkeep"] = json!(upkeep);
        let (params, patch) = (
            PatchParams::default(),
            Patch::Merge(json!({"status": status})),
        );
        retry(&resource.runtime, || {
            resource.api.patch_status(name, &params, &patch)
        })
        .context(|| "cannot report")?;
        let follows_trouble = known.upkeep.of(*chore).is_some_and(|last| !last.succeeded);
        let notice = Notice {
            server: server.clone(),
            work: (*chore).into(),
            done,
            outlook: Outlook::default(),
            was_called_off: false,
        };
        announce::chore(calendar.monitor, &notice, follows_trouble, control);
    }
    Ok(())
}

impl Resource<'_> {
    fn read(&self) -> Result<BackupTarget> {
        retry(&self.runtime, || self.api.get(self.name)).context(|| "cannot read the target")
    }

    fn accept(
        &self,
        point: &str,
        access: impl Fn() -> Result<Access>,
        control: &Control,
    ) -> Result<()> {
        let before = self.read()?;
        let outcome = access().and_then(|access| mark(&access, &owner(&before), point, control));
        control.check()?;
        let done = upkeep::done(Timestamp::now(), outcome.as_ref().map(|_| "accepted"));
        tracing::info!("accept {point}: {}", done.message);
        let report = || async {
            let target = self.api.get(self.name).await?;
            let mut status = status_of(&target);
            status.note_accepted(point, &done);
            // A Backup that has ended meanwhile knows of a newer point.
            let is_current =
                status.newest().is_some() && status.newest() == status_of(&before).newest();
            if let Some(standing) = outcome.as_ref().ok().filter(|_| is_current) {
                status.set_standing(standing.clone());
            }
            let patch = json!({"metadata": {"resourceVersion": target.resource_version()}, "status": status});
            let (params, patch) = (PatchParams::default(), Patch::Merge(patch));
            self.api.patch_status(self.name, &params, &patch).await
        };
        retry(&self.runtime, report)
            .context(|| "cannot report")
            .map(drop)
    }
}

/// Returns where the server stands afterwards.
fn mark(access: &Access, owner: &Owner, point: &str, control: &Control) -> Result<Standing> {
    let session = access::open(access, false, control)?;
    let named = Named::new(point, Some(owner));
    let point = named.find(&session)?;
    if let Some(manifest) = point
        .pinned()
        .filter(|found| found.server.name != owner.name)
    {
        let (label, other) = (point.label(), &manifest.server.name);
        return Err(Error::failed(format!(
            "point {label} is of the server {other:?}, so annotate that one's target"
        )));
    }
    let accepted = upkeep::accept(&session, named)?;
    Ok(stored(&accepted.standing.unwrap_or_default()))
}

/// This Job has no volumes, so it knows its server by the newest point that the target made.
fn owner(target: &BackupTarget) -> Owner {
    let status = status_of(target);
    Owner::of_point(
        &target.server_name(),
        status.newest().map(|point| point.id.as_str()),
    )
}

fn status_of(target: &BackupTarget) -> TargetStatus {
    target.status.clone().unwrap_or_default()
}
