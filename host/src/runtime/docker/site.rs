//! The container as hooks see it: `localhost` is the container, and so are its variables.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use bollard::container::LogOutput;
use bollard::errors::Error as ApiError;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures::TryStreamExt;
use savepoint_engine::error::{Error, Result};
use savepoint_hooks::{
    Exited, Failure, FailureKind, MAX_OUTPUT, Output, Site, Variables, time_left,
};
use savepoint_manifest::{ContainerName, ENABLE_LABEL, Socket};

use super::attach::{self, Attachment};
use super::client::{Docker, missing};
use super::container::{Container, Port};
use super::own::own_container;

/// It asks the engine each time, since a container gets another address at each start.
pub struct ContainerSite {
    name: ContainerName,
    socket: Socket,
    /// The engine's id of the first program that was not seen to end.
    abandoned: OnceLock<String>,
}

impl ContainerSite {
    pub fn new(name: ContainerName, socket: Socket) -> Self {
        let abandoned = OnceLock::new();
        Self {
            name,
            socket,
            abandoned,
        }
    }

    /// Whether the abandoned program is still running. In doubt, it is.
    pub fn has_step_in_flight(&self) -> bool {
        self.abandoned.get().is_some_and(|id| {
            let inspect = |docker: Docker| docker.ask(async |api| api.inspect_exec(id).await);
            let state = Docker::find(&self.socket).and_then(inspect);
            state.map_or(true, |state| {
                state.is_some_and(|state| state.running == Some(true))
            })
        })
    }

    fn look(&self) -> Result<(Docker, Container)> {
        let docker = Docker::find(&self.socket)?;
        let container = docker.existing(&self.name)?;
        Ok((docker, container))
    }

    fn is_named(&self, host: &str) -> bool {
        let name = match &self.name {
            ContainerName::Plain(name) => name,
            ContainerName::Compose(compose) => &compose.service,
        };
        let ip = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host == name
            || host.eq_ignore_ascii_case("localhost")
            || ip.is_ok_and(|ip| ip.is_loopback())
    }

    fn attach(&self, stdin: bool, deadline: Instant) -> Result<Attachment, Failure> {
        let open = |(docker, container)| Attachment::open(&docker, &container, stdin, deadline);
        (self.look().and_then(open)).map_err(|error| Failure::from(error).not_run())
    }

    fn locate(&self, address: &str, is_tcp: bool) -> io::Result<Vec<SocketAddr>> {
        let ours = (address.rsplit_once(':')).filter(|(host, _)| self.is_named(host));
        match ours.and_then(|(_, port)| port.parse().ok()) {
            Some(port) => {
                (self.addresses(port, is_tcp)).map_err(|error| io::Error::other(error.to_string()))
            }
            None => Ok(address.to_socket_addrs()?.collect()),
        }
    }

    fn addresses(&self, port: u16, is_tcp: bool) -> Result<Vec<SocketAddr>> {
        let (docker, container) = self.look()?;
        let name = container.name.clone();
        if !container.status.is_up() {
            return Err(Error::failed(format!(
                "the container {name} is not running"
            )));
        }
        let in_network_of = |container: Container| -> Result<Container> {
            let owner = container.network_mode.strip_prefix("container:");
            let owner = owner.map(|id| docker.inspect(id)).transpose()?;
            Ok(owner.flatten().unwrap_or(container))
        };
        let own = own_container(&docker)?.map(in_network_of).transpose()?;
        let found = route(&in_network_of(container)?, own.as_ref(), port, is_tcp);
        if found.is_empty() {
            return Err(Error::failed(format!(
                "the container {name} cannot be reached from here; publish its port {port}, or put Savepoint's container in its network"
            )));
        }
        Ok(found)
    }
}

impl Site for ContainerSite {
    /// The engine has no way to end the program, so at the deadline it is only abandoned.
    fn exec(
        &self,
        command: &[String],
        variables: &Variables,
        deadline: Instant,
    ) -> Result<Exited, Failure> {
        let not_run = |error: Error| Failure::from(error).not_run();
        let (docker, container) = self.look().map_err(not_run)?;
        let settings = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let config = ExecConfig {
            env: Some(settings.collect()),
            cmd: Some(command.to_vec()),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..ExecConfig::default()
        };
        let created = docker.ask(async |api| api.create_exec(&container.id, config).await);
        let created = created.map_err(not_run)?;
        let created = created.ok_or_else(|| Failure::refused(missing(&self.name)).not_run())?;
        let ended = docker.attempt(time_left(deadline), async |api| run(api, &created.id).await);
        if !matches!(ended, Ok(Some(Ok(Some(_))))) {
            self.abandoned.get_or_init(|| created.id.clone());
        }
        match ended.map_err(not_run)?.ok_or_else(Failure::timed_out)? {
            Ok(exited) => exited.ok_or_else(Failure::too_much_output),
            Err(error) => Err(Failure::new(
                FailureKind::InDoubt,
                docker.explain(&error).to_string(),
            )),
        }
    }

    fn resolve(&self, address: &str) -> io::Result<Vec<SocketAddr>> {
        self.locate(address, true)
    }

