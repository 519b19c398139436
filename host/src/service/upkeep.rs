//! Prunes and verifies a repository once for all its servers, and tells each of them the outcome.
//! A server's drills and copies run here too, so that its backups need not wait for them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::upkeep::{self, PRUNED};
use savepoint_manifest::{Chore, Verification};
use savepoint_repository::{Access, Repository};

use super::order::Kind;
use super::queue::{Queue, Ticket};
use super::roster::{Desk, Member, Roster};
use super::{copies, crew};
use crate::credentials::LOCK_WAIT;
use crate::target::HostTarget;
use crate::tasks::drill::on_schedule;
use crate::tasks::outcome::Outcome;

const POLL: Duration = Duration::from_millis(200);
/// Between two tries to prune a repository that another program has locked.
const RETRY: Duration = Duration::from_secs(30);
/// A prune waits out a first upload. Only work that hangs takes this long, and then someone is told.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// What all the threads of the service hold.
pub struct Commons {
    pub queue: Arc<Queue>,
    pub roster: Roster,
    /// The chores that are under way, each with the key of its repository.
    begun: Mutex<Vec<(String, Shared)>>,
}

/// A chore that runs on a thread of its own, and reports to the desks of the servers it concerns.
#[derive(Clone, PartialEq)]
pub enum Shared {
    Prune,
    /// Shared by the servers that ask for the same schedule and sample.
    Verify(Verification),
    /// One server's, which must not hold up its thread.
    Copies {
        server: String,
        may_create: bool,
    },
    /// Of the server with this name. It runs here so that the server's backups need not wait.
    Drill(String),
}

impl Commons {
    pub fn new(queue: Arc<Queue>) -> Arc<Self> {
        Arc::new(Self {
            queue,
            roster: Roster::default(),
            begun: Mutex::default(),
        })
    }

    /// Does the chore in the background, unless that is under way, or `asker` has yet to read that
    /// it is done.
    pub fn begin(self: &Arc<Self>, chore: Shared, asker: &Arc<Desk>) {
        let (mut begun, Some(member)) = (self.begun(), asker.member()) else {
            return;
        };
        let chore = (member.repository.clone(), chore);
        if begun.contains(&chore) || !asker.papers().outcomes.is_empty() {
            return;
        }
        let (commons, its_chore, desk) = (Arc::clone(self), chore.clone(), Arc::clone(asker));
        let perform = move || {
            match &its_chore.1 {
                Shared::Prune => commons.prune(&member),
                Shared::Verify(verification) => commons.verify(&member, verification),
                Shared::Copies { may_create, .. } => commons.copy(&desk, &member, *may_create),
                Shared::Drill(_) => commons.drill(&desk, &member),
            }
            commons.begun().retain(|other| *other != its_chore);
        };
        match std::thread::Builder::new().spawn(perform) {
            Ok(_) => begun.push(chore),
            Err(error) => tracing::warn!("cannot start a thread: {error}"),
        }
    }

    pub fn has_chores(&self) -> bool {
        !self.begun().is_empty()
    }

    fn prune(&self, member: &Member) {
        let pruned = self.keep_trying_to_prune(member);
        if self.queue.is_closed() {
            return;
        }
        // It stands for every prune that came due while it waited.
        let done = upkeep::done(Timestamp::now(), pruned.as_ref().map(|()| PRUNED));
        for (desk, _) in self.roster.sharing(&member.repository) {
            let outcome = Outcome::of_chore(Chore::Prune, done.clone());
            desk.leave(|papers| papers.outcomes.push(outcome));
        }
    }

    /// While another program has the repository locked, it gives up its turn, so that backups go on.
    fn keep_trying_to_prune(&self, member: &Member) -> Result<()> {
        let limit = member.loaded.settings.lock_wait.unwrap_or(LOCK_WAIT);
        let mut first_refused = None;
        loop {
            let ticket = self.turn(Kind::Prune, member, LONGEST_WAIT)?;
            let targets = self.targets_beside(member);
            let prune = move |control: &_| {
                let mut access = first_that_opens(&targets, control)?;
                access.lock_wait = Duration::ZERO;
                upkeep::prune(&access, false, control).map(drop)
            };
            let pruned = crew::run(&ticket, prune, || {});
            let has_given_way = ticket.pulse.control.is_cancelled();
            drop(ticket);
            match pruned {
                Err(_) if has_given_way => {}
                Err(error)
                    if error.code == Code::Busy
                        && first_refused.get_or_insert_with(Instant::now).elapsed() < limit =>
                {
                    let since = Instant::now();
                    while since.elapsed() < RETRY.min(limit) && !self.queue.is_closed() {
                        std::thread::sleep(POLL);
                    }
                }
                ended => return ended,
            }
        }
    }

