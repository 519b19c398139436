//! A container's restart policy, which would start it after a reboot in the middle of a restore.

use std::path::Path;

use bollard::models::{ContainerUpdateBody, RestartPolicy};
use savepoint_engine::error::{Error, Result};

use super::client::Docker;
use super::container::Container;

const TOO_OLD: &str = "Podman before 5.1 cannot change a restart policy";

pub fn suspend_policy(socket: &Path, id: &str) -> Result<()> {
    set(&Docker::at(socket.to_owned()), id, "no", 0)
}

/// A container that is gone, or that has been given a policy since, is owed nothing.
pub fn put_policy_back(socket: &Path, id: &str, policy: &str, retries: i64) -> Result<()> {
    let docker = Docker::at(socket.to_owned());
    match docker.inspect(id)? {
        Some(container) if container.restart_policy.is_none() => set(&docker, id, policy, retries)
            .map_err(|error| error.context(format_args!("cannot set --restart {policy} again"))),
        _ => Ok(()),
    }
}

/// Why [`suspend_policy`] would fail, if that can be told without trying.
pub fn obstacle(docker: &Docker, container: &Container) -> Option<String> {
    container.restart_policy.as_ref()?;
    let version = docker.podman_version().ok()??;
    let numbers = version.split('.').map_while(|n| n.parse().ok());
    (Vec::<u32>::from_iter(numbers) < vec![5, 1]).then(|| {
        format!(
            "{TOO_OLD}, so after a reboot during a restore, podman-restart.service could start {} on half-restored files; upgrade it, or run the container from a unit and use runtime: {{systemd: UNIT}}",
            container.name
        )
    })
}

fn set(docker: &Docker, id: &str, policy: &str, retries: i64) -> Result<()> {
    let update = ContainerUpdateBody {
        restart_policy: Some(RestartPolicy {
            name: Some(policy.parse().map_err(Error::failed)?),
            maximum_retry_count: Some(retries),
        }),
        ..ContainerUpdateBody::default()
    };
    let updated = docker.ask(async |api| api.update_container(id, update).await)?;
    updated.ok_or_else(|| Error::failed(TOO_OLD))
}
