//! The checks in a cluster. They only read, with the user's own rights, and start no pod.

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::core::v1::{Namespace, PersistentVolumeClaim, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{ApiResource, DynamicObject};
use kube::{Api, Client, Resource};
use savepoint_cluster::snapshots::{Method, storage};
use savepoint_cluster::{
    BackupSpec, BackupTarget, Error, JOIN_LABEL, Plan, Task, is_status, survey,
};
use savepoint_manifest::{Abilities, Atomicity, Problem, Strategy};

use super::Grade::{Failed, NotChecked, Ok as Fine, Warning};
use super::{Check, consistency, left_out};

const FENCE: &str = "savepoint-fence";
const BIND_IT: &str = "add the namespace to the chart's `namespaces`";
const FROM_OUTSIDE: [(&str, &str); 4] = [
    ("repository", "whether it opens with the Secret's values"),
    (
        "permissions",
        "whether the worker's user can read every file",
    ),
    ("space", "how much the volumes and the repository have free"),
    ("hooks", "whether they reach the server"),
];

/// Checks the BackupTarget `name`, with the rights of `client`.
pub async fn check(client: &Client, namespace: &str, name: &str) -> Vec<Check> {
    let targets = Api::<BackupTarget>::namespaced(client.clone(), namespace);
    let target = match targets.get(name).await {
        Ok(target) => target,
        Err(error) => {
            let cannot = Error::while_trying(format!("read BackupTarget {namespace}/{name}"));
            return vec![Failed.of("target", cannot(error))];
        }
    };
    let place = Place { client, namespace };
    let mut checks = vec![operator(&target)];
    if place.has_joined_by_label().await {
        let remedy = "check that the operator runs";
        checks.push(
            place
                .has::<RoleBinding>("rights", "savepoint-joined", remedy)
                .await,
        );
        checks.push(Fine.of(
            "fence",
            "the admission policy that holds back restarts selects this namespace by its label; each operation tests it anew",
        ));
    } else {
        checks.push(
            place
                .has::<RoleBinding>("rights", "savepoint-servers", BIND_IT)
                .await,
        );
        checks.push((place.fence().await).unwrap_or_else(|error| unread("fence", error)));
    }
    for secret in [&target.spec.repository_secret, &target.spec.hook_secret]
        .into_iter()
        .chain(
            target
                .spec
                .target
                .copies
                .iter()
                .map(|copy| &copy.repository_secret),
        )
        .flatten()
    {
        checks.push(place.has::<Secret>("secret", secret, "create it").await);
    }
    if let Some(claim) = &target.spec.repository_claim {
        checks.push(
            place
                .has::<PersistentVolumeClaim>("repository", claim, "create it")
                .await,
        );
    }
    match plan(client, &target).await {
        Ok(plan) => checks.extend(place.planned(&target, &plan).await),
        Err(failures) => checks.extend(failures),
    }
    let uses = |name: &str| name != "repository" || target.spec.strategy != Strategy::Csi;
    let unseen = FROM_OUTSIDE.into_iter().filter(|(name, _)| uses(name));
    checks.extend(
        unseen.map(|(name, what)| NotChecked.of(name, format!("{what}: only a Backup shows that"))),
    );
    checks
}

fn operator(target: &BackupTarget) -> Check {
    let mut conditions = target.status.iter().flat_map(|status| &status.conditions);
    match conditions.find(|condition| condition.type_ == "Ready") {
        Some(ready) if ready.status == "True" => {
            Fine.of("operator", "it last found the target ready")
        }
        Some(ready) => Failed.of("operator", &ready.message),
        None => Warning.of(
            "operator",
            "it has not looked at the target yet; check that it runs",
        ),
    }
}

async fn plan(client: &Client, target: &BackupTarget) -> Result<Plan, Vec<Check>> {
    let failed =
        |problems: Vec<Problem>| Vec::from_iter(problems.iter().map(|p| Failed.of("target", p)));
    let survey = survey(client, target).await;
    let survey = survey.map_err(|error| vec![NotChecked.of("target", error)])?;
    let survey = survey.map_err(|problem| match problem.code {
        "NamespaceNotBound" => vec![NotChecked.of("target", "you may not read its workload")],
        _ => failed(vec![problem]),
    })?;
    let found = survey.discover(target).map_err(failed)?;
    let plan = Plan::new(target, found, Task::Backup(BackupSpec::default()));
    plan.map_err(|problem| failed(vec![problem]))
}

/// The user's rights are not the operator's, so a refusal proves nothing.
fn unread(name: &'static str, error: kube::Error) -> Check {
    let grade = if is_status(&error, &[403]) {
        NotChecked
    } else {
        Failed
    };
    grade.of(name, Error::while_trying("look")(error))
}

struct Place<'a> {
    client: &'a Client,
    namespace: &'a str,
}

