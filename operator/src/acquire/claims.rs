//! Whether an operation can have the claims that it needs.

use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::Api;
use savepoint_cluster::{Holder, Plan};
use savepoint_manifest::Problem;

use super::obstacle::Obstacle;
use crate::cache::Cache;
use crate::context::Context;

pub async fn check(
    context: &Context,
    namespace: &str,
    holder: &Holder,
    plan: &Plan,
) -> Result<Option<Obstacle>> {
    if let Some(what) = held_by_another(&context.cache, namespace, holder) {
        return Ok(Some(Obstacle::Wait(what)));
    }
    if holder.preparation.pod.is_none() || !plan.mounts_claims() {
        return Ok(None);
    }
    let api = Api::<PersistentVolumeClaim>::namespaced(context.client.clone(), namespace);
    for name in &holder.claims {
        let claim = api.get_opt(name).await?;
        let modes = claim.and_then(|claim| claim.spec?.access_modes);
        if modes
            .iter()
            .flatten()
            .any(|mode| mode == "ReadWriteOncePod")
        {
            let message = format!(
                "the claim {name} is ReadWriteOncePod, so no worker can mount it beside the running server"
            );
            let problem = Problem::error(
                "ReadWriteOncePod",
                message,
                "scale the server to zero first",
            );
            return Ok(Some(Obstacle::Problem(problem)));
        }
    }
    Ok(None)
}

/// This only spares a write. What makes it safe is the uncached look after the claims are written.
fn held_by_another(cache: &Cache, namespace: &str, holder: &Holder) -> Option<String> {
    let leases = cache
        .leases
        .matching(|lease| lease.metadata.namespace.as_deref() == Some(namespace));
    leases
        .iter()
        .filter_map(|lease| lease.spec.holder.as_ref())
        .filter(|other| other.operation != holder.operation)
        .find_map(|other| {
            let claim = holder
                .claims
                .iter()
                .find(|claim| other.claims.contains(claim))?;
            Some(format!("the claim {claim}, held by {}", other.operation))
        })
}
