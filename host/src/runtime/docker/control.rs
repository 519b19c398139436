//! Observes, stops and starts a container.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use bollard::errors::Error as ApiError;
use bollard::query_parameters::StopContainerOptions;
use savepoint_engine::error::{Error, Result};
use savepoint_hooks::{Failure, FailureKind, time_left};
use savepoint_manifest::{ContainerName, Socket};

use super::client::{Docker, missing};
use super::container::Container;
use super::own::own_container;
use super::{policy, sharing};
use crate::runtime::blocking::ANSWER;
use crate::runtime::contract::{Autostart, Runtime};
use crate::runtime::status::{Activity, Status};

/// What the engines allow between SIGTERM and SIGKILL. It is too little for many games to save.
const ENGINES_GRACE: Duration = Duration::from_secs(10);
const OUR_GRACE: Duration = Duration::from_secs(90);
const LONGEST_GRACE: Duration = Duration::from_secs(3600);
const MOST_REFUSALS: usize = 20;
const START: Duration = Duration::from_secs(120);
/// Labels of the orchestrators that replace a container which has stopped.
const ORCHESTRATED: [&str; 2] = ["com.docker.swarm.task.id", "io.kubernetes.pod.name"];

pub struct InContainer {
    pub name: ContainerName,
    pub socket: Socket,
}

impl InContainer {
    /// Fails for a container that a panel owns.
    fn look(&self) -> Result<(Docker, Option<Container>)> {
        let docker = Docker::find(&self.socket)?;
        let container = docker.container(&self.name)?;
        match container.as_ref().and_then(Container::refusal) {
            Some(why) => Err(Error::failed(why)),
            None => Ok((docker, container)),
        }
    }

    fn existing(&self) -> Result<(Docker, Container)> {
        let (docker, container) = self.look()?;
        let container = container.ok_or_else(|| Error::failed(missing(&self.name)))?;
        Ok((docker, container))
    }
}

impl Runtime for InContainer {
    fn observe(&mut self) -> Status {
        match self.look() {
            Ok((_, Some(container))) => container.status,
            Ok((_, None)) => Status::new(Activity::Missing(missing(&self.name)), ""),
            Err(error) => Status::unknown(error),
        }
    }

    fn obstacle_to_stop(&mut self) -> Option<String> {
        obstacle(&self.existing().ok()?.1)
    }

    fn stop_steps(&mut self) -> Vec<Duration> {
        let grace = (self.existing()).map_or(OUR_GRACE, |(_, container)| grace(&container));
        vec![grace + ANSWER]
    }

    fn stop(&mut self, _: usize, limit: Duration) -> Result<(), Failure> {
        let deadline = Instant::now() + limit;
        let not_run = |error: Error| Failure::from(error).not_run();
        let (docker, container) = self.existing().map_err(not_run)?;
        if let Some(why) = obstacle(&container) {
            return Err(Failure::refused(why).not_run());
        }
        let stopped = docker.attempt(time_left(deadline), async |api| stop(api, &container).await);
        let (kind, cause) = match stopped.map_err(not_run)? {
            Some(Ok(())) => return Ok(()),
            Some(Err(error @ ApiError::DockerResponseServerError { .. })) => {
                (FailureKind::Refused, docker.explain(&error).to_string())
            }
            Some(Err(error)) => (FailureKind::InDoubt, docker.explain(&error).to_string()),
            None => (FailureKind::InDoubt, "it took longer than maxPause".into()),
        };
        let message = format!("cannot stop {}: {cause}", container.name);
        Err(Failure::new(kind, message))
    }

    fn start(&mut self) -> Result<()> {
        let (mut docker, container) = self.existing()?;
        docker.patience = START;
        let started = docker.ask(async |api| api.start_container(&container.id, None).await);
        // The engine also answers "not found" when one of the container's networks is gone.
        let gone = || Error::failed("it, or a network that it needs, no longer exists");
        (started.and_then(|started| started.map(drop).ok_or_else(gone)))
            .map_err(|error| error.context(format_args!("cannot start {}", container.name)))
    }

    fn obstacle_to_freeze(&mut self) -> Option<String> {
        let is_ours = |(docker, container): (Docker, Container)| {
            Ok(own_container(&docker)?.is_some_and(|own| own.id == container.id))
        };
        match self.existing().and_then(is_ours) {
            Ok(false) => None,
            Ok(true) => Some("Savepoint runs in the same container, and would freeze too".into()),
            Err(error) => Some(error.to_string()),
        }
    }

