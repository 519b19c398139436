//! Gives each held lease a task that drives it, and lets waiting operations try for free ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_cluster::{Operation, OperationKind, OperationRef, Outcome, Phase};
use tokio::task::JoinHandle;

use crate::cache::Key;
use crate::queue::{self, Candidate, Kind, Turn};
use crate::tasks::patiently;
use crate::{Context, acquire, drive, report, targets};

/// An operation that could not start gives way to others for this long.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// A target that is applied together with its operation may arrive a little later.
const WAIT_FOR_TARGET: Duration = Duration::from_secs(60);

struct Task {
    /// The name and UID of the operation that it began with.
    operation: (String, String),
    handle: JoinHandle<()>,
}

#[derive(Default)]
struct Dispatcher {
    tasks: BTreeMap<Key, Task>,
    /// When each unfinished operation's last task ended, by its UID.
    tried: HashMap<String, Timestamp>,
    /// The version of each operation that its status was last written from, and when.
    reported: HashMap<String, (Option<String>, Instant)>,
}

pub async fn run(context: &Arc<Context>) {
    let (mut dispatcher, mut changes) = (Dispatcher::default(), context.cache.subscribe());
    loop {
        dispatcher.tidy();
        dispatcher.adopt_leases(context);
        dispatcher.admit(context);
        tokio::time::sleep(Duration::from_millis(20)).await;
        changes.next_or(TRY_AGAIN_AFTER / 2).await;
    }
}

impl Dispatcher {
    fn tidy(&mut self) {
        for (_, task) in self
            .tasks
            .extract_if(.., |_, task| task.handle.is_finished())
        {
            self.tried.insert(task.operation.1, Timestamp::now());
        }
        self.reported
            .retain(|_, (_, at)| at.elapsed() < Duration::from_secs(5));
    }

    /// After a restart, and for leases whose operation has been deleted.
    fn adopt_leases(&mut self, context: &Arc<Context>) {
        for (key, lease) in context.cache.leases.all() {
            if let Some(holder) = lease
                .spec
                .holder
                .as_ref()
                .filter(|_| !self.tasks.contains_key(&key))
            {
                self.spawn(
                    context,
                    key,
                    (holder.operation.to_string(), holder.operation.uid.clone()),
                    None,
                );
            }
        }
    }

    fn admit(&mut self, context: &Arc<Context>) {
        let mut waiting = Vec::new();
        let mut operations = context.cache.operations();
        operations.retain(|operation| !operation.status.is_finished());
        let unfinished: HashSet<&String> = operations
            .iter()
            .filter_map(|operation| operation.metadata.uid.as_ref())
            .collect();
        self.tried.retain(|uid, _| unfinished.contains(uid));
        let awaited: HashSet<Key> = operations
            .iter()
            .filter_map(|operation| named_backup(operation))
            .collect();
        for operation in operations {
            let reference = operation.reference();
            if self
                .tasks
                .values()
                .any(|task| task.operation.1 == reference.uid)
            {
                continue;
            }
            let tried = self.tried.get(&reference.uid).copied();
            let is_resting = tried.is_some_and(|at| {
                Timestamp::now().duration_since(at).unsigned_abs() < TRY_AGAIN_AFTER
            });
            let created = operation
                .metadata
                .creation_timestamp
                .as_ref()
                .map_or(Timestamp::MAX, |time| time.0);
            let name = operation.task.target();
            let target = context
                .cache
                .targets
                .get(&(operation.namespace().to_owned(), name.to_owned()));
            let cause = match target.as_deref() {
                _ if operation.status.phase == Some(Phase::Running) || operation.is_cancelled() => {
                    if !is_resting {
                        self.report(context, &operation, Report::WithoutLease);
                    }
                    continue;
                }
                Some(Ok(target)) if let Err(problem) = target.check_names() => {
                    Outcome::failed(problem.code, problem.to_string())
                }
                Some(Ok(target)) => {
                    let lease = (
                        operation.namespace().to_owned(),
                        target.spec.workload_ref.lease_name(),
                    );
                    let is_awaited = awaited.contains(&(lease.0.clone(), reference.name.clone()));
                    waiting.push(Candidate {
                        kind: kind_of(context, &operation, &lease),
                        item: operation,
                        name: reference.to_string(),
                        lease,
                        created,
                        tried,
                        is_resting,
                        is_awaited,
                    });
                    continue;
                }
                Some(Err((_, error))) => Outcome::failed(
                    "BadTarget",
                    format!("the target {name} is not valid: {error}"),
                ),
                None => Outcome::failed(
                    "TargetNotFound",
                    format!("there is no BackupTarget {name} in this namespace"),
                ),
            };
            let is_final = Timestamp::now()
                .duration_since(created)
                .try_into()
                .is_ok_and(|age: Duration| age > WAIT_FOR_TARGET);
            self.report(
                context,
                &operation,
                if is_final {
                    Report::Failed(cause)
                } else {
                    Report::Waiting(cause.reason, cause.message)
                },
            );
        }
        // A lease that cannot be recovered must not keep other servers from their backups.
        let is_stuck = |key: &Key| {
            context
                .cache
                .leases
                .get(key)
                .is_some_and(|lease| drive::is_stuck(&lease, Timestamp::now()))
        };
        let running = self.tasks.keys().filter(|key| !is_stuck(key)).count();
        let busy = self
            .tasks
            .iter()
            .map(|(key, task)| (key.clone(), task.operation.0.clone()))
            .collect();
        let cap = context.config.max_concurrent.into();
        for (candidate, turn) in queue::turns(waiting, busy, running, cap) {
            let Candidate {
                item: operation,
                name,
                lease,
                ..
            } = candidate;
            match turn {
                Turn::Now => self.spawn(
                    context,
                    lease,
                    (name, operation.reference().uid),
                    Some(operation),
                ),
                Turn::After(holder) => self.report(
                    context,
                    &operation,
                    Report::Waiting("Queued".into(), format!("{holder}, which is ahead of it")),
                ),
                Turn::NoSlot => self.report(
                    context,
                    &operation,
                    Report::Waiting("Queued".into(), "a free slot".into()),
                ),
            }
        }
    }