    fn resolve_udp(&self, address: &str) -> io::Result<Vec<SocketAddr>> {
        self.locate(address, false)
    }

    fn check_stdin(&self) -> Result<(), Failure> {
        let (docker, container) = self.look()?;
        Ok(attach::check(&docker, &container, true)?)
    }

    fn type_line(&self, line: &str, deadline: Instant) -> Result<(), Failure> {
        self.attach(true, deadline)?.type_line(line, deadline)
    }

    fn output(&self, deadline: Instant) -> Result<Box<dyn Output>, Failure> {
        Ok(Box::new(self.attach(false, deadline)?))
    }

    /// Labels can name any variable, so a container that has them is never sent one of ours.
    fn variable(&self, name: &str) -> Result<Option<String>> {
        let (_, mut container) = self.look()?;
        match container.environment.remove(name) {
            None if container.labels.contains_key(ENABLE_LABEL) => Err(Error::failed(format!(
                "the container {} has no variable {name}; set it in the container's environment",
                container.name
            ))),
            value => Ok(value),
        }
    }
}

/// `None` if the program prints too much.
async fn run(api: &bollard::Docker, id: &str) -> Result<Option<Exited>, ApiError> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let options = Some(bollard::exec::StartExecOptions::default());
    if let StartExecResults::Attached {
        mut output,
        input: _open,
    } = api.start_exec(id, options).await?
    {
        while let Some(piece) = output.try_next().await? {
            let is_error = matches!(piece, LogOutput::StdErr { .. });
            let stream = if is_error { &mut stderr } else { &mut stdout };
            stream.extend_from_slice(&piece.into_bytes());
            if stream.len() > MAX_OUTPUT {
                return Ok(None);
            }
        }
    }
    // The output ends a moment before the engine knows the exit code.
    loop {
        let state = api.inspect_exec(id).await?;
        if state.running != Some(true) {
            return Ok(Some(Exited {
                code: state.exit_code.and_then(|code| code.try_into().ok()),
                stdout: String::from_utf8_lossy(&stdout).into_owned(),
                stderr: String::from_utf8_lossy(&stderr).into_owned(),
            }));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Where `port` of the game's container is reached from this machine, or from our `own` container.
fn route(game: &Container, own: Option<&Container>, port: u16, is_tcp: bool) -> Vec<SocketAddr> {
    let own = own.filter(|own| own.network_mode != "host");
    let is_same_network = match own {
        Some(own) => own.id == game.id,
        None => game.network_mode == "host",
    };
    if is_same_network {
        let loopback: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        return loopback.map(|ip| SocketAddr::new(ip, port)).into();
    }
    // A target that was written for the host may name the port under which it is published.
    let ports = || game.ports.iter().filter(|known| known.is_tcp == is_tcp);
    let is_published_as = |known: &&Port| known.published.iter().any(|at| at.port() == port);
    let known =
        (ports().find(|known| known.number == port)).or_else(|| ports().find(is_published_as));
    // A rootless engine's containers are reached in no other way.
    if let Some(known) = known.filter(|known| own.is_none() && !known.published.is_empty()) {
        return known.published.iter().copied().map(from_here).collect();
    }
    let port = known.map_or(port, |known| known.number);
    (game.networks.iter())
        .filter(|(network, _)| own.is_none_or(|own| own.networks.contains_key(*network)))
        .map(|(_, ip)| SocketAddr::new(*ip, port))
        .collect()
}

fn from_here(mut published: SocketAddr) -> SocketAddr {
    match published.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => published.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => published.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    published
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn container(id: &str, mode: &str) -> Container {
        let answer = json!({
            "Id": id,
            "HostConfig": {"NetworkMode": mode},
            "NetworkSettings": {
                "Ports": {"25575/tcp": [{"HostIp": "0.0.0.0", "HostPort": "30000"}], "25575/udp": [{"HostIp": "0.0.0.0", "HostPort": "30001"}]},
                "Networks": {mode: {"IPAddress": "172.18.0.2"}},
            },
        });
        Container::read(serde_json::from_value(answer).unwrap())
    }

    #[test]
    fn a_port_leads_to_this_container_and_never_to_another_servers() {
        let game = container("game", "games");
        let (beside, apart) = (container("us", "games"), container("us", "other"));
        for (game, own, port, expected) in [
            (&game, None, 25575, Some("127.0.0.1:30000")),
            (&game, None, 30000, Some("127.0.0.1:30000")),
            (&game, None, 8212, Some("172.18.0.2:8212")),
            (&game, Some(&beside), 30000, Some("172.18.0.2:25575")),
            (&game, Some(&apart), 25575, None),
            (&game, Some(&game), 25575, Some("127.0.0.1:25575")),
            (&container("game", "host"), None, 1, Some("127.0.0.1:1")),
        ] {
            let first = route(game, own, port, true)
                .first()
                .map(ToString::to_string);
            assert_eq!(first.as_deref(), expected);
        }
        assert_eq!(route(&game, None, 25575, false)[0].port(), 30001);
    }
}
