//! What the engine says of one container.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use bollard::models::{
    ContainerInspectResponse, ContainerState, MountPoint, PortBinding, RestartPolicy,
    RestartPolicyNameEnum,
};
use savepoint_manifest::Compose;

use super::attach::Input;
use crate::runtime::status::{Activity, End, Status};

/// A container, running or not. It has no `Debug`, since its environment holds passwords.
#[derive(Clone)]
pub struct Container {
    /// It changes whenever the container is made anew.
    pub id: String,
    /// Without the leading slash.
    pub name: String,
    /// As it was asked for, such as `itzg/minecraft-server:java21`.
    pub image: String,
    /// Its own and its image's.
    pub labels: BTreeMap<String, String>,
    /// Its own and its image's.
    pub environment: BTreeMap<String, String>,
    /// Volumes and bind mounts, in the order of their destinations.
    pub mounts: Vec<Mount>,
    /// Known only while it runs.
    pub ports: Vec<Port>,
    /// Whether it runs, and since when.
    pub status: Status,
    /// Its address in each network.
    pub(super) networks: BTreeMap<String, IpAddr>,
    pub(super) network_mode: String,
    pub(super) input: Input,
    /// `None` if the engine never restarts it.
    pub(super) restart_policy: Option<(String, i64)>,
    pub(super) is_removed_on_exit: bool,
    pub(super) stop_timeout: Option<Duration>,
}

/// A folder or file that a container takes from outside.
#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    /// The name of the engine's volume, or `None` for a bind mount.
    pub volume: Option<String>,
    /// Where the engine's machine has it.
    pub source: PathBuf,
    /// Where the container sees it.
    pub destination: String,
    /// Whether the container may write to it.
    pub is_writable: bool,
}

impl Mount {
    /// Whether it is a socket, a device or the like, and holds none of a server's data.
    pub(crate) fn is_system_mount(&self) -> bool {
        let system = ["/dev", "/proc", "/sys", "/etc/localtime", "/etc/timezone"];
        // A world may be kept in memory.
        let in_memory = (self.source.parent()).is_some_and(|above| above.starts_with("/dev/shm"));
        self.source.extension().is_some_and(|end| end == "sock")
            || (!in_memory && system.iter().any(|top| self.source.starts_with(top)))
    }
}

/// A port that a container exposes.
#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    /// Inside the container.
    pub number: u16,
    /// Otherwise UDP or SCTP.
    pub is_tcp: bool,
    /// Where the engine's machine passes it on.
    pub published: Vec<SocketAddr>,
}

impl Container {
    pub(super) fn read(answer: ContainerInspectResponse) -> Self {
        let config = answer.config.unwrap_or_default();
        let host = answer.host_config.unwrap_or_default();
        let network = answer.network_settings.unwrap_or_default();
        let variable = |line: String| {
            let (name, value) = line.split_once('=')?;
            Some((name.to_owned(), value.to_owned()))
        };
        let restart_policy = host.restart_policy.and_then(restart_policy);
        let ports = network.ports.into_iter().flatten();
        let networks = network.networks.into_iter().flatten();
        let name = answer.name.unwrap_or_default();
        Self {
            id: answer.id.unwrap_or_default(),
            name: name.trim_start_matches('/').to_owned(),
            image: config.image.unwrap_or_default(),
            labels: config.labels.into_iter().flatten().collect(),
            environment: (config.env.into_iter().flatten().filter_map(variable)).collect(),
            mounts: mounts(answer.mounts),
            ports: (ports.filter_map(|(name, bound)| port(&name, bound))).collect(),
            status: status(answer.state.unwrap_or_default(), restart_policy.is_some()),
            networks: networks
                .filter_map(|(name, end)| Some((name, end.ip_address?.parse().ok()?)))
                .collect(),
            network_mode: host.network_mode.unwrap_or_default(),
            input: Input {
                is_open: config.open_stdin == Some(true),
                is_once: config.stdin_once == Some(true),
                is_terminal: config.tty == Some(true),
            },
            restart_policy,
            is_removed_on_exit: host.auto_remove.unwrap_or(false),
            // A negative timeout means no end.
            stop_timeout: (config.stop_timeout)
                .map(|seconds| Duration::from_secs(seconds.try_into().unwrap_or(u32::MAX.into()))),
        }
    }

    /// Its project and service, unless `docker compose run` made it.
    pub fn compose(&self) -> Option<Compose> {
        let label = |name| self.labels.get(&format!("com.docker.compose.{name}"));
        let is_one_off = label("oneoff").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let (project, service) = (label("project")?.clone(), label("service")?.clone());
        (!is_one_off).then_some(Compose { project, service })
    }

