//! The example for Gameplane, against workloads of its shape. The test game plays the agent too.

use std::fs;

use savepoint_cluster_tests::{Case, Namespace, Server, cases, manifest, merge, text};
use savepoint_tests::{Cmd, project_root};
use serde_json::{Value, json};

pub fn cases() -> Vec<Case> {
    cases![one_file_covers_every_server_through_its_agent]
}

/// `NAME.crt` and `NAME.key` in the folder `home`. The authority is `ca`.
fn certificate(ns: &Namespace, name: &str, host: Option<&str>) {
    let signed = host.map_or(String::new(), |host| {
        format!("-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false -addext subjectAltName=DNS:{host}")
    });
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let words =
        format!("req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.crt {signed}");
    Cmd::new("openssl")
        .args(words.split_whitespace())
        .current_dir(ns.folder("home"))
        .ok();
}

fn secret(ns: &Namespace, name: &str, files: &[(&str, &str)]) -> Value {
    let read = |file| json!(fs::read_to_string(ns.folder("home").join(file)).unwrap());
    let keys = Value::from_iter(files.iter().map(|(key, file)| (*key, read(file))));
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": keys})
}

/// What Gameplane's chart installs. Returns the release's namespace.
fn install(ns: &Namespace) -> Namespace {
    let system = ns.beside("system");
    certificate(ns, "ca", None);
    certificate(ns, "client", Some("gameplane-api"));
    let version = json!({"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    system.create(&json!([
        {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "gameservers.gameplane.local"},
         "spec": {"group": "gameplane.local", "scope": "Namespaced", "names": {"kind": "GameServer", "plural": "gameservers"}, "versions": [version]}},
        secret(ns, "gameplane-agent-ca", &[("ca.crt", "ca.crt"), ("ca.key", "ca.key")]),
        secret(ns, "gameplane-agent-client", &[("tls.crt", "client.crt"), ("tls.key", "client.key")]),
    ]));
    ns.kubectl("wait --for condition=Established crd/gameservers.gameplane.local")
        .ok();
    system
}

/// What Gameplane's operator makes of a GameServer. Returns that one's UID too.
fn game_server<'a>(ns: &'a Namespace, name: &str, template: &str) -> (Server<'a>, Value) {
    let mut owner = json!({"apiVersion": "gameplane.local/v1alpha1", "kind": "GameServer"});
    let mut object = owner.clone();
    object["metadata"] = json!({"name": name});
    ns.create(&object);
    let uid = ns.get("gameplane.local/v1alpha1/gameservers", name)["metadata"]["uid"].take();
    merge(
        &mut owner,
        &json!({"name": name, "uid": uid, "controller": true}),
    );
    certificate(
        ns,
        name,
        Some(&format!("{name}-agent.{}.svc.cluster.local", ns.name)),
    );
    let (crt, key) = (format!("{name}.crt"), format!("{name}.key"));
    let tls = [
        ("server.crt", &*crt),
        ("server.key", &*key),
        ("ca.crt", "ca.crt"),
    ];
    ns.create(&secret(ns, &format!("{name}-agent-tls"), &tls));
    for claim in ["data", "mods-old"] {
        let [volume, mut claim] = ns.volume(&format!("{name}-{claim}"), "ReadWriteOnce");
        claim["metadata"]["ownerReferences"] = json!([owner]);
        ns.create(&json!([volume, claim]));
    }
    fs::create_dir(ns.folder(&format!("{name}-data")).join("world")).unwrap();
    let labels = json!({"app.kubernetes.io/name": "gameplane-game", "app.kubernetes.io/instance": name, "gameplane.local/template": template});
    let command = "test-game --control /tmp/control serve /data /data/world --turn-ms 20 --agent 0.0.0.0:8090 --tls /tls";
    let data = json!({"name": "data", "mountPath": "/data"});
    let workload = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name, "ownerReferences": [owner]}, "spec": {
    "selector": {"matchLabels": labels},
    "template": {"metadata": {"labels": labels}, "spec": {
        "containers": [
            {"name": "game", "image": "localhost/game:test", "command": Vec::from_iter(command.split(' ')),
             "readinessProbe": {"tcpSocket": {"port": 8090}, "periodSeconds": 1},
             "volumeMounts": [data, {"name": "tls", "mountPath": "/tls"}]},
            {"name": "agent", "image": "localhost/pause:test", "volumeMounts": [data]},
        ],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": format!("{name}-data")}},
            {"name": "tls", "secret": {"secretName": format!("{name}-agent-tls")}},
        ]}}}});
    ns.create(&workload);
    (Server::of(ns, &workload), uid)
}

/// As its comment says, but with the repository on a claim and no schedule.
fn apply_example(ns: &Namespace, system: &Namespace) {
    let example =
        fs::read_to_string(project_root().join("examples/kubernetes/gameplane.yaml")).unwrap();
    let example = example
        .replace("gameplane-games", &ns.name)
        .replace("gameplane-system", &system.name);
    let commands = example.lines().filter_map(|line| line.strip_prefix("#   "));
    let commands =
        Vec::from_iter(commands.take_while(|line| !line.contains("savepoint-repository")));
    ns.cluster
        .command("bash")
        .args(["-ec", &commands.join("\n")])
        .ok();
    let file = ns.folder("home").join("gameplane.yaml");
    fs::write(&file, example).unwrap();
    let read = ns
        .kubectl("create --dry-run=client -o json -f")
        .arg(file)
        .ok();
    for object in serde_json::Deserializer::from_str(&read.stdout).into_iter::<Value>() {
        let mut object = object.unwrap();
        if object["kind"] != "BackupPolicy" {
            ns.create(&object);
            continue;
        }
        let local = json!({"repositoryClaim": "backups", "schedule": {"suspend": true}});
        merge(&mut object["spec"]["template"], &local);
        ns.create_policy(text(&object["metadata"]["name"]), &object["spec"]);
    }
    ns.create(&json!(ns.volume("backups", "ReadWriteMany")));
    ns.create(&ns.server("savepoint-repository").secret);
}

fn one_file_covers_every_server_through_its_agent(ns: &Namespace) {
    apply_example(ns, &install(ns));
    let servers = [
        (
            "survival",
            "minecraft-java",
            "gameplane",
            "application-consistent",
        ),
        (
            "zombies",
            "project-zomboid",
            "gameplane-save-only",
            "best-effort",
        ),
    ];
    let made = servers.map(|(name, template, ..)| game_server(ns, name, template));
    for ((name, _, policy, level), (game, uid)) in servers.into_iter().zip(made) {
        ns.wait_for("the checkup to reach the agent", || {
            let checkup = ns.target_status(name)["checkup"].take();
            checkup["metServer"] == true && checkup["done"]["succeeded"] == true
        });
        let status = game.backup(name).succeeds();
        assert_eq!(status["consistency"]["achieved"], level);
        assert_eq!(manifest(&status)["server"]["uid"], uid);
        let volumes = status["volumes"].as_array().unwrap().iter();
        let volumes =
            Value::from_iter(volumes.map(|volume| json!([volume["claim"], volume["included"]])));
        assert_eq!(
            volumes,
            json!([
                [format!("{name}-data"), true],
                [format!("{name}-mods-old"), false]
            ])
        );
        ns.policy_counts(policy, [1, 0, 0]);
    }
}
