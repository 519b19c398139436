//! Finds the engine's socket, and containers behind it.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::errors::Error as ApiError;
use bollard::query_parameters::ListContainersOptions;
use savepoint_engine::error::{Error, Result};
use savepoint_manifest::{Compose, ContainerName, Socket, printable};

use super::container::Container;
use super::double::DOUBLE_LABEL;
use crate::runtime::blocking::{ANSWER, within};

pub const USUAL_SOCKET: &str = "/var/run/docker.sock";
/// A shorter word might be a mistyped name that happens to begin another container's id.
const SHORT_ID: usize = 12;

/// Docker's or Podman's engine on this machine. It holds no connection, and its calls block.
#[derive(Clone, Debug)]
pub struct Docker {
    socket: PathBuf,
    pub(super) patience: Duration,
}

impl Docker {
    /// Chooses the socket. Whether anything answers there shows at the first call.
    pub fn find(socket: &Socket) -> Result<Self> {
        let user = rustix::process::geteuid();
        let own = env::var_os("XDG_RUNTIME_DIR").map_or_else(
            || format!("/run/user/{}", user.as_raw()).into(),
            PathBuf::from,
        );
        let podman = match user.is_root() {
            true => "/run/podman/podman.sock".into(),
            false => own.join("podman/podman.sock"),
        };
        Ok(Self::at(match socket {
            Socket::At(path) => path.clone(),
            Socket::Podman => named_by("CONTAINER_HOST")?.unwrap_or(podman),
            Socket::Docker => {
                let usual = [own.join("docker.sock"), USUAL_SOCKET.into(), podman];
                let found = usual.into_iter().find(|path| path.exists());
                named_by("DOCKER_HOST")?
                    .or(found)
                    .unwrap_or(USUAL_SOCKET.into())
            }
        }))
    }

    pub(super) fn at(socket: PathBuf) -> Self {
        Self {
            socket,
            patience: ANSWER,
        }
    }

    /// The socket that was chosen.
    pub fn socket(&self) -> &Path {
        &self.socket
    }

