//! An operator, around the real `lifecycle::next`.
//!
//! It may wait for any time between reading, deciding, acting and writing, which gives stale reads.
//! It may forget all at any point, which gives crashes and lost replies.

use savepoint_cluster::lifecycle::{Fence, Move, Seen, SeenJob, UNFINISHED, WORKER_LOST};
use savepoint_cluster::{Holder, Outcome, Phase};

use crate::holders::{Holders, claim, operation_of};
use crate::rules::Rules;
use crate::state::{Job, OnJob, Operator, Said, Saved, State, Worker, place};

const REASONS: [(Said, &str); 5] = [
    (Said::Succeeded, "Succeeded"),
    (Said::Failed, "Failed"),
    (Said::WorkerLost, WORKER_LOST),
    (Said::Unfinished, UNFINISHED),
    (Said::Stopped, "Stopped"),
];

pub fn moves(rules: &Rules, holders: &mut Holders, state: &State, index: usize) -> Vec<State> {
    let then = |operator| state.with(|next| next.operators[index] = operator);
    let idle = then(Operator::Idle);
    let mut all = vec![idle];
    match state.operators[index] {
        Operator::Idle => all.extend(rules.operations.iter().map(|&(_, lease)| {
            let holder = holders.of(state.leases[lease]);
            then(Operator::Read {
                lease: lease as u8,
                held: state.leases[lease],
                is_broken: holder
                    .is_some_and(|holder| state.operations[operation_of(holder)].is_broken),
                is_current: true,
            })
        })),
        Operator::Read {
            lease,
            held: None,
            is_current,
            ..
        } => {
            for (number, (_, wanted)) in rules.operations.iter().enumerate() {
                if *wanted == usize::from(lease) && !state.operations[number].is_over() {
                    let next = Some(holders.intern(claim(number)));
                    all.push(then(Operator::Writing {
                        lease,
                        finish: None,
                        next,
                        is_current,
                    }));
                }
            }
        }
        Operator::Read {
            lease,
            held: Some(held),
            is_broken,
            is_current,
        } => {
            let holder = holders.get(held).clone();
            let next = (rules.next)(&holder, &observe(state, lease.into(), &holder, is_broken));
            all.push(then(set_about(next, holders, &holder, lease, is_current)));
        }
        Operator::Acting(what, operation, place) => all.push(idle.with(|next| {
            let attempt = &mut next.operations[usize::from(operation)].attempts[usize::from(place)];
            match (what, attempt.job) {
                // Nothing can be created in a namespace that is being deleted.
                (OnJob::Create, None) if !state.namespace_is_ending => {
                    attempt.job = Some(Job::Suspended);
                    (attempt.is_recreated, attempt.was_created) = (attempt.was_created, true);
                }
                (OnJob::Start, Some(_)) => attempt.job = Some(Job::Running),
                (OnJob::Delete, _) => attempt.job = None,
                _ => {}
            }
        })),
        Operator::Writing {
            lease,
            finish: Some((operation, saved)),
            next,
            is_current,
        } => {
            let writing = then(Operator::Writing {
                lease,
                finish: None,
                next,
                is_current,
            });
            all.push(writing.with(|next| {
                let operation = &mut next.operations[usize::from(operation)];
                if !operation.is_over() {
                    operation.outcome = Some(saved);
                }
            }));
        }
        Operator::Writing {
            lease,
            next,
            is_current,
            ..
        } => all.extend(is_current.then(|| idle.with_lease(lease.into(), next))),
    }
    all
}

/// `holder` and `is_broken` are from when the lease was read. The rest is read now.
fn observe(state: &State, lease: usize, holder: &Holder, is_broken: bool) -> Seen {
    let number = operation_of(holder);
    let operation = state.operations[number];
    let attempt = operation.attempts[place(holder)];
    let fence = state.fences[lease].filter(|(fenced, _)| usize::from(*fenced) == number);
    let must_stop = is_broken || state.namespace_is_ending || operation.is_over();
    Seen {
        has_rival: state.leases[1 - lease].is_some(),
        fence: fence.map_or(Fence::Down, |(_, worker)| Fence::Up {
            worker: worker.map(|uid| uid.to_string()),
        }),
        job: attempt.job.map(|job| SeenJob {
            uid: attempt.job_uid(place(holder)),
            is_suspended: job == Job::Suspended,
            ending: (attempt.worker == Worker::Ended).then(String::new),
        }),
        has_live_worker: operation.has_worker(Worker::Pending),
        abort: must_stop.then(|| outcome(Said::Stopped)),
        result: operation.result.map(outcome),
        namespace_is_ending: state.namespace_is_ending,
        is_broken,
        // The model has no clock, and its server's pod never changes.
        retry_is_due: true,
        start_failure: None,
        is_as_prepared: true,
        debtor_is_gone: false,
    }
}

/// What the operator is about to do, having decided on `next`.
fn set_about(
    next: Move,
    holders: &mut Holders,
    holder: &Holder,
    lease: u8,
    is_current: bool,
) -> Operator {
    let number = operation_of(holder) as u8;
    let act = |what| Operator::Acting(what, number, place(holder) as u8);
    let mut write = |finish: Option<(u8, Saved)>, next: Option<Holder>| {
        if !is_current && finish.is_none() {
            return Operator::Idle;
        }
        // Messages steer nothing, so they are dropped and make no states.
        let next = next.map(|next| {
            let abort = next.abort.as_ref().map(|why| outcome(said(why)));
            holders.intern(Holder { abort, ..next })
        });
        Operator::Writing {
            lease,
            finish,
            next,
            is_current,
        }
    };
    match next {
        Move::Wait(_) => Operator::Idle,
        Move::Write(next) | Move::Secure(next) => write(None, Some(next)),
        Move::Conclude {
            outcome,
            is_resumed,
            then,
        } => {
            let said = said(&outcome);
            write(Some((number, Saved { said, is_resumed })), Some(then))
        }
        Move::GiveBack | Move::Free => write(None, None),
        Move::CreateJob => act(OnJob::Create),
        Move::StartJob => act(OnJob::Start),
        Move::DeleteJob => act(OnJob::Delete),
    }
}

fn outcome(said: Said) -> Outcome {
    let (_, reason) = REASONS.iter().find(|(known, _)| *known == said).unwrap();
    match said {
        Said::Succeeded => Outcome::new(Phase::Succeeded, reason, ""),
        _ => Outcome::failed(reason, ""),
    }
}

fn said(outcome: &Outcome) -> Said {
    let known = REASONS.iter().find(|(_, reason)| *reason == outcome.reason);
    known.unwrap().0
}
