//! The pure rules of CSI snapshots.
#![allow(clippy::unwrap_used, reason = "a panic fails the test")]

mod history;

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::DynamicObject;
use savepoint_cluster::snapshots::{
    Claim, Class, Classes, CsiSpec, Delay, Group, Method, Request, SnapshotPoint, Storage,
    identify, wrong_members,
};
use savepoint_manifest::{Atomicity, ClaimShape, Strategy};
use serde_json::{Value, from_value, json};

fn class(name: &str, driver: &str) -> Class {
    Class {
        name: name.into(),
        driver: driver.into(),
        ..Class::default()
    }
}

/// Claims on these drivers. Both `a` and `b` can snapshot, and only `a` in groups.
fn storage(drivers: &[&str]) -> Storage {
    let claims = drivers.iter().enumerate().map(|(index, driver)| Claim {
        name: format!("claim-{index}"),
        driver: Some(driver.to_string()),
        storage_class: Some(format!("disk-{driver}")),
        ..Claim::default()
    });
    Storage {
        classes: Some(vec![class("of-a", "a"), class("of-b", "b")]),
        groups: Some(("v1beta2".into(), vec![class("together", "a")])),
        storage_classes: vec![class("disk-a", "a"), class("disk-b", "b")],
        claims: claims.collect(),
    }
}

/// The classes that were chosen, or the problem's code.
fn choice(strategy: Strategy, spec: Value, storage: &Storage) -> String {
    let spec: CsiSpec = from_value(spec).unwrap();
    match Method::choose(strategy, &spec, storage).map(|method| method.classes) {
        Ok(Classes::Group { class, .. }) => class,
        Ok(Classes::PerClaim(classes)) => Vec::from_iter(classes.into_values()).join(" "),
        Err(problem) => problem.code.into(),
    }
}

#[test]
fn a_group_needs_its_api_a_class_and_one_driver() {
    let required = || json!({"atomicity": "group"});
    assert_eq!(
        choice(Strategy::Csi, json!({}), &storage(&["a", "a"])),
        "together"
    );
    let unserved = Storage {
        groups: None,
        ..storage(&["a", "a"])
    };
    for (storage, apart) in [
        (unserved, "of-a of-a"),
        (storage(&["b", "b"]), "of-b of-b"),
        (storage(&["a", "b"]), "of-a of-b"),
    ] {
        assert_eq!(choice(Strategy::Csi, json!({}), &storage), apart);
        let refusal = choice(Strategy::Csi, required(), &storage);
        assert_eq!(refusal, "GroupSnapshotUnavailable");
    }
}

#[test]
fn of_several_classes_the_named_one_wins_and_then_the_default() {
    let mut storage = storage(&["b"]);
    let with = |spec, storage: &Storage| choice(Strategy::Csi, spec, storage);
    storage.classes.as_mut().unwrap().push(class("fast", "b"));
    assert_eq!(with(json!({}), &storage), "NoSnapshotClass");
    storage.classes.as_mut().unwrap()[2].is_default = true;
    assert_eq!(with(json!({}), &storage), "fast");
    assert_eq!(with(json!({"snapshotClass": "of-b"}), &storage), "of-b");
    for foreign in [
        json!({"snapshotClass": "of-a"}),
        json!({"groupSnapshotClass": "together"}),
    ] {
        assert_eq!(with(foreign, &storage), "NoSnapshotClass");
    }
}

#[test]
fn snapshots_that_could_not_be_cloned_or_would_leak_are_refused() {
    let (mut classless, mut disks, mut snapshots) =
        (storage(&["b"]), storage(&["b"]), storage(&["b"]));
    classless.claims[0].storage_class = None;
    assert_eq!(
        choice(Strategy::Csi, json!({}), &classless),
        "NoStorageClass"
    );
    let named = json!({"cloneStorageClass": "disk-b"});
    assert_eq!(choice(Strategy::Csi, named, &classless), "of-b");

    disks.storage_classes[1].retains = true;
    snapshots.classes.as_mut().unwrap()[1].retains = true;
    for storage in [disks, snapshots] {
        assert_eq!(choice(Strategy::Csi, json!({}), &storage), "of-b");
        assert_eq!(
            choice(Strategy::CsiRestic, json!({}), &storage),
            "ClassRetains"
        );
    }
}

