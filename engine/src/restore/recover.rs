//! Finishes a restore that was cut short.

use std::path::{Path, PathBuf};

use savepoint_manifest::{Coverage, Target, Volume};
use savepoint_repository::Access;
use serde::Serialize;

use super::journal::{self, Journal, Milestone};
use super::request::Request;
use super::run::Run;
use super::run_again::run_again;
use super::stop::stop;
use super::swap::EditError;
use super::unfinished::refuse_if_closed;
use super::workspace::{NAME, Workspace, is_marked};
use super::{late_writes, mark, roster, swap, writers};
use crate::capture::{Source, boundaries, root_of};
use crate::control::Control;
use crate::disk::Dir;
use crate::error::{Code, Context, Error, Result};
use crate::server::Server;
use crate::subject::Subject;

/// The end of an unfinished restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Settled {
    /// There was none.
    None,
    /// It had changed nothing, and was dropped.
    RolledBack,
    /// The volumes now hold its point.
    Completed,
}

/// How far the journals alone lead.
pub(super) enum Recovery {
    Settled(Settled),
    /// Running this request finishes it, which needs the repository.
    RunAgain(Request),
}

/// Finishes or drops a restore or wipe that was cut short. `access` is asked for only if its
/// request has to be run again. The caller must own the server, and then pays its debt.
pub fn recover(
    subject: &Subject,
    access: impl FnOnce() -> Result<Access>,
    control: &Control,
) -> Result<Settled> {
    match by_journals(subject, control)? {
        Recovery::Settled(settled) => Ok(settled),
        Recovery::RunAgain(request) => {
            Run::with(subject, Some(&access()?), control, |run| {
                run_again(run, request)
            })?;
            Ok(Settled::Completed)
        }
    }
}

pub(super) fn by_journals(subject: &Subject, control: &Control) -> Result<Recovery> {
    let (target, scratch) = (subject.target, &subject.scratch);
    roster::refuse_if_unmounted(scratch)?;
    refuse_if_closed(target).map_err(|error| error.with_code(Code::RecoverNeeded))?;
    finish(target, subject.server, scratch, control).map_err(|error| {
        // The state folder must be deleted too: the debt in it would start the server on the mixture.
        let state = roster::exists(scratch).then(|| format!(" and {}", scratch.display()));
        let message = format!(
            "cannot finish the restore: {error}; if it cannot be finished, delete `.savepoint` at the root of each volume{}, and restore a point again",
            state.unwrap_or_default()
        );
        Error::new(Code::RecoverNeeded, message).with_problems(error.problems)
    })
}

fn finish(
    target: &Target,
    server: &dyn Server,
    scratch: &Path,
    control: &Control,
) -> Result<Recovery> {
    let (mut workspaces, mut journals, mut marked) = (Vec::new(), Vec::new(), Vec::new());
    for volume in &target.volumes {
        let Some(root) = root_of(volume)?.filter(|root| Dir::open(root).is_ok()) else {
            continue;
        };
        let unreadable = || format!("cannot look into {}", root.join(NAME).display());
        let Some(workspace) = Workspace::open(&volume.name, &root)? else {
            let has_mark = Dir::open(&root)
                .and_then(|dir| is_marked(&dir))
                .context(unreadable)?;
            marked.extend(has_mark.then_some(root));
            continue;
        };
        match Milestone::found_in(&workspace.dir).context(unreadable)? {
            Some(milestone) => {
                journals.push((milestone, Journal::read(&workspace, milestone)?));
                workspaces.push(workspace);
            }
            None => workspace.discard(),
        }
    }
    if !marked.is_empty() {
        let mut requests = marked
            .iter()
            .map(PathBuf::as_path)
            .chain([scratch])
            .filter_map(|folder| mark::request_in(folder).transpose());
        return requests
            .next()
            .ok_or_else(|| Error::failed("the disk had no room to record what was being restored"))?
            .map(Recovery::RunAgain);
    }
    let settled = match journals.iter().max_by_key(|(milestone, _)| *milestone) {
        None => return roster::clear(scratch).map(|()| Recovery::Settled(Settled::None)),
        Some((Milestone::Prepared, _)) => {
            roster::clear(scratch)?;
            journal::advance(&workspaces, None, control).map(|()| Settled::RolledBack)?
        }
        Some((Milestone::Done, _)) => {
            swap::finish(&workspaces, scratch, control).map(|()| Settled::Completed)?
        }
        Some((Milestone::Committed, lead)) => {
            if workspaces.iter().any(Workspace::has_void_edits) {
                return give_up_edits(&workspaces, lead);
            }
            check_complete(lead, &workspaces, &journals)?;
            stop(server, lead.request.if_unknown, target.max_pause).map_err(|error| {
                Error::failed("the server must be stopped first").with_problems(error.problems)
            })?;
            server.keep_down()?;
            if !follow_edits(target, &workspaces, &journals, scratch, control)? {
                return give_up_edits(&workspaces, lead);
            }
            swap::finish(&workspaces, scratch, control)?;
            lead.safety_point
                .iter()
                .for_each(|label| tracing::info!("the earlier state is in safety point {label}"));
            Settled::Completed
        }
    };
    workspaces.into_iter().for_each(Workspace::discard);
    Ok(Recovery::Settled(settled))
}

