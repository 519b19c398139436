//! Restore and wipe as use cases: work out what would change, show that, and do it.

use std::time::Duration;

use jiff::Timestamp;
use savepoint_manifest::{Problem, printable};
use savepoint_repository::Access;

use super::edits::{Edit, Summary};
use super::execute::execute;
use super::keeper::{Keeper, SafetyPoint};
use super::prepare::{Prepared, prepare};
use super::request::{Request, Wanted};
use super::run::Run;
use super::safety::InRepository;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::points::Point;
use crate::subject::Subject;
use crate::verdict::Replacement;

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
    /// How much changes in each.
    pub volumes: Vec<Summary>,
    /// None of them is in its way.
    pub warnings: Vec<Problem>,
}

/// The report of a dry run.
pub struct Preview {
    /// As a real run would show it now.
    pub proposal: Proposal,
    /// Each, with its volume's name.
    pub edits: Vec<(String, Edit)>,
}

/// The report of a restore or wipe that is complete.
pub struct Report {
    /// It includes the undoing of what the server wrote until it stopped.
    pub done: Proposal,
    /// The state before.
    pub safety_point: Option<SafetyPoint>,
    /// From the stop to the end of the start.
    pub downtime: Duration,
}

/// Makes the volumes hold what is wanted: validates, stages, stops the server, commits a safety
/// point, swaps under a journal, and starts the server. The caller must own the server.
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
        let mut prepared = prepare(run, request.clone())?;
        ask(&Proposal::of(&prepared))?;
        let keeper = InRepository::keeper_for(&prepared).or(snapshots);
        let executed = execute(&mut prepared, keeper)?;
        if access.is_some() {
            replacement(&prepared).save(&subject.scratch);
        }
        Ok(Report {
            done: Proposal::of(&prepared),
            safety_point: executed.safety_point,
            downtime: executed.downtime,
        })
    })
}

/// Validates as [`replace`] does, and changes nothing. The caller need not own the server.
pub fn preview(
    subject: &Subject,
    access: &Access,
    request: &Request,
    control: &Control,
) -> Result<Preview> {
    Run::with(subject, Some(access), control, |run| {
        let prepared = prepare(run, request.clone())?;
        let edits = prepared.volumes.pairs().flat_map(|(rewrite, source)| {
            let edits = rewrite.edits.list.iter();
            edits.map(|edit| (source.volume.name.clone(), edit.clone()))
        });
        Ok(Preview {
            edits: edits.collect(),
            proposal: Proposal::of(&prepared),
        })
    })
}

impl Proposal {
    fn of(prepared: &Prepared) -> Self {
        Self {
            server: prepared.run.subject.target.name.clone(),
            point: prepared.point.clone(),
            volumes: prepared.volumes.summaries(),
            warnings: prepared.warnings.clone(),
        }
    }
}

/// Tells the next backup why the volumes have changed, even if there is no safety point to do so.
fn replacement(prepared: &Prepared) -> Replacement {
    let names = prepared.volumes.covered().map(|volume| volume.name.clone());
    Replacement {
        time: Timestamp::now(),
        point: prepared.point.as_ref().map(Point::label),
        volumes: names.collect(),
        is_partial: prepared.request.only.iter().any(|item| item.contains('/')),
    }
}

fn log_warnings(proposal: &Proposal) -> Result<()> {
    for warning in &proposal.warnings {
        tracing::warn!("{}", printable(&warning.to_string()));
    }
    Ok(())
}

fn not_confirmed(wanted: &Wanted) -> Error {
    let what = match wanted {
        Wanted::Nothing(_) => "wipe",
        Wanted::Point(_) | Wanted::Clones { .. } => "restore",
    };
    Error::refused(vec![Problem::error(
        "not-confirmed",
        format!("a {what} destroys data, and there is no terminal to ask on"),
        "pass --yes, or --dry-run to see the plan",
    )])
}
