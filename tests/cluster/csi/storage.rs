//! Installs the snapshot API and the stand-in, and puts servers on it.

use std::path::PathBuf;

use savepoint_cluster_tests::{Namespace, Server, ServerPlan, manifest, merge, text};
use savepoint_tests::{Cmd, binary, tool};
use serde_json::{Value, json};

/// The driver that has a class for group snapshots, and the one that has none.
pub const GROUPED: &str = "grouped.stand-in.test";
pub const SEPARATE: &str = "separate.stand-in.test";
pub const SNAPSHOTS: &str = "snapshot.storage.k8s.io/v1/volumesnapshots";
pub const GROUPS: &str = "groupsnapshot.storage.k8s.io/v1beta1/volumegroupsnapshots";
const CONTENTS: [&str; 2] = [
    "/apis/snapshot.storage.k8s.io/v1/volumesnapshotcontents",
    "/apis/groupsnapshot.storage.k8s.io/v1beta1/volumegroupsnapshotcontents",
];
const RECORDS: &str = "configmaps?labelSelector=savepoint.dev/operation";

fn install(ns: &Namespace) {
    ns.cluster.csi_driver.get_or_init(|| {
        match upstream_definitions() {
            Some(folder) => drop(ns.kubectl("create -f").arg(folder).ok()),
            None => ns.create(&own_definitions()),
        }
        // kubectl fails at once on a definition that has no conditions yet.
        ns.wait_for("the definitions", || {
            let wait = ns.kubectl("wait --for condition=Established crd --all");
            wait.run().status.success()
        });
        let group_class = json!({
            "apiVersion": "groupsnapshot.storage.k8s.io/v1", "kind": "VolumeGroupSnapshotClass",
            "metadata": {"name": GROUPED}, "driver": GROUPED, "deletionPolicy": "Delete"});
        let objects = [GROUPED, SEPARATE].into_iter().flat_map(driver);
        let objects = objects.chain([group_class]).collect();
        ns.wait_for("the snapshot API", || {
            ns.with_objects("apply", &objects).run().stderr.is_empty()
        });
        let stand_in = ns.cluster.command(binary("test-csi"));
        let pool = ns.cluster.folder().join("pool");
        let mut stand_in = stand_in.arg(pool).args([GROUPED, SEPARATE]).spawn();
        ns.wait_for("the kubelet to know the drivers", || {
            assert!(!stand_in.has_ended(), "{}", stand_in.stderr());
            let node = ns.cluster.get("/apis/storage.k8s.io/v1/csinodes/node");
            node["spec"]["drivers"][1].is_object()
        });
        stand_in
    });
}

/// The CRDs of kubernetes-csi/external-snapshotter, if the machine has a copy.
fn upstream_definitions() -> Option<PathBuf> {
    std::env::var_os("SAVEPOINT_TEST_CSI_CRDS").map(PathBuf::from)
}

/// They have the upstream names and versions, and no schema.
fn own_definitions() -> Value {
    let groups = &["v1", "v1beta1", "v1beta2"][..];
    let kinds = [
        ("snapshot", "VolumeSnapshot", "s", &["v1"][..]),
        ("snapshot", "VolumeSnapshotContent", "s", &["v1"]),
        ("snapshot", "VolumeSnapshotClass", "es", &["v1"]),
        ("groupsnapshot", "VolumeGroupSnapshot", "s", groups),
        ("groupsnapshot", "VolumeGroupSnapshotContent", "s", groups),
        ("groupsnapshot", "VolumeGroupSnapshotClass", "es", groups),
    ];
    let definitions = kinds.map(|(group, kind, ending, versions)| {
        let (group, plural) = (format!("{group}.storage.k8s.io"), kind.to_lowercase() + ending);
        let versions = versions.iter().map(|name| json!({
            "name": name, "served": true, "storage": *name == "v1", "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}));
        let scope = if kind.ends_with("Snapshot") { "Namespaced" } else { "Cluster" };
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions.collect::<Value>()}})
    });
    json!(definitions)
}

fn driver(name: &str) -> [Value; 3] {
    [
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSIDriver", "metadata": {"name": name},
            "spec": {"attachRequired": false, "fsGroupPolicy": "None"}}),
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}, "provisioner": name}),
        json!({"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshotClass", "metadata": {"name": name},
            "driver": name, "deletionPolicy": "Delete"}),
    ]
}

