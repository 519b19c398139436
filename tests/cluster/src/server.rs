//! The test game as a workload, with its claims, its repository and its target.
//!
//! It keeps an invariant across the volumes `world` and `extra`. A third claim, `control`, holds its
//! log and its switches. The target quiesces it over RCON, and skips the checkup to save a Job.

use std::fs;
use std::path::PathBuf;

use savepoint_tests::{Cmd, PASSWORD, binary};
use serde_json::{Value, json};

use crate::cluster::GAME_IMAGE;
use crate::{Namespace, Operation, merge, text};

const VOLUMES: [&str; 3] = ["world", "extra", "control"];

/// The objects that make a server. Change any of them before [`Self::create`].
pub struct ServerPlan<'a> {
    ns: &'a Namespace,
    name: String,
    pub workload: Value,
    pub target: Value,
    /// The repository's Secret, whose keys become the worker's environment.
    pub secret: Value,
    /// PersistentVolumes, claims and the RCON password.
    pub others: Vec<Value>,
}

pub struct Server<'a> {
    pub ns: &'a Namespace,
    /// Of the workload, the target and the repository's Secret. Claims are `NAME-VOLUME`.
    pub name: String,
    /// As kubectl names it: `statefulset/NAME`.
    pub workload: String,
}

impl Namespace {
    pub fn server(&self, name: &str) -> ServerPlan<'_> {
        let claim = |volume: &str| format!("{name}-{volume}");
        let volumes = VOLUMES.map(
            |volume| json!({"name": volume, "persistentVolumeClaim": {"claimName": claim(volume)}}),
        );
        let mounts =
            VOLUMES.map(|volume| json!({"name": volume, "mountPath": format!("/{volume}")}));
        let game = "test-game --control /control serve /world /extra --turn-ms 20 --rcon 0.0.0.0:25575 --agent 0.0.0.0:8080";
        let password = json!({"secretKeyRef": {"name": claim("rcon"), "key": "password"}});
        let container = json!({
            "name": "game", "image": GAME_IMAGE, "imagePullPolicy": "Never",
            "command": game.split(' ').collect::<Vec<_>>(), "volumeMounts": mounts,
            "env": [{"name": "RCON_PASSWORD", "valueFrom": password}],
        });
        let claims = VOLUMES.into_iter().chain(["repository"]);
        let mut others: Vec<_> = claims
            .flat_map(|volume| self.volume(&claim(volume), "ReadWriteOnce"))
            .collect();
        others.push(secret(&claim("rcon"), json!({"password": "let me in"})));
        ServerPlan {
            ns: self,
            name: name.to_owned(),
            workload: json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name}, "spec": {
                "replicas": 1, "selector": {"matchLabels": {"app": name}},
                "template": {"metadata": {"labels": {"app": name}}, "spec": {
                    "automountServiceAccountToken": false, "containers": [container], "volumes": volumes}}}}),
            target: json!({"apiVersion": "savepoint.dev/v1alpha1", "kind": "BackupTarget", "metadata": {"name": name}, "spec": {
                "workloadRef": {"kind": "StatefulSet", "name": name},
                "repositorySecret": name, "repositoryClaim": claim("repository"), "skipCheckup": true,
                "volumes": [{"name": "control", "role": "excluded", "reason": "the test's switches"}],
                "rcon": {"address": "localhost:25575", "passwordEnv": "RCON_PASSWORD"},
                "hooks": {
                    "quiesce": [{"rcon": "save-off"}, {"rcon": "save-all flush", "failOn": "Saving failed"}],
                    "unquiesce": [{"rcon": "save-on", "expect": "enabled"}]}}}),
            secret: secret(
                name,
                json!({"RESTIC_PASSWORD": PASSWORD, "SAVEPOINT_TEST_CHEAP_KEY": "1"}),
            ),
            others,
        }
    }
}

fn secret(name: &str, keys: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys})
}

impl<'a> ServerPlan<'a> {
    pub fn deployment(mut self) -> Self {
        let recreate = json!({"kind": "Deployment", "spec": {"strategy": {"type": "Recreate"}}});
        merge(&mut self.workload, &recreate);
        self.target(&json!({"workloadRef": {"kind": "Deployment"}}))
    }

