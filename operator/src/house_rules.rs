//! Fits a worker to what its namespace demands: a user that is not root, and limits for a quota.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::core::v1::{LimitRange, Namespace, ResourceQuota, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use savepoint_cluster::{BackupTarget, Plan, ServerUser, Survey, amount};

use crate::context::Context;

/// The image's own user and group, which own no server's files.
const NOBODY: i64 = 65532;
/// For what a quota counts and nothing else sets: the resource, its request and its limit.
const DEFAULTS: [(&str, &str, &str); 2] = [("cpu", "50m", "1"), ("memory", "128Mi", "2Gi")];

pub struct Fit {
    /// The worker cannot be root, and the server's user is not known. The plan has one that owns nothing.
    pub lacks_user: bool,
    /// The group that a new `repositoryClaim` must be given to, since its root belongs to root.
    pub group_for_new_claim: Option<i64>,
}

pub async fn fit(
    context: &Context,
    target: &BackupTarget,
    survey: &Survey,
    plan: &mut Plan,
) -> Result<Fit> {
    let (client, name, all) = (
        &context.client,
        target.namespace().unwrap_or_default(),
        ListParams::default(),
    );
    let quotas = Api::<ResourceQuota>::namespaced(client.clone(), &name)
        .list(&all)
        .await?;
    if !quotas.items.is_empty() {
        let ranges = Api::<LimitRange>::namespaced(client.clone(), &name)
            .list(&all)
            .await?;
        let resources =
            (plan.resources).get_or_insert_with(|| context.config.worker_resources.clone());
        meet_quotas(resources, &quotas.items, &ranges.items);
    }
    let reported = survey.user_of(&plan.container);
    let asked = (target.status.as_ref()).and_then(|status| status.checkup.as_ref()?.server_user);
    let namespace = context.cache.namespace(&name).unwrap_or_default();
    Ok(choose_user(plan, &namespace, reported.or(asked)))
}

/// `seen` is the user that the server was found to run as.
fn choose_user(plan: &mut Plan, namespace: &Namespace, seen: Option<ServerUser>) -> Fit {
    // OpenShift gives a pod that names no user the first of its namespace's range.
    let range = namespace.annotations().get("openshift.io/sa.scc.uid-range");
    let assigned = range.and_then(|range| range.split(['/', '-']).next()?.parse().ok());
    let level = namespace.labels().get("pod-security.kubernetes.io/enforce");
    let is_restricted = level.is_some_and(|level| level == "restricted");
    let security = plan.pod.security_context.get_or_insert_default();
    let stated = security.run_as_user.or(assigned);
    let seen = seen.filter(|seen| is_restricted && stated.is_none() && seen.uid != 0);
    let user = stated.or(seen.map(|seen| seen.uid));
    security.run_as_group = security.run_as_group.or(seen.map(|seen| seen.gid));
    security.run_as_user = user.or(is_restricted.then_some(NOBODY));
    let needs_group = plan.repository_claim.is_some() && security.run_as_user > Some(0);
    let group = needs_group.then_some(assigned.unwrap_or(NOBODY));
    security
        .supplemental_groups
        .get_or_insert_default()
        .extend(group);
    Fit {
        lacks_user: is_restricted && user.is_none(),
        group_for_new_claim: group.filter(|_| plan.init_repository),
    }
}

