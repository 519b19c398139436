//! Runs a target's checkup, chores and copies, and accepts its points, in Jobs. They take no lease,
//! and neither pause nor fence the server.
//!
//! - `work` says what is due, and `pruners` which of a repository's targets prunes it.
//! - `attend` starts the `job` and sees how it ends. `checkup` and `drill` add what those need.
//!
//! A chore is due until its end is in the target's status, so a restart of the operator loses nothing.

mod attend;
mod checkup;
mod drill;
mod job;
mod pruners;
mod work;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use kube::runtime::controller::Action;

use crate::cache::Target;
use crate::context::Context;
use crate::controller::{self, Reconciler};
use crate::table::{Key, key};
use crate::throttle::Throttle;
use attend::{Slot, attend};
use pruners::Pruners;

/// Jobs are not watched.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Chores come due by the clock. Any other cause wakes the target.
const LOOK_WHILE_IDLE: Duration = Duration::from_secs(10);

struct Upkeeper {
    context: Arc<Context>,
    throttle: Throttle,
    pruners: Pruners,
    /// The targets that have a Job under way, or are being given one.
    slots: Mutex<BTreeSet<Key>>,
}

pub async fn run(context: &Arc<Context>) {
    let upkeeper = Upkeeper {
        context: Arc::clone(context),
        throttle: Throttle::default(),
        pruners: Pruners::default(),
        slots: Mutex::default(),
    };
    controller::run(&context.cache.targets, upkeeper).await
}

impl Reconciler for Upkeeper {
    type Object = Target;
    const DOING: &str = "upkeep of";

    async fn reconcile(&self, target: &Target) -> Result<Action> {
        let Ok(target) = &target.0 else {
            return Ok(Action::await_change());
        };
        let (key, due) = (
            key(&target.metadata),
            work::due(&self.context.cache, &self.pruners, target),
        );
        let has_slot = self.slots().contains(&key);
        if !has_slot && due.is_empty() {
            return Ok(Action::requeue(LOOK_WHILE_IDLE));
        } else if has_slot || self.take_slot(&key) {
            let slot = self
                .throttle
                .run(|| attend(&self.context, target, &due))
                .await;
            if !matches!(slot, Ok(Slot::Keep)) {
                self.slots().remove(&key);
            }
            slot?;
        }
        Ok(Action::requeue(LOOK_EVERY))
    }
}

impl Upkeeper {
    /// Returns whether one was free.
    fn take_slot(&self, key: &Key) -> bool {
        let (mut slots, targets) = (self.slots(), &self.context.cache.targets);
        // A target that was deleted or has become unreadable gets no look in which to free its own.
        slots.retain(|key| targets.get(key).is_some_and(|target| target.0.is_ok()));
        let cap = usize::from(self.context.config.max_concurrent).div_ceil(2);
        slots.len() < cap && slots.insert(key.clone())
    }

    fn slots(&self) -> MutexGuard<'_, BTreeSet<Key>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
