//! Deletes points: those that the retention does not keep, or those that the user names.

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::upkeep::{self, Fate};
use savepoint_manifest::{Chore, Problem};

use crate::target::HostTarget;

/// Is shown what would happen to the named points, and says whether to go ahead.
pub type Confirm<'a> = &'a dyn Fn(&[Fate]) -> Result<bool>;

/// The default applies the target's retention.
#[derive(Default)]
pub struct Request<'a> {
    /// Delete these instead, whatever the rules say.
    pub points: &'a [String],
    /// Delete nothing.
    pub dry_run: bool,
    /// Without it, named points are deleted with no question.
    pub confirm: Option<Confirm<'a>>,
}

/// Returns what became of each point, and records the outcome.
pub fn forget(loaded: &HostTarget, request: &Request, control: &Control) -> Result<Vec<Fate>> {
    match request.points {
        [] => by_retention(loaded, request.dry_run, control),
        _ => by_name(loaded, request, control),
    }
}

fn by_retention(loaded: &HostTarget, dry_run: bool, control: &Control) -> Result<Vec<Fate>> {
    if !loaded.settings.has_target() {
        let message = "say what to forget: pass a target file with a `retention`, or name points";
        return Err(Error::usage(message));
    }
    let session = loaded.session(control)?;
    let retention = loaded.target.retention.clone().unwrap_or_default();
    let began = Timestamp::now();
    let fates = upkeep::forget(&session, &loaded.owner(), &retention, dry_run, control);
    if !dry_run {
        let summary = fates.as_deref().map(Fate::summary);
        let done = upkeep::done(began, summary.as_deref().map_err(|error| *error));
        loaded.note_chore(Chore::Forget, done);
    }
    fates
}

fn by_name(loaded: &HostTarget, request: &Request, control: &Control) -> Result<Vec<Fate>> {
    let (session, server) = (loaded.session(control)?, loaded.server());
    let run =
        |dry_run| upkeep::forget_these(&session, request.points, server.as_ref(), dry_run, control);
    if request.dry_run {
        return run(true);
    }
    if let Some(confirm) = request.confirm
        && !confirm(&run(true)?)?
    {
        let problem = Problem::error(
            "not-confirmed",
            "deleting a point needs a yes",
            "pass --yes",
        );
        return Err(Error::refused(vec![problem]));
    }
    let fates = run(false)?;
    loaded.note_standing(&session)?;
    Ok(fates)
}
