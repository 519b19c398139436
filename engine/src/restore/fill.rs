//! `restore --if-empty`: fills empty volumes before a server starts, and destroys nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;
use savepoint_manifest::{Problem, Role, Target, Volume, printable};
use savepoint_repository::{Access, Session};

use super::edits::Edit;
use super::execute::execute;
use super::journal::{Journal, Milestone};
use super::prepare::prepare;
use super::recover::{Recovery, Settled, by_journals};
use super::replace::{Course, Report, conclude};
use super::request::{IfUnknown, Method, Request, Safety, Wanted};
use super::rewrite::Reach;
use super::run::Run;
use super::unfinished::refuse_if_unfinished;
use super::workspace::{STAGE, Workspace};
use super::{empty, roster};
use crate::capture::root_of;
use crate::control::Control;
use crate::disk::Dir;
use crate::error::{Code, Error, Result};
use crate::points::{self, History, Point, Selector};
use crate::subject::Subject;
use crate::verdict::Replacement;

/// The report of [`fill`]. After each of these, the server may start.
pub enum Fill {
    /// No volume that it needs is empty.
    NotEmpty,
    /// The repository has no point of this server.
    NewServer,
    /// The empty volumes are meant to be: they were wiped, or the point has no file of them.
    MeantToBeEmpty,
    /// An earlier fill had been killed, and is now complete.
    Finished,
    /// The empty volumes now hold the point.
    Filled(Box<Report>),
}

/// Whether the caller of [`fill`] owns the server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// Volumes can be filled.
    Owned,
    /// Another command has it, and waits for this start. A volume that needs filling is an error.
    Another,
}

/// Whether [`fill`] may have work to do. It needs no repository and no ownership of the server.
pub fn needs_fill(subject: &Subject) -> Result<bool> {
    roster::refuse_if_unmounted(&subject.scratch)?;
    Ok(refuse_if_unfinished(subject.target).is_err() || !empty::lacking(subject)?.is_empty())
}

/// Restores the request's point into those volumes that are empty. Of the request's other fields,
/// only `accept` counts. The server is not stopped or started.
pub fn fill(
    subject: &Subject,
    access: impl FnOnce() -> Result<Access>,
    request: &Request,
    claim: Claim,
    control: &Control,
) -> Result<Fill> {
    let Wanted::Point(wanted) = &request.wanted else {
        return Err(Error::usage("only a point can fill a volume"));
    };
    let settled = match claim {
        Claim::Owned => finish_earlier(subject, control)?,
        Claim::Another => refuse_if_unfinished(subject.target).map(|()| Settled::None)?,
    };
    let mut empty = empty::lacking(subject)?;
    match settled {
        Settled::Completed if empty.is_empty() => return Ok(Fill::Finished),
        _ if empty.is_empty() => return Ok(Fill::NotEmpty),
        _ => {}
    }
    Run::with(subject, Some(&access()?), control, |run| {
        let session = run.session()?;
        // Unreadable snapshots are in every server's history, so with one of them the server is not
        // taken for new.
        let history = History::recent(session, &subject.owner)?;
        if history.points.is_empty() && matches!(wanted, Selector::Good | Selector::Latest) {
            warn_of_other_names(session, &subject.owner.name);
            return Ok(Fill::NewServer);
        }
        empty.retain(|volume| !was_wiped(subject, &history, volume));
        if empty.is_empty() {
            return Ok(Fill::MeantToBeEmpty);
        }
        let point = points::resolve(session, wanted.clone(), Some(&subject.owner))?;
        let only = held_by(&point, subject.target, &empty)?;
        if only.is_empty() {
            return Ok(Fill::MeantToBeEmpty);
        }
        if claim == Claim::Another {
            let names = only.join(", ");
            return Err(Error::new(
                Code::Busy,
                format!(
                    "the server must not start with {names} empty, and another command has the volumes; start it again when that has ended"
                ),
            ));
        }
        let request = Request {
            accept: request.accept.clone(),
            only,
            safety: Safety::Skip,
            method: Method::Staged,
            if_unknown: IfUnknown::AssumeStopped,
            ..Request::new(Wanted::Point(point.snapshot_id.to_string().into()))
        };
        let mut prepared = prepare(run, request, Reach::OnlyAdd)?;
        let warnings = prepared.warnings.iter().map(ToString::to_string);
        for warning in warnings.chain(mixture(&point, &prepared.request.only)) {
            tracing::warn!("{}", printable(&warning));
        }
        let executed = execute(&mut prepared, None)?;
        let report = conclude(&prepared, Course::WhileDown, executed);
        Ok(Fill::Filled(report.into()))
    })
}

