//! A server in a pod. The debt lives in the lease; the fence is what keeps a stopped server down.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, Preconditions};
use savepoint_cluster::{Debt as LeaseDebt, DebtKind, Task, pods};
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::server::{Debt, Quiesced, Server};
use savepoint_hooks::{Runner, is_dozing, may_decline, time_left};
use savepoint_manifest::{Abilities, Hooks, Preparation, ServerState};

use crate::api::retry;
use crate::freezer;
use crate::link::Link;
use crate::site::PodSite;

const RESUME_ATTEMPTS: u32 = 3;
/// How long a paused server may wait for the API server to say that it is still the same process.
const ASK_BEFORE_RESUME: Duration = Duration::from_secs(5);

pub struct PodServer<'a> {
    link: &'a Link,
    hooks: &'a Hooks,
    runner: Mutex<Option<Runner<PodSite<'a>>>>,
    debt: Mutex<Option<LeaseDebt>>,
    /// When the pause that this worker began reaches `maxPause`.
    pause_ends: Mutex<Option<Instant>>,
}

impl<'a> PodServer<'a> {
    pub fn new(link: &'a Link) -> Self {
        Self {
            link,
            hooks: &link.plan.target.hooks,
            runner: Mutex::default(),
            debt: Mutex::new(link.holder.debt.clone()),
            pause_ends: Mutex::default(),
        }
    }

    fn debt(&self) -> MutexGuard<'_, Option<LeaseDebt>> {
        self.debt.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pause_ends(&self) -> MutexGuard<'_, Option<Instant>> {
        self.pause_ends
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn running_pod(&self) -> Result<Pod> {
        let container = &self.link.plan.container;
        let pod = self.link.running_pod()?;
        pod.ok_or_else(|| Error::failed(format!("a pod uses the volumes, but the server's container {container} is not running, so no hook can reach it")))
    }

    /// One runner serves the whole operation, so that its RCON connection lasts.
    fn with_runner<T>(
        &self,
        work: impl FnOnce(&mut Runner<PodSite<'a>>) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.runner.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(runner) = slot.as_mut() {
            return work(runner);
        }
        let (pod, target) = (self.running_pod()?, &self.link.plan.target);
        let site = PodSite::new(self.link, &pod);
        work(slot.insert(Runner::new(site, target.endpoints())))
    }