    fn spawn(
        &mut self,
        context: &Arc<Context>,
        lease: Key,
        operation: (String, String),
        candidate: Option<Arc<Operation>>,
    ) {
        let (context, key) = (Arc::clone(context), lease.clone());
        let handle = tokio::spawn(async move {
            let taken = match &candidate {
                Some(candidate) => acquire::run(&context, &key, candidate).await,
                None => Ok(true),
            };
            match taken {
                Ok(true) => drive::run(&context, &key).await,
                Ok(false) => {}
                Err(error) => tracing::warn!("lease {}/{}: {error:#}", key.0, key.1),
            }
            context.cache.touch();
        });
        self.tasks.insert(lease, Task { operation, handle });
    }

    /// Writes in the background, and only from the version that was seen.
    fn report(&mut self, context: &Arc<Context>, operation: &Arc<Operation>, what: Report) {
        let (uid, version) = (
            operation.reference().uid,
            operation.metadata.resource_version.clone(),
        );
        let shown = operation.status.waiting_for.as_ref();
        let is_known = matches!(&what, Report::Waiting(_, message) if shown == Some(message));
        if is_known
            || self
                .reported
                .get(&uid)
                .is_some_and(|(from, _)| *from == version)
        {
            return;
        }
        self.reported.insert(uid, (version, Instant::now()));
        let (context, operation) = (Arc::clone(context), Arc::clone(operation));
        tokio::spawn(async move {
            let write = async {
                match what {
                    Report::Waiting(reason, message) => {
                        report::waiting(&context, &operation, &reason, &message).await
                    }
                    Report::Failed(outcome) => {
                        report::finished(&context, &operation, &outcome, true).await
                    }
                    Report::WithoutLease => {
                        acquire::finish_without_lease(&context, &operation).await
                    }
                }
            };
            patiently(write)
                .await
                .unwrap_or_else(|error| tracing::debug!("{error:#}"));
        });
    }
}

fn named_backup(operation: &Operation) -> Option<Key> {
    let savepoint_cluster::Task::Restore(restore) = &operation.task else {
        return None;
    };
    Some((operation.namespace().to_owned(), restore.backup.clone()?))
}

/// The restores and wipes that want this lease and have not begun.
pub fn replacers(context: &Context, lease: &Key) -> Vec<Arc<Operation>> {
    let mut operations = context.cache.operations();
    operations.retain(|operation| {
        let is_for_lease = || {
            let key = (lease.0.clone(), operation.task.target().to_owned());
            let target = context.cache.targets.get(&key);
            matches!(target.as_deref(), Some(Ok(target)) if target.spec.workload_ref.lease_name() == lease.1)
        };
        operation.task.kind() != OperationKind::Backup
            && operation.namespace() == lease.0
            && matches!(operation.status.phase, None | Some(Phase::Pending))
            && !operation.is_cancelled()
            && is_for_lease()
    });
    operations
}

/// Whether one of those names this backup, or saves nothing itself and so counts on it.
pub fn is_needed(backup: &OperationRef, replacers: &[Arc<Operation>]) -> bool {
    replacers.iter().any(|other| {
        other.task.skips_safety_point()
            || named_backup(other).is_some_and(|(_, name)| name == backup.name)
    })
}

fn kind_of(context: &Context, operation: &Operation, lease: &Key) -> Kind {
    let complete = operation.status.condition("Complete");
    let awaits_rescue = || {
        complete.is_some_and(|complete| complete.reason == acquire::CRASHING)
            && !is_needed(&operation.reference(), &replacers(context, lease))
    };
    match operation.task.kind() {
        OperationKind::Backup if targets::is_scheduled(operation) || awaits_rescue() => {
            Kind::YieldingBackup
        }
        OperationKind::Backup => Kind::Backup,
        OperationKind::Wipe => Kind::Wipe,
        OperationKind::Restore => Kind::Restore,
    }
}

enum Report {
    /// A reason and a message.
    Waiting(String, String),
    Failed(Outcome),
    WithoutLease,
}
