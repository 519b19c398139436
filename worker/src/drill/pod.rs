//! Boots the game in the pod that the operator keeps ready. The files go in, and its log comes out,
//! through the API server, so the pod needs no network.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::{ContainerState, Pod};
use kube::api::{AttachParams, DeleteParams, LogParams};
use kube::{Api, Client, ResourceExt};
use savepoint_cluster::drill::{GAME, GATE, Orders};
use savepoint_cluster::pods;
use savepoint_engine::Control;
use savepoint_engine::drill::{Boot, Stage, parcel};
use savepoint_engine::error::{Context, Error, Result};
use savepoint_hooks::{Sight, await_life, time_left};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::api::retry;

const POLL: Duration = Duration::from_millis(500);
/// For the API server to answer, and for the gate to take the next bytes.
const PATIENCE: Duration = Duration::from_secs(60);
/// Why a container waits, where more waiting will not help.
const HOPELESS: [&str; 4] = [
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerConfigError",
];

pub struct InPod<'a> {
    runtime: &'a Runtime,
    pods: Api<Pod>,
    orders: &'a Orders,
    job_uid: String,
    /// The UID of the pod of the boot before, which may still be there.
    spent: RefCell<Option<String>>,
}

impl Stage for InPod<'_> {
    fn boot(&self, volumes: &Path, control: &Control) -> Result<Boot> {
        let pod = self.await_start(GATE, control)?;
        let boot = self
            .hand_over(volumes, control)
            .and_then(|()| self.watch(control));
        self.spent.replace(pod.uid());
        let params = DeleteParams::default();
        if let Err(error) = retry(self.runtime, || self.pods.delete(&self.orders.pod, &params)) {
            tracing::warn!("the game's pod is left to the operator: {error}");
        }
        boot
    }

    fn is_a_hook(&self) -> bool {
        self.orders.has_hook
    }
}

impl<'a> InPod<'a> {
    pub fn new(runtime: &'a Runtime, client: Client, orders: &'a Orders, job_uid: String) -> Self {
        Self {
            runtime,
            pods: Api::default_namespaced(client),
            orders,
            job_uid,
            spent: RefCell::default(),
        }
    }

    /// `None` unless it is this Job's, and this boot's.
    fn read(&self) -> Result<Option<Pod>> {
        let pod = retry(self.runtime, || self.pods.get_opt(&self.orders.pod));
        Ok(pod.context(|| "cannot read the game's pod")?.filter(|pod| {
            let is_ours = pod
                .owner_references()
                .iter()
                .any(|it| it.uid == self.job_uid);
            is_ours
                && pod.metadata.deletion_timestamp.is_none()
                && pod.uid() != *self.spent.borrow()
        }))
    }

    fn await_start(&self, container: &str, control: &Control) -> Result<Pod> {
        let began = Instant::now();
        while began.elapsed() < self.orders.start_deadline {
            control.check()?;
            if let Some(pod) = self.read()? {
                if let Some(why) = obstacle(&pod) {
                    return Err(Error::failed(format!(
                        "the game's pod did not start: {why}"
                    )));
                }
                let state = state(&pod, container);
                if state.running.is_some() || state.terminated.is_some() {
                    return Ok(pod);
                }
            }
            std::thread::sleep(POLL);
        }
        Err(Error::failed(
            "the game's pod did not start within worker.startDeadline; see the namespace's events and the operator's log, and check that a node has room for a second server",
        ))
    }

    /// Returns once the game has been started.
    fn hand_over(&self, volumes: &Path, control: &Control) -> Result<()> {
        let params = AttachParams::default()
            .container(GATE)
            .stdin(true)
            .stderr(false);
        let params = params.max_stdin_buf_size(1 << 20);
        let attached = retry(self.runtime, || self.pods.attach(&self.orders.pod, &params));
        let sent = attached
            .context(|| "cannot attach to the game's pod")
            .and_then(|mut gate| {
                let input = gate.stdin().ok_or_else(|| {
                    Error::failed("the game's pod has no standard input to take the files")
                })?;
                let mut feed = Feed {
                    input,
                    runtime: self.runtime,
                    control,
                };
                parcel::pack(volumes, &mut feed)?;
                // Both stay open, since the last bytes are still on their way.
                Ok((gate, feed))
            });
        // If the gate has refused, its reason says more than a broken pipe.
        self.await_start(GAME, control).and(sent.map(drop))
    }

    fn watch(&self, control: &Control) -> Result<Boot> {
        let params = LogParams {
            container: Some(GAME.into()),
            follow: true,
            ..LogParams::default()
        };
        let log = retry(self.runtime, || {
            self.pods.log_stream(&self.orders.pod, &params)
        });
        let mut log = Box::pin(log.context(|| "cannot read the game's log")?);
        let mut ended_at = None;
        await_life(&self.orders.rules, control, |until| {
            let mut bytes = vec![0; 64 << 10];
            let next = async { timeout(time_left(until), log.read(&mut bytes)).await };
            let length = match self.runtime.block_on(next) {
                Ok(Ok(0) | Err(_)) => return self.exit(*ended_at.get_or_insert(Instant::now())),
                Ok(Ok(length)) => length,
                Err(_) => 0,
            };
            bytes.truncate(length);
            Ok(Sight::Printed(bytes))
        })
    }

    /// The log ends a moment before the pod's status has the exit code.
    fn exit(&self, log_ended_at: Instant) -> Result<Sight> {
        let pod = self.read()?;
        let pod = pod.ok_or_else(|| Error::failed("the game's pod was deleted"))?;
        match state(&pod, GAME).terminated {
            Some(end) if matches!(end.reason.as_deref(), Some("Completed" | "Error")) => {
                Ok(Sight::Exited(end.exit_code))
            }
            Some(end) => Err(Error::failed(format!(
                "the game's container ended with {}",
                end.reason.unwrap_or_default()
            ))),
            None if log_ended_at.elapsed() > PATIENCE => {
                Err(Error::failed("the game's log broke off"))
            }
            None => {
                std::thread::sleep(POLL);
                Ok(Sight::Printed(Vec::new()))
            }
        }
    }
}

fn state(pod: &Pod, container: &str) -> ContainerState {
    let state = pods::container(pod, container).and_then(|status| status.state.clone());
    state.unwrap_or_default()
}

/// Why the game will never start in this pod.
fn obstacle(pod: &Pod) -> Option<String> {
    let refusal = state(pod, GATE).terminated.filter(|end| end.exit_code != 0);
    let refusal = refusal.map(|end| {
        let why = end.message.or(end.reason).unwrap_or_default();
        why.trim().trim_start_matches("error: ").to_owned()
    });
    let waiting = [GATE, GAME].into_iter();
    let mut waiting = waiting.filter_map(|name| state(pod, name).waiting?.reason);
    refusal.or(waiting.find(|reason| HOPELESS.contains(&reason.as_str())))
}

/// The gate's standard input, for a writer that blocks.
struct Feed<'a, W> {
    input: W,
    runtime: &'a Runtime,
    control: &'a Control,
}

impl<W: AsyncWrite + Unpin> Write for Feed<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.control.is_cancelled() {
            return Err(io::Error::other("stopped on request"));
        }
        let write = async { timeout(PATIENCE, self.input.write(bytes)).await };
        self.runtime.block_on(write)?
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
