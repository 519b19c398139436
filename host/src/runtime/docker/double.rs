//! The double: a second container from the server's image, in which a drill boots the game.
//!
//! It is built from a list of what it may have, so a setting that is not known here stays behind.
//! It has no network, and mounts nothing but the drill's scratch space.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use bollard::models::{
    ContainerCreateBody, ContainerInspectResponse, HealthConfig, HostConfig, HostConfigLogConfig,
};
use bollard::query_parameters::{CreateContainerOptions, RemoveContainerOptions};
use savepoint_engine::Control;
use savepoint_engine::drill::{Boot, Stage};
use savepoint_engine::error::{Error, Result};
use savepoint_hooks::{Output, Sight, await_life, time_left};
use savepoint_manifest::{ContainerName, ENABLE_LABEL, Socket, Target};

use super::attach::Attachment;
use super::client::{Docker, missing};
use super::double_mounts::binds;
use crate::drill::{Scratch, StandIns};
use crate::runtime::blocking::ANSWER;
use crate::runtime::status::KILLED;

/// Marks a double, which is never taken for a server.
pub const DOUBLE_LABEL: &str = "dev.savepoint.drill";

pub struct InDouble<'a> {
    pub target: &'a Target,
    pub name: &'a ContainerName,
    pub socket: &'a Socket,
    pub scratch: &'a Scratch,
    /// The repository's folder, its passwords and the like.
    pub own_files: &'a [PathBuf],
}

impl Stage for InDouble<'_> {
    fn boot(&self, volumes: &Path, control: &Control) -> Result<Boot> {
        let docker = Docker::find(self.socket)?;
        let gone = || Error::failed(missing(self.name));
        let live = docker.existing(self.name)?;
        let answer = docker.ask(async |api| api.inspect_container(&live.id, None).await)?;
        let stand_ins = StandIns::make(self.target, volumes, self.own_files, control)?;
        let binds = binds(&docker, &live, &stand_ins, volumes, control)?;
        let command = self.target.hooks.drill_command();
        let body = double_of(answer.ok_or_else(gone)?, binds, command);

        let name = self.scratch.name_a_container(docker.socket())?;
        remove_double(docker.socket(), &name)?;
        let boot = self.run(&docker, &name, body, control);
        remove_double(docker.socket(), &name).and(boot)
    }

    fn is_a_hook(&self) -> bool {
        self.target.hooks.drill_command().is_some()
    }
}

impl InDouble<'_> {
    fn run(
        &self,
        docker: &Docker,
        name: &str,
        body: ContainerCreateBody,
        control: &Control,
    ) -> Result<Boot> {
        let options = CreateContainerOptions {
            name: Some(name.to_owned()),
            ..CreateContainerOptions::default()
        };
        let created = docker.ask(async |api| api.create_container(Some(options), body).await)?;
        let no_image = || Error::failed("the engine no longer has the server's image; pull it");
        let id = created.ok_or_else(no_image)?.id;
        let mut output = Attachment::to(docker, &id, name, false, Instant::now() + ANSWER)?;
        let started = docker.ask(async |api| api.start_container(&id, None).await)?;
        started.ok_or_else(removed)?;
        control.step("drill.started")?;
        await_life(&self.target.drill, control, |until| {
            if let Ok(bytes) = output.read(until) {
                return Ok(Sight::Printed(bytes));
            }
            // The output ends a moment before the engine knows the exit code.
            std::thread::sleep(time_left(until));
            let answer = docker.ask(async |api| api.inspect_container(&id, None).await)?;
            let state = answer.and_then(|it| it.state).ok_or_else(removed)?;
            let code = state.exit_code.and_then(|code| code.try_into().ok());
            Ok(match (state.running, state.oom_killed) {
                (Some(true), _) => Sight::Printed(Vec::new()),
                (_, Some(true)) => Sight::Exited(KILLED),
                _ => Sight::Exited(code.unwrap_or(KILLED)),
            })
        })
    }
}

fn removed() -> Error {
    Error::failed("the drill's container was removed while it was in use")
}

/// Kills and removes the double of this name, with its nameless volumes, if there is one.
pub fn remove_double(socket: &Path, name: &str) -> Result<()> {
    let docker = Docker::at(socket.to_owned());
    let found = docker.inspect(name)?;
    let Some(double) = found.filter(|found| found.labels.contains_key(DOUBLE_LABEL)) else {
        return Ok(());
    };
    let options = RemoveContainerOptions {
        force: true,
        v: true,
        link: false,
    };
    let remove =
        async |api: &bollard::Docker| api.remove_container(&double.id, Some(options)).await;
    docker.ask(remove).map(drop)
}

/// `command` takes the place of the image's entrypoint and arguments.
fn double_of(
    live: ContainerInspectResponse,
    binds: Vec<String>,
    command: Option<&[String]>,
) -> ContainerCreateBody {
    let config = live.config.unwrap_or_default();
    let host = live.host_config.unwrap_or_default();
    // An image's labels are inherited, and would make Compose, a proxy or Savepoint itself take the
    // double for the server. They cannot be removed, but they can be emptied.
    let inherited = config.labels.into_iter().flatten();
    let mut labels = HashMap::from_iter(inherited.map(|(key, _)| (key, String::new())));
    labels.insert(ENABLE_LABEL.into(), "false".into());
    labels.insert(DOUBLE_LABEL.into(), "true".into());
    ContainerCreateBody {
        // By its id, since the tag may have moved on.
        image: live.image,
        entrypoint: command.map(<[_]>::to_vec).or(config.entrypoint),
        cmd: config.cmd.filter(|_| command.is_none()),
        env: config.env,
        user: config.user,
        working_dir: config.working_dir,
        tty: config.tty,
        open_stdin: config.open_stdin,
        labels: Some(labels),
        healthcheck: Some(HealthConfig {
            test: Some(vec!["NONE".into()]),
            ..HealthConfig::default()
        }),
        host_config: Some(HostConfig {
            network_mode: Some("none".into()),
            binds: Some(binds),
            log_config: Some(HostConfigLogConfig {
                typ: Some("none".into()),
                config: None,
            }),
            // If memory runs out, the kernel is to take this game and not the live one.
            oom_score_adj: Some(1000),
            memory: host.memory,
            memory_swap: host.memory_swap,
            nano_cpus: host.nano_cpus,
            shm_size: host.shm_size,
            ulimits: host.ulimits,
            init: host.init,
            tmpfs: host.tmpfs,
            group_add: host.group_add,
            userns_mode: host.userns_mode,
            runtime: host.runtime,
            cap_drop: host.cap_drop,
            readonly_rootfs: host.readonly_rootfs,
            ..HostConfig::default()
        }),
        ..ContainerCreateBody::default()
    }
}
