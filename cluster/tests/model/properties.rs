//! What must always hold, what must sometimes happen, and what must stay within reach.

use savepoint_cluster::{Holder, LeaseState};

use crate::holders::{Holders, is_in_second_stage, operation_of};
use crate::rules::{Kind, Rules};
use crate::state::{Operation, Said, State, Worker};
use crate::world::Actor;

/// The promises that `state` breaks for operation `number`.
pub fn always(
    rules: &Rules,
    holders: &Holders,
    state: &State,
    number: usize,
) -> impl Iterator<Item = &'static str> + use<> {
    let operation = &state.operations[number];
    let is_released = !is_fenced(holders, state, number);
    let may_be_given_up = operation.is_broken || state.namespace_is_ending;
    let is_mixture = rules.operations[number].0 == Kind::Restore && operation.is_owed;
    let said = operation.outcome.map(|saved| saved.said);
    let is_resumed = operation.outcome.map(|saved| saved.is_resumed);
    let has_succeeded = operation.result == Some(Said::Succeeded);
    // The worker of a broken lease may report after the outcome has been saved.
    let was_heard = !operation.is_broken && said.is_some_and(|said| said != Said::Unfinished);
    those_that_are_so([
        (
            "two holders",
            !is_released && is_fenced(holders, state, 1 - number),
        ),
        ("ran twice", operation.runs > 1),
        // Only an administrator can vouch for a worker. The end of the namespace does not.
        (
            "released with a live worker",
            is_released && operation.has_worker(Worker::Started) && !operation.is_broken,
        ),
        (
            "released with an unpaid debt",
            is_released && operation.is_owed && !may_be_given_up,
        ),
        (
            "called resumed while it is owed",
            is_resumed == Some(true) && operation.is_owed,
        ),
        (
            "given up without cause",
            is_resumed == Some(false) && !may_be_given_up,
        ),
        (
            "a mixture is not called unfinished",
            is_mixture && said.is_some_and(|said| said != Said::Unfinished),
        ),
        (
            "a success that no worker reported",
            said == Some(Said::Succeeded) && !has_succeeded,
        ),
        (
            "a reported success is lost",
            was_heard && has_succeeded && said != Some(Said::Succeeded),
        ),
        (
            "a reported cause is lost",
            was_heard && operation.result == Some(Said::Failed) && said == Some(Said::WorkerLost),
        ),
    ])
}

/// The promises that are broken if a lease goes from `old` to `new` in `state`.
pub fn always_on_write(
    state: &State,
    old: &Holder,
    new: &Holder,
) -> impl Iterator<Item = &'static str> + use<> {
    let operation = &state.operations[operation_of(new)];
    let begins_work =
        old.phase != new.phase && matches!(new.phase, LeaseState::Working | LeaseState::Recovering);
    those_that_are_so([
        (
            "new work on a broken lease",
            begins_work && operation.is_broken,
        ),
        (
            "a second stage after the first has failed",
            begins_work && is_in_second_stage(new) && operation.result.is_some(),
        ),
    ])
}

/// What a search must come across for the promises above to mean anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sometimes {
    Recovers,
    SecondStage,
    Succeeds,
    SucceedsAfterRecovery,
    /// The work was done before a break or the namespace's end could stop it.
    SucceedsThoughStopped,
    FailsWithItsOwnCause,
    BrokenWithLiveWorker,
    BrokenWhileOwed,
    NamespaceEndsWhileOwed,
    LeftInMidSwap,
}

pub fn sometimes(
    holders: &Holders,
    state: &State,
    number: usize,
) -> impl Iterator<Item = Sometimes> {
    let operation = &state.operations[number];
    let mut held = state.leases.iter().flat_map(|lease| holders.of(*lease));
    let holder = held.find(|holder| operation_of(holder) == number);
    let says = |said| operation.outcome.is_some_and(|saved| saved.said == said);
    let was_stopped = holder
        .and_then(|holder| holder.abort.as_ref())
        .is_some_and(|why| why.reason == "Stopped");
    let is_left_owed = holder.is_none() && operation.is_owed;
    let has_recovered = operation.attempts[1].worker == Worker::Ended;
    let is_left_running = holder.is_none() && operation.has_worker(Worker::Started);
    use Sometimes::*;
    those_that_are_so([
        (
            Recovers,
            holder.is_some_and(|holder| holder.phase == LeaseState::Recovering),
        ),
        (SecondStage, holder.is_some_and(is_in_second_stage)),
        (Succeeds, says(Said::Succeeded)),
        (
            SucceedsAfterRecovery,
            says(Said::Succeeded) && has_recovered,
        ),
        (SucceedsThoughStopped, says(Said::Succeeded) && was_stopped),
        (FailsWithItsOwnCause, says(Said::Failed)),
        (BrokenWithLiveWorker, is_left_running),
        (BrokenWhileOwed, is_left_owed && operation.is_broken),
        (NamespaceEndsWhileOwed, is_left_owed && !operation.is_broken),
        (LeftInMidSwap, says(Said::Unfinished)),
    ])
}

/// From every state, one in which `holds` must be within reach.
pub struct Goal {
    pub or_else: &'static str,
    /// The last kind of actor whose moves may be counted on.
    pub helped_by: Actor,
    pub holds: fn(&Rules, &Holders, &State) -> bool,
}

pub const GOALS: [Goal; 2] = [
    // No fault may be needed: an administrator could break any lease that is stuck.
    Goal {
        or_else: "release is unreachable",
        helped_by: Actor::Worker,
        holds: |rules, _, state| {
            let operations = &state.operations[..rules.operations.len()];
            state.leases == [None; 2] && operations.iter().all(Operation::is_over)
        },
    },
    // A lease is broken when its worker's node is lost, so that worker may never move again.
    Goal {
        or_else: "a broken lease waits for a worker",
        helped_by: Actor::ControlPlane,
        holds: |_, holders, state| {
            let mut held = state.leases.iter().flat_map(|lease| holders.of(*lease));
            held.all(|holder| !state.operations[operation_of(holder)].is_broken)
        },
    },
];

fn is_fenced(holders: &Holders, state: &State, number: usize) -> bool {
    let mut held = state.leases.iter().flat_map(|lease| holders.of(*lease));
    held.any(|holder| holder.is_fenced() && operation_of(holder) == number)
}

fn those_that_are_so<T, const N: usize>(all: [(T, bool); N]) -> impl Iterator<Item = T> {
    all.into_iter()
        .filter_map(|(what, is_so)| is_so.then_some(what))
}