#[test]
fn a_clone_is_as_large_as_its_claim_or_its_snapshot() {
    let size = |claim: &str, needed: Value| {
        let status = json!({"readyToUse": true, "creationTime": "2026-01-01T00:00:00Z", "restoreSize": needed});
        let snapshot = json!({"metadata": {"name": "s", "uid": "1"}, "status": status});
        let content = json!({"metadata": {"name": "c"}, "spec": {"volumeSnapshotRef": {"uid": "1"}}, "status": {"snapshotHandle": "h"}});
        let shape = ClaimShape {
            storage_class: String::new(),
            access_modes: Vec::new(),
            size: claim.into(),
        };
        let named = identify(
            &from_value(snapshot).unwrap(),
            &from_value(content).unwrap(),
            &shape,
        );
        named.unwrap().shape.size
    };
    assert_eq!(size("10Gi", json!("0")), "10Gi");
    assert_eq!(size("10Gi", Value::Null), "10Gi");
    assert_eq!(size("1G", json!("1Gi")), "1Gi");
    assert_eq!(size("1Ti", json!("900Gi")), "1Ti");
    assert_eq!(size("1500k", json!(2_000_000)), "2000000");
}

#[test]
fn the_match_labels_of_each_group_select_just_the_claims_that_are_wanted() {
    let method = Method::choose(Strategy::Csi, &CsiSpec::default(), &storage(&["a"; 3])).unwrap();
    let orders = json!({"strategy": "csi", "readyTimeout": {"secs": 1, "nanos": 0}, "deleteWithBackup": true});
    let operation = json!({"kind": "Backup", "name": "nightly", "uid": "1"});
    let (orders, operation) = (from_value(orders).unwrap(), from_value(operation).unwrap());
    let all = Vec::from_iter(method.shapes.keys().cloned());
    for (wanted, groups, atomicity) in [
        (&all[..], 1, Atomicity::Group),
        (&all[1..2], 1, Atomicity::Group),
        (&all[1..], 2, Atomicity::PerVolume),
    ] {
        let claims = BTreeSet::from_iter(wanted.iter().cloned());
        let request = Request::new(&orders, &method, &operation, &claims);
        assert_eq!(
            (request.objects.len(), request.atomicity),
            (groups, atomicity)
        );
        let mut selected = Vec::new();
        for group in &request.objects {
            assert_eq!(group.metadata.owner_references, None);
            let selector = &group.data["spec"]["source"]["selector"]["matchLabels"];
            let fits = |labels: Value| {
                selector
                    .as_object()
                    .unwrap()
                    .iter()
                    .all(|(key, value)| labels[key] == *value)
            };
            assert!(!fits(json!({})) && !fits(json!(method.labels("another", &all[1]))));
            selected.extend(
                all.iter()
                    .filter(|claim| fits(json!(method.labels("1", claim))))
                    .cloned(),
            );
        }
        assert_eq!(selected, wanted);
    }
}

fn group(finalizers: &[&str], status: Value) -> DynamicObject {
    let metadata = json!({"uid": "1", "finalizers": finalizers});
    from_value(
        json!({"metadata": metadata, "spec": {"source": {"selector": {}}}, "status": status}),
    )
    .unwrap()
}

fn member(group: &str, claim: &str, status: Value) -> DynamicObject {
    let owner =
        json!({"apiVersion": "v1", "kind": "VolumeGroupSnapshot", "name": "g", "uid": group});
    let source = json!({"persistentVolumeClaimName": claim});
    from_value(json!({"metadata": {"ownerReferences": [owner]}, "spec": {"source": source}, "status": status})).unwrap()
}

#[test]
fn a_group_is_settled_once_the_controller_would_clean_up_after_it() {
    let bound = json!({"boundVolumeGroupSnapshotContentName": "c"});
    let (mut cut, mut failing, error) = (bound.clone(), bound.clone(), json!({"message": "no"}));
    cut["creationTime"] = json!("2026-01-01T00:00:00Z");
    failing["error"] = error.clone();
    let named = || member("1", "a", json!({"volumeGroupSnapshotName": "g"}));
    let fresh = |group| member(group, "b", Value::Null);
    let has = [Group::FINALIZER];
    for (case, object, snapshots, is_settled) in [
        ("unseen", group(&[], Value::Null), vec![], false),
        ("refused", group(&[], json!({"error": error})), vec![], true),
        ("being cut", group(&has, bound), vec![], false),
        ("failing", group(&has, failing.clone()), vec![], true),
        ("failing, no finalizer", group(&[], failing), vec![], false),
        (
            "a fresh member",
            group(&has, cut.clone()),
            vec![named(), fresh("1")],
            false,
        ),
        (
            "another's member",
            group(&has, cut),
            vec![named(), fresh("2")],
            true,
        ),
    ] {
        assert_eq!(
            Group::new(&object, &snapshots).is_settled(),
            is_settled,
            "{case}"
        );
    }
}

#[test]
fn a_member_too_many_too_few_or_twice_is_named() {
    let wanted = BTreeSet::from(["a".to_owned(), "b".to_owned()]);
    let wrong = |claims: &[&str]| {
        let members = Vec::from_iter(claims.iter().map(|claim| member("1", claim, Value::Null)));
        wrong_members(&Vec::from_iter(&members), &wanted)
    };
    assert_eq!(wrong(&["b", "a"]), None);
    for claims in [&["a", "b", "c"][..], &["a"], &["a", "a", "b"], &["a", "c"]] {
        assert!(
            wrong(claims)
                .unwrap()
                .contains(&format!("[{}], but", claims.join(", ")))
        );
    }
}