/// A quota refuses a pod that does not state what it counts, unless a LimitRange states it.
fn meet_quotas(
    resources: &mut ResourceRequirements,
    quotas: &[ResourceQuota],
    ranges: &[LimitRange],
) {
    let counted = quotas
        .iter()
        .filter_map(|quota| quota.spec.as_ref()?.hard.as_ref());
    let counted = BTreeSet::from_iter(counted.flat_map(|hard| hard.keys().map(String::as_str)));
    let limits = ranges
        .iter()
        .flat_map(|range| &range.spec)
        .flat_map(|spec| &spec.limits);
    let defaulted = Vec::from_iter(
        limits
            .flat_map(|limit| &limit.default)
            .flat_map(|all| all.keys()),
    );
    for (name, request, limit) in DEFAULTS {
        let counts = |side: &str| counted.contains(&*format!("{side}{name}"));
        let limits = resources.limits.get_or_insert_default();
        if limits.contains_key(name) || defaulted.iter().any(|other| *other == name) {
            continue;
        }
        if counts("limits.") {
            let stated = resources.requests.as_ref().and_then(|all| all.get(name));
            let larger = stated.filter(|stated| amount(&stated.0) > amount(limit));
            limits.insert(
                name.into(),
                larger.cloned().unwrap_or(Quantity(limit.into())),
            );
        }
        if counts("limits.") || counts("requests.") || counts("") {
            let requests = resources.requests.get_or_insert_default();
            requests
                .entry(name.into())
                .or_insert(Quantity(request.into()));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    #[test]
    fn only_what_a_quota_counts_and_nothing_else_states_is_added() {
        let met = |own: Value, hard: Value, default: Value| {
            let mut resources = from_value(own).unwrap();
            let quota = from_value(json!({"spec": {"hard": hard}})).unwrap();
            let range = json!({"spec": {"limits": [{"type": "Container", "default": default}]}});
            meet_quotas(&mut resources, &[quota], &[from_value(range).unwrap()]);
            json!([resources.requests, resources.limits])
        };
        let (cpu, none) = (json!({"limits.cpu": "4"}), || json!({}));
        assert_eq!(
            met(none(), cpu.clone(), none()),
            json!([{"cpu": "50m"}, {"cpu": "1"}])
        );
        assert_eq!(
            met(none(), cpu.clone(), json!({"cpu": "200m"})),
            json!([null, {}])
        );
        assert_eq!(
            met(json!({"limits": {"cpu": "3"}}), cpu, none()),
            json!([null, {"cpu": "3"}])
        );
        assert_eq!(
            met(none(), json!({"memory": "8Gi"}), none()),
            json!([{"memory": "128Mi"}, {}])
        );
    }

    #[test]
    fn a_limit_that_is_added_is_never_below_the_request() {
        let quota = json!({"spec": {"hard": {"limits.cpu": "9", "limits.memory": "9Ti"}}});
        for (cpu, memory, limits) in [
            ("1500m", "4G", ["1500m", "4G"]),
            ("900m", "2047Mi", ["1", "2Gi"]),
        ] {
            let mut resources =
                from_value(json!({"requests": {"cpu": cpu, "memory": memory}})).unwrap();
            meet_quotas(&mut resources, &[from_value(quota.clone()).unwrap()], &[]);
            assert_eq!(
                json!(resources.limits),
                json!({"cpu": limits[0], "memory": limits[1]})
            );
        }
    }

    #[test]
    fn a_declared_user_wins_and_root_remains_where_it_is_allowed() {
        let restricted = json!({"labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
        let ranged = json!({"annotations": {"openshift.io/sa.scc.uid-range": "5000/100"}});
        for (declared, metadata, seen, user, lacks_user) in [
            (None, &json!({}), Some(7), None, false),
            (Some(3), &restricted, Some(7), Some(3), false),
            (None, &restricted, Some(7), Some(7), false),
            (None, &restricted, None, Some(NOBODY), true),
            (None, &ranged, None, Some(5000), false),
        ] {
            let mut plan = Plan::blank().unwrap();
            plan.pod
                .security_context
                .get_or_insert_default()
                .run_as_user = declared;
            let namespace = from_value(json!({"metadata": metadata})).unwrap();
            let fit = choose_user(
                &mut plan,
                &namespace,
                seen.map(|uid| ServerUser { uid, gid: 9 }),
            );
            let chosen = plan.pod.security_context.unwrap().run_as_user;
            assert_eq!((chosen, fit.lacks_user), (user, lacks_user));
        }
    }
}
