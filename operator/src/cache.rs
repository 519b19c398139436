//! Watched copies of Savepoint's resources, of the pods that it has labelled, and of workloads, claims
//! and namespaces.
//!
//! They only tell when to look and whom to try next. Each decision on a lease reads uncached.

use std::sync::Arc;
use std::time::Duration;

use futures::Stream;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::DeserializeGuard;
use kube::core::error_boundary::InvalidObject;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use savepoint_cluster::{
    Backup, BackupPolicy, BackupTarget, OPERATION_LABEL, Operation, OperationKind, OperationRef,
    ServerLease, WorkloadKind,
};
use savepoint_manifest::Manifest;
use tokio::sync::watch;

use crate::rows::{ClaimRow, WorkloadRow};
use crate::table::{Key, Object, Table, Wake, key};
use crate::watch::{events, everything};

/// A target that fits its schema can still fail to parse. It must not break the others' watch.
pub type Target = DeserializeGuard<BackupTarget>;

/// An operation in the form that a table needs. Each kind has a table of its own, so it does not
/// matter that all pass for Backups there.
#[derive(Clone, kube::Resource)]
#[resource(inherit = Backup)]
struct Row {
    metadata: ObjectMeta,
    /// `None` if it cannot be parsed.
    operation: Option<Arc<Operation>>,
}

pub struct Cache {
    pub targets: Table<Target>,
    pub leases: Table<ServerLease>,
    pub pods: Table<Pod>,
    pub policies: Table<BackupPolicy>,
    pub namespaces: Table<Namespace>,
    pub claims: Table<ClaimRow>,
    stateful_sets: Table<WorkloadRow>,
    deployments: Table<WorkloadRow>,
    backups: Table<Row>,
    restores: Table<Row>,
    wipes: Table<Row>,
    changes: watch::Sender<()>,
}

impl Cache {
    pub fn watch(client: &Client) -> Self {
        let changes = watch::Sender::new(());
        let dynamic = |resource| Api::<DynamicObject>::all_with(client.clone(), &resource);
        let targets = dynamic(ApiResource::erase::<BackupTarget>(&()));
        let targets = table(events(targets, everything(), parse_target), &changes);
        let operations = |kind: OperationKind| {
            let parse = move |object| parse_operation(kind, object);
            let (targets, changes) = (targets.clone(), changes.clone());
            // A target's status and chores depend on its operations.
            Table::reflect(
                events(dynamic(kind.resource()), everything(), parse),
                move |row| {
                    targets.wake(row.and_then(Row::target).map_or(Wake::All, Wake::One));
                    changes.send_replace(());
                },
            )
        };
        let leases = events(Api::all(client.clone()), everything(), |lease| lease);
        let labelled = everything().labels(OPERATION_LABEL);
        let pods = events(Api::all(client.clone()), labelled, |pod| pod);
        let workloads = |kind: WorkloadKind| {
            let parse = move |object| WorkloadRow::new(kind, object);
            let (targets, changes) = (targets.clone(), changes.clone());
            Table::reflect(
                events(dynamic(kind.resource()), everything(), parse),
                move |row| {
                    wake(&targets, row.map(|row| &row.metadata), |target, name| {
                        target.spec.workload_ref.name == name
                    });
                    changes.send_replace(());
                },
            )
        };
        let (claims, users) = (
            events(Api::all(client.clone()), everything(), ClaimRow::new),
            targets.clone(),
        );
        let claims = Table::reflect(claims, move |row| {
            wake(&users, row.map(|row| &*row.shared), |target, name| {
                let mut volumes = target.status.iter().flat_map(|status| &status.volumes);
                volumes.any(|volume| volume.claim.as_deref() == Some(name))
            });
        });
        let namespaces = events(Api::all(client.clone()), everything(), |namespace| {
            namespace
        });
        Self {
            policies: table(
                events(Api::all(client.clone()), everything(), |it| it),
                &changes,
            ),
            namespaces: table(namespaces, &changes),
            claims,
            stateful_sets: workloads(WorkloadKind::StatefulSet),
            deployments: workloads(WorkloadKind::Deployment),
            leases: table(leases, &changes),
            pods: table(pods, &changes),
            backups: operations(OperationKind::Backup),
            restores: operations(OperationKind::Restore),
            wipes: operations(OperationKind::Wipe),
            targets,
            changes,
        }
    }

