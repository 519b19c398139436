//! Watched copies of Savepoint's resources and of the pods that it has labelled.
//!
//! They only tell when to look and whom to try next. Each decision on a lease reads uncached.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::core::DeserializeGuard;
use kube::core::error_boundary::InvalidObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use savepoint_cluster::{
    Backup, BackupTarget, OPERATION_LABEL, Operation, OperationKind, OperationRef, ServerLease,
};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::table::{Key, Object, Table, Wake};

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
    backups: Table<Row>,
    restores: Table<Row>,
    wipes: Table<Row>,
    changes: watch::Sender<()>,
}

impl Cache {
    pub fn watch(client: &Client) -> Self {
        let changes = watch::Sender::new(());
        let dynamic = |resource| Api::<DynamicObject>::all_with(client.clone(), &resource);
        let all = || watcher::Config::default().page_size(100);
        let targets = dynamic(ApiResource::erase::<BackupTarget>(&()));
        let targets = table(events(targets, all(), parse_target), &changes);
        let operations = |kind: OperationKind| {
            let parse = move |object| parse_operation(kind, object);
            let (targets, changes) = (targets.clone(), changes.clone());
            // A target's status and chores depend on its operations.
            Table::reflect(events(dynamic(kind.resource()), all(), parse), move |row| {
                targets.wake(row.and_then(Row::target).map_or(Wake::All, Wake::One));
                changes.send_replace(());
            })
        };
        let leases = events(Api::all(client.clone()), all(), |lease| lease);
        let labelled = all().labels(OPERATION_LABEL);
        let pods = events(Api::all(client.clone()), labelled, |pod| pod);
        Self {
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

    /// Tells of changes in any table.
    pub fn subscribe(&self) -> Changes {
        Changes(self.changes.subscribe())
    }

    /// Wakes all subscribers.
    pub fn touch(&self) {
        self.changes.send_replace(());
    }

    pub fn is_ready(&self) -> bool {
        let has_kind = |kind| self.of_kind(kind).is_ready();
        self.targets.is_ready()
            && self.leases.is_ready()
            && self.pods.is_ready()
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

/// An endless watch. Its objects lose the bulky metadata that nothing here reads, and are converted.
fn events<K, T>(
    api: Api<K>,
    config: watcher::Config,
    convert: impl Fn(K) -> T + Send,
) -> impl Stream<Item = watcher::Result<Event<T>>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let slim = |object: &mut K| {
        object.managed_fields_mut().clear();
        let annotations = object.annotations_mut();
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    };
    let events = watcher::watcher(api, config).default_backoff().modify(slim);
    events.map_ok(move |event| match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(convert(object)),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(convert(object)),
        Event::Delete(object) => Event::Delete(convert(object)),
    })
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
        // It can be half a megabyte.
        operation.status.manifest = None;
        Arc::new(operation)
    });
    Row {
        metadata,
        operation,
    }
}
