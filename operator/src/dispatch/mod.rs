//! Gives each held lease a task that drives it, and lets waiting operations try for free ones.
//!
//! `triage` finds the operations that can queue, `queue` puts them in order, and `notices` tells
//! the others why they wait. The order is one across the cluster, so this is a single loop and no
//! reconciler of one object at a time.

mod notices;
mod queue;
mod triage;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use savepoint_cluster::{Holder, LeaseState, Operation, OperationRef, ServerLease};
use tokio::task::JoinHandle;

use crate::acquire::{self, Attempt};
use crate::context::Context;
use crate::drive;
use crate::replacers::named_backup;
use crate::table::{Key, key};
use notices::{Notice, Notices};
use queue::{Candidate, Turn};

/// An operation that could not start leaves its turn to others for this long.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// Makes one pass serve a burst of changes.
const BETWEEN_PASSES: Duration = Duration::from_millis(20);

/// The task that tries for one lease, or drives it.
struct Driver {
    /// The one that it began with.
    operation: OperationRef,
    handle: JoinHandle<()>,
}

struct Dispatcher<'a> {
    context: &'a Arc<Context>,
    /// By lease.
    drivers: BTreeMap<Key, Driver>,
    /// When each unfinished operation's last driver ended, by its UID.
    tried: HashMap<String, Timestamp>,
    notices: Notices,
}

pub async fn run(context: &Arc<Context>) {
    let mut dispatcher = Dispatcher {
        context,
        drivers: BTreeMap::new(),
        tried: HashMap::new(),
        notices: Notices::default(),
    };
    let mut changes = context.cache.subscribe();
    loop {
        dispatcher.tidy();
        dispatcher.adopt_leases();
        let waiting = dispatcher.candidates();
        dispatcher.admit(waiting);
        tokio::time::sleep(BETWEEN_PASSES).await;
        changes.next_or(TRY_AGAIN_AFTER / 2).await;
    }
}

impl Dispatcher<'_> {
    fn tidy(&mut self) {
        let has_ended = |_: &Key, driver: &mut Driver| driver.handle.is_finished();
        for (_, driver) in self.drivers.extract_if(.., has_ended) {
            self.tried.insert(driver.operation.uid, Timestamp::now());
        }
        self.notices.forget_old();
    }

    /// Drives the held leases that have no driver, as after a restart.
    fn adopt_leases(&mut self) {
        for lease in self.context.cache.leases.all() {
            let key = key(&lease.metadata);
            if let Some(holder) = &lease.spec.holder
                && !self.drivers.contains_key(&key)
            {
                let (context, lease) = (Arc::clone(self.context), key.clone());
                let work = async move { drive::run(&context, &lease).await };
                self.spawn(key, holder.operation.clone(), work);
            }
        }
    }

    /// The operations that wait for a lease. Those that cannot even queue are told why.
    fn candidates(&mut self) -> Vec<Candidate<Arc<Operation>>> {
        let cache = &self.context.cache;
        let mut operations = cache.operations();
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
        let mut waiting = Vec::new();
        for operation in operations {
            let reference = operation.reference();
            let drives_it = |driver: &Driver| driver.operation.uid == reference.uid;
            if self.drivers.values().any(drives_it) {
                continue;
            }
            let tried = self.tried.get(&reference.uid).copied();
            let is_resting = tried.is_some_and(|at| {
                Timestamp::now().duration_since(at).unsigned_abs() < TRY_AGAIN_AFTER
            });
            let created = operation.metadata.creation_timestamp.as_ref();
            match triage::lease_for(cache, &operation) {
                Ok(lease) => waiting.push(Candidate {
                    name: reference.to_string(),
                    kind: triage::kind_of(cache, &operation, &lease),
                    created: created.map_or(Timestamp::MAX, |time| time.0),
                    is_awaited: awaited.contains(&key(&operation.metadata)),
                    item: operation,
                    lease,
                    tried,
                    is_resting,
                }),
                // Its driver has only just ended, and the cache may not show its outcome yet.
                Err(Notice::EndWithoutLease) if is_resting => {}
                Err(notice) => self.notices.send(self.context, &operation, notice),
            }
        }
        waiting
    }

    fn admit(&mut self, waiting: Vec<Candidate<Arc<Operation>>>) {
        // A lease that cannot be recovered must not keep other servers from their backups.
        let takes_a_slot = |key: &&Key| {
            let lease = self.context.cache.leases.get(key);
            lease.is_none_or(|lease| !is_stuck(&lease, Timestamp::now()))
        };
        let running = self.drivers.keys().filter(takes_a_slot).count();
        let busy = self
            .drivers
            .iter()
            .map(|(key, driver)| (key.clone(), driver.operation.to_string()))
            .collect();
        let cap = self.context.config.max_concurrent.into();
        for (candidate, turn) in queue::turns(waiting, busy, running, cap) {
            let (operation, lease) = (candidate.item, candidate.lease);
            let what = match turn {
                Turn::Now => {
                    let reference = operation.reference();
                    let work =
                        acquire_and_drive(Arc::clone(self.context), lease.clone(), operation);
                    self.spawn(lease, reference, work);
                    continue;
                }
                Turn::After(holder) => format!("{holder}, which is ahead of it"),
                Turn::NoSlot => "a free slot".into(),
            };
            let reason = "Queued".into();
            self.notices
                .send(self.context, &operation, Notice::Waiting { reason, what });
        }
    }

    fn spawn(
        &mut self,
        lease: Key,
        operation: OperationRef,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        let context = Arc::clone(self.context);
        let handle = tokio::spawn(async move {
            work.await;
            context.cache.touch();
        });
        self.drivers.insert(lease, Driver { operation, handle });
    }
}

async fn acquire_and_drive(context: Arc<Context>, lease: Key, operation: Arc<Operation>) {
    match acquire::run(&context, &lease, &operation).await {
        Ok(Attempt::Taken) => drive::run(&context, &lease).await,
        Ok(Attempt::NotTaken) => {}
        Err(error) => tracing::warn!("lease {}/{}: {error:#}", lease.0, lease.1),
    }
}

/// Whether a lease is long past its work and still cannot be freed.
fn is_stuck(lease: &ServerLease, now: Timestamp) -> bool {
    let is_old = lease
        .spec
        .changed_at
        .is_some_and(|since| now.duration_since(since) > SignedDuration::from_mins(2));
    let is_past_work = |holder: &Holder| {
        matches!(
            holder.phase,
            LeaseState::Ending | LeaseState::Recovering | LeaseState::Releasing
        )
    };
    lease
        .spec
        .holder
        .as_ref()
        .is_some_and(|holder| holder.attempt > 1 || (is_past_work(holder) && is_old))
}
