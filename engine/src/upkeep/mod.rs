//! Keeping a repository in order. None of this touches a server or its volumes.
//!
//! `forget` applies retention, `marks` keeps or accepts a point, and `verify` reads points back. This file prunes, and does the
//! scheduled chores.

mod forget;
mod marks;
mod verify;

use jiff::Timestamp;
use savepoint_manifest::{Calendar, Chore, Done};
use savepoint_repository::{Access, Repository};

pub use forget::{Fate, forget, forget_these};
pub use marks::{accept, set_kept};
pub use verify::{Findings, verify};

use crate::access;
use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::points;
use crate::points::Owner;
use crate::restic::Restic;

/// Does one scheduled chore. `last_point` is the id of the last good point that the caller knows of.
pub fn perform(
    chore: Chore,
    calendar: Calendar,
    owner: &Owner,
    last_point: Option<&str>,
    access: impl FnOnce() -> Result<Access>,
    control: &Control,
) -> Done {
    // From before the work, so that a point made meanwhile counts as newer.
    let time = Timestamp::now();
    let outcome = access().and_then(|access| match chore {
        Chore::Forget => access::open(&access, false, control).and_then(|session| {
            let fates = forget(
                &session,
                owner,
                &calendar.retention.cloned().unwrap_or_default(),
                false,
                control,
            )?;
            Ok(Fate::summary(&fates))
        }),
        Chore::Prune => prune(&access, false, control).map(|_| "pruned".to_owned()),
        Chore::Verify => {
            access::open(&access.without_cache(), false, control).and_then(|session| {
                let sample = calendar
                    .verification
                    .and_then(|verification| verification.sample)
                    .unwrap_or(100);
                let points = points::list_own(&session, calendar.server)?;
                let findings = verify(&session, &points, sample, control)?;
                let is_listed = |id: &str| {
                    points
                        .iter()
                        .any(|point| point.id().is_some_and(|own| own.to_string() == id))
                };
                if let Some(id) =
                    last_point.filter(|id| !is_listed(id) && findings.damaged.is_empty())
                {
                    return Err(Error::failed(format!(
                        "the last good point, {id:.12}, is gone from the repository; back up again"
                    )));
                }
                findings.as_error().map_or(Ok(findings.summary()), Err)
            })
        }
    });
    done(time, outcome.as_deref())
}

/// How work that began at `time` has ended.
pub fn done(time: Timestamp, outcome: Result<&str, &Error>) -> Done {
    let message = outcome.map_or_else(Error::with_causes, String::from);
    Done {
        time,
        succeeded: outcome.is_ok(),
        message: message.chars().take(2000).collect(),
    }
}

/// Only stock restic removes data. Returns what it printed.
pub fn prune(access: &Access, dry_run: bool, control: &Control) -> Result<String> {
    let access = &control.govern(access);
    let repository = Repository::open(access)?;
    let restic = Restic::find(access, &repository)?;
    let damaged: Vec<String> = repository
        .session()?
        .packs_to_repair()?
        .iter()
        .map(ToString::to_string)
        .collect();
    if !damaged.is_empty() {
        return Err(Error::failed(format!(
            "a prune might keep the damaged copy of some data; back up, then run `restic repair packs {}`",
            damaged.join(" ")
        )));
    }
    if !dry_run {
        // restic is blocked by any lock, however old.
        repository.remove_stale_locks()?;
    }
    let output = restic.run(
        if dry_run {
            &["prune", "--dry-run"]
        } else {
            &["prune"]
        },
        &[],
        control,
    )?;
    if output.was_locked_out() {
        return Err(Error::new(
            Code::Busy,
            "the repository is in use, so it was not pruned; try again later, or raise --lock-wait",
        ));
    }
    output.require_success().map(|()| output.stdout)
}
