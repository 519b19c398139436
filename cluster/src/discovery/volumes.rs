//! Which volumes a server has, and which of the target's entries describes each.

use std::collections::BTreeSet;
use std::path::Path;

use k8s_openapi::api::core::v1::{PodSpec, VolumeMount};
use savepoint_manifest::{Problem, Role, VolumeSpec};
use serde::{Deserialize, Serialize};

use crate::{BackupTargetSpec, pods};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mount {
    pub volume: String,
    pub claim: String,
    pub sub_path: Option<String>,
}

pub struct Found {
    pub spec: VolumeSpec,
    pub mount: Mount,
    pub mount_paths: Vec<String>,
}

/// `owned` names the claims that belong to the server, whether it mounts them or not.
pub fn find(
    owned: &[&String],
    pod: &PodSpec,
    target: &BackupTargetSpec,
) -> Result<Vec<Found>, Vec<Problem>> {
    let mut found = mounted(pod).map_err(|problem| vec![problem])?;
    let mut problems = Vec::new();
    if found
        .iter()
        .any(|volume| Some(&volume.mount.claim) == target.repository_claim.as_ref())
    {
        problems.push(Problem::error(
            "BadTarget",
            "the server mounts the repository's claim",
            "keep the repository on a claim of its own",
        ));
    }
    let mut described = BTreeSet::new();
    for wanted in &target.target.volumes {
        match describe(&mut found, &described, wanted) {
            Ok(index) => drop(described.insert(index)),
            Err(problem) => problems.push(problem),
        }
    }
    for claim in owned.iter().copied() {
        if Some(claim) != target.repository_claim.as_ref()
            && found.iter().all(|volume| volume.mount.claim != *claim)
        {
            let mut volume = new(claim, claim, None, Vec::new());
            volume.spec.role = Some(Role::Excluded);
            volume.spec.reason = Some("the server owns this claim but does not mount it now; name it in the target to capture it".into());
            found.push(volume);
        }
    }
    if problems.is_empty() {
        Ok(found)
    } else {
        Err(problems)
    }
}

/// A claim that is only mounted by `subPath` may be shared with other servers, so each such folder
/// is a volume, and the rest of the claim is never touched.
fn mounted(pod: &PodSpec) -> Result<Vec<Found>, Problem> {
    let containers = || {
        pod.containers
            .iter()
            .chain(pod.init_containers.iter().flatten())
    };
    let mut claims: Vec<(&str, &str)> = pods::claims(pod).collect();
    claims.sort_unstable();
    let mut found: Vec<Found> = Vec::new();
    for (name, claim) in &claims {
        if found.iter().any(|volume| volume.mount.claim == *claim) {
            continue;
        }
        let all = containers().flat_map(|container| container.volume_mounts.iter().flatten());
        let mounts: Vec<&VolumeMount> = all
            .filter(|mount| claims.contains(&(&mount.name, claim)))
            .collect();
        if mounts.iter().any(|mount| mount.sub_path_expr.is_some()) {
            return Err(Problem::error(
                "BadWorkload",
                format!("volume {name} is mounted with subPathExpr"),
                "use subPath",
            ));
        }
        let folder = |mount: &VolumeMount| {
            Path::new(mount.sub_path.as_deref().unwrap_or_default()).to_owned()
        };
        let folders: BTreeSet<_> = mounts.iter().map(|mount| folder(mount)).collect();
        let roots: Vec<_> = folders
            .iter()
            .filter(|inner| {
                !folders
                    .iter()
                    .any(|outer| outer != *inner && inner.starts_with(outer))
            })
            .collect();
        for root in &roots {
            let sub_path = root.to_str().filter(|path| !path.is_empty());
            let name = if roots.len() == 1 {
                (*name).to_owned()
            } else {
                format!("{name}-{}", root.display()).replace('/', "-")
            };
            let mut paths: Vec<String> = Vec::new();
            for mount in mounts
                .iter()
                .filter(|mount| folder(mount).starts_with(root))
            {
                paths
                    .extend((!paths.contains(&mount.mount_path)).then(|| mount.mount_path.clone()));
            }
            found.push(new(&name, claim, sub_path, paths));
        }
        found.extend(roots.is_empty().then(|| new(name, claim, None, Vec::new())));
    }
    Ok(found)
}

/// Applies the target's entry to the volume that it means, and returns that one's index.
fn describe(
    found: &mut Vec<Found>,
    described: &BTreeSet<usize>,
    wanted: &VolumeSpec,
) -> Result<usize, Problem> {
    let bad = |what: &str, remedy: &str| {
        Problem::error(
            "BadTarget",
            format!("volume {} {what}", wanted.name),
            remedy,
        )
    };
    if wanted.path.is_some() {
        return Err(bad(
            "has a path",
            "in a cluster, name its claim or mountPath instead",
        ));
    }
    let is_meant = |volume: &Found| match (&wanted.claim, &wanted.mount_path) {
        (None, None) => volume.spec.name == wanted.name,
        (claim, path) => {
            claim.iter().all(|claim| *claim == volume.mount.claim)
                && path.iter().all(|path| {
                    volume
                        .mount_paths
                        .iter()
                        .any(|other| Path::new(other) == Path::new(path))
                })
        }
    };
    let matches: Vec<usize> = (0..found.len())
        .filter(|index| is_meant(&found[*index]))
        .collect();
    let index = match (matches.as_slice(), &wanted.claim) {
        ([index], _) if !described.contains(index) => *index,
        ([], Some(claim)) if found.iter().all(|volume| volume.mount.claim != *claim) => {
            found.push(new(
                &wanted.name,
                claim,
                None,
                Vec::from_iter(wanted.mount_path.clone()),
            ));
            found.len() - 1
        }
        ([], _) => {
            let known: Vec<String> = found
                .iter()
                .map(|volume| format!("{} at {}", volume.spec.name, volume.mount_paths.join(", ")))
                .collect();
            return Err(bad(
                "matches none of the server's",
                &format!("it has {}", known.join("; ")),
            ));
        }
        _ => {
            return Err(bad(
                "does not name one volume of its own",
                "add a mountPath that no other entry has",
            ));
        }
    };
    let volume = &mut found[index];
    volume.spec = VolumeSpec {
        claim: volume.spec.claim.take(),
        mount_path: volume.spec.mount_path.take(),
        ..wanted.clone()
    };
    volume.mount.volume.clone_from(&wanted.name);
    Ok(index)
}

fn new(name: &str, claim: &str, sub_path: Option<&str>, mount_paths: Vec<String>) -> Found {
    let spec = VolumeSpec {
        name: name.to_owned(),
        claim: Some(claim.to_owned()),
        mount_path: mount_paths.first().cloned(),
        ..VolumeSpec::default()
    };
    Found {
        spec,
        mount: Mount {
            volume: name.to_owned(),
            claim: claim.to_owned(),
            sub_path: sub_path.map(String::from),
        },
        mount_paths,
    }
}
