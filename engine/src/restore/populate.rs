//! Restores a point on a new machine. The paths and globs come from the repository, so it writes
//! only into folders that hold no file at all.

use savepoint_manifest::{Accept, Coverage, Problem, Role, Volume};
use savepoint_repository::Access;

use super::empty::is_empty;
use super::execute::execute;
use super::fill::finish_earlier;
use super::prepare::prepare;
use super::request::{IfUnknown, Request, Safety, Wanted};
use super::rewrite::Reach;
use super::run::Run;
use crate::control::Control;
use crate::error::{Result, refuse_on_error};
use crate::points::Point;
use crate::subject::Subject;

/// Goes on where a run that was killed has ended. Returns the warnings. The caller must own the
/// server, which is neither stopped nor started.
pub fn populate(
    subject: &Subject,
    access: &Access,
    point: &Point,
    accept: &[Accept],
    control: &Control,
) -> Result<Vec<Problem>> {
    finish_earlier(subject, control)?;
    let request = |only| Request {
        accept: accept.to_vec(),
        only,
        safety: Safety::Skip,
        if_unknown: IfUnknown::AssumeStopped,
        ..Request::new(Wanted::Point(point.snapshot_id.to_string().into()))
    };
    Run::with(subject, Some(access), control, |run| {
        let (mut vacant, mut problems) = (Vec::new(), Vec::new());
        for volume in subject.target.volumes.iter().filter(|v| v.is_captured()) {
            let record = point.pinned().and_then(|all| all.volume(&volume.name));
            let record = record.filter(|record| record.included);
            let is_restored = || {
                let compared = prepare(run, request(vec![volume.name.clone()]), Reach::Replace);
                compared.is_ok_and(|compared| !compared.volumes.has_edits())
            };
            if is_vacant(subject, volume)? {
                vacant.extend(record.map(|record| record.name.clone()));
            } else if !(record.is_some_and(|record| record.files > 0) && is_restored()) {
                control.check()?;
                problems.push(occupied(volume, point));
            }
        }
        let mut warnings = refuse_on_error(problems)?;
        if !vacant.is_empty() {
            let mut prepared = prepare(run, request(vacant), Reach::OnlyAdd)?;
            execute(&mut prepared, None)?;
            warnings.append(&mut prepared.warnings);
        }
        Ok(warnings)
    })
}

fn is_vacant(subject: &Subject, volume: &Volume) -> Result<bool> {
    let whole = Volume {
        coverage: Coverage::default(),
        essential: Vec::new(),
        ..volume.clone()
    };
    is_empty(subject, &whole)
}

fn occupied(volume: &Volume, point: &Point) -> Problem {
    let (name, folder) = (&volume.name, volume.path.clone().unwrap_or_default());
    let message = format!(
        "{} has files, so volume {name} is not restored into it",
        folder.display()
    );
    match volume.role {
        Role::Required => Problem::error(
            "not-empty",
            message,
            "stop what uses them and move them away, or choose another place with --into",
        ),
        _ => Problem::warning(
            "not-empty",
            message,
            format!(
                "to lay the point's files over them, run `savepoint restore {} --only {name}`",
                point.label()
            ),
        ),
    }
}