    fn verify(&self, member: &Member, verification: &Verification) {
        let Ok(ticket) = self.turn(Kind::Verify, member, Duration::MAX) else {
            return;
        };
        let (began, mut servers) = (Timestamp::now(), self.roster.sharing(&member.repository));
        servers.retain(|(_, other)| {
            other.loaded.target.verification.as_ref() == Some(verification)
                && other.standing.newest().is_some()
        });
        let members = Vec::from_iter(servers.iter().map(|(_, member)| Arc::clone(member)));
        let (targets, sample) = (self.targets_beside(member), verification.sample);
        let verify = move |control: &_| {
            let each = members.iter();
            let each = each.map(|one| (one.loaded.target.name.as_str(), one.last_good()));
            let (access, sample) = (first_that_opens(&targets, control)?, sample.unwrap_or(100));
            upkeep::verify_each(&access, &Vec::from_iter(each), sample, control)
        };
        let mut findings = crew::run(&ticket, verify, || {}).map(Vec::into_iter);
        if self.queue.is_closed() {
            return;
        }
        for (desk, before) in servers {
            let said = match findings.as_mut().map(Iterator::next) {
                Ok(Some(mut found)) => {
                    // With a newer good point, retention may rightly have forgotten that one.
                    let is_same = |now: Arc<Member>| now.last_good() == before.last_good();
                    found.lost = found.lost.filter(|_| desk.member().is_some_and(is_same));
                    found.outcome()
                }
                Ok(None) => continue,
                Err(error) => Err(error.clone()),
            };
            let outcome = Outcome::of_chore(Chore::Verify, upkeep::done(began, said.as_deref()));
            desk.leave(|papers| papers.outcomes.push(outcome));
        }
    }

    fn copy(&self, desk: &Desk, member: &Member, may_create: bool) {
        let turn = self.turn(Kind::Copy, member, Duration::MAX);
        // The target may have been edited during the wait.
        let (Ok(ticket), Some(member)) = (turn, desk.member()) else {
            return;
        };
        if copies::due(&member).next().is_some() {
            let outcome = copies::tend_due(&member, &ticket, may_create);
            if !self.queue.is_closed() {
                desk.leave(|papers| papers.outcomes.push(outcome));
            }
        }
    }

    fn drill(&self, desk: &Desk, member: &Member) {
        let Ok(ticket) = self.turn(Kind::Verify, member, Duration::MAX) else {
            return;
        };
        let loaded = Arc::clone(&member.loaded);
        let drill = move |control: &_| Ok(on_schedule(&loaded, control));
        let done = crew::run(&ticket, drill, || {});
        if self.queue.is_closed() {
            return;
        }
        let done = done.unwrap_or_else(|error| upkeep::done(Timestamp::now(), Err(&error)));
        desk.leave(|papers| papers.outcomes.push(Outcome::of_chore(Chore::Drill, done)));
    }

    /// The targets that share `member`'s repository, with its own first.
    fn targets_beside(&self, member: &Member) -> Vec<Arc<HostTarget>> {
        let others = self.roster.sharing(&member.repository).into_iter();
        let others = others.map(|(_, other)| Arc::clone(&other.loaded));
        Vec::from_iter([Arc::clone(&member.loaded)].into_iter().chain(others))
    }

    fn turn(&self, kind: Kind, member: &Member, limit: Duration) -> Result<Ticket> {
        let (began, ticket) = (
            Instant::now(),
            self.queue.join(kind, None, &member.repository),
        );
        while !ticket.has_its_turn(POLL) {
            ticket.pulse.control.check()?;
            if began.elapsed() > limit {
                let servers = self.queue.servers_in(&member.repository).join(", ");
                let message = format!(
                    "other work has kept the repository in use for a day; see what hangs, among: {servers}"
                );
                return Err(Error::new(Code::Busy, message));
            }
        }
        Ok(ticket)
    }

    fn begun(&self) -> MutexGuard<'_, Vec<(String, Shared)>> {
        self.begun.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One target's wrong password fails its own backups, and must not fail what the others share.
fn first_that_opens(targets: &[Arc<HostTarget>], control: &Control) -> Result<Access> {
    let open = |loaded: &HostTarget| -> Result<Access> {
        let access = loaded.access(false)?;
        Repository::open(&control.govern(&access))?;
        Ok(access)
    };
    let mut refusal = Error::failed("no server names the repository");
    for loaded in targets {
        match open(loaded) {
            Err(error) if matches!(error.code, Code::WrongPassword | Code::Usage) => {
                refusal = error
            }
            opened => return opened,
        }
    }
    Err(refusal)
}
