//! Finishes a restore that was cut short.

use std::path::{Path, PathBuf};

use savepoint_manifest::{Coverage, Target, Volume};

use super::journal::{self, Journal, Phase};
use super::stop::stop;
use super::swap::StepError;
use super::unfinished::refuse_if_closed;
use super::workspace::{NAME, Workspace};
use super::{Request, late_writes, low_space, roster, swap, writers};
use crate::capture::{Source, boundaries, root_of};
use crate::control::Control;
use crate::disk::Dir;
use crate::error::{Code, Context, Error, Result};
use crate::server::Server;

pub enum Recovery {
    NothingToDo,
    /// It had not touched a live file.
    RolledBack,
    Completed,
    /// Running this request finishes it, which needs the repository.
    RunAgain(Request),
}

/// Leaves paying the debt to the caller.
pub fn recover(
    target: &Target,
    server: &dyn Server,
    scratch: &Path,
    control: &Control,
) -> Result<Recovery> {
    roster::refuse_if_unmounted(scratch)?;
    refuse_if_closed(target).map_err(|error| error.with_code(Code::RecoverNeeded))?;
    finish(target, server, scratch, control).map_err(|error| {
        // With the state folder goes the debt, which would start the server on the mixture.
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
            let is_marked = Dir::open(&root)
                .and_then(|dir| low_space::is_marked(&dir))
                .context(unreadable)?;
            marked.extend(is_marked.then_some(root));
            continue;
        };
        match Phase::found_in(&workspace.dir).context(unreadable)? {
            Some(phase) => {
                journals.push((phase, Journal::read(&workspace, phase)?));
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
            .filter_map(|folder| low_space::request_in(folder).transpose());
        return requests
            .next()
            .ok_or_else(|| Error::failed("the disk had no room to record what was being restored"))?
            .map(Recovery::RunAgain);
    }
    let recovery = match journals.iter().max_by_key(|(phase, _)| *phase) {
        None => return roster::clear(scratch).map(|()| Recovery::NothingToDo),
        Some((Phase::Prepared, _)) => {
            roster::clear(scratch)?;
            journal::advance(&workspaces, None, control).map(|()| Recovery::RolledBack)?
        }
        Some((Phase::Done, _)) => {
            swap::finish(&workspaces, scratch, control).map(|()| Recovery::Completed)?
        }
        Some((Phase::Committed, lead)) => {
            if workspaces.iter().any(Workspace::has_void_steps) {
                return give_up_steps(&workspaces, lead);
            }
            check_complete(lead, &workspaces, &journals)?;
            stop(server, lead.request.assume_stopped, target.max_pause).map_err(|error| {
                Error::failed("the server must be stopped first").with_problems(error.problems)
            })?;
            server.keep_down()?;
            if !follow_steps(target, &workspaces, &journals, scratch, control)? {
                return give_up_steps(&workspaces, lead);
            }
            swap::finish(&workspaces, scratch, control)?;
            lead.safety_point
                .iter()
                .for_each(|label| tracing::info!("the earlier state is in safety point {label}"));
            Recovery::Completed
        }
    };
    workspaces.into_iter().for_each(Workspace::discard);
    Ok(recovery)
}

/// Returns whether the steps have led to the point. They do not if a volume has changed since they
/// were planned, or if a staged file cannot be renamed into its place.
fn follow_steps(
    target: &Target,
    workspaces: &[Workspace],
    journals: &[(Phase, Journal)],
    scratch: &Path,
    control: &Control,
) -> Result<bool> {
    let mut sources = Vec::new();
    for (workspace, (phase, journal)) in workspaces.iter().zip(journals) {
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
        if late_writes::has_any(&source.tree, phase.written_at(workspace)?) {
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
            if !expected.is_met_by(&source.tree, &journal.steps) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Returns whether renames were enough.
fn apply(workspace: &Workspace, journal: &Journal, control: &Control) -> Result<bool, StepError> {
    if !swap::rename_all(workspace, &journal.steps, control)?.is_empty() {
        return Ok(false);
    }
    swap::settle(workspace, &journal.steps, control).map(|()| true)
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

fn give_up_steps(workspaces: &[Workspace], lead: &Journal) -> Result<Recovery> {
    workspaces.iter().try_for_each(Workspace::void_steps)?;
    workspaces.iter().for_each(Workspace::drop_copies);
    Ok(Recovery::RunAgain(lead.request.clone()))
}

/// Finishing only some of the volumes would leave a mixture with nothing to mark it.
fn check_complete(
    lead: &Journal,
    workspaces: &[Workspace],
    journals: &[(Phase, Journal)],
) -> Result<()> {
    let is_in_place = |(workspace, (_, journal)): &(&Workspace, &(Phase, Journal))| {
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
