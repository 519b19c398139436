//! A restore into new claims. It changes nothing that exists, so it needs no lease and no worker,
//! and works when the server and its claims are gone.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use savepoint_cluster::snapshots::Owner;
use savepoint_cluster::{BackupTarget, Operation, OperationStatus, Outcome, Phase, RestoreSpec};
use savepoint_manifest::{Manifest, Problem, Role, SnapshotRecord};
use serde_json::json;

use super::clones::claim_from;
use super::failure::{Failure, split};
use super::points;
use super::source::{check_clonable, find_point};
use crate::context::Context;
use crate::report::{self, Left};

/// With the Restore's UID, so that a second try knows the claims of the first.
const MADE_BY: &str = "savepoint.dev/restored-by";

/// Finishes the operation, unless there is a problem.
pub async fn restore(
    context: &Context,
    operation: &Operation,
    target: &BackupTarget,
    spec: &RestoreSpec,
) -> Result<Result<(), Problem>> {
    let (client, namespace) = (&context.client, operation.namespace());
    let owner = points::owner(context, target, None);
    let status = match split(create(client, operation, &owner, spec).await)? {
        Ok(status) => json!(status),
        Err(problem) => return Ok(Err(problem)),
    };
    let reference = operation.reference();
    reference
        .patch_status(client, namespace, None, status)
        .await?;
    if let Some(operation) = reference.get(client, namespace).await? {
        let message = "the claims have been created; their storage class fills them";
        let outcome = Outcome::new(Phase::Succeeded, "Succeeded", message);
        report::finished(context, &operation, &outcome, Left::AsWanted).await?;
    }
    Ok(Ok(()))
}

async fn create(
    client: &Client,
    operation: &Operation,
    owner: &Owner,
    spec: &RestoreSpec,
) -> Result<OperationStatus, Failure> {
    let (namespace, uid) = (operation.namespace(), operation.reference().uid);
    let (point, warnings) = find_point(client, namespace, owner, spec).await?;
    let sources = sources(&point.manifest, spec)?;
    let snapshots: Vec<_> = sources.values().copied().collect();
    check_clonable(client, namespace, &snapshots, None).await?;

    let api = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace);
    let mut claims = Vec::new();
    for (name, (_, snapshot)) in sources {
        let mut claim = claim_from(name, snapshot, &point.manifest.operation.uid);
        claim["metadata"]["annotations"] = json!({MADE_BY: uid});
        let claim = serde_json::from_value(claim).map_err(kube::Error::SerdeError)?;
        if !is_made(&api, &claim).await? {
            claims.push(claim);
        }
    }
    // All are tried first, so that a refusal leaves none behind.
    for dry_run in [true, false] {
        let params = PostParams {
            dry_run,
            ..PostParams::default()
        };
        for claim in &claims {
            match api.create(&params, claim).await {
                Err(kube::Error::Api(status)) if matches!(status.code, 403 | 409 | 422) => {
                    let remedy = "correct newClaims, or the namespace's quota";
                    return Err(refusal(status.message, remedy).into());
                }
                other => drop(other?),
            }
        }
    }
    Ok(OperationStatus {
        warnings: Some(warnings),
        ..point.status()
    })
}

async fn is_made(
    api: &Api<PersistentVolumeClaim>,
    wanted: &PersistentVolumeClaim,
) -> kube::Result<bool> {
    let origin = |claim: &PersistentVolumeClaim| {
        let source = claim.spec.clone().and_then(|spec| spec.data_source);
        (claim.annotations().get(MADE_BY).cloned(), source)
    };
    let found = api.get_opt(&wanted.name_any()).await?;
    Ok(found.is_some_and(|found| origin(&found) == origin(wanted)))
}

/// By the new claim's name: a volume that it holds, and that one's snapshot.
fn sources<'a>(
    manifest: &'a Manifest,
    spec: &'a RestoreSpec,
) -> Result<BTreeMap<&'a str, (&'a str, &'a SnapshotRecord)>, Problem> {
    if !spec.only.is_empty() || spec.player.is_some() || spec.area.is_some() || spec.low_space {
        let message = "a new claim is a whole snapshot, so `only`, `player`, `area` and `lowSpace` do not apply";
        return Err(refusal(message.into(), "remove them"));
    }
    let is_held = |name: &String| manifest.snapshots().any(|(held, _)| held.name == *name);
    if let Some(name) = spec.new_claims.keys().find(|name| !is_held(name)) {
        let message = format!("the point holds no volume {name:?}");
        return Err(refusal(message, "correct newClaims"));
    }
    let mut sources = BTreeMap::new();
    for (volume, snapshot) in manifest.snapshots() {
        let Some(claim) = spec.new_claims.get(&volume.name) else {
            if volume.role == Role::Required {
                let message = format!("the required volume {} has no new claim", volume.name);
                return Err(refusal(message, "add it to newClaims"));
            }
            continue;
        };
        let earlier = sources.insert(claim.as_str(), (volume.name.as_str(), snapshot));
        if let Some((other, _)) = earlier.filter(|(_, other)| other.uid != snapshot.uid) {
            let message = format!("volumes {other} and {} were on two claims", volume.name);
            return Err(refusal(message, "give each its own"));
        }
    }
    Ok(sources)
}

fn refusal(message: String, remedy: &str) -> Problem {
    Problem::error("Refused", message, remedy)
}
