//! Frees the space of forgotten points, and extends a bucket's Object Lock on all that stays.

use savepoint_manifest::count;
use savepoint_repository::{Access, Extended, Repository};

use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::restic::Restic;

/// What is recorded of a prune that has succeeded. restic's own account is too long for that.
pub const PRUNED: &str = "pruned";

/// Returns what restic printed, and what became of the Object Lock.
pub fn prune(access: &Access, dry_run: bool, control: &Control) -> Result<String> {
    let access = &control.govern(access);
    let repository = Repository::open(access)?;
    let pruned = free_space(access, &repository, dry_run, control);
    if dry_run {
        return pruned;
    }
    let mut said = pruned.inspect_err(|_| keep_locked(&repository, control))?;
    let extended = repository.extend_object_lock().map_err(|error| {
        Error::from(error).context("the repository is pruned, but its Object Lock will run out")
    })?;
    said.extend(extended.map(|extended| describe(extended) + "\n"));
    Ok(said)
}

/// Extends the Object Lock if that is due, so that it does not run out where prunes fail or are not
/// scheduled.
pub(crate) fn keep_locked(repository: &Repository, control: &Control) {
    if control.is_cancelled() {
        return;
    }
    match repository.extend_object_lock_if_due() {
        Ok(Some(extended)) => tracing::info!("{}", describe(extended)),
        Ok(None) => {}
        Err(error) => tracing::warn!("the Object Lock may run out: {}", Error::from(error)),
    }
}

fn describe(Extended { files, until }: Extended) -> String {
    let files = count(files as u64, "file");
    format!("extended the Object Lock on {files}; all are locked until {until:.0} or later")
}

/// Only stock restic removes data.
fn free_space(
    access: &Access,
    repository: &Repository,
    dry_run: bool,
    control: &Control,
) -> Result<String> {
    let restic = Restic::find(access, repository)?;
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