    /// It has played once, and has zero replicas now.
    pub fn asleep(mut self) -> Self {
        self.workload["spec"]["replicas"] = json!(0);
        for volume in ["world", "extra"] {
            let folder = self.ns.folder(&format!("{}-{volume}", self.name));
            fs::write(folder.join("ledger"), format!("{:020}\n", 7)).unwrap();
        }
        self
    }

    /// Merges into the target's spec.
    pub fn target(mut self, patch: &Value) -> Self {
        merge(&mut self.target["spec"], patch);
        self
    }

    /// Takes the target away, and returns its spec as a policy's template.
    pub fn take_template(&mut self) -> Value {
        let mut template = self.target.take()["spec"].take();
        merge(&mut template, &json!({"workloadRef": null}));
        template
    }

    /// Merges into the pod's spec.
    pub fn pod(mut self, patch: &Value) -> Self {
        merge(&mut self.workload["spec"]["template"]["spec"], patch);
        self
    }

    /// Adds a variable to the repository's Secret.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.secret["stringData"][name] = json!(value);
        self
    }

    /// As [`Server::fault`], from the first operation on.
    pub fn fault(self, fault: &str) -> Self {
        self.env("SAVEPOINT_TEST_FAULT", fault)
    }

    /// Returns once the game plays, unless it is asleep. A repository on a claim is made too.
    pub fn create(self) -> Server<'a> {
        let server = Server::of(self.ns, &self.workload);
        if self.target["spec"]["repositoryClaim"].is_string()
            && self.target["spec"]["initRepository"] != true
        {
            server.savepoint("init").ok();
        }
        let is_awake = self.workload["spec"]["replicas"] != 0;
        let objects = self
            .others
            .into_iter()
            .chain([self.secret, self.workload, self.target])
            .filter(|object| !object.is_null());
        self.ns.create(&objects.collect());
        if is_awake {
            server.wait_for_start(1);
        }
        server
    }
}

impl<'a> Server<'a> {
    /// For a workload that is labelled, and whose claims are named, as [`Namespace::server`] does it.
    pub fn of(ns: &'a Namespace, workload: &Value) -> Self {
        let name = text(&workload["metadata"]["name"]).to_owned();
        let workload = format!("{}/{name}", text(&workload["kind"]).to_lowercase());
        Self { ns, name, workload }
    }

    /// `world`, `extra`, `control` or `repository`.
    pub fn folder(&self, volume: &str) -> PathBuf {
        self.ns.folder(&format!("{}-{volume}", self.name))
    }

    /// `path` starts with the volume, as in `world/level.txt`.
    pub fn path(&self, path: &str) -> PathBuf {
        let (volume, rest) = path.split_once('/').unwrap();
        self.folder(volume).join(rest)
    }

    pub fn write(&self, path: &str, content: &str) {
        fs::write(self.path(path), content).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    /// Turns on one of the game's quirks, such as `hold-flush`.
    pub fn misbehave(&self, quirk: &str) {
        self.write(&format!("control/{quirk}"), "");
    }

    pub fn behave(&self, quirk: &str) {
        fs::remove_file(self.folder("control").join(quirk)).unwrap();
    }

    /// The lines of the game's log that begin with `start`.
    pub fn events(&self, start: &str) -> Vec<String> {
        let log = self.read("control/events.log").unwrap_or_default();
        let lines = log.lines().filter(|line| line.starts_with(start));
        lines.map(String::from).collect()
    }

    pub fn count(&self, event: &str) -> usize {
        self.events(event).len()
    }

    pub fn turn(&self) -> u64 {
        let ledger = self.read("world/ledger").unwrap_or_default();
        ledger.trim().parse().unwrap_or(0)
    }

    #[track_caller]
    pub fn wait_until_playing(&self) {
        let turn = self.turn();
        self.ns
            .wait_for("the game to play on", || self.turn() > turn + 1);
    }

    /// Waits until the game has started that many times in all, and its pod is ready.
    #[track_caller]
    pub fn wait_for_start(&self, times: usize) {
        self.ns
            .wait_for(&format!("start {times} of {}", self.name), || {
                self.count("started") >= times
                    && self.pod()["status"]["containerStatuses"][0]["ready"] == true
            });
        assert_eq!(self.count("started"), times, "{:?}", self.events(""));
    }

    /// The newest, or null.
    pub fn pod(&self) -> Value {
        let pods = self
            .ns
            .list(&format!("pods?labelSelector=app%3D{}", self.name));
        let newest = pods
            .into_iter()
            .max_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string());
        newest.unwrap_or_default()
    }