/// A server that was renamed looks like a new one, so this names the servers that do have points.
fn warn_of_other_names(session: &Session, name: &str) {
    let snapshots = session.snapshots().iter().flat_map(|(_, read)| read);
    let others = BTreeSet::from_iter(snapshots.map(|snapshot| &snapshot.hostname).take(100));
    if !others.is_empty() {
        tracing::warn!("the repository has no point of {name:?}, but has some of {others:?}");
    }
}

/// Completes or drops a fill that was killed. Any other unfinished restore is left to `recover`, and
/// so is a fill among whose files something has been written since.
pub(super) fn finish_earlier(subject: &Subject, control: &Control) -> Result<Settled> {
    let Err(unfinished) = refuse_if_unfinished(subject.target) else {
        return Ok(Settled::None);
    };
    for volume in &subject.target.volumes {
        if let Some(root) = root_of(volume)?.filter(|root| Dir::open(root).is_ok())
            && let Some(workspace) = Workspace::open(&volume.name, &root)?
            && !destroys_nothing(&workspace)
        {
            return Err(unfinished);
        }
    }
    match by_journals(subject, control)? {
        Recovery::Settled(settled) => Ok(settled),
        Recovery::RunAgain(_) => Err(unfinished),
    }
}

/// Whether its journal, if it has one, is a fill's, and the places of the staged files are still free.
fn destroys_nothing(workspace: &Workspace) -> bool {
    let journal = match Milestone::found_in(&workspace.dir) {
        Ok(None) => return true,
        Ok(Some(milestone)) => Journal::read(workspace, milestone).ok(),
        Err(_) => None,
    };
    let stage = workspace.dir.child(STAGE.as_ref());
    let is_taken = |edit: &Edit| {
        let has = |top: &Dir| {
            let found = (top.parent_of(edit.path())).and_then(|(dir, name)| dir.stat(name));
            matches!(found, Ok(Some(_)))
        };
        matches!(edit, Edit::Put(_)) && stage.as_ref().is_ok_and(has) && has(&workspace.root)
    };
    journal.is_some_and(|found| found.reach == Reach::OnlyAdd && !found.edits.iter().any(is_taken))
}

/// Whether a wipe is the last thing that is known to have happened to the volume. Filling it would
/// undo that wipe at the server's next start.
fn was_wiped(subject: &Subject, history: &History, volume: &Volume) -> bool {
    let backup = history.backups().next();
    let since = backup.map_or(Timestamp::MIN, |point| point.snapshot.time);
    let manifests = history.lineage().filter_map(Point::pinned);
    (manifests.filter_map(Replacement::after))
        .chain(Replacement::load(&subject.scratch))
        .filter(|done| done.time > since && done.volumes.contains(&volume.name))
        .max_by_key(|done| done.time)
        .is_some_and(|done| done.point.is_none())
}

/// The names of those among the empty volumes of which the point has files.
fn held_by(point: &Point, target: &Target, empty: &[&Volume]) -> Result<Vec<String>> {
    let Some(manifest) = point.pinned() else {
        let problem = point.problem.clone().unwrap_or_else(|| {
            let message = "a legacy snapshot does not say which volumes it holds";
            Problem::error("needs-map", message, "restore it without --if-empty")
        });
        return Err(Error::refused(vec![problem]));
    };
    let held = || {
        manifest
            .volumes
            .iter()
            .filter(|each| each.included && each.files > 0)
    };
    // If a volume was renamed, it is empty under its new name, and the server must not start like
    // that.
    if let Some(lost) =
        held().find(|each| each.role == Role::Required && target.volume(&each.name).is_none())
    {
        return Err(Error::refusal(
            "missing-volume",
            format!(
                "the point holds the volume {:?}, which the target lacks",
                lost.name
            ),
            "give the volumes the names that they have in the point",
        ));
    }
    let names = held().map(|record| record.name.clone());
    Ok(names
        .filter(|name| empty.iter().any(|volume| volume.name == *name))
        .collect())
}

/// A warning, if the point holds required volumes beside those that are filled.
fn mixture(point: &Point, filled: &[String]) -> Option<String> {
    let records = point.pinned()?.volumes.iter();
    let others = records.filter(|each| each.role == Role::Required && each.files > 0);
    let others = others.map(|each| each.name.clone());
    let others = Vec::from_iter(others.filter(|name| !filled.contains(name)));
    (!others.is_empty()).then(|| {
        format!(
            "{} is left as it is, and may be of another time than what is filled; a restore without --if-empty makes them match",
            others.join(", ")
        )
    })
}
