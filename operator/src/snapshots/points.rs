//! Reads a server's history of points, and notes in it what was restored, wiped or accepted.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim};
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use savepoint_cluster::snapshots::{History, Owner, Past, SnapshotPoint, storage};
use savepoint_cluster::{ACCEPT_ANNOTATION, BackupTarget, Phase, Plan, Task};
use savepoint_manifest::{Done, Role, Target};
use serde_json::json;

use super::clones::SOURCE_LABEL;
use crate::api::unless;
use crate::context::Context;
use crate::held::Held;
use crate::targets::write_status;

pub(super) fn owner(context: &Context, target: &BackupTarget, found: Option<&Target>) -> Owner {
    let all = context.cache.targets.all();
    Owner::new(target, found, all.iter().flat_map(|other| &other.0))
}

/// `None` if the operation's target is gone.
pub(super) fn owner_of(held: &Held<'_>) -> Option<Owner> {
    let key = (held.namespace.into(), held.plan.task.target().into());
    let target = held.context.cache.targets.get(&key)?;
    Some(owner(
        held.context,
        target.0.as_ref().ok()?,
        Some(&held.plan.target),
    ))
}

pub(super) async fn past(
    client: &Client,
    namespace: &str,
    owner: &Owner,
    plan: &Plan,
) -> kube::Result<Past> {
    let claims = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    let from_points = claims
        .list_metadata(&ListParams::default().labels(SOURCE_LABEL))
        .await?;
    let filled = plan.mounts.iter().filter_map(|mount| {
        let claim = from_points
            .iter()
            .find(|claim| claim.name_any() == mount.claim)?;
        let source = claim.labels().get(SOURCE_LABEL)?.clone();
        Some((mount.volume.clone(), (claim.uid()?, source)))
    });
    let filled = BTreeMap::from_iter(filled);
    let records = storage::records(client, namespace).await?;
    Ok(History::new(&records, owner).past(&filled, Timestamp::now()))
}

/// The note goes on the last good point, so it explains a change only until there is a newer one.
pub(super) async fn note_replacement(held: &Held<'_>) -> Result<()> {
    let (plan, client) = (&held.plan, &held.context.client);
    let source = plan
        .snapshots
        .as_ref()
        .and_then(|orders| orders.source.as_ref());
    let source = source.and_then(|text| SnapshotPoint::parse(text).ok());
    let volumes: Vec<&str> = match (&plan.task, &source) {
        (Task::Restore(_), Some(point)) => plan
            .cloned(&point.manifest)
            .into_iter()
            .map(|(name, _)| name)
            .collect(),
        (Task::Wipe(wipe), _) if wipe.volumes.is_empty() => {
            let required = plan
                .target
                .volumes
                .iter()
                .filter(|volume| volume.role == Role::Required);
            required.map(|volume| volume.name.as_str()).collect()
        }
        (Task::Wipe(wipe), _) => wipe.volumes.iter().map(String::as_str).collect(),
        _ => return Ok(()),
    };
    let operation = held.holder.operation.get(client, held.namespace).await?;
    let has_succeeded = operation.is_some_and(|done| done.status.phase == Some(Phase::Succeeded));
    let (true, Some(owner)) = (has_succeeded, owner_of(held)) else {
        return Ok(());
    };
    let records = storage::records(client, held.namespace).await?;
    let history = History::new(&records, &owner);
    let Some(last_good) = history.last_good(Timestamp::now()) else {
        return Ok(());
    };
    let (key, value) = last_good.replaced_by(&volumes, source.as_ref().map(SnapshotPoint::label));
    let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
    let (name, params) = (last_good.record.name_any(), PatchParams::default());
    // Without the note, the next point is at worst suspect.
    unless(
        &[403, 404, 422],
        held.api::<ConfigMap>().patch(&name, &params, &patch).await,
    )
}

/// Marks the records of the points that annotations ask to accept, and says so in the target's status.
pub async fn accept(context: &Context, target: &BackupTarget, asked: &[String]) -> Result<()> {
    let (client, namespace) = (&context.client, target.namespace().unwrap_or_default());
    let (owner, now) = (owner(context, target, None), Timestamp::now());
    let (mut status, params) = (
        target.status.clone().unwrap_or_default(),
        PatchParams::default(),
    );
    let mark = Patch::Merge(json!({"metadata": {"annotations": {ACCEPT_ANNOTATION: "true"}}}));
    let api = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
    let records = storage::records(client, &namespace).await?;
    let history = History::new(&records, &owner);
    for start in asked {
        let own = Vec::from_iter(
            history
                .own()
                .filter(|stored| stored.point.id.starts_with(&start.to_lowercase())),
        );
        let message = match own[..] {
            [stored] => {
                api.patch(&stored.record.name_any(), &params, &mark).await?;
                format!("accepted point {}", stored.point.label())
            }
            _ => format!(
                "{} of this server's points start with {start:?}; give the id of one",
                own.len()
            ),
        };
        status.note_accepted(
            start,
            &Done {
                time: now,
                succeeded: own.len() == 1,
                message,
            },
        );
    }
    let records = storage::records(client, &namespace).await?;
    status.set_standing(History::new(&records, &owner).standing(now));
    write_status(context, &target.metadata, json!(status)).await
}
