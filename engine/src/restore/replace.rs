//! Restore and wipe as use cases: work out what would change, show that, and do it.

use std::time::Duration;

use savepoint_manifest::{Problem, ServerState, printable};
use savepoint_repository::Access;

use super::edits::{Edit, Summary};
use super::execute::{Executed, execute, skip};
use super::keeper::{Keeper, SafetyPoint};
use super::prepare::{Prepared, prepare, prepare_dry};
use super::request::{Request, Wanted};
use super::rewrite::Reach;
use super::run::Run;
use super::safety::InRepository;
use super::unchanged::is_unchanged;
use crate::control::Control;
use crate::copies::borrow;
use crate::error::{Error, Result};
use crate::points::Point;
use crate::subject::Subject;

/// Where a server's points are kept.
pub enum Store<'a> {
    /// The point is read from it, and the safety point goes there.
    Repository(&'a Access),
    /// In CSI snapshots. The point is read from clones, and this takes the safety point.
    Snapshots(Box<dyn Keeper + 'a>),
}

/// Who agrees to a restore or wipe, once it is known what it would do.
#[derive(Clone, Copy)]
pub enum Approval<'a> {
    /// It was agreed to beforehand. Its warnings are logged.
    Given,
    /// This is shown the proposal. An error from it ends the work, with nothing changed.
    Ask(&'a dyn Fn(&Proposal) -> Result<()>),
    /// Nobody can be asked, so it is refused as soon as the repository has opened.
    Impossible,
}

/// What a validated restore or wipe does.
pub struct Proposal {
    /// The name of the server whose volumes change.
    pub server: String,
    /// The point in the repository that is restored, if one is.
    pub point: Option<Point>,
    /// The player or area, in words, if only that is restored.
    pub part: Option<String>,
    /// How much changes in each volume.
    pub volumes: Vec<Summary>,
    /// Each change, with its volume's name.
    pub edits: Vec<(String, Edit)>,
    /// What becomes of the server.
    pub course: Course,
    /// None of them prevents it.
    pub warnings: Vec<Problem>,
}

/// What a restore or wipe means for the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// The volumes hold what is wanted already. Nothing is stopped, and no safety point is made.
    Unchanged,
    /// They hold it now, but the server runs and has not been asked to save yet. No report has this.
    UnchangedSoFar,
    /// The server runs. It is stopped for the swap, and started again.
    Restart,
    /// The server is down, or taken to be.
    WhileDown,
}

/// The report of a dry run.
pub struct Preview {
    /// As a real run would show it now.
    pub proposal: Proposal,
    /// Why a real run would be refused while the server is as it is now.
    pub obstacles: Vec<Problem>,
}

/// The report of a restore or wipe that is complete.
pub struct Report {
    /// What was done, which includes undoing what the server wrote until it stopped.
    pub done: Proposal,
    /// The state before.
    pub safety_point: Option<SafetyPoint>,
    /// From the stop to the end of the start.
    pub downtime: Duration,
}

/// Makes the volumes hold what is wanted: validates, stages, stops the server, commits a safety
/// point, swaps under a journal, and starts the server. The caller must own the server.
///
/// If it gives up at `maxPause`, it cancels `control`, which alone ends a wait for storage. The
/// error is then `Failed` and not `Interrupted`.
pub fn replace(
    subject: &Subject,
    store: Store,
    request: &Request,
    approval: Approval,
    control: &Control,
) -> Result<Report> {
    let (access, snapshots) = match store {
        Store::Repository(access) => (Some(access), None),
        Store::Snapshots(keeper) => (None, Some(keeper)),
    };
    Run::with(subject, access, control, |run| {
        let ask = match approval {
            Approval::Given => &log_warnings,
            Approval::Ask(ask) => ask,
            Approval::Impossible => return Err(not_confirmed(&request.wanted)),
        };
        let mut prepared = prepare(run, request.clone(), Reach::Replace)?;
        ask(&Proposal::of(&prepared, Course::foreseen(&prepared)))?;
        if is_unchanged(&mut prepared)? {
            skip(&mut prepared)?;
            return Ok(conclude(&prepared, Course::Unchanged, Executed::default()));
        }
        let course = Course::of_swap(prepared.server_state);
        let keeper = InRepository::keeper_for(&prepared).or(snapshots);
        let executed = execute(&mut prepared, keeper)?;
        Ok(conclude(&prepared, course, executed))
    })
}

/// Validates as [`replace`] does, and changes nothing. The server may run, and the caller need not
/// own it.
pub fn preview(
    subject: &Subject,
    access: &Access,
    request: &Request,
    control: &Control,
) -> Result<Preview> {
    Run::with(subject, Some(access), control, |run| {
        let mut prepared = prepare_dry(run, request.clone(), Reach::Replace)?;
        let obstacles = prepared.warnings.extract_if(.., |each| each.is_error());
        let obstacles = obstacles.collect();
        let course = Course::foreseen(&prepared);
        Ok(Preview {
            proposal: Proposal::of(&prepared, course),
            obstacles,
        })
    })
}

impl Course {
    fn foreseen(prepared: &Prepared) -> Self {
        match (prepared.volumes.has_edits(), prepared.server_state) {
            (true, state) => Self::of_swap(state),
            (false, ServerState::Running) => Self::UnchangedSoFar,
            (false, _) => Self::Unchanged,
        }
    }

    fn of_swap(state: ServerState) -> Self {
        match state {
            ServerState::Running => Self::Restart,
            ServerState::Stopped | ServerState::Unknown => Self::WhileDown,
        }
    }
}

impl Proposal {
    fn of(prepared: &Prepared, course: Course) -> Self {
        let edits = prepared.volumes.pairs().flat_map(|(rewrite, source)| {
            let edits = rewrite.edits.list.iter();
            edits.map(|edit| (source.volume.name.clone(), edit.clone()))
        });
        let session = prepared.run.repository.iter().map(|(session, _)| *session);
        let borrowed = session.flat_map(borrow::warnings);
        Self {
            server: prepared.run.subject.target.name.clone(),
            point: prepared.point.clone(),
            part: prepared.part.clone(),
            volumes: prepared.volumes.summaries(),
            edits: edits.collect(),
            course,
            warnings: prepared.warnings.iter().cloned().chain(borrowed).collect(),
        }
    }
}

pub(super) fn conclude(prepared: &Prepared, course: Course, executed: Executed) -> Report {
    Report {
        done: Proposal::of(prepared, course),
        safety_point: executed.safety_point,
        downtime: executed.downtime,
    }
}

fn log_warnings(proposal: &Proposal) -> Result<()> {
    for warning in &proposal.warnings {
        tracing::warn!("{}", printable(&warning.to_string()));
    }
    Ok(())
}

fn not_confirmed(wanted: &Wanted) -> Error {
    let what = wanted.noun();
    Error::refusal(
        "not-confirmed",
        format!("{what} destroys data, and there is no terminal to ask on"),
        "pass --yes, or --dry-run to see the plan",
    )
}
