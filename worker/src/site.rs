//! Hooks in a cluster: `exec` runs in the server's container, and every address means its pod.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use k8s_openapi::api::core::v1::{Container, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::AttachParams;
use kube::{Api, ResourceExt};
use savepoint_hooks::{
    Exited, Failure, FailureKind, MAX_OUTPUT, Output, Site, Variables, time_left,
};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::runtime::Runtime;

use crate::link::Link;
use crate::terminal::{self, PodLog};

pub struct PodSite<'a> {
    pub runtime: &'a Runtime,
    pub pods: Api<Pod>,
    pub name: String,
    address: Option<IpAddr>,
    pub container: Container,
}

impl<'a> PodSite<'a> {
    pub fn new(link: &'a Link, pod: &Pod) -> Self {
        Self::without_lease(&link.runtime, link.pods(), pod, &link.plan.container)
    }

    pub fn without_lease(runtime: &'a Runtime, pods: Api<Pod>, pod: &Pod, server: &str) -> Self {
        let status = pod.status.as_ref();
        let mut containers = pod.spec.iter().flat_map(|spec| &spec.containers);
        let container = containers.find(|container| container.name == server);
        Self {
            runtime,
            pods,
            container: container.cloned().unwrap_or_default(),
            name: pod.name_any(),
            address: status.and_then(|status| status.pod_ip.as_ref()?.parse().ok()),
        }
    }
}

impl Site for PodSite<'_> {
    /// At the deadline the connection is closed. Kubernetes has no way to end the process itself.
    fn exec(
        &self,
        command: &[String],
        variables: &Variables,
        deadline: Instant,
    ) -> Result<Exited, Failure> {
        // Kubernetes cannot set a variable for one program, so the container's `env` does.
        let settings = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let env = variables.first().map(|_| "env".to_owned());
        let command = Vec::from_iter(env.into_iter().chain(settings).chain(command.to_vec()));
        let params = AttachParams::default()
            .container(&self.container.name)
            .max_stdout_buf_size(64 << 10);
        let run = async {
            let started = self.pods.exec(&self.name, command, &params).await;
            let mut process = started.map_err(|error| {
                Failure::refused(format!("cannot run it in the server's container: {error}"))
            })?;
            let status = process.take_status();
            let (stdout, stderr) =
                tokio::try_join!(text(process.stdout()), text(process.stderr()))?;
            let status = match status {
                Some(status) => status.await,
                None => None,
            };
            let status = status.ok_or_else(|| {
                Failure::new(
                    FailureKind::InDoubt,
                    "the connection to the container was lost",
                )
            })?;
            Ok(Exited {
                code: Some(exit_code(&status)?),
                stdout,
                stderr,
            })
        };
        let outcome = self
            .runtime
            .block_on(async { tokio::time::timeout(time_left(deadline), run).await });
        outcome.unwrap_or_else(|_| Err(Failure::timed_out()))
    }

    fn is_container(&self) -> bool {
        true
    }

    fn check_stdin(&self) -> Result<(), Failure> {
        terminal::check_stdin(&self.container)
    }

    fn type_line(&self, line: &str, deadline: Instant) -> Result<(), Failure> {
        terminal::type_line(self, line, deadline)
    }

    fn output(&self, deadline: Instant) -> Result<Box<dyn Output>, Failure> {
        Ok(Box::new(PodLog::follow(self, deadline)?))
    }

    /// A Service could lead to another pod, so only the port is taken from the target.
    fn resolve(&self, address: &str) -> io::Result<Vec<SocketAddr>> {
        let port = address
            .rsplit_once(':')
            .and_then(|(_, port)| port.parse().ok())
            .ok_or_else(|| io::Error::other("it has no port"))?;
        Ok(vec![SocketAddr::new(
            self.address
                .ok_or_else(|| io::Error::other("the server's pod has no address"))?,
            port,
        )])
    }
}

async fn text(stream: Option<impl AsyncRead + Unpin>) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let read = stream
            .take(MAX_OUTPUT as u64 + 1)
            .read_to_end(&mut bytes)
            .await;
        read.map_err(|error| Failure::new(FailureKind::InDoubt, error.to_string()))?;
    }
    if bytes.len() > MAX_OUTPUT {
        Err(Failure::too_much_output())
    } else {
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn exit_code(status: &Status) -> Result<i32, Failure> {
    if status.status.as_deref() == Some("Success") {
        return Ok(0);
    }
    let mut causes = status
        .details
        .iter()
        .flat_map(|details| details.causes.iter().flatten());
    let code = causes
        .find(|cause| cause.reason.as_deref() == Some("ExitCode"))
        .and_then(|cause| cause.message.as_ref()?.parse().ok());
    code.ok_or_else(|| Failure::refused(status.message.clone().unwrap_or_default()))
}
