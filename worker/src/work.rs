//! Runs the lease's task, and writes what came of it into the operation's status.

use std::fs::File;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use savepoint_cluster::step::WORKER_LOST;
use savepoint_cluster::{
    BackupSpec, LastPoint, OperationStatus, Outcome, Phase, Plan, Standing, Task, VolumeStatus,
};
use savepoint_manifest::{Operation, ServerIdentity, local_path};
use savepoint_repository::Access;

use super::csi;
use super::link::Link;
use super::server::PodServer;
use savepoint_engine::access;
use savepoint_engine::capture::{self, Options, Source};
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::job::Job;
use savepoint_engine::points::{self, Owner, Point};
use savepoint_engine::restore::{self, Recovery, Report, Request, Wanted};
use savepoint_engine::server::Server;

pub fn first(link: &Link, server: &PodServer) -> Result<()> {
    link.control.step("worker.started")?;
    let _locks = lock_roots(link)?;
    let request = match &link.plan.task {
        Task::Backup(spec) => {
            return match &link.plan.snapshots {
                Some(orders) => csi::backup(link, server, orders, spec),
                None => backup(link, server, spec),
            };
        }
        Task::Restore(spec) => Request {
            accept: spec.accept.clone(),
            map: spec.map.clone(),
            only: spec.only.clone(),
            ..request(
                Wanted::Point(spec.point.clone().unwrap_or_default()),
                spec.no_safety_point,
                spec.low_space,
            )
        },
        Task::Wipe(spec) => request(
            Wanted::Nothing(spec.volumes.clone()),
            spec.no_safety_point,
            spec.low_space,
        ),
    };
    let outcome = finish_inherited_swap(link, server).and_then(|()| match &link.plan.snapshots {
        Some(orders) => csi::replace(link, server, orders, request),
        None => with_job(link, server, false, |job| replace(link, job, request)),
    });
    settle(link).and(outcome)
}

/// A lease that was broken in mid-swap has left its journal behind.
fn finish_inherited_swap(link: &Link, server: &PodServer) -> Result<()> {
    let mark = |is_on| {
        link.change(true, |holder| {
            (holder.swapping, holder.inherited_swap) = (is_on, is_on)
        })
    };
    if restore::is_unfinished(&roots(link))? {
        mark(true)?;
        finish_swap(link, server)?;
        mark(false)?;
    }
    Ok(())
}

/// A later Job of the same lease: it finishes the swap or pays the debt, and does nothing new.
pub fn recover(link: &Link, server: &PodServer) -> Result<()> {
    if link.holder.swapping {
        let _locks = lock_roots(link)?;
        let was_completed = finish_swap(link, server)?;
        if link.holder.inherited_swap {
            let why = "only the swap of an earlier restore was finished; create this one again";
            link.report_failure(Outcome::failed("NotBegun", why))?;
        } else if was_completed {
            let how = "it was interrupted, and another worker finished it";
            link.report(&OperationStatus {
                result: Some(succeeded(how.into())),
                ..OperationStatus::default()
            })?;
        } else {
            let why = "the worker ended without a result; the volumes hold the whole old state or the whole new one, so look before you repeat it";
            link.report_failure(Outcome::failed(WORKER_LOST, why))?;
        }
        settle(link)?;
    }
    server.pay_debt()
}

pub fn refuse_if_unfinished(link: &Link) -> Result<()> {
    restore::refuse_if_unfinished(&link.plan.target).map_err(|_| {
        Error::new(
            Code::RecoverNeeded,
            "the volumes hold an unfinished restore; a new Restore finishes it",
        )
    })
}

fn backup(link: &Link, server: &PodServer, spec: &BackupSpec) -> Result<()> {
    refuse_if_unfinished(link)?;
    let options = Options {
        note: spec.note.clone(),
        allow_empty: spec.allow_empty,
        scan_started_at: Timestamp::now(),
    };
    let backup = with_job(link, server, link.plan.init_repository, |job| {
        capture::backup(
            job,
            Source::scan_all(job.target, job.protected, job.control)?,
            options,
        )
    })?;
    link.control.step("worker.committed")?;
    let result = succeeded(format!("saved point {}", backup.point.label()));
    link.report(&OperationStatus {
        result: Some(result),
        standing: Some(stored(&backup.standing)),
        ..status_of(&backup.point)
    })?;
    backup.resume_failure.map_or(Ok(()), Err)
}

fn replace(link: &Link, job: &Job, request: Request) -> Result<()> {
    let mut prepared = restore::prepare(job, request)?;
    let warnings = Some(prepared.warnings.iter().map(ToString::to_string).collect());
    link.report(&OperationStatus {
        warnings,
        ..prepared.point.as_ref().map(status_of).unwrap_or_default()
    })?;
    report_replaced(link, &prepared.execute(job)?)
}

pub fn report_replaced(link: &Link, report: &Report) -> Result<()> {
    let (written, removed) = report.volumes.iter().fold((0, 0), |sum, volume| {
        (sum.0 + volume.write, sum.1 + volume.remove)
    });
    link.report(&OperationStatus {
        result: Some(succeeded(format!(
            "{written} files written, {removed} removed"
        ))),
        safety_point: report
            .safety_point
            .as_ref()
            .and_then(Point::id)
            .map(|id| id.to_string()),
        ..OperationStatus::default()
    })
}

