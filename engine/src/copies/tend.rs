//! All that one copy needs: its new points, and then its own retention and prune.

use std::time::Duration;

use jiff::Timestamp;
use savepoint_manifest::{Calendar, Chore, CopyRecord, CopySpec, Done};
use savepoint_repository::Access;

use super::update::{Copied, open, update};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::points::Owner;
use crate::upkeep;

/// Which copy of which server to look after.
pub struct Errand<'a> {
    /// As the target names it.
    pub copy: &'a CopySpec,
    /// The server's.
    pub calendar: Calendar<'a>,
    /// Whose points are copied.
    pub owner: &'a Owner,
    /// Of all the server's copies.
    pub records: &'a [CopyRecord],
    /// The time of the server's newest backup, as the caller knows it.
    pub newest: Option<Timestamp>,
    /// Whether the points come from another copy, and not from the target's own repository.
    pub is_from_a_copy: bool,
    /// Whether to create the copy's repository if it is missing.
    pub may_create: bool,
    /// False if the owner cannot tell its points from another server's.
    pub may_forget: bool,
}

/// How an errand has ended.
pub struct Tended {
    /// For the caller to keep.
    pub record: CopyRecord,
    /// What was moved, unless the run was cut short.
    pub copied: Result<Copied>,
}

/// `source` and `copy` give the ways into the two repositories.
pub fn tend(
    errand: &Errand,
    source: impl FnOnce() -> Result<Access>,
    copy: impl Fn() -> Result<Access>,
    control: &Control,
) -> Tended {
    let began = Timestamp::now();
    let mut record = errand.copy.record(errand.records, began);
    let sessions = source().and_then(|source| open(&source, &copy()?, errand.may_create, control));
    let copied = sessions.and_then(|both| update(both, errand, control));
    let said = copied.as_ref().map_err(Error::clone);
    let said = said.and_then(Copied::outcome);
    // A failure is dated by its end, since the wait for the next try counts from there.
    let time = said.as_ref().map_or_else(|_| Timestamp::now(), |_| began);
    record.note(upkeep::done(time, said.as_deref()), errand.newest);
    if let Ok(copied) = &copied {
        record.newest = copied.newest;
        // The repository's own chores are not a copy's business.
        if !errand.copy.is_main() {
            do_chores(errand, &mut record, copy, control);
        }
    }
    Tended { record, copied }
}

fn do_chores(
    errand: &Errand,
    record: &mut CopyRecord,
    copy: impl Fn() -> Result<Access>,
    control: &Control,
) {
    let (calendar, now) = (errand.copy.calendar(errand.calendar), Timestamp::now());
    let mut due = calendar.due(&record.upkeep, record.newest, record.since, now);
    // A point can arrive with a date before the last forget, which then seems to have covered it.
    // So whether to forget is decided as if none had run.
    let afresh = calendar.due(&Default::default(), record.newest, now, now);
    due.retain(|chore| *chore != Chore::Forget);
    if errand.may_forget && afresh.contains(&Chore::Forget) {
        due.insert(0, Chore::Forget);
    }
    for chore in due {
        // Other servers' copies must not wait for a prune that waits.
        let access = || {
            copy().map(|access| Access {
                lock_wait: Duration::from_secs(60),
                ..access
            })
        };
        let done = upkeep::perform(chore, calendar, errand.owner, None, access, control);
        if !control.is_cancelled() {
            record.upkeep.record(chore, done);
        }
    }
}

/// How the server's copies stand together, for the log and the webhook.
pub fn outcome(copies: &[CopySpec], records: &[CopyRecord]) -> Done {
    let now = Timestamp::now();
    let each = copies.iter().map(|copy| copy.record(records, now));
    let mut each = Vec::from_iter(each.filter_map(|record| Some((record.name, record.last?))));
    let succeeded = each.iter().all(|(_, done)| done.succeeded);
    each.retain(|(_, done)| done.succeeded == succeeded);
    let lines = each
        .iter()
        .map(|(name, done)| format!("{name}: {}", done.message));
    Done {
        time: now,
        succeeded,
        message: Vec::from_iter(lines).join("; "),
    }
}
