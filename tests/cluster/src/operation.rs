//! A Backup, Restore or Wipe, and its worker.

use std::fs;

use serde_json::{Value, json};

use crate::{Namespace, text};

pub struct Operation<'a> {
    ns: &'a Namespace,
    plural: String,
    pub name: String,
    pub uid: String,
}

impl Namespace {
    /// One that exists.
    #[track_caller]
    pub fn operation(&self, kind: &str, name: &str) -> Operation<'_> {
        let plural = format!("{}s", kind.to_lowercase());
        let uid = text(&self.get(&plural, name)["metadata"]["uid"]).to_owned();
        assert!(!uid.is_empty(), "there is no {kind} {name}");
        Operation {
            ns: self,
            plural,
            name: name.to_owned(),
            uid,
        }
    }

    /// Sends a signal, such as `SIGKILL`, to the processes of the pod's first container.
    pub fn signal(&self, pod: &Value, signal: &str) -> savepoint_tests::Cmd {
        let id = text(&pod["status"]["containerStatuses"][0]["containerID"]);
        let kill = [
            "--namespace",
            "k8s.io",
            "tasks",
            "kill",
            "--all",
            "--signal",
            signal,
        ];
        self.cluster
            .command("ctr")
            .args(kill)
            .arg(id.trim_start_matches("containerd://"))
    }
}

impl Operation<'_> {
    pub fn object(kind: &str, name: &str, spec: &Value) -> Value {
        json!({"apiVersion": "savepoint.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    }

    /// As kubectl names it.
    pub fn path(&self) -> String {
        format!("{}/{}", self.plural, self.name)
    }

    pub fn status(&self) -> Value {
        self.ns.get(&self.plural, &self.name)["status"].take()
    }

    pub fn is_finished(&self) -> bool {
        is_finished(&self.status())
    }

    /// Its final status, whatever the phase.
    #[track_caller]
    pub fn finishes(&self) -> Value {
        self.ns.find(&format!("{} to finish", self.path()), || {
            Some(self.status()).filter(is_finished)
        })
    }

    #[track_caller]
    pub fn ends_as(&self, phase: &str) -> Value {
        let status = self.finishes();
        assert_eq!(
            status["phase"],
            phase,
            "{}: {}",
            self.path(),
            condition(&status, "Complete")
        );
        status
    }

    #[track_caller]
    pub fn succeeds(&self) -> Value {
        self.ends_as("Succeeded")
    }

    /// `words` must be in the reason or the message of the condition `Complete`.
    #[track_caller]
    pub fn fails_with(&self, words: &str) -> Value {
        let status = self.ends_as("Failed");
        let complete = condition(&status, "Complete");
        assert!(
            complete.to_string().contains(words),
            "expected {words:?}: {complete}"
        );
        status
    }

    /// Returns its status once `waitingFor` has these words.
    #[track_caller]
    pub fn waits_for(&self, words: &str) -> Value {
        self.ns
            .find(&format!("{} to wait for {words}", self.path()), || {
                let status = self.status();
                assert!(
                    !is_finished(&status),
                    "{} did not wait for {words}: {status}",
                    self.path()
                );
                text(&status["waitingFor"])
                    .contains(words)
                    .then_some(status)
            })
    }

    pub fn cancel(&self) {
        let cancel = json!({"metadata": {"annotations": {"savepoint.dev/cancel": "true"}}});
        self.ns.change(&self.plural, &self.name, &cancel);
    }

    /// The pods of its Jobs.
    pub fn workers(&self) -> Vec<Value> {
        let mut pods = self.ns.list("pods?labelSelector=job-name");
        pods.retain(|pod| pod["spec"]["subdomain"] == format!("savepoint-{}", self.uid));
        pods
    }

    pub fn running_workers(&self) -> usize {
        let is_running = |pod: &&Value| pod["status"]["phase"] == "Running";
        self.workers().iter().filter(is_running).count()
    }

    /// Waits for a worker to reach the step of a `stop:STEP` fault, and returns its pod.
    #[track_caller]
    pub fn frozen_worker(&self) -> Value {
        let is_frozen = |pod: &Value| {
            let (name, uid) = (
                text(&pod["metadata"]["name"]),
                text(&pod["metadata"]["uid"]),
            );
            let node = text(&pod["spec"]["nodeName"]).trim_start_matches("node");
            let log = format!("log/pods{node}/{}_{name}_{uid}/mover/0.log", self.ns.name);
            let log = fs::read_to_string(self.ns.cluster.folder().join(log));
            pod["status"]["phase"] == "Running"
                && log.is_ok_and(|log| log.contains("injected fault"))
        };
        self.ns
            .find(&format!("the worker of {} to freeze", self.path()), || {
                let status = self.status();
                assert!(
                    !is_finished(&status),
                    "{} ended before it froze: {status}",
                    self.path()
                );
                self.workers().into_iter().find(is_frozen)
            })
    }

    /// Lets the frozen worker go on.
    #[track_caller]
    pub fn thaw(&self) {
        self.ns.signal(&self.frozen_worker(), "SIGCONT").ok();
    }
}

fn is_finished(status: &Value) -> bool {
    matches!(text(&status["phase"]), "Succeeded" | "Failed" | "Cancelled")
}

/// Of the point that an operation's status names.
#[track_caller]
pub fn manifest(status: &Value) -> Value {
    serde_json::from_str(text(&status["manifest"])).unwrap()
}

/// Null if the status has no condition of that type.
pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}