/// The server `game`, whose `world` and `extra` are volumes of `driver`.
pub fn server<'a>(ns: &'a Namespace, strategy: &str, driver: &str) -> ServerPlan<'a> {
    install(ns);
    let mut plan = ns.server("game").target(&json!({"strategy": strategy}));
    if strategy == "csi" {
        // With no repository, faults reach the worker through the hooks' Secret.
        let without =
            json!({"repositorySecret": null, "repositoryClaim": null, "hookSecret": "game"});
        plan = plan.target(&without);
    }
    for volume in ["world", "extra"] {
        let csi = json!({"driver": driver, "volumeHandle": ns.folder(&format!("game-{volume}"))});
        let on_driver = json!({"hostPath": null, "csi": csi, "storageClassName": driver});
        change(&mut plan, volume, "PersistentVolume", &on_driver);
        let in_class = json!({"storageClassName": driver});
        change(&mut plan, volume, "PersistentVolumeClaim", &in_class);
    }
    plan
}

/// Merges into the spec of a volume's PersistentVolume or claim.
pub fn change(plan: &mut ServerPlan, volume: &str, kind: &str, patch: &Value) {
    let is_meant = |object: &&mut Value| {
        object["kind"] == kind && text(&object["metadata"]["name"]).ends_with(volume)
    };
    let object = plan.others.iter_mut().find(is_meant).unwrap();
    merge(&mut object["spec"], patch);
}

/// Makes the volume an ext4 image, whose snapshots hold only what has reached the device.
pub fn on_block_device(ns: &Namespace, plan: &mut ServerPlan, volume: &str) {
    let image = ns.folder("images").join(volume);
    let mkfs = Cmd::new(tool("mkfs.ext4")).args(["-q", "-I", "256"]);
    mkfs.arg(&image).arg("16M").ok();
    let handle = json!({"csi": {"volumeHandle": image}});
    change(plan, volume, "PersistentVolume", &handle);
}

/// As in `cut=fail` or `ready=hold`; `cut-` ends it. `tests/csi/src/quirks.rs` has the steps.
pub fn quirk(ns: &Namespace, volume: &str, quirk: &str) {
    let annotate = format!("annotate --overwrite pvc game-{volume} stand-in/{quirk}");
    ns.kubectl(&annotate).ok();
}

/// What a point's manifest pins of a volume's snapshot.
pub fn pinned(status: &Value, volume: &str) -> Value {
    let volumes = manifest(status)["volumes"].take();
    let mut volumes = volumes.as_array().unwrap().iter();
    volumes.find(|found| found["name"] == volume).unwrap()["snapshot"].clone()
}

/// The turn in a point's snapshots. Fails if its two volumes disagree.
#[track_caller]
pub fn turn_in_snapshots(status: &Value) -> u64 {
    let [world, extra] = ["world", "extra"].map(|volume| {
        let handle = PathBuf::from(text(&pinned(status, volume)["handle"]));
        std::fs::read_to_string(handle.join("ledger")).unwrap()
    });
    assert_eq!(world, extra, "the point is torn");
    world.trim().parse().unwrap()
}

/// Waits until the API and the storage hold that many points and snapshots, and nothing else.
#[track_caller]
pub fn only_remain(game: &Server, points: usize, snapshots: usize) {
    let (ns, what) = (game.ns, format!("{points} points of {snapshots} snapshots"));
    game.wait_for_release();
    ns.wait_for(&format!("only {what} to remain"), || {
        let pool = ns.cluster.folder().join("pool").join(&ns.name);
        let copies = pool.read_dir().map_or(0, Iterator::count);
        (copies, ns.list(SNAPSHOTS).len(), ns.list(RECORDS).len()) == (snapshots, snapshots, points)
            && ns.list(GROUPS).len() <= points
            && claims_are_unmarked(ns)
            && contents(ns) == snapshots + ns.list(GROUPS).len()
    });
}

/// None is a clone, or has a label of Savepoint's or a finalizer of the snapshot controller's.
pub fn claims_are_unmarked(ns: &Namespace) -> bool {
    let claims = json!(ns.list("persistentvolumeclaims")).to_string();
    !claims.contains("savepoint.dev/") && !claims.contains("pvc-as-source-protection")
}

/// How many contents, of snapshots and of groups, were made for the namespace.
fn contents(ns: &Namespace) -> usize {
    let mention = format!(r#""namespace":"{}""#, ns.name);
    let count = |path| ns.cluster.get(path).to_string().matches(&mention).count();
    CONTENTS.into_iter().map(count).sum()
}
