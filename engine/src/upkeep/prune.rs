//! Frees the space of forgotten points.

use savepoint_repository::{Access, Repository};

use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::restic::Restic;

/// What is recorded of a prune that has succeeded. restic's own account is too long for that.
pub const PRUNED: &str = "pruned";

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