impl Place<'_> {
    /// Asks only for metadata, so no Secret's data is fetched.
    async fn has<K>(&self, check: &'static str, name: &str, remedy: &str) -> Check
    where
        K: Resource<DynamicType = ()>,
    {
        let kind = ApiResource::erase::<K>(&());
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), self.namespace, &kind);
        match api.get_metadata_opt(name).await {
            Ok(Some(_)) => Fine.of(check, format!("{} {name} exists", kind.kind)),
            Ok(None) => Failed.of(check, format!("there is no {} {name}; {remedy}", kind.kind)),
            Err(error) => unread(check, error),
        }
    }

    async fn has_joined_by_label(&self) -> bool {
        let namespace = Api::<Namespace>::all(self.client.clone())
            .get(self.namespace)
            .await;
        let label = namespace
            .ok()
            .and_then(|it| it.metadata.labels?.remove(JOIN_LABEL));
        let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(self.client.clone());
        label.as_deref() == Some("true") && bindings.get(&format!("{FENCE}-joined")).await.is_ok()
    }

    async fn fence(&self) -> kube::Result<Check> {
        let all = |kind| Api::<DynamicObject>::all_with(self.client.clone(), &kind);
        let policies = all(ApiResource::erase::<ValidatingAdmissionPolicy>(&()));
        if policies.get_opt(FENCE).await?.is_none() {
            return Ok(Failed.of(
                "fence",
                format!("there is no admission policy {FENCE}, which holds back restarts during an operation; install the chart, and {BIND_IT}"),
            ));
        }
        let bindings = all(ApiResource::erase::<ValidatingAdmissionPolicyBinding>(&()));
        let binding = bindings.get_opt(FENCE).await?;
        let listed = "/spec/matchResources/namespaceSelector/matchExpressions/0/values";
        let bound = binding
            .as_ref()
            .and_then(|found| found.data.pointer(listed)?.as_array());
        Ok(
            match bound.is_some_and(|names| names.contains(&self.namespace.into())) {
                true => Fine.of(
                    "fence",
                    "the admission policy that holds back restarts is bound here; each operation tests it anew",
                ),
                false => Failed.of("fence", format!("the admission policy that holds back restarts is not bound here; {BIND_IT}")),
            },
        )
    }

    async fn planned(&self, target: &BackupTarget, plan: &Plan) -> Vec<Check> {
        let mut checks = Vec::from_iter(plan.mounts.iter().map(|mount| {
            Fine.of(
                "volume",
                format!("{} is captured from claim {}", mount.volume, mount.claim),
            )
        }));
        checks.extend(left_out(&plan.target));
        let (spec, claims, mut is_one_instant) = (&target.spec, plan.claims(), false);
        if spec.strategy != Strategy::Restic {
            let offered = storage::read(self.client, self.namespace, &claims).await;
            checks.push(
                match offered.map(|all| Method::choose(spec.strategy, &spec.csi, &all)) {
                    Ok(Ok(method)) => {
                        let atomicity = method.atomicity();
                        is_one_instant = atomicity == Atomicity::Group || claims.len() == 1;
                        Fine.of(
                            "snapshots",
                            format!("the classes fit, with atomicity {atomicity}"),
                        )
                    }
                    Ok(Err(problem)) => Failed.of("snapshots", problem),
                    Err(error) => unread("snapshots", error),
                },
            );
        }
        // The fence, not a hook, stops a pod and proves it.
        let can = Abilities {
            stop: true,
            ..plan.target.hooks.abilities()
        };
        let unaided = match spec.strategy {
            // Only a worker can look into the pod.
            Strategy::Restic => super::Unaided::Hold(None),
            _ => super::Unaided::Snapshots(is_one_instant),
        };
        checks.push(consistency(&plan.target, can, unaided));
        checks
    }
}