/// Returns whether the edits have led to the point. They do not if a volume has changed since they
/// were planned, or if a staged file cannot be renamed into its place.
fn follow_edits(
    target: &Target,
    workspaces: &[Workspace],
    journals: &[(Milestone, Journal)],
    scratch: &Path,
    control: &Control,
) -> Result<bool> {
    let mut sources = Vec::new();
    for (workspace, (milestone, journal)) in workspaces.iter().zip(journals) {
        let Some(volume) = watched_part(target, workspace, journal)? else {
            continue;
        };
        let mut source = Source::open(volume, workspace.root_path.clone())?;
        match source.refresh(false, control) {
            // The folder that cannot be read may be one that the request leaves out.
            Err(error) if error.code == Code::Failed && journal.expected.is_none() => {
                return Ok(false);
            }
            other => other?,
        };
        if late_writes::has_any(&source.tree, milestone.written_at(workspace)?) {
            return Ok(false);
        }
        sources.push(source);
    }
    if let Some(problem) = writers::await_none(target, &sources, control) {
        return Err(Error::failed("the volumes are in use").with_problems(vec![problem]));
    }
    swap::commit(workspaces, scratch, control)?;
    for (workspace, (_, journal)) in workspaces.iter().zip(journals) {
        let source = (sources.iter_mut()).find(|source| source.volume.name == workspace.volume);
        match apply(workspace, journal, control) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(error) if error.is_outdated() && source.is_some() => return Ok(false),
            Err(error) => return Err(error.into()),
        }
        if let (Some(source), Some(expected)) = (source, &journal.expected) {
            source.refresh(false, control)?;
            if !expected.is_met_by(&source.tree, &journal.edits) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Returns whether renames were enough.
fn apply(workspace: &Workspace, journal: &Journal, control: &Control) -> Result<bool, EditError> {
    if !swap::rename_all(workspace, &journal.edits, control)?.is_empty() {
        return Ok(false);
    }
    swap::settle(workspace, &journal.edits, control).map(|()| true)
}

/// What to search for late writes, or `None` if the request could not be run again anyway.
fn watched_part(
    target: &Target,
    workspace: &Workspace,
    journal: &Journal,
) -> Result<Option<Volume>> {
    let coverage = match (&journal.expected, &journal.safety_point) {
        (Some(expected), _) => expected.coverage.clone(),
        // Older journals do not say what they cover.
        (None, Some(_)) => Coverage {
            boundaries: boundaries(target, &workspace.volume, &workspace.root_path, &[])?,
            ..Coverage::default()
        },
        (None, None) => return Ok(None),
    };
    Ok(target.volume(&workspace.volume).map(|volume| Volume {
        coverage,
        ..volume.clone()
    }))
}

fn give_up_edits(workspaces: &[Workspace], lead: &Journal) -> Result<Recovery> {
    workspaces.iter().try_for_each(Workspace::void_edits)?;
    workspaces.iter().for_each(Workspace::drop_copies);
    Ok(Recovery::RunAgain(lead.request.clone()))
}

/// Finishing only some of the volumes would leave a mixture with nothing to mark it.
fn check_complete(
    lead: &Journal,
    workspaces: &[Workspace],
    journals: &[(Milestone, Journal)],
) -> Result<()> {
    let is_in_place = |(workspace, (_, journal)): &(&Workspace, &(Milestone, Journal))| {
        journal.operation == lead.operation && journal.volume == workspace.volume
    };
    let found: Vec<&String> = workspaces
        .iter()
        .zip(journals)
        .filter(is_in_place)
        .map(|(workspace, _)| &workspace.volume)
        .collect();
    match lead.volumes.iter().find(|name| !found.contains(name)) {
        Some(name) => Err(Error::failed(format!(
            "volume {name:?} is part of it, but its journal is not there; mount it, and use the same target file"
        ))),
        None if found.len() < journals.len() => Err(Error::failed(
            "the volumes hold journals of different restores",
        )),
        None => Ok(()),
    }
}
