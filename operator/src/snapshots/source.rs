//! The point of snapshots that a restore asks for, and whether claims can be made from it.

use jiff::Timestamp;
use kube::Client;
use savepoint_cluster::RestoreSpec;
use savepoint_cluster::snapshots::{History, Owner, SnapshotPoint, storage, verify};
use savepoint_manifest::{Problem, SnapshotRecord};

use super::failure::Failure;
use crate::problems;

/// Also returns what to warn of.
pub(super) async fn find_point(
    client: &Client,
    namespace: &str,
    owner: &Owner,
    restore: &RestoreSpec,
) -> Result<(SnapshotPoint, Vec<String>), Failure> {
    if !restore.map.is_empty() {
        let message = "`map` is for legacy snapshots in a repository";
        return Err(Problem::error("Refused", message, "remove it").into());
    }
    let records = storage::records(client, namespace).await?;
    let wanted = restore.point.as_deref().unwrap_or_default();
    let history = History::new(&records, owner);
    let found = history.resolve(wanted, Timestamp::now())?;
    let point = found.point.clone();
    let flaws = point.manifest.check().into_iter().filter(Problem::is_error);
    let flaws = flaws.map(|flaw| Problem {
        code: "Refused",
        ..flaw
    });
    refuse(flaws.collect())?;
    Ok((
        point,
        found.warning().into_iter().chain(owner.rivals()).collect(),
    ))
}

pub(super) async fn check_clonable(
    client: &Client,
    namespace: &str,
    volumes: &[(&str, &SnapshotRecord)],
    class: Option<&str>,
) -> Result<(), Failure> {
    refuse(verify(client, namespace, volumes).await?)?;
    Ok(refuse(
        storage::check_clone_classes(client, volumes, class).await?,
    )?)
}

fn refuse(problems: Vec<Problem>) -> Result<(), Problem> {
    match problems.is_empty() {
        true => Ok(()),
        false => Err(problems::as_one(problems)),
    }
}