#[test]
fn a_delay_is_laid_to_the_part_that_causes_it() {
    let content = |fields| from_value::<DynamicObject>(fields).unwrap();
    let untouched = content(json!({"metadata": {}}));
    let mark = "groupsnapshot.storage.kubernetes.io/volumegroupsnapshot-being-created";
    let taken_up = content(json!({"metadata": {"annotations": {mark: "yes"}}}));
    let bound = group(&[], json!({"boundVolumeGroupSnapshotContentName": "c"}));
    let failing = group(&[], json!({"error": {"message": "no room"}}));
    let (unseen, single) = (group(&[], Value::Null), member("", "a", Value::Null));
    for (object, content, words, is_hopeless, names_gate) in [
        (&unseen, None, "the snapshot controller", true, true),
        (&single, None, "the snapshot controller", true, false),
        (&bound, Some(&untouched), "sidecar", true, true),
        (&bound, Some(&taken_up), "raise", false, false),
        (&bound, None, "raise", false, false),
        (&failing, Some(&untouched), "no room", false, false),
    ] {
        let delay = Delay::of(object, content);
        let said = delay.to_string();
        assert!(
            said.contains(words) && said.contains("raise") == (words == "raise"),
            "{said}"
        );
        assert_eq!(
            (delay.is_hopeless(), said.contains("CSIVolumeGroupSnapshot")),
            (is_hopeless, names_gate)
        );
    }
}

fn manifest(server: &str, kind: &str, hour: u8) -> Value {
    let time = format!("2026-01-01T{hour:02}:00:00Z");
    let volume = |name: &str| {
        json!({"name": name, "role": "required", "included": true, "snapshot": {
            "name": name, "uid": name, "content": name, "handle": name, "cutAt": time,
            "storageClass": "disk", "accessModes": [], "size": "1Gi"}})
    };
    json!({
        "schemaVersion": 1, "kind": kind, "scanStartedAt": time, "capturedAt": time,
        "server": {"name": server}, "operation": {"uid": "1", "generation": 1},
        "strategy": "csi", "atomicity": "group", "volumes": [volume("world"), volume("extra")],
        "consistency": {"requested": "best-effort", "achieved": "crash-consistent", "preparation": "flushed"},
    })
}

fn record(text: &str) -> ConfigMap {
    from_value(json!({"data": {"manifest.json": text}})).unwrap()
}

#[test]
fn latest_and_undo_stay_within_a_server_and_never_pass_over_damage_or_trust_a_future_date() {
    let points = [
        ("ours", "backup", 2),
        ("ours", "backup", 1),
        ("ours", "safety", 3),
        ("theirs", "backup", 4),
    ];
    let texts = points.map(|(server, kind, hour)| manifest(server, kind, hour).to_string());
    let mut records = Vec::from_iter(texts.iter().map(|text| record(text)));
    records.push(ConfigMap::default());
    let at = |hour: u8| format!("2026-01-01T{hour:02}:00:00Z").parse().unwrap();
    let find = |records: &[ConfigMap], wanted: &str| {
        let found = SnapshotPoint::resolve(records, wanted, "ours", at(9)).ok();
        found.and_then(|point| texts.iter().position(|text| *text == point.text))
    };
    let id = SnapshotPoint::parse(&texts[3]).unwrap().id;
    let wanted = ["latest", "UNDO", &id[..8], "", "none"];
    assert_eq!(
        wanted.map(|wanted| find(&records, wanted)),
        [Some(0), Some(2), Some(3), None, None]
    );
    let early = SnapshotPoint::resolve(&records, "latest", "ours", at(1));
    assert!(early.is_err_and(|problem| problem.message.contains("in the future")));
    records.push(record("{"));
    assert_eq!(
        (find(&records, "latest"), find(&records, &id)),
        (None, Some(3))
    );
}

#[test]
fn a_manifest_cannot_call_separate_snapshots_crash_consistent_or_lack_one() {
    let codes = |change: fn(&mut Value)| {
        let mut manifest = manifest("ours", "backup", 1);
        change(&mut manifest);
        let point = SnapshotPoint::parse(&manifest.to_string()).unwrap();
        Vec::from_iter(point.manifest.check().iter().map(|problem| problem.code))
    };
    assert!(codes(|_| {}).is_empty());
    assert_eq!(
        codes(|m| m["atomicity"] = json!("per-volume")),
        ["unearned-level"]
    );
    assert_eq!(codes(|m| m["atomicity"] = Value::Null), ["bad-snapshot"]);
    assert_eq!(
        codes(|m| m["volumes"][1]["snapshot"] = Value::Null),
        ["bad-snapshot"]
    );
}
