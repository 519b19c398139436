//! The namespace of one case. It enforces the baseline Pod Security level.

use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use savepoint_tests::Cmd;
use serde_json::{Value, json};

use crate::cluster::POOL_LABEL;
use crate::{Cluster, SYSTEM, api, condition};

/// Only a hang takes this long, even on a loaded machine.
const DEADLINE: Duration = Duration::from_secs(150);
const POLL: Duration = Duration::from_millis(250);
const OURS: &str = "backups,restores,wipes,backuptargets";
const POLICIES: &str = "/apis/savepoint.dev/v1alpha1/backuppolicies";

pub struct Namespace {
    pub cluster: Arc<Cluster>,
    pub name: String,
}

impl Namespace {
    pub(crate) fn new(cluster: Arc<Cluster>, name: String) -> Self {
        Self { cluster, name }
    }

    /// Makes one more namespace, which the chart does not know.
    pub fn beside(&self, suffix: &str) -> Self {
        let name = format!("{}-{suffix}", self.name);
        self.kubectl(&format!("create namespace {name}")).ok();
        Self::new(Arc::clone(&self.cluster), name)
    }

    /// Has the next [`Cluster::install`] include it.
    pub fn join_pool(&self) {
        self.kubectl(&format!("label namespace {} {POOL_LABEL}=true", self.name))
            .ok();
    }

    /// `words` is split at spaces.
    pub fn kubectl(&self, words: &str) -> Cmd {
        self.cluster.kubectl(&format!("-n {} {words}", self.name))
    }

    /// `kubectl WORDS -f FILE`, where the file holds an object or an array of them.
    pub fn with_objects(&self, words: &str, objects: &Value) -> Cmd {
        let words = format!("-n {} {words}", self.name);
        self.cluster.with_objects(&words, objects)
    }

    /// An object, or an array of them.
    #[track_caller]
    pub fn create(&self, objects: &Value) {
        let one = std::slice::from_ref(objects);
        let objects = objects.as_array().map_or(one, Vec::as_slice);
        self.cluster.api.create(&self.name, objects);
    }

    /// A merge patch that must succeed. `name` may end in a subresource, such as `/scale`.
    #[track_caller]
    pub fn change(&self, plural: &str, name: &str, patch: &Value) {
        let path = format!("{}/{name}", api::collection(&self.name, plural));
        self.cluster.api.write("PATCH", &path, Some(patch));
    }

    /// A merge patch of `object`, which is written as `statefulset/game`.
    pub fn patch(&self, object: &str, patch: &Value) -> Cmd {
        let kubectl = self.kubectl(&format!("patch {object} --type merge --patch"));
        kubectl.arg(patch.to_string())
    }

    /// Null if there is none. `plural` is a kind such as `pods`, or `GROUP/VERSION/PLURAL`.
    pub fn get(&self, plural: &str, name: &str) -> Value {
        let collection = api::collection(&self.name, plural);
        self.cluster.get(&format!("{collection}/{name}"))
    }

    /// `plural` may end in a query, such as `?labelSelector=app`.
    pub fn list(&self, plural: &str) -> Vec<Value> {
        let list = self.cluster.get(&api::collection(&self.name, plural));
        let items = list["items"].as_array().cloned();
        items.unwrap_or_else(|| panic!("the cluster has no {plural}"))
    }

    /// In one request, and without waiting for them to go.
    pub fn delete_all(&self, plural: &str) {
        let collection = api::collection(&self.name, plural);
        self.cluster.api.write("DELETE", &collection, None);
    }

