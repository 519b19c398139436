//! `savepoint chores TARGET CHORE…`: forget, prune, verify and drill in a Job, reported in the target's status.
//! First it accepts the points that the status lists as asked for, and updates the `copies`.

use std::path::Path;

use jiff::Timestamp;
use kube::ResourceExt;
use savepoint_cluster::{BackupTarget, Plan, Standing, TargetStatus, digest};
use savepoint_engine::Control;
use savepoint_engine::access;
use savepoint_engine::drill::Report;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::points::{Named, Owner};
use savepoint_engine::upkeep;
use savepoint_manifest::{Chore, CopyRecord, CopySpec, Done, Upkeep};
use savepoint_monitor::{Notice, Outlook};
use savepoint_repository::{Access, Repository};
use serde_json::json;

use crate::announce;
use crate::resource::{Resource, status_of};
use crate::status::stored;
use crate::subject::check_lasting;
use crate::{copies, drill};

/// Does the chores of the BackupTarget `name`, in order, after the copies named in `copy_to`. One that fails is reported in the status,
/// and the next still runs.
pub fn run(
    name: &str,
    chores: &[Chore],
    copy_to: &[String],
    access: impl Fn() -> Result<Access>,
    access_to: impl Fn(&CopySpec) -> Result<Access>,
    control: &Control,
) -> Result<()> {
    let resource = Resource::connect(name)?;
    let access = || access().and_then(|access| check_lasting(&access).map(|()| access));
    let access_to = |copy: &CopySpec| {
        let file = copy.password_file.as_ref();
        let access = access_to(&CopySpec {
            password_file: file.map(|file| Path::new(Plan::HOOK_SECRET).join(file)),
            ..copy.clone()
        })?;
        check_lasting(&access).map(|()| access)
    };
    for point in status_of(&resource.read()?).to_accept() {
        resource.accept(&point, access, control)?;
    }
    if !copy_to.is_empty() {
        copies::run(&resource, copy_to, access, access_to, control)?;
    }
    let target = resource.read()?;
    let (server, known) = (target.server_name(), status_of(&target));
    let calendar = target.spec.target.calendar(&server);
    let last_good = known.last_point.as_ref().map(|point| point.id.as_str());
    for chore in chores {
        let done = match chore {
            Chore::Drill => resource.drill(access, access_to, control)?,
            _ => upkeep::perform(
                *chore,
                calendar,
                &owner(&target),
                last_good,
                access,
                control,
            ),
        };
        control.check()?;
        tracing::info!("{chore}: {}", done.message);
        let mut status = json!({});
        if *chore == Chore::Verify && done.succeeded {
            status["lastVerified"] = json!(done.time);
        }
        if *chore == Chore::Forget {
            let identity = access().and_then(|access| identify(&target, &access, control));
            status["repository"] = json!(identity.ok());
        }
        let mut upkeep = Upkeep::default();
        upkeep.record(*chore, done.clone());
        status["upkeep"] = json!(upkeep);
        resource.report(status)?;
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

/// The same for all targets of one repository, wherever each takes its location from.
fn identify(target: &BackupTarget, access: &Access, control: &Control) -> Result<String> {
    let id = Repository::open(&control.govern(access))?.id();
    // A repository that was copied file by file has the id of its original.
    let claim = (target.spec.repository_claim.as_ref()).map(|claim| (target.namespace(), claim));
    Ok(digest(&json!([
        id,
        access.location.trim_end_matches('/'),
        claim
    ])))
}

impl Resource<'_> {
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
        self.report_standing(&before, outcome.ok(), |status| {
            status.note_accepted(point, &done)
        })
    }

    fn drill(
        &self,
        access: impl Fn() -> Result<Access>,
        access_to: impl Fn(&CopySpec) -> Result<Access>,
        control: &Control,
    ) -> Result<Done> {
        let (before, client) = (self.read()?, self.client());
        let of_copy = |name: &str| {
            let copy = CopySpec::find(&before.spec.target.copies, name);
            access_to(copy.map_err(|problem| Error::failed(problem.to_string()))?)
        };
        let report = drill::run(
            &self.runtime,
            client,
            access,
            of_copy,
            &owner(&before),
            control,
        );
        control.check()?;
        if let Ok(Report {
            standing: Some(standing),
            ..
        }) = &report
        {
            self.report_standing(&before, Some(stored(standing)), |status| {
                status.copies.iter_mut().for_each(CopyRecord::ask_again)
            })?;
        }
        let outcome = report.and_then(|report| report.outcome());
        Ok(upkeep::done(Timestamp::now(), outcome.as_deref()))
    }

    /// `standing` is what work that began at `before` has read from the repository.
    fn report_standing(
        &self,
        before: &BackupTarget,
        standing: Option<Standing>,
        also: impl Fn(&mut TargetStatus),
    ) -> Result<()> {
        self.change(|status| {
            also(status);
            // A Backup that has ended meanwhile knows of a newer point.
            let is_current =
                status.newest().is_some() && status.newest() == status_of(before).newest();
            match standing.clone() {
                Some(standing) if is_current => {
                    // A drill may have made the newest point suspect, and it is still the newest.
                    let newest = status.newest().cloned();
                    status.set_standing(standing);
                    status.newest_point =
                        newest.filter(|it| Some(it) != status.last_point.as_ref());
                }
                Some(standing) if status.inherited => status.set_standing(standing),
                Some(standing) => status.last_proven = standing.last_proven,
                None => {}
            }
        })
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
pub(crate) fn owner(target: &BackupTarget) -> Owner {
    let status = status_of(target);
    Owner::of_point(
        &target.server_name(),
        status.newest().map(|point| point.id.as_str()),
    )
}