    /// Stopped ones too, but none of a drill, in name order. A label to select by is `KEY` or `KEY=VALUE`.
    pub fn containers(&self, labels: &[&str]) -> Result<Vec<Container>> {
        let mut found = Vec::new();
        for id in self.ids(labels)? {
            found.extend(self.inspect(&id)?);
        }
        found.retain(|container| !container.labels.contains_key(DOUBLE_LABEL));
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    /// The ids of [`Docker::containers`], for one request: cheap enough to poll.
    pub fn ids(&self, labels: &[&str]) -> Result<Vec<String>> {
        let labels = Vec::from_iter(labels.iter().map(|label| (*label).to_owned()));
        let options = ListContainersOptions {
            all: true,
            filters: (!labels.is_empty()).then(|| HashMap::from([("label".into(), labels)])),
            ..ListContainersOptions::default()
        };
        let listed = self.ask(async |api| api.list_containers(Some(options)).await)?;
        let listed = listed.ok_or_else(|| self.failure("it is not a container engine"))?;
        Ok(listed.into_iter().filter_map(|entry| entry.id).collect())
    }

    /// `None` if the engine has no such container.
    pub fn container(&self, name: &ContainerName) -> Result<Option<Container>> {
        match name {
            ContainerName::Plain(name) => Ok(self.inspect(name)?.filter(|found| {
                found.name == *name || (name.len() >= SHORT_ID && found.id.starts_with(name))
            })),
            ContainerName::Compose(compose) => self.of_service(compose),
        }
    }

    /// Fails if the engine has no such container.
    pub(super) fn existing(&self, name: &ContainerName) -> Result<Container> {
        let found = self.container(name)?;
        found.ok_or_else(|| Error::failed(missing(name)))
    }

    /// `None` if the engine is not Podman.
    pub(super) fn podman_version(&self) -> Result<Option<String>> {
        let version = self.ask(async |api| api.version().await)?;
        let mut parts = version.into_iter().flat_map(|it| it.components).flatten();
        let podman = parts.find(|part| part.name.contains("Podman"));
        Ok(podman.map(|part| part.version))
    }

    fn of_service(&self, compose: &Compose) -> Result<Option<Container>> {
        let Compose { project, service } = compose;
        let mut found = self.containers(&[
            &format!("com.docker.compose.project={project}"),
            &format!("com.docker.compose.service={service}"),
        ])?;
        found.retain(|container| container.compose().is_some());
        if found.len() > 1 {
            return Err(Error::failed(format!(
                "the service {service} of {project} has {} containers; name one with runtime: {{docker: NAME}}",
                found.len()
            )));
        }
        Ok(found.pop())
    }

    pub(super) fn inspect(&self, id: &str) -> Result<Option<Container>> {
        let answer = self.ask(async |api| api.inspect_container(id, None).await)?;
        Ok(answer.map(Container::read))
    }

    /// `None` if what was asked about does not exist.
    pub(super) fn ask<T>(
        &self,
        task: impl AsyncFnOnce(&bollard::Docker) -> Result<T, ApiError>,
    ) -> Result<Option<T>> {
        match self.attempt(self.patience, task)? {
            Some(Ok(answer)) => Ok(Some(answer)),
            Some(Err(ApiError::DockerResponseServerError {
                status_code: 404, ..
            })) => Ok(None),
            Some(Err(error)) => Err(self.explain(&error)),
            None => Err(self.failure(&format!("no answer in {} s", self.patience.as_secs()))),
        }
    }

    /// `None` if `task` has not ended within `limit`.
    pub(super) fn attempt<T>(
        &self,
        limit: Duration,
        task: impl AsyncFnOnce(&bollard::Docker) -> Result<T, ApiError>,
    ) -> Result<Option<Result<T, ApiError>>> {
        within(limit, async {
            task(&self.api()?.with_timeout(limit.saturating_add(ANSWER))).await
        })
    }

    /// Made in this way, the client names no API version, so old and new engines answer.
    pub(super) fn api(&self) -> Result<bollard::Docker, ApiError> {
        bollard::Docker::connect_with_host(&format!("unix://{}", self.socket.display()))
    }

    pub(super) fn explain(&self, error: &ApiError) -> Error {
        let may_write = || rustix::fs::access(&self.socket, rustix::fs::Access::WRITE_OK).is_ok();
        self.failure(&match error {
            ApiError::DockerResponseServerError { message, .. } => printable(message),
            // The parser's own message could quote a container's environment.
            ApiError::JsonDataError { .. } | ApiError::JsonSerdeError { .. } => {
                "its answer is not understood".into()
            }
            ApiError::SocketNotFoundError(_) => "there is no such socket; start Docker or podman.socket, and in a container, mount the socket".into(),
            _ if !may_write() => "this user may not use it; run as root, or as a member of the socket's group".into(),
            error => format!("it does not answer ({error}); check that it is running"),
        })
    }

    fn failure(&self, cause: &str) -> Error {
        Error::failed(format!("Docker at {}: {cause}", self.socket.display()))
    }
}

/// A sentence for a container that the engine does not have.
pub fn missing(name: &ContainerName) -> String {
    match name {
        ContainerName::Plain(name) => {
            format!("the container {name} does not exist; check its name with `docker ps --all`")
        }
        ContainerName::Compose(Compose { project, service }) => format!(
            "the container of the service {service} in the project {project} does not exist; check `docker compose ls --all`, or run `docker compose create`"
        ),
    }
}

/// The volumes of an engine on another machine would be out of reach.
fn named_by(variable: &str) -> Result<Option<PathBuf>> {
    let Some(host) = env::var(variable)
        .ok()
        .filter(|host| !host.trim().is_empty())
    else {
        return Ok(None);
    };
    let path = host.trim().strip_prefix("unix://").ok_or_else(|| {
        Error::failed(format!(
            "{variable} does not name a unix:// socket; run Savepoint on the engine's machine, and unset it or name a `socket` under `runtime` in the target"
        ))
    })?;
    Ok(Some(path.into()))
}