/// Returns whether there was a swap to complete.
fn finish_swap(link: &Link, server: &PodServer) -> Result<bool> {
    match restore::recover(
        &link.plan.target,
        server,
        Path::new(Plan::SCRATCH),
        &link.control,
    )? {
        Recovery::NothingToDo | Recovery::RolledBack => Ok(false),
        Recovery::Completed => Ok(true),
        Recovery::RunAgain(request) => {
            with_job(link, server, false, |job| restore::run_again(job, request)).map(|()| true)
        }
    }
}

/// Lets the server start again, but only on volumes that show no journal.
fn settle(link: &Link) -> Result<()> {
    if restore::is_unfinished(&roots(link))? {
        Ok(())
    } else {
        link.change(false, |holder| holder.swapping = false)
    }
}

pub fn with_job<T>(
    link: &Link,
    server: &PodServer,
    may_create: bool,
    work: impl FnOnce(&Job) -> Result<T>,
) -> Result<T> {
    let target = &link.plan.target;
    let access = (link.access)(target)?.watched_by(&link.silence);
    check_lasting(&access)?;
    with_access(link, server, &access, may_create, work)
}

pub fn with_access<T>(
    link: &Link,
    server: &PodServer,
    access: &Access,
    may_create: bool,
    work: impl FnOnce(&Job) -> Result<T>,
) -> Result<T> {
    let (target, session) = (
        &link.plan.target,
        access::open(access, may_create, &link.control)?,
    );
    work(&Job {
        target,
        server,
        identity: ServerIdentity {
            name: target.name.clone(),
            uid: target.server_uid.clone(),
        },
        owner: Owner::in_cluster(target, link.client.default_namespace()),
        operation: Operation {
            uid: link.holder.operation.uid.clone(),
            generation: link.generation,
        },
        session: &session,
        access,
        scratch: Plan::SCRATCH.into(),
        protected: &[],
        control: &link.control,
    })
}

/// The Secret can name a path too, which the operator does not see.
pub fn check_lasting(access: &Access) -> Result<()> {
    match local_path(&access.location) {
        Some(path)
            if !path.starts_with(Plan::REPOSITORY) || path.iter().any(|name| name == "..") =>
        {
            Err(Error::new(
                Code::Usage,
                "the repository is a path that would vanish with the worker; use repositoryClaim",
            ))
        }
        _ => Ok(()),
    }
}

/// The same locks as on a host, in case someone runs `savepoint` by hand in the server's pod.
fn lock_roots(link: &Link) -> Result<Vec<File>> {
    let lock = |path: PathBuf| {
        let root = File::open(&path).context(|| format!("cannot open {}", path.display()))?;
        match root.try_lock() {
            Err(std::fs::TryLockError::WouldBlock) => Err(Error::new(
                Code::Busy,
                format!("another process holds the lock on {}", path.display()),
            )),
            // Some network file systems have no such locks. The lease is what counts here.
            _ => Ok(root),
        }
    };
    // A backup by snapshots at most lists them, and must not fail for that.
    let is_cut_by_csi = link.plan.snapshots.is_some() && matches!(link.plan.task, Task::Backup(_));
    roots(link)
        .into_iter()
        .filter(|_| !is_cut_by_csi)
        .map(lock)
        .collect()
}

fn roots(link: &Link) -> Vec<PathBuf> {
    link.plan
        .target
        .volumes
        .iter()
        .filter_map(|volume| volume.path.clone())
        .collect()
}

fn request(wanted: Wanted, no_safety_point: bool, low_space: bool) -> Request {
    Request {
        safety_point: !no_safety_point,
        low_space,
        ..Request::new(wanted)
    }
}

pub fn status_of(point: &Point) -> OperationStatus {
    let manifest = point.pinned();
    OperationStatus {
        point: Some(point.id().unwrap_or(point.snapshot_id).to_string()),
        captured_at: Some(point.snapshot.time),
        consistency: manifest.map(|manifest| manifest.consistency.clone()),
        volumes: manifest.map(|manifest| manifest.volumes.iter().map(VolumeStatus::from).collect()),
        prerequisites: manifest.map(|manifest| manifest.prerequisites.clone()),
        manifest: point
            .bytes
            .clone()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| text.len() <= OperationStatus::MAX_MANIFEST),
        ..OperationStatus::default()
    }
}

/// As a status holds it.
pub fn stored(standing: &points::Standing) -> Standing {
    Standing {
        last_point: standing.last_point.as_ref().map(|point| LastPoint {
            id: point.id.clone(),
            time: point.time,
            achieved: point.consistency.achieved,
        }),
        suspect: standing.suspect.clone().map(Into::into),
        rivals: standing.rivals.clone(),
    }
}

pub fn succeeded(message: String) -> Outcome {
    Outcome::new(Phase::Succeeded, "Succeeded", message)
}
