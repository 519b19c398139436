//! The pod of a worker, for an operation or for upkeep. Pure.

use k8s_openapi::api::core::v1::EnvVar;
use savepoint_cluster::{Plan, Task, pods};
use savepoint_manifest::CopySpec;
use serde_json::{Value, json};

use crate::config::Config;

/// A pod's volumes, and its container's mounts.
#[derive(Default)]
pub struct Storage {
    pub volumes: Vec<Value>,
    pub mounts: Vec<Value>,
}

/// What one worker is to do, and as whom.
pub struct Order<'a> {
    pub plan: &'a Plan,
    /// That of its Role, and of its account unless the target names one.
    pub name: String,
    pub arguments: Vec<String>,
    /// Whether it gets the repository and the claims.
    pub needs_data: bool,
}

/// A pod's template.
pub fn build(config: &Config, order: &Order, clones: Storage) -> Value {
    let mut labels = order.plan.labels.clone();
    // The Job's controller and Savepoint find their pods by these.
    labels.retain(|name, _| {
        !name.starts_with("savepoint.dev/") && !name.starts_with("batch.kubernetes.io/")
    });
    labels.insert("app.kubernetes.io/name".into(), "savepoint-worker".into());
    let metadata = json!({"labels": labels, "annotations": order.plan.annotations});
    json!({"metadata": metadata, "spec": spec(config, order, clones)})
}

/// A variable with exactly this text. Kubernetes would take `$(` in it for another variable.
pub fn variable(name: &str, text: &str) -> EnvVar {
    EnvVar {
        name: name.into(),
        value: Some(text.replace('$', "$$")),
        value_from: None,
    }
}

fn spec(config: &Config, order: &Order, clones: Storage) -> Value {
    let Storage {
        mut volumes,
        mut mounts,
    } = storage(order.plan, order.needs_data);
    volumes.extend(clones.volumes);
    mounts.extend(clones.mounts);
    let mut pod = json!(order.plan.pod);
    pod["restartPolicy"] = json!("Never");
    pod["serviceAccountName"] = json!(order.plan.account(&order.name));
    // Under a lasting account, this tells whose worker it is.
    pod["subdomain"] = json!(order.name);
    pod["automountServiceAccountToken"] = json!(true);
    pod["enableServiceLinks"] = json!(false);
    // The mover is then not process 1, whose signals the kernel treats differently.
    pod["shareProcessNamespace"] = json!(true);
    // Time to resume the server or finish a swap.
    pod["terminationGracePeriodSeconds"] = json!(600);
    pod["imagePullSecrets"] = config
        .image_pull_secret
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    pod["securityContext"]["seccompProfile"] = json!({"type": "RuntimeDefault"});
    // A drain waits for this operation, so its worker must be able to start on the cordoned node.
    let cordon = json!({"key": "node.kubernetes.io/unschedulable", "operator": "Exists", "effect": "NoSchedule"});
    pod["tolerations"] = order
        .plan
        .pod
        .tolerations
        .iter()
        .flatten()
        .map(|toleration| json!(toleration))
        .chain([cordon])
        .collect();
    pod["volumes"] = json!(volumes);
    pod["containers"] = json!([container(config, order, mounts)]);
    pod
}

fn container(config: &Config, order: &Order, mounts: Vec<Value>) -> Value {
    let plan = order.plan;
    let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let mut env = vec![field(
        Plan::JOB_UID,
        "metadata.labels['batch.kubernetes.io/controller-uid']",
    )];
    env.extend(plan.env.iter().map(|variable| json!(variable)));
    let server = plan.repository_of.iter();
    env.extend(server.map(|name| json!(variable(Plan::REPOSITORY_OF, name))));
    let secrets = plan
        .hook_secret
        .iter()
        .chain(plan.repository_secret.iter().filter(|_| order.needs_data));
    // A server that has its files must be able to start although a Secret is missing.
    let optional = matches!(&plan.task, Task::Restore(spec) if spec.if_empty);
    let mut variables = Vec::from_iter(
        secrets.map(|name| json!({"secretRef": {"name": name, "optional": optional}})),
    );
    let copies = plan.target.copies.iter();
    // Optional, so that one copy's missing Secret stops neither a restore nor the other copies.
    variables.extend(
        copies
            .filter(|_| plan.opens_copies && order.needs_data)
            .map(|copy| {
                let secret = json!({"name": copy.repository_secret, "optional": true});
                json!({"prefix": CopySpec::prefix_of(&copy.name), "secretRef": secret})
            }),
    );
    json!({
        "name": pods::MOVER,
        "image": config.image,
        "imagePullPolicy": config.image_pull_policy,
        "command": ["/usr/bin/savepoint"],
        "args": order.arguments,
        "env": env,
        "envFrom": variables,
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": mounts,
        "resources": plan.resources.as_ref().unwrap_or(&config.worker_resources),
        "securityContext": security(plan),
    })
}

/// Capabilities do nothing for a user other than root. Root gets what the baseline level allows.
pub fn security(plan: &Plan) -> Value {
    let user = plan
        .pod
        .security_context
        .as_ref()
        .and_then(|context| context.run_as_user)
        .unwrap_or(0);
    let added: &[&str] = match plan.task {
        _ if user != 0 => &[],
        Task::Backup(_) => &["DAC_OVERRIDE"],
        Task::Restore(_) | Task::Wipe(_) => &[
            "CHOWN",
            "DAC_OVERRIDE",
            "FOWNER",
            "FSETID",
            "MKNOD",
            "SETFCAP",
        ],
    };
    json!({
        "runAsUser": user,
        "runAsNonRoot": user != 0,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"], "add": added},
    })
}

fn storage(plan: &Plan, needs_data: bool) -> Storage {
    let mut volumes = vec![json!({"name": "scratch", "emptyDir": {}})];
    let mut mounts = vec![json!({"name": "scratch", "mountPath": Plan::SCRATCH})];
    if let Some(secret) = &plan.hook_secret {
        // Optional here, so that a missing one shows as the container's error and not as a stuck mount.
        volumes.push(json!({"name": "hooks", "secret": {"secretName": secret, "optional": true}}));
        mounts.push(json!({"name": "hooks", "mountPath": Plan::HOOK_SECRET, "readOnly": true}));
    }
    if let Some(claim) = plan.repository_claim.as_ref().filter(|_| needs_data) {
        volumes.push(json!({"name": "repository", "persistentVolumeClaim": {"claimName": claim}}));
        mounts.push(json!({"name": "repository", "mountPath": Plan::REPOSITORY}));
    }
    let needs_claims = needs_data && plan.mounts_claims();
    for (index, claim) in plan.claims().iter().enumerate().filter(|_| needs_claims) {
        let name = format!("claim-{index}");
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": claim}}));
        mounts.extend(plan.mounts.iter().filter(|mount| mount.claim == *claim).map(|mount| {
            let path = format!("{}/{}", Plan::VOLUMES, mount.volume);
            json!({"name": name, "mountPath": path, "subPath": mount.sub_path, "readOnly": matches!(plan.task, Task::Backup(_))})
        }));
    }
    Storage { volumes, mounts }
}