    /// The Backups, then the Restores, then the Wipes.
    pub fn operations(&self) -> Vec<Arc<Operation>> {
        let tables = OperationKind::ALL.map(|kind| self.of_kind(kind));
        parsed(tables.into_iter().flat_map(Table::all))
    }

    pub fn restores(&self) -> Vec<Arc<Operation>> {
        parsed(self.restores.all())
    }

    pub fn restore(&self, key: &Key) -> Option<Arc<Operation>> {
        self.restores.get(key)?.operation.clone()
    }

    /// The StatefulSets, then the Deployments.
    pub fn workloads(&self) -> Vec<Arc<WorkloadRow>> {
        [self.stateful_sets.all(), self.deployments.all()].concat()
    }

    pub fn workload_of(&self, target: &BackupTarget) -> Option<Arc<WorkloadRow>> {
        let wanted = &target.spec.workload_ref;
        let table = match wanted.kind {
            WorkloadKind::StatefulSet => &self.stateful_sets,
            WorkloadKind::Deployment => &self.deployments,
        };
        table.get(&(target.namespace()?, wanted.name.clone()))
    }

    pub fn namespace(&self, name: &str) -> Option<Arc<Namespace>> {
        self.namespaces.get(&(String::new(), name.to_owned()))
    }

    /// In no order.
    pub fn claims_beside(&self, target: &BackupTarget) -> Vec<Arc<ObjectMeta>> {
        let is_beside = |row: &ClaimRow| row.shared.namespace == target.metadata.namespace;
        let rows = self.claims.store().state_filter(is_beside);
        rows.iter().map(|row| Arc::clone(&row.shared)).collect()
    }

    pub fn operation(&self, namespace: &str, wanted: &OperationRef) -> Option<Arc<Operation>> {
        let key = (namespace.to_owned(), wanted.name.clone());
        let found = self.of_kind(wanted.kind).get(&key)?.operation.clone();
        found.filter(|found| found.metadata.uid.as_ref() == Some(&wanted.uid))
    }

    pub fn backups_of(&self, (namespace, target): &Key) -> Vec<Arc<Operation>> {
        let is_its = |backup: &Arc<Operation>| {
            backup.namespace() == namespace && backup.task.target() == target
        };
        parsed(
            self.backups
                .matching(|row| row.operation.iter().any(is_its)),
        )
    }

    pub fn target_of(&self, operation: &Operation) -> Option<Arc<Target>> {
        self.targets.get(&target_key(operation))
    }

    /// Tells of changes in any table but that of the claims.
    pub fn subscribe(&self) -> Changes {
        Changes(self.changes.subscribe())
    }

    /// Wakes all subscribers.
    pub fn touch(&self) {
        self.changes.send_replace(());
    }

    /// False after an upgrade that left out the CRDs. The old ones drop a checkup from the status.
    pub fn has_new_definitions(&self) -> bool {
        self.policies.is_ready()
    }

    pub fn is_ready(&self) -> bool {
        let has_kind = |kind| self.of_kind(kind).is_ready();
        self.targets.is_ready()
            && self.leases.is_ready()
            && self.pods.is_ready()
            && self.namespaces.is_ready()
            && self.claims.is_ready()
            && self.stateful_sets.is_ready()
            && self.deployments.is_ready()
            && OperationKind::ALL.into_iter().all(has_kind)
    }

    pub async fn until_ready(&self) {
        let mut changes = self.subscribe();
        while !self.is_ready() {
            changes.next_or(Duration::from_secs(1)).await;
        }
    }

    fn of_kind(&self, kind: OperationKind) -> &Table<Row> {
        match kind {
            OperationKind::Backup => &self.backups,
            OperationKind::Restore => &self.restores,
            OperationKind::Wipe => &self.wipes,
        }
    }
}

pub struct Changes(watch::Receiver<()>);

impl Changes {
    pub async fn next_or(&mut self, patience: Duration) {
        let _ = tokio::time::timeout(patience, self.0.changed()).await;
    }
}