    /// `Pterodactyl` or `Pelican`, if one of them owns it. Its name is then the server's UUID.
    pub fn panel(&self) -> Option<&str> {
        let service = self.labels.get("Service").map(String::as_str);
        service.filter(|name| ["Pterodactyl", "Pelican"].contains(name))
    }

    /// Why Savepoint must leave it alone, if that is so.
    pub(super) fn refusal(&self) -> Option<String> {
        let (name, panel) = (&self.name, self.panel()?);
        let key = panel.to_ascii_lowercase();
        Some(format!(
            "the container {name} belongs to {panel}, which would restart it if it were stopped through Docker; use runtime: {{{key}: {{url: …, server: {name}, tokenEnv: …}}}}"
        ))
    }
}

pub fn mounts(listed: Option<Vec<MountPoint>>) -> Vec<Mount> {
    let mount = |point: MountPoint| {
        let volume = match point.typ.as_deref()? {
            "volume" => point.name,
            "bind" => None,
            _ => return None,
        };
        Some(Mount {
            volume,
            source: point.source?.into(),
            destination: point.destination?,
            is_writable: point.rw.unwrap_or(true),
        })
    };
    let mut mounts = Vec::from_iter(listed.into_iter().flatten().filter_map(mount));
    mounts.sort_by(|a, b| a.destination.cmp(&b.destination));
    mounts
}

/// `name` is like `25565/tcp`.
fn port(name: &str, bindings: Option<Vec<PortBinding>>) -> Option<Port> {
    let (number, protocol) = name.split_once('/')?;
    let address = |binding: PortBinding| {
        let ip = binding.host_ip.and_then(|ip| ip.parse().ok());
        let port = binding.host_port?.parse().ok()?;
        Some(SocketAddr::new(
            ip.unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
            port,
        ))
    };
    Some(Port {
        number: number.parse().ok()?,
        is_tcp: protocol == "tcp",
        published: bindings.into_iter().flatten().filter_map(address).collect(),
    })
}

fn restart_policy(policy: RestartPolicy) -> Option<(String, i64)> {
    let never = [RestartPolicyNameEnum::EMPTY, RestartPolicyNameEnum::NO];
    let name = policy.name.filter(|name| !never.contains(name))?;
    Some((name.to_string(), policy.maximum_retry_count.unwrap_or(0)))
}

fn status(state: ContainerState, is_restarted: bool) -> Status {
    let word = state.status.map(|word| word.to_string());
    let code = state.exit_code.and_then(|code| code.try_into().ok());
    let activity = match word.as_deref().unwrap_or("") {
        // Podman's word between a crash and the restart. One that stays down becomes `exited`.
        "stopped" if is_restarted => Activity::Starting,
        // A wrapper may exit with 0 after the kernel has killed the game.
        "exited" if state.oom_killed == Some(true) => Activity::Stopped(End::Killed),
        "dead" => Activity::Stopped(End::Failed),
        word => Activity::named(word, code.map_or(End::Failed, End::of_exit))
            .unwrap_or_else(|| Activity::Unknown(format!("the container's state is {word:?}"))),
    };
    // A container that has never run was started in the year 1.
    let since = state.started_at.filter(|time| !time.starts_with("0001"));
    Status::new(activity, since.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_state_of_docker_and_podman_is_known() {
        for (word, code, policy, expected) in [
            ("created", 0, "no", Activity::Stopped(End::Clean)),
            ("running", 0, "always", Activity::Running),
            ("paused", 0, "no", Activity::Frozen),
            ("restarting", 1, "always", Activity::Starting),
            ("stopping", 0, "no", Activity::Stopping),
            ("removing", 0, "no", Activity::Stopping),
            ("exited", 143, "always", Activity::Stopped(End::Clean)),
            ("exited", 137, "no", Activity::Stopped(End::Killed)),
            ("exited", 255, "no", Activity::Stopped(End::Failed)),
            ("dead", 0, "no", Activity::Stopped(End::Failed)),
            ("stopped", 1, "on-failure", Activity::Starting),
            ("stopped", 0, "", Activity::Stopped(End::Clean)),
        ] {
            let answer = json!({
                "State": {"Status": word, "ExitCode": code},
                "HostConfig": {"RestartPolicy": {"Name": policy}},
            });
            let container = Container::read(serde_json::from_value(answer).unwrap());
            assert_eq!(container.status.activity, expected, "{word} {code}");
        }
    }
}