    /// `None` if the server is down, or sleeps and would be woken by a connection.
    fn runner_for_players(&self) -> Result<Option<Runner<PodSite<'a>>>> {
        let endpoints = self.link.plan.target.endpoints();
        let pod = self.link.running_pod()?;
        let awake = pod.filter(|_| !is_dozing(&endpoints.roots));
        Ok(awake.map(|pod| Runner::new(PodSite::new(self.link, &pod), endpoints)))
    }

    /// An API server that hangs must not draw the pause out, so this ends when the pause must.
    fn is_owed(&self, debt: &LeaseDebt, patience: Duration) -> Result<bool> {
        let left = self.pause_ends().map_or(patience, time_left);
        // A pause that has run out for another reason still leaves time for one answer.
        let left = left.max(Duration::from_secs(1));
        Ok(self
            .link
            .pod_by(Some(Instant::now() + patience.min(left)))?
            .is_some_and(|pod| pods::is_debtor(&pod, &self.link.plan.container, debt)))
    }

    fn resume(&self, debt: &LeaseDebt) -> Result<()> {
        let mut attempt = 1;
        // If the API server is away, resuming a pod that is marked is safer than waiting.
        while self.is_owed(debt, ASK_BEFORE_RESUME).unwrap_or(true) {
            let outcome = self.with_runner(|runner| match debt.kind {
                DebtKind::Thaw => freezer::thaw(runner.site()),
                _ => runner
                    .unquiesce(&self.hooks.unquiesce)
                    .inspect_err(|_| runner.hang_up()),
            });
            match outcome {
                Ok(()) => break,
                Err(error) if attempt == RESUME_ATTEMPTS => {
                    return Err(error.with_code(Code::RecoverNeeded));
                }
                Err(error) => tracing::warn!("{error}; trying again"),
            }
            attempt += 1;
            std::thread::sleep(Duration::from_millis(500));
        }
        Ok(())
    }

    /// Returns whether all that could write the volumes ended by itself.
    fn await_end(&self, deadline: Instant) -> Result<bool> {
        loop {
            let Some(pod) = self.link.pod()? else {
                return Ok(false);
            };
            if pods::has_ended(&pod) {
                let (server, held) = (&self.link.plan.container, &self.link.holder.claims);
                return Ok(pods::ended_cleanly(&pod, server, held));
            }
            self.link.control.check()?;
            if time_left(deadline).is_zero() {
                return Err(Error::failed(
                    "the server's pod did not end within maxPause",
                ));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Server for PodServer<'_> {
    /// Only the server's own pod is ours to stop.
    fn abilities(&self) -> Abilities {
        let marked = self
            .link
            .holder
            .preparation
            .pod
            .as_ref()
            .map(|pod| &pod.name);
        let others = self.link.users().map(|users| {
            users
                .into_iter()
                .filter(|name| Some(name) != marked)
                .collect::<Vec<_>>()
        });
        others.iter().flatten().for_each(|name| {
            tracing::warn!("pod {name} also uses the volumes, and cannot be stopped")
        });
        Abilities {
            stop: others.is_ok_and(|others| others.is_empty()),
            ..self.hooks.abilities()
        }
    }

    fn may_decline_quiesce(&self) -> bool {
        may_decline(self.hooks)
    }

    fn observe(&self) -> ServerState {
        match self.link.users() {
            Ok(users) if users.is_empty() => ServerState::Stopped,
            Ok(_) => ServerState::Running,
            Err(error) => {
                tracing::warn!("the server's state is unknown: {error}");
                ServerState::Unknown
            }
        }
    }

    fn found_stopped_as(&self) -> Preparation {
        if self.link.holder.preparation.asleep {
            Preparation::AlreadyStopped
        } else {
            Preparation::Stopped
        }
    }

    /// The marked pod ran when the lease was taken, so it has ended since, as by an eviction.
    fn was_killed(&self) -> bool {
        self.link.holder.preparation.pod.is_some()
            && !self.await_end(Instant::now()).unwrap_or(false)
    }

    fn starts_only_after_release(&self) -> bool {
        true
    }

    fn check_reachable(&self) -> Result<()> {
        self.with_runner(|runner| runner.reach_all(self.hooks))
    }

    fn players(&self) -> Option<u32> {
        let steps = Some(&self.hooks.players).filter(|steps| !steps.is_empty())?;
        let runner = self.runner_for_players().ok()?;
        runner.map_or(Some(0), |mut runner| runner.players(steps))
    }

    fn announce(&self, text: &str) -> bool {
        let steps = &self.hooks.announce;
        !steps.is_empty()
            && (self.runner_for_players().ok().flatten())
                .is_some_and(|mut runner| runner.announce(steps, text))
    }

    fn flush(&self) -> Result<bool> {
        self.with_runner(|runner| runner.flush(&self.hooks.flush, &self.link.control))
    }

    fn record_debt(&self, debt: Debt) -> Result<()> {
        let (kind, pod) = match debt {
            Debt::Unquiesce => (DebtKind::Unquiesce, Some(self.running_pod()?)),
            Debt::Thaw => (DebtKind::Thaw, Some(self.running_pod()?)),
            Debt::Start => (DebtKind::Start, self.link.pod()?),
        };
        let container = pod
            .as_ref()
            .and_then(|pod| pods::running_container(pod, &self.link.plan.container));
        let debt = LeaseDebt {
            kind,
            container_id: container.unwrap_or_default().to_owned(),
            pod_uid: pod.as_ref().and_then(Pod::uid).unwrap_or_default(),
        };
        self.link
            .change(true, |holder| holder.debt = Some(debt.clone()))?;
        *self.debt() = Some(debt);
        self.link.control.step("debt.recorded")
    }

    fn quiesce(&self, deadline: Instant) -> Result<Quiesced> {
        self.link.control.check()?;
        *self.pause_ends() = Some(deadline);
        let steps = &self.hooks.quiesce;
        self.with_runner(|runner| {
            savepoint_hooks::quiesce(steps, |index| {
                let answer = runner.quiesce(steps, index, time_left(deadline));
                self.link.control.step("hook.quiesce").map(|()| answer)
            })
        })
    }

    fn obstacle_to_freeze(&self) -> Option<String> {
        let obstacle = |pod| freezer::obstacle(&PodSite::new(self.link, &pod), &pod);
        (self.running_pod()).map_or_else(|error| Some(error.to_string()), obstacle)
    }

    fn freeze(&self, deadline: Instant) -> Result<()> {
        self.link.control.check()?;
        self.with_runner(|runner| freezer::freeze(runner.site(), deadline))?;
        self.link.control.step("runtime.freeze")
    }

    fn stop(&self, deadline: Instant) -> Result<bool> {
        if let Some(pod) = self.link.pod()? {
            let params = DeleteParams::default().preconditions(Preconditions {
                uid: pod.uid(),
                resource_version: None,
            });
            let (api, name) = (self.link.pods(), pod.name_any());
            retry(&self.link.runtime, || api.delete(&name, &params))
                .context(|| "cannot stop the server's pod")?;
        }
        self.link.control.step("hook.stop")?;
        let is_clean = self.await_end(deadline)?;
        match self.link.users()?.first() {
            Some(other) => Err(Error::failed(format!(
                "pod {other} still uses the volumes; stop it first"
            ))),
            None => Ok(is_clean),
        }
    }

    fn is_same_process(&self) -> bool {
        let patience = self.link.plan.target.max_pause;
        // The pod's status lags behind a crash; a connection that has closed does not.
        let is_connected = self
            .with_runner(|runner| Ok(runner.kept_connection()))
            .is_ok_and(|kept| kept != Some(false));
        is_connected
            && self
                .debt()
                .as_ref()
                .is_some_and(|debt| self.is_owed(debt, patience).unwrap_or(false))
    }

    /// A `Start` stays in the lease: the operator pays it by lifting the fence.
    fn pay_debt(&self) -> Result<()> {
        let Some(debt) = self
            .debt()
            .clone()
            .filter(|debt| debt.kind != DebtKind::Start)
        else {
            return Ok(());
        };
        self.resume(&debt)?;
        *self.debt() = None;
        self.link.change(false, |holder| holder.debt = None)
    }

    /// From here on, a restore that dies keeps the fence up until another worker has looked.
    fn confirm_ownership(&self) -> Result<()> {
        match self.link.plan.task {
            Task::Backup(_) => self.link.confirm(),
            Task::Restore(_) | Task::Wipe(_) => {
                self.link.change(true, |holder| holder.swapping = true)
            }
        }
    }
}