    /// Polls until `look` finds something.
    #[track_caller]
    pub fn find<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = look() {
                return found;
            }
            assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
            std::thread::sleep(POLL);
        }
    }

    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.find(what, || condition().then_some(()));
    }

    /// Waits for an event whose message has these words.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, words: &str) {
        self.wait_for(&format!("a {reason} event with {words:?}"), || {
            let events = self.list(&format!("events?fieldSelector=reason%3D{reason}"));
            events
                .iter()
                .any(|event| text(&event["message"]).contains(words))
        });
    }

    /// Creates a BackupPolicy of this spec for this namespace alone, named `NAMESPACE-NAME`.
    pub fn create_policy(&self, name: &str, spec: &Value) {
        let mut spec = spec.clone();
        spec["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        let metadata =
            json!({"name": format!("{}-{name}", self.name), "labels": {POOL_LABEL: self.name}});
        self.create(&json!({"apiVersion": "savepoint.dev/v1alpha1", "kind": "BackupPolicy", "metadata": metadata, "spec": spec}));
    }

    /// Waits until that policy counts so many as covered, failing and left out. Returns its status.
    #[track_caller]
    pub fn policy_counts(&self, name: &str, counts: [u32; 3]) -> Value {
        self.find(&format!("policy {name} to count {counts:?}"), || {
            let status = self
                .cluster
                .get(&format!("{POLICIES}/{}-{name}", self.name))["status"]
                .take();
            let found = ["covered", "failing", "leftOut"].map(|count| &status[count]);
            (json!(found) == json!(counts)).then_some(status)
        })
    }

    /// Null if there is no such BackupTarget, or it has no status yet.
    pub fn target_status(&self, target: &str) -> Value {
        self.get("backuptargets", target)["status"].take()
    }

    /// Waits until a condition of the target has these words. Returns the target's status.
    #[track_caller]
    pub fn target_says(&self, target: &str, kind: &str, words: &str) -> Value {
        self.find(&format!("{kind} of {target} to say {words}"), || {
            let status = self.target_status(target);
            condition(&status, kind)
                .to_string()
                .contains(words)
                .then_some(status)
        })
    }

    /// Where the test finds the files of the claim that [`Self::volume`] made.
    pub fn folder(&self, claim: &str) -> PathBuf {
        self.cluster.shared_folder(&self.volume_name(claim))
    }

    fn volume_name(&self, claim: &str) -> String {
        format!("{}-{claim}", self.name)
    }

    /// A PersistentVolume that is reserved for `claim`, and that claim.
    pub fn volume(&self, claim: &str, access_mode: &str) -> [Value; 2] {
        let name = self.volume_name(claim);
        [
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
                "accessModes": [access_mode], "capacity": {"storage": "1Ti"},
                "claimRef": {"namespace": self.name, "name": claim}, "hostPath": {"path": self.folder(claim)}}}),
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": claim}, "spec": {
                "accessModes": [access_mode], "resources": {"requests": {"storage": "1Gi"}},
                "storageClassName": "", "volumeName": name}}),
        ]
    }

    /// Like [`Self::volume`], but as a provisioner leaves one: it belongs to root, and the kubelet applies `fsGroup` to it.
    pub fn fresh_volume(&self, claim: &str) -> [Value; 2] {
        let [mut volume, claim_object] = self.volume(claim, "ReadWriteOnce");
        let anywhere =
            json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]});
        let folder = self.folder(claim);
        let local = json!({"hostPath": null, "local": {"path": folder}, "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}}});
        merge(&mut volume["spec"], &local);
        fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        [volume, claim_object]
    }

    /// What a person would look at after a failure.
    pub(crate) fn describe(&self) -> String {
        let mut state = String::new();
        for words in [
            "get pods,jobs,statefulsets,deployments,pdb -o wide",
            &format!(
                "get backuppolicies -l {POOL_LABEL}={} -o jsonpath={{..status}}",
                self.name
            ),
            &format!("get {OURS},serverleases -o yaml"),
            "get events --sort-by .metadata.creationTimestamp",
            "logs --selector !none --all-containers --prefix --tail 30 --ignore-errors",
        ] {
            let outcome = self.kubectl(words).run();
            let lines: Vec<_> = outcome.stdout.lines().take(400).collect();
            let _ = writeln!(state, "--- kubectl {words}\n{}", lines.join("\n"));
        }
        let logs = format!("-n {SYSTEM} logs --selector !none --tail 5000");
        let logs = self.cluster.kubectl(&logs).run().stdout;
        let is_ours = |line: &&str| {
            let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '-');
            words.any(|word| word == self.name)
        };
        let logs: Vec<_> = logs.lines().filter(is_ours).collect();
        let last = &logs[logs.len().saturating_sub(40)..];
        state + "--- the operator's log\n" + &last.join("\n")
    }

    /// Notes which case had this namespace, for whoever reads the kept logs.
    pub(crate) fn record(&self, case: &str, took: Duration) {
        let note = format!("{} {}s {case}\n", self.name, took.as_secs());
        let file = self.cluster.folder().join("log").join(&self.name);
        fs::write(file, note).unwrap();
    }

    /// Ends the pods, which would take CPU from later cases. The chart needs the namespace to stay.
    pub(crate) fn clear(&self) {
        let policies = format!("{POLICIES}?labelSelector={POOL_LABEL}%3D{}", self.name);
        self.cluster.api.request("DELETE", &policies, None);
        for plural in OURS.split(',').chain(["statefulsets", "deployments"]) {
            let collection = api::collection(&self.name, plural);
            self.cluster.api.request("DELETE", &collection, None);
        }
        for worker in self.list("pods?labelSelector=job-name&fieldSelector=status.phase%3DRunning")
        {
            self.signal(&worker, "SIGCONT").run();
        }
    }
}

/// A string field, or "" if it is absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON merge patch: objects merge, null removes, and anything else replaces.
pub fn merge(value: &mut Value, patch: &Value) {
    let (Some(fields), Some(changes)) = (value.as_object_mut(), patch.as_object()) else {
        *value = patch.clone();
        return;
    };
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), change);
        }
    }
}
