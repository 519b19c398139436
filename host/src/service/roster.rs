//! What the threads of the service know of each other's servers. Nothing here waits for a disk.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use savepoint_engine::points::Standing;
use savepoint_manifest::CopyRecord;

use crate::search::Found;
use crate::target::HostTarget;
use crate::tasks::outcome::Outcome;

/// One server's mailbox, where its follower and the other threads leave things for each other.
pub struct Desk {
    papers: Mutex<Papers>,
    changed: Condvar,
}

/// What lies on a [`Desk`].
pub struct Papers {
    /// As it was last found, and `None` once it is gone.
    pub found: Option<Found>,
    pub presence: Presence,
    /// Of shared chores, and not yet in its record.
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone)]
pub enum Presence {
    /// Its follower has not read its record yet.
    Unknown,
    /// Its target cannot be used.
    Absent,
    Present(Arc<Member>),
}

/// A server that is being followed.
pub struct Member {
    pub loaded: Arc<HostTarget>,
    /// Equal for the servers that share one.
    pub repository: String,
    pub state_dir: PathBuf,
    pub standing: Standing,
    pub copies: Vec<CopyRecord>,
}

#[derive(Default)]
pub struct Roster {
    desks: Mutex<Vec<Arc<Desk>>>,
    has_looked: AtomicBool,
}

impl Desk {
    pub fn new(found: Found) -> Arc<Self> {
        let papers = Mutex::new(Papers {
            found: Some(found),
            presence: Presence::Unknown,
            outcomes: Vec::new(),
        });
        let changed = Condvar::new();
        Arc::new(Self { papers, changed })
    }

    pub fn papers(&self) -> MutexGuard<'_, Papers> {
        self.papers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn member(&self) -> Option<Arc<Member>> {
        match &self.papers().presence {
            Presence::Present(member) => Some(Arc::clone(member)),
            Presence::Unknown | Presence::Absent => None,
        }
    }

    /// Also wakes its follower.
    pub fn leave(&self, change: impl FnOnce(&mut Papers)) {
        change(&mut self.papers());
        self.changed.notify_all();
    }

    /// For its follower. It ends early if something is left here.
    pub fn rest(&self, time: Duration) {
        drop(self.changed.wait_timeout(self.papers(), time));
    }
}

impl Roster {
    pub fn replace(&self, desks: Vec<Arc<Desk>>) {
        *self.desks() = desks;
        self.has_looked.store(true, Ordering::Release);
    }

    /// Whether every follower has said what it knows.
    pub fn is_complete(&self) -> bool {
        let is_unknown = |desk: &Arc<Desk>| matches!(desk.papers().presence, Presence::Unknown);
        !self.desks().iter().any(is_unknown)
    }

    pub fn sharing(&self, repository: &str) -> Vec<(Arc<Desk>, Arc<Member>)> {
        let desks = self.desks();
        let members = desks.iter().filter_map(|desk| Some((desk, desk.member()?)));
        let members = members.filter(|(_, member)| member.repository == repository);
        Vec::from_iter(members.map(|(desk, member)| (Arc::clone(desk), member)))
    }

    /// `None` until the first search has ended.
    pub fn found(&self) -> Option<Vec<Found>> {
        let found = |desk: &Arc<Desk>| desk.papers().found.clone();
        let has_looked = self.has_looked.load(Ordering::Acquire);
        has_looked.then(|| self.desks().iter().filter_map(found).collect())
    }

    fn desks(&self) -> MutexGuard<'_, Vec<Arc<Desk>>> {
        self.desks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Member {
    pub fn last_good(&self) -> Option<&str> {
        Some(&self.standing.last_point.as_ref()?.id)
    }
}