    pub fn scale(&self, replicas: u32) {
        let (kind, name) = self.workload.split_once('/').unwrap();
        let (plural, scale) = (format!("{kind}s"), format!("{name}/scale"));
        let patch = json!({"spec": {"replicas": replicas}});
        self.ns.change(&plural, &scale, &patch);
    }

    #[track_caller]
    pub fn put_to_sleep(&self) {
        self.scale(0);
        self.ns
            .wait_for("the server to sleep", || self.pod().is_null());
    }

    pub fn lease_name(&self) -> String {
        self.workload.replace('/', "-")
    }

    /// The lease's holder, or null while it is free.
    pub fn holder(&self) -> Value {
        self.ns.get("serverleases", &self.lease_name())["spec"]["holder"].take()
    }

    #[track_caller]
    pub fn wait_for_release(&self) {
        self.ns
            .wait_for("the lease to be free", || self.holder().is_null());
    }

    /// As an administrator does, by naming the uid of the operation that holds it.
    #[track_caller]
    pub fn break_lease(&self, uid: &str) {
        let lease = self.lease_name();
        let annotate = format!("annotate serverlease {lease} savepoint.dev/break={uid}");
        self.ns.kubectl(&annotate).ok();
    }

    /// Sets `SAVEPOINT_TEST_FAULT` for the workers that start from now on; "" is none.
    pub fn fault(&self, fault: &str) {
        let patch = json!({"stringData": {"SAVEPOINT_TEST_FAULT": fault}});
        self.ns.change("secrets", &self.name, &patch);
    }

    /// Merges into the target's spec.
    pub fn retarget(&self, patch: &Value) {
        let patch = json!({"spec": patch});
        self.ns.change("backuptargets", &self.name, &patch);
    }

    /// Creates a `Backup`, `Restore` or `Wipe` of this server, with `spec` merged into its spec.
    pub fn start(&self, kind: &str, name: &str, spec: &Value) -> Operation<'a> {
        let mut whole = json!({"target": self.name});
        merge(&mut whole, spec);
        self.ns.create(&Operation::object(kind, name, &whole));
        self.ns.operation(kind, name)
    }

    pub fn backup(&self, name: &str) -> Operation<'a> {
        self.start("Backup", name, &json!({}))
    }

    pub fn restore(&self, name: &str, backup: &str) -> Operation<'a> {
        self.start("Restore", name, &json!({"backup": backup}))
    }

    pub fn wipe(&self, name: &str) -> Operation<'a> {
        self.start("Wipe", name, &json!({}))
    }

    /// `program` on the host, with the repository of the claim.
    pub fn on_repository(&self, program: PathBuf, words: &str) -> Cmd {
        Cmd::new(program)
            .args(words.split_whitespace())
            .env("RESTIC_REPOSITORY", self.folder("repository"))
            .env("RESTIC_PASSWORD", PASSWORD)
            .env("SAVEPOINT_TEST_CHEAP_KEY", "1")
    }

    pub fn savepoint(&self, words: &str) -> Cmd {
        self.on_repository(binary("savepoint"), words)
    }

    /// How many snapshots the repository has, safety points included.
    pub fn points(&self) -> usize {
        fs::read_dir(self.folder("repository").join("snapshots"))
            .unwrap()
            .count()
    }

    /// The turn in the point that a Backup's status names. Fails if its two volumes disagree.
    #[track_caller]
    pub fn turn_in_point(&self, status: &Value) -> u64 {
        let folder = tempfile::tempdir().unwrap();
        let out = folder.path().join("point");
        let restore = format!("restore {} --to", text(&status["point"]));
        self.savepoint(&restore).arg(&out).ok();
        let ledger = |volume: &str| fs::read_to_string(out.join(volume).join("ledger")).unwrap();
        assert_eq!(ledger("world"), ledger("extra"), "the point is torn");
        ledger("world").trim().parse().unwrap()
    }
}