impl Row {
    fn target(&self) -> Option<Key> {
        self.operation.as_deref().map(target_key)
    }
}

/// Wakes each target in the namespace of `changed` that `uses` an object of that name. After a whole
/// new list there is no `changed`, and all are woken.
fn wake(
    targets: &Table<Target>,
    changed: Option<&ObjectMeta>,
    uses: impl Fn(&BackupTarget, &str) -> bool,
) {
    let Some(changed) = changed else {
        return targets.wake(Wake::All);
    };
    let name = changed.name.as_deref().unwrap_or_default();
    let is_user = |target: &BackupTarget| {
        target.metadata.namespace == changed.namespace && uses(target, name)
    };
    for target in targets.matching(|target| target.0.as_ref().is_ok_and(is_user)) {
        targets.wake(Wake::One(key(kube::Resource::meta(&*target))));
    }
}

fn target_key(operation: &Operation) -> Key {
    (operation.namespace().into(), operation.task.target().into())
}

fn parsed(rows: impl IntoIterator<Item = Arc<Row>>) -> Vec<Arc<Operation>> {
    let rows = rows.into_iter();
    rows.filter_map(|row| row.operation.clone()).collect()
}

fn table<K: Object>(
    events: impl Stream<Item = watcher::Result<Event<K>>> + Send + 'static,
    changes: &watch::Sender<()>,
) -> Table<K> {
    let changes = changes.clone();
    Table::reflect(events, move |_| changes.send_replace(()))
}

/// By way of JSON, whose errors read better in a status than those of the guard's own parser.
fn parse_target(object: DynamicObject) -> Target {
    let metadata = object.metadata.clone();
    let parsed = serde_json::to_value(object).and_then(serde_json::from_value);
    DeserializeGuard(parsed.map_err(|error| InvalidObject {
        error: error.to_string(),
        metadata,
    }))
}

fn parse_operation(kind: OperationKind, object: DynamicObject) -> Row {
    let metadata = ObjectMeta {
        namespace: object.namespace(),
        name: Some(object.name_any()),
        ..ObjectMeta::default()
    };
    let parsed = Operation::parse(kind, object).inspect_err(|error| tracing::warn!("{error}"));
    let operation = parsed.ok().map(|mut operation| {
        // A manifest can be half a megabyte, so it is dropped. But the CRD of version 0.1 has no
        // place for a Backup's standing, and then only the manifest tells that its point is suspect.
        let lacks_standing = kind == OperationKind::Backup && operation.status.standing.is_none();
        let manifest = operation.status.manifest.take();
        operation.status.manifest = manifest.filter(|text| lacks_standing && is_suspect(text));
        Arc::new(operation)
    });
    Row {
        metadata,
        operation,
    }
}

fn is_suspect(manifest: &str) -> bool {
    Manifest::parse(manifest.as_bytes()).is_ok_and(|manifest| !manifest.suspect.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn keeps_manifest(suspect: Value, standing: Value) -> bool {
        let time = "2020-01-01T00:00:00Z";
        let consistency = json!({
            "requested": "best-effort", "achieved": "stopped", "preparation": "stopped", "pauseMs": 0,
        });
        let manifest = json!({
            "schemaVersion": 1, "kind": "backup", "scanStartedAt": time, "capturedAt": time,
            "server": {"name": "s"}, "operation": {"uid": "", "generation": 1}, "strategy": "restic",
            "volumes": [], "consistency": consistency, "suspect": suspect,
        });
        let object = json!({
            "metadata": {"name": "backup"},
            "spec": {"target": "game"},
            "status": {"manifest": manifest.to_string(), "standing": standing},
        });
        let row = parse_operation(
            OperationKind::Backup,
            serde_json::from_value(object).unwrap(),
        );
        row.operation.unwrap().status.manifest.is_some()
    }

    #[test]
    fn a_manifest_is_kept_only_if_nothing_else_says_that_its_point_is_suspect() {
        let shrunk = json!([{"code": "shrunk", "volume": "world", "message": "it has shrunk"}]);
        assert!(keeps_manifest(shrunk.clone(), Value::Null));
        assert!(!keeps_manifest(shrunk, json!({})));
        assert!(!keeps_manifest(json!([]), Value::Null));
    }
}
