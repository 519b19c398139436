//! What goes wrong, and what users and administrators do.

use crate::holders::{Holders, operation_of};
use crate::rules::{Kind, Rules};
use crate::state::{Operation, Said, State, Worker};

pub fn moves(rules: &Rules, holders: &Holders, state: &State) -> Vec<State> {
    let mut deleted = Vec::new();
    let mut others = vec![state.with(|next| next.namespace_is_ending = true)];
    for (number, &(kind, lease)) in rules.operations.iter().enumerate() {
        let operation = state.operations[number];
        let with = |changed| state.with(|next| next.operations[number] = changed);
        deleted.extend(deletions(&operation).into_iter().map(with));
        others.extend(failures(kind, &operation).into_iter().map(with));
        let holder = holders.of(state.leases[lease]);
        if holder.is_some_and(|holder| operation_of(holder) == number) && !operation.is_broken {
            // Breaking is an annotation, and so a write of the lease.
            let annotated = state.with_lease(lease, state.leases[lease]);
            others.push(annotated.with(|next| next.operations[number].is_broken = true));
        }
    }
    // A namespace that ends deletes all that is in it, in any order. That is still the same fault.
    let mut all = Vec::new();
    match state.namespace_is_ending {
        true => all = deleted,
        false => others.extend(deleted),
    }
    if state.faults < rules.faults {
        let changed = others.iter().filter(|next| *next != state);
        all.extend(changed.map(|next| next.with(|next| next.faults += 1)));
    }
    all
}

/// The operation is deleted, or one of its Jobs, or a worker is killed.
fn deletions(operation: &Operation) -> Vec<Operation> {
    let mut all = vec![Operation {
        is_deleted: true,
        result: None,
        outcome: None,
        ..*operation
    }];
    for (at, attempt) in operation.attempts.iter().enumerate() {
        let (mut without_job, mut killed) = (*operation, *operation);
        without_job.attempts[at].job = None;
        killed.attempts[at].worker = Worker::Ended;
        all.extend(attempt.job.map(|_| without_job));
        all.extend((attempt.worker >= Worker::Pending).then_some(killed));
    }
    all
}

/// A worker meets an error, reports and ends, wherever it is.
fn failures(kind: Kind, operation: &Operation) -> Vec<Operation> {
    let mut all = Vec::new();
    for (at, attempt) in operation.attempts.iter().enumerate() {
        let ending = |said| {
            let mut next = *operation;
            next.attempts[at].worker = Worker::Ended;
            next.report(said);
            next
        };
        if (Worker::Started..Worker::Reported).contains(&attempt.worker) {
            all.push(ending(Said::Failed));
        }
        // A backup that cannot resume the server still saves its point.
        if kind == Kind::Backup && attempt.worker == Worker::Disturbed {
            all.push(ending(Said::Succeeded));
        }
    }
    all
}