    /// It waits past the limit: a thaw that overtook the request would leave the game frozen.
    fn freeze(&mut self, _: Duration) -> Result<()> {
        let (docker, container) = self.existing()?;
        let paused = docker.ask(async |api| api.pause_container(&container.id).await);
        paused.map(drop)
    }

    fn thaw(&mut self) -> Result<()> {
        let (docker, container) = self.existing()?;
        let thawed = docker.ask(async |api| api.unpause_container(&container.id).await);
        thawed.map(drop)
    }

    fn storage(&mut self) -> Option<Vec<PathBuf>> {
        let mounts = self.existing().ok()?.1.mounts;
        Some(mounts.into_iter().map(|mount| mount.source).collect())
    }

    fn autostart(&mut self) -> Result<Option<Autostart>> {
        let (docker, Some(container)) = self.look()? else {
            return Ok(None);
        };
        let autostart = |(policy, retries)| Autostart::RestartPolicy {
            socket: docker.socket().to_owned(),
            container: container.id,
            policy,
            retries,
        };
        Ok(container.restart_policy.map(autostart))
    }

    fn caveats(&mut self) -> Vec<String> {
        let Ok((docker, container)) = self.existing() else {
            return Vec::new();
        };
        let mut caveats = sharing::warnings(&docker, &container).unwrap_or_default();
        caveats.extend(policy::obstacle(&docker, &container));
        caveats
    }
}

async fn stop(api: &bollard::Docker, container: &Container) -> Result<(), ApiError> {
    let id = &container.id;
    // A frozen process could not save.
    if container.status.activity == Activity::Frozen {
        api.unpause_container(id).await?;
    }
    let options = StopContainerOptions {
        t: grace(container).as_secs().try_into().ok(),
        ..StopContainerOptions::default()
    };
    // A stop that comes between a crash and the restart is one that Podman ignores, or refuses.
    let mut refusals = 0;
    loop {
        match api.stop_container(id, Some(options.clone())).await {
            Err(error) if is_about_its_state(&error) && refusals < MOST_REFUSALS => refusals += 1,
            answer => {
                answer?;
                let now = Container::read(api.inspect_container(id, None).await?);
                if let Activity::Stopped(_) | Activity::Stopping = now.status.activity {
                    return Ok(());
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Podman has no status code of its own for this.
fn is_about_its_state(error: &ApiError) -> bool {
    matches!(error, ApiError::DockerResponseServerError { message, .. } if message.contains("container state improper"))
}

/// A timeout of 10 s counts as not set, since Podman reports its default as if it had been chosen.
fn grace(container: &Container) -> Duration {
    let chosen = container.stop_timeout.filter(|time| *time != ENGINES_GRACE);
    chosen.unwrap_or(OUR_GRACE).min(LONGEST_GRACE)
}

fn obstacle(container: &Container) -> Option<String> {
    let name = &container.name;
    if container.is_removed_on_exit {
        return Some(format!(
            "the container {name} was made with --rm, so a stop would delete it; make it without, or if a unit runs it, use runtime: {{systemd: UNIT}}"
        ));
    }
    let is_orchestrated = ORCHESTRATED.map(|label| container.labels.contains_key(label));
    is_orchestrated.contains(&true).then(|| {
        format!("Swarm or Kubernetes would replace the container {name} after a stop; scale it down there")
    })
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::os::unix::net::UnixListener;

    use serde_json::json;

    use super::*;
    use crate::runtime::blocking::within;

    /// Against a stand-in for Podman that refuses so many stops, with this message.
    fn is_stopped_after(mut refusals: usize, message: &'static str) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).unwrap();
        let exited = json!({"Id": "a", "State": {"Status": "exited", "ExitCode": 0}});
        let container = Container::read(serde_json::from_value(exited.clone()).unwrap());
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let (status, body) = match head[0].contains("/stop") && refusals > 0 {
                    true => (500, json!({"message": message})),
                    false => (200, exited.clone()),
                };
                refusals -= usize::from(status == 500);
                write!(&client, "HTTP/1.0 {status} X\r\n\r\n{body}").unwrap();
            }
        });
        let stopping = async { stop(&Docker::at(socket).api()?, &container).await };
        within(ANSWER, stopping).unwrap().unwrap().is_ok()
    }

    #[test]
    fn a_stop_that_meets_a_restart_is_asked_for_again_but_not_for_ever() {
        let improper = "refusing to clean up: container state improper";
        assert!(is_stopped_after(2, improper));
        assert!(!is_stopped_after(MOST_REFUSALS + 1, improper));
        assert!(!is_stopped_after(1, "permission denied"));
    }
}
