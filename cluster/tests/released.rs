//! The leases that version 0.1 held in mid-operation, with their operations and targets.
//!
//! It uses that version's names of this crate's items, to show that they keep working.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::path::Path;

use savepoint_cluster::step::{self, Fence, Job, Seen, Step};
use savepoint_cluster::{
    BackupTarget, Holder, LeasePhase, Operation, Outcome, Phase, Plan, ServerLease,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn fixtures() -> Vec<(String, Value)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/0.1/cluster");
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let path = entry.unwrap().path();
        let stored = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        (path.file_stem().unwrap().to_str().unwrap().into(), stored)
    };
    let all: Vec<_> = folder.read_dir().unwrap().map(read).collect();
    assert_eq!(all.len(), 12);
    all
}

fn parse<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

/// Fields may be added, but none may be lost or changed.
fn assert_keeps(now: &Value, stored: &Value, place: &str) {
    match stored {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| assert_keeps(&now[key], field, &format!("{place}.{key}"))),
        Value::Array(items) => {
            assert_eq!(now.as_array().map_or(0, Vec::len), items.len(), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(&now[index], item, &format!("{place}[{index}]"));
            }
        }
        Value::Null => {}
        _ => assert_eq!(now, stored, "{place}"),
    }
}

#[test]
fn all_that_was_stored_is_understood() {
    for (name, stored) in fixtures() {
        let lease: ServerLease = parse(&stored["lease"]);
        assert_keeps(&json!(lease), &stored["lease"], &name);
        let holder = lease.spec.holder.unwrap();
        let plan: Plan = serde_json::from_str(&holder.plan).unwrap();
        assert_keeps(
            &json!(plan),
            &serde_json::from_str(&holder.plan).unwrap(),
            &name,
        );
        assert_eq!(plan.claims(), holder.claims, "{name}");
        let source = plan.clone_source(&holder).unwrap();
        assert_eq!(source.is_some(), name == "restore-snapshots", "{name}");

        let operation =
            Operation::parse(holder.operation.kind, parse(&stored["operation"])).unwrap();
        assert_eq!(operation.reference(), holder.operation, "{name}");
        assert_keeps(
            &json!(operation.status),
            &stored["operation"]["status"],
            &name,
        );

        let target: BackupTarget = parse(&stored["target"]);
        assert_keeps(&json!(target), &stored["target"], &name);
        assert_eq!(
            target.spec.workload_ref.lease_name(),
            stored["lease"]["metadata"]["name"]
        );
        // Another digest would make the target forget its last point.
        let digest = &stored["target"]["status"]["destination"]["digest"];
        assert_eq!(json!(target.destination_digest()), *digest, "{name}");
    }
}

/// Steps until the lease is free, and returns the names of the Jobs that were started. The worker
/// of the old version dies at once, and each new one does its work.
fn finish(mut holder: Holder) -> Vec<String> {
    let job = |uid: &str, is_suspended: bool| Job {
        uid: uid.into(),
        is_suspended,
        ending: (!is_suspended).then(String::new),
    };
    let mut seen = Seen {
        job: holder.worker.as_ref().map(|old| job(&old.job_uid, false)),
        is_as_prepared: true,
        retry_is_due: true,
        ..Seen::default()
    };
    let mut started = Vec::new();
    for _ in 0..30 {
        let worker = holder.worker.as_ref().map(|worker| worker.job_uid.clone());
        seen.fence = if holder.is_fenced() {
            Fence::Up { worker }
        } else {
            Fence::Down
        };
        match step::next(&holder, &seen) {
            Step::Write(next) | Step::Secure(next) => holder = next,
            Step::CreateJob => seen.job = Some(job("new", true)),
            Step::StartJob => {
                started.push(holder.job_name().replace(&holder.operation.own_name(), ""));
                (holder.debt, holder.swapping) = (None, false);
                seen.job = Some(job("new", false));
                seen.result = Some(Outcome::new(Phase::Succeeded, "", ""));
            }
            Step::DeleteJob => seen.job = None,
            Step::Conclude {
                is_resumed, then, ..
            } => {
                assert!(is_resumed && then.phase == LeasePhase::Releasing);
                holder = then;
            }
            Step::Free => return started,
            other => panic!("it is stuck at {other:?}"),
        }
    }
    panic!("it never ends")
}

#[test]
fn each_lease_is_freed_once_what_it_owes_is_done() {
    for (name, stored) in fixtures() {
        let jobs: &[&str] = match name.as_str() {
            "backup-fenced" | "wipe-fenced" => &["-0"],
            "backup-handed-over" => &["-copy-0"],
            "backup-recovering" => &["-2"],
            "backup-stopped" | "restore-releasing" => &[],
            _ => &["-1"],
        };
        assert_eq!(
            finish(parse(&stored["lease"]["spec"]["holder"])),
            jobs,
            "{name}"
        );
    }
}
