//! A Job's controller and its worker, which uses the lease as the real one does.

use savepoint_cluster::{Debt, DebtKind, Holder, SecondStage};

use crate::holders::{Holders, operation_of};
use crate::rules::{Kind, Rules};
use crate::state::{Job, SECOND_STAGE, Said, State, Worker, place};

/// The next thing that the worker at `at` in the attempts of operation `number` does.
pub fn advance(
    rules: &Rules,
    holders: &mut Holders,
    state: &State,
    number: usize,
    at: usize,
) -> Option<State> {
    let (kind, lease) = rules.operations[number];
    let attempt = state.operations[number].attempts[at];
    let then = |worker| state.with(|next| next.operations[number].attempts[at].worker = worker);
    let owing =
        |worker, is_owed| then(worker).with(|next| next.operations[number].is_owed = is_owed);
    let succeeding =
        |worker| then(worker).with(|next| next.operations[number].report(Said::Succeeded));
    let holder = holders.of(state.leases[lease]);
    let holder = holder.filter(|holder| operation_of(holder) == number);
    // A worker that has started keeps its UID, even if its Job is deleted and made again.
    let ours = holder.filter(|holder| place(holder) == at && holder.worker.is_some());
    let (worker, written) = match attempt.worker {
        Worker::None => {
            let may_start = attempt.job == Some(Job::Running) && !state.namespace_is_ending;
            return may_start.then(|| then(Worker::Requested));
        }
        Worker::Requested => return Some(then(Worker::Pending)),
        Worker::Pending => {
            let started = holder.and_then(|holder| holder.started_by(&attempt.job_uid(at)));
            (Worker::Started, started)
        }
        Worker::Started if kind == Kind::CopyOfClones && at == SECOND_STAGE => {
            return Some(succeeding(Worker::Ended));
        }
        Worker::Started if at > 0 => return Some(owing(Worker::Repaired, false)),
        Worker::Started => (
            Worker::Recorded,
            ours.and_then(|holder| record(kind, holder)),
        ),
        Worker::Recorded => return Some(owing(Worker::Disturbed, true)),
        Worker::Disturbed => return Some(owing(Worker::Repaired, false)),
        // A completed swap is a success, whoever began it. A later worker of a backup only resumes
        // the server, and a first stage leaves the result to the second.
        Worker::Repaired if kind == Kind::Restore || (kind == Kind::Backup && at == 0) => {
            return Some(succeeding(Worker::Reported));
        }
        Worker::Repaired | Worker::Reported => {
            let cleared = ours.map(|holder| Holder {
                debt: None,
                swapping: false,
                ..holder.clone()
            });
            (Worker::Ended, cleared)
        }
        Worker::Ended => return None,
    };
    let Some(written) = written else {
        return Some(then(Worker::Ended));
    };
    let mut next = then(worker).with_lease(lease, Some(holders.intern(written)));
    next.operations[number].runs += u8::from(worker == Worker::Started && at == 0);
    Some(next)
}

/// The lease with what the worker is about to do to the server, if it may still do that.
fn record(kind: Kind, holder: &Holder) -> Option<Holder> {
    holder
        .lets_work(&holder.worker.as_ref()?.job_uid)
        .then(|| Holder {
            debt: (kind != Kind::Restore).then(|| Debt {
                kind: DebtKind::Unquiesce,
                pod_uid: String::new(),
                container_id: String::new(),
            }),
            swapping: kind == Kind::Restore,
            second_stage: (kind == Kind::CopyOfClones).then(|| SecondStage {
                manifest: String::new(),
                has_begun: false,
            }),
            ..holder.clone()
        })
}
