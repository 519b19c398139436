//! A drill in a cluster: the worker's orders, and the pod in which it boots the game. Pure.
//!
//! That pod has the server's container, but none of its claims, labels, ports or tokens. Its first
//! container, the gate, waits until the network is cut off and then takes the files from the worker.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Container, PodSpec, Volume, VolumeMount};
use kube::ResourceExt;
use savepoint_manifest::Drill;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{BackupTarget, Discovered, pods};

/// On a target, with a time: drill once, unless a drill has ended since then.
const ANNOTATION: &str = "savepoint.dev/drill";
/// The pod's only label, so that no Service or controller of the server selects it.
const LABEL: &str = "savepoint.dev/drill";
/// The variable that holds the worker's [`Orders`].
pub const ORDERS: &str = "SAVEPOINT_DRILL";
pub const GATE: &str = "gate";
pub const GAME: &str = "game";
/// Where the gate puts the folder `volumes`.
pub const FILES: &str = "/drill";
const FILES_VOLUME: &str = "savepoint-drill";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Orders {
    pub rules: Drill,
    /// The game's. The operator makes it anew whenever the worker has deleted it.
    pub pod: String,
    pub has_hook: bool,
    pub start_deadline: Duration,
}

/// Of the pod and of its NetworkPolicy.
pub fn name(target: &BackupTarget) -> String {
    format!("savepoint-drill-{}", target.uid().unwrap_or_default())
}

pub fn is_asked_for(target: &BackupTarget, now: Timestamp) -> bool {
    let asked = target.annotations().get(ANNOTATION);
    let asked = asked.and_then(|text| text.trim().parse::<Timestamp>().ok());
    let last = (target.status.as_ref()).and_then(|status| status.upkeep.drill.as_ref());
    asked.is_some_and(|asked| asked <= now && last.is_none_or(|last| last.time < asked))
}

fn labels(target: &BackupTarget) -> Value {
    json!({LABEL: target.uid()})
}

/// The spec of a NetworkPolicy that allows the pod nothing.
pub fn policy(target: &BackupTarget) -> Value {
    json!({"podSelector": {"matchLabels": labels(target)}, "policyTypes": ["Ingress", "Egress"]})
}

/// `None` if this target's drills boot no game. `gate` has Savepoint's image and the worker's user.
pub fn pod(target: &BackupTarget, found: &Discovered, mut gate: Value) -> Option<Value> {
    let (server, rules) = (&found.pod_spec, &found.target.drill);
    if rules.files_only || (rules.ready.is_none() && found.target.hooks.drill.is_empty()) {
        return None;
    }
    let game = game(found);
    let is_mounted = |volume: &&Volume| {
        let mut mounts = game.volume_mounts.iter().flatten();
        mounts.any(|mount| mount.name == volume.name)
    };
    let volumes = server.volumes.iter().flatten().filter(is_mounted);
    let files = json!({"name": FILES_VOLUME, "emptyDir": {}});
    let unconfined = rules.unconfined.then_some("--unconfined");
    gate["name"] = json!(GATE);
    gate["args"] = ["drill-gate"].into_iter().chain(unconfined).collect();
    gate["stdin"] = json!(true);
    gate["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
    gate["volumeMounts"] = json!([{"name": FILES_VOLUME, "mountPath": FILES}]);
    let node_affinity = (server.affinity.as_ref()).and_then(|all| all.node_affinity.as_ref());
    Some(json!({
        "metadata": {
            "name": name(target),
            "labels": labels(target),
            "annotations": {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"},
        },
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "initContainers": [gate],
            "containers": [game],
            "volumes": Vec::from_iter(volumes.map(harmless).chain([files])),
            "securityContext": server.security_context,
            "imagePullSecrets": server.image_pull_secrets,
            "runtimeClassName": server.runtime_class_name,
            "nodeSelector": server.node_selector,
            "tolerations": server.tolerations,
            "affinity": {"nodeAffinity": node_affinity},
        },
    }))
}

/// Built from a list of what it may have, so that a field that is not known here stays behind.
fn game(found: &Discovered) -> Container {
    let (server, hook) = (found.container.clone(), found.target.hooks.drill_command());
    let mounts = server.volume_mounts.iter().flatten();
    let mounts = mounts.map(|mount| stand_in(mount, found)).collect();
    let (mut security, mut resources) = (server.security_context, server.resources);
    if let Some(security) = &mut security {
        security.privileged = None;
        let added = security.capabilities.iter_mut().flat_map(|it| &mut it.add);
        added.for_each(|added| added.retain(|name| !name.contains("ADMIN") && name != "ALL"));
    }
    resources.iter_mut().for_each(|all| all.claims = None);
    Container {
        name: GAME.into(),
        image: server.image,
        image_pull_policy: server.image_pull_policy,
        command: hook.map(<[_]>::to_vec).or(server.command),
        args: server.args.filter(|_| hook.is_none()),
        working_dir: server.working_dir,
        env: server.env,
        env_from: server.env_from,
        stdin: server.stdin,
        tty: server.tty,
        volume_mounts: Some(mounts),
        security_context: security,
        resources,
        ..Container::default()
    }
}

/// A claim's mount gets the same folder of the restored files.
fn stand_in(mount: &VolumeMount, found: &Discovered) -> VolumeMount {
    let claim = claim_of(&found.pod_spec, &mount.name);
    let folder = Path::new(mount.sub_path.as_deref().unwrap_or_default());
    let mut volumes = (found.mounts.iter()).filter(|known| Some(&*known.claim) == claim);
    let restored = volumes.find_map(|known| {
        let rest = folder.strip_prefix(known.sub_path.as_deref().unwrap_or_default());
        let path = format!("volumes/{}/{}", known.volume, rest.ok()?.display());
        Some(path.trim_end_matches('/').to_owned())
    });
    let mut mount = mount.clone();
    mount.mount_propagation = None;
    if restored.is_some() {
        (mount.name, mount.sub_path) = (FILES_VOLUME.into(), restored);
    }
    mount
}

fn claim_of<'a>(pod: &'a PodSpec, volume: &str) -> Option<&'a str> {
    let found = pods::claims(pod).find(|(name, _)| *name == volume);
    found.map(|(_, claim)| claim)
}

/// Settings are mounted as they are. Whatever could be shared with the server is empty instead.
fn harmless(volume: &Volume) -> Value {
    let is_projected_without_token = volume.projected.as_ref().is_some_and(|projected| {
        let mut sources = projected.sources.iter().flatten();
        sources.all(|source| source.service_account_token.is_none())
    });
    let is_harmless = is_projected_without_token
        || volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.downward_api.is_some()
        || volume.empty_dir.is_some();
    match is_harmless {
        true => json!(volume),
        false => json!({"name": volume.name, "emptyDir": {}}),
    }
}
