//! One state of the world: what the API server holds, and what is going on around it.

use savepoint_cluster::Holder;

use crate::holders::{Held, is_in_second_stage};

/// The place in `attempts` of the second stage, which incurs no debt and so has one attempt.
pub const SECOND_STAGE: usize = 3;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub leases: [Option<Held>; 2],
    /// What the admission policy's cache has: the operation and its worker.
    pub fences: [Option<(u8, Option<u8>)>; 2],
    pub operations: [Operation; 2],
    pub operators: [Operator; 2],
    pub namespace_is_ending: bool,
    /// How many there have been.
    pub faults: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Operation {
    pub is_deleted: bool,
    /// An administrator has named it on its lease.
    pub is_broken: bool,
    /// What its worker has reported.
    pub result: Option<Said>,
    /// What the operator has saved in it. With this it is finished.
    pub outcome: Option<Saved>,
    pub runs: u8,
    /// The server is paused, or its volumes are a mixture.
    pub is_owed: bool,
    pub attempts: [Attempt; 4],
}

/// An outcome, reduced to what the properties tell apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Said {
    Succeeded,
    /// For a cause that the worker named.
    Failed,
    WorkerLost,
    /// It was given up in mid-swap.
    Unfinished,
    /// It was cancelled, its namespace ended, or its lease was broken.
    Stopped,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Saved {
    pub said: Said,
    pub is_resumed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub job: Option<Job>,
    pub was_created: bool,
    /// A stale operator can create a Job again. That one has another UID.
    pub is_recreated: bool,
    pub worker: Worker,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Job {
    Suspended,
    Running,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd)]
pub enum Worker {
    #[default]
    None,
    /// The Job controller's request is on its way, and no list shows the pod yet.
    Requested,
    Pending,
    Started,
    /// It has written its debt, or that it is swapping, into the lease.
    Recorded,
    /// It has paused the server, or begun the swap.
    Disturbed,
    /// It has resumed the server, or completed the swap.
    Repaired,
    /// It has reported, and not yet cleared what it recorded.
    Reported,
    Ended,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operator {
    #[default]
    Idle,
    /// It has read a lease. `is_current` stands for the resourceVersion.
    Read {
        lease: u8,
        held: Option<Held>,
        is_broken: bool,
        is_current: bool,
    },
    /// It will act on the Job of this operation and attempt.
    Acting(OnJob, u8, u8),
    /// It will finish an operation, if that is given, and then compare and swap.
    Writing {
        lease: u8,
        finish: Option<(u8, Saved)>,
        next: Option<Held>,
        is_current: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum OnJob {
    Create,
    Start,
    Delete,
}

impl State {
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut next = *self;
        change(&mut next);
        next
    }

    /// A write makes every operator's copy of the lease stale.
    pub fn with_lease(&self, number: usize, holder: Option<Held>) -> Self {
        self.with(|next| {
            next.leases[number] = holder;
            for operator in &mut next.operators {
                if let Operator::Read {
                    lease, is_current, ..
                }
                | Operator::Writing {
                    lease, is_current, ..
                } = operator
                {
                    *is_current &= usize::from(*lease) != number;
                }
            }
        })
    }
}

impl Operation {
    pub fn is_over(&self) -> bool {
        self.is_deleted || self.outcome.is_some()
    }

    /// Whether one of its workers has got as far as `from`, and has not ended.
    pub fn has_worker(&self, from: Worker) -> bool {
        let mut workers = self.attempts.iter().map(|attempt| attempt.worker);
        workers.any(|worker| (from..Worker::Ended).contains(&worker))
    }

    /// As with the real worker, a success that has been reported stands.
    pub fn report(&mut self, said: Said) {
        if !self.is_deleted && self.result != Some(Said::Succeeded) {
            self.result = Some(said);
        }
    }
}

impl Attempt {
    pub fn job_uid(&self, place: usize) -> String {
        (place * 2 + usize::from(self.is_recreated)).to_string()
    }
}

/// Where the holder's present attempt is in its operation's `attempts`.
pub fn place(holder: &Holder) -> usize {
    holder.attempt as usize + usize::from(is_in_second_stage(holder)) * SECOND_STAGE
}
