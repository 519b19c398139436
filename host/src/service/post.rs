//! A follower's dealings with the rest of the service: turns, edits, restores and shared chores.

use std::sync::Arc;
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_manifest::printable;

use super::crew;
use super::diary::Diary;
use super::order::Kind;
use super::queue::Ticket;
use super::roster::{Desk, Member, Presence};
use super::upkeep::{Commons, Shared};
use crate::precedence::{self, Signal};
use crate::record::Record;
use crate::target::HostTarget;
use crate::tasks::outcome::Outcome;

const POLL: Duration = Duration::from_millis(500);

pub struct Post {
    pub desk: Arc<Desk>,
    pub diary: Diary,
    commons: Arc<Commons>,
    /// The version of the target that the search last gave, or why it gave none.
    found: Result<Arc<HostTarget>, String>,
    /// The record has moved, and the repository has not been consulted since.
    has_moved: bool,
    /// Stands in the queue for a restore that someone is running.
    restore: Option<Ticket>,
}

/// The right to work on the server.
pub struct Turn {
    ticket: Ticket,
    _at_work: Option<Signal>,
}

impl Turn {
    pub fn control(&self) -> Control {
        self.ticket.pulse.control.clone()
    }
}

impl Post {
    pub fn new(diary: Diary, desk: &Arc<Desk>, commons: &Arc<Commons>) -> Self {
        let post = Self {
            desk: Arc::clone(desk),
            found: Ok(Arc::clone(&diary.loaded)),
            diary,
            commons: Arc::clone(commons),
            has_moved: false,
            restore: None,
        };
        post.publish();
        post
    }

    pub fn loaded(&self) -> Arc<HostTarget> {
        Arc::clone(&self.diary.loaded)
    }

    /// For what is done without a turn.
    pub fn control(&self) -> Control {
        self.commons.queue.control.clone()
    }

    pub fn is_wanted(&self) -> bool {
        !self.commons.queue.is_closed() && self.desk.papers().found.is_some()
    }

    pub fn is_sound(&self) -> bool {
        self.found.is_ok()
    }

    /// Whether the record has moved to another folder or repository since this was last asked.
    pub fn has_moved(&mut self) -> bool {
        std::mem::take(&mut self.has_moved)
    }

    /// Returns whether the search has brought a new version of the target.
    pub fn take_edits(&mut self) -> bool {
        let target = (self.desk.papers().found.as_ref()).map(|found| found.target.clone());
        match (target, &self.found) {
            (Some(Ok(new)), Ok(old)) if Arc::ptr_eq(&new, old) => {}
            (Some(Ok(new)), _) => {
                self.found = Ok(Arc::clone(&new));
                self.adopt(new);
                return true;
            }
            (Some(Err(error)), old) => {
                let why = error.with_causes();
                if old.as_ref().err() != Some(&why) {
                    tracing::error!("{}", printable(&why));
                }
                self.found = Err(why);
            }
            (None, _) => {}
        }
        false
    }

    /// Before each piece of work, which may have waited long.
    pub fn load_anew(&mut self) -> Result<Arc<HostTarget>> {
        self.diary.read_again();
        let loaded = Arc::new(HostTarget::load(&self.diary.loaded.settings)?);
        loaded.check_volumes()?;
        self.adopt(Arc::clone(&loaded));
        Ok(loaded)
    }

    pub fn read_record(&mut self) {
        self.diary.read_again();
        self.publish();
    }

    pub fn report(&mut self, outcome: &Outcome, also: impl Fn(&mut Record)) {
        (self.diary).report(outcome, also, &self.commons.queue.control);
        self.publish();
    }

    /// Lets the other threads know how the server stands.
    pub fn publish(&self) {
        let member = Member {
            loaded: self.loaded(),
            repository: self.diary.loaded.repository_key(),
            state_dir: self.diary.logbook.folder().to_owned(),
            standing: self.diary.record.standing.clone(),
            copies: self.diary.record.copies.clone(),
        };
        self.desk.papers().presence = Presence::Present(Arc::new(member));
    }

    /// Tells the queue of a restore, and reports the shared chores that have ended. It is also
    /// called while the follower waits or works.
    pub fn attend(&mut self) {
        if !precedence::is_claimed(self.diary.logbook.folder()) {
            self.restore = None;
        } else if self.restore.is_none() {
            self.restore = Some(self.join(Kind::Restore));
        }
        let outcomes = std::mem::take(&mut self.desk.papers().outcomes);
        (outcomes.iter()).for_each(|outcome| self.report(outcome, |_| {}));
    }

    /// `None` if the server is gone, or the service stops, before its turn has come.
    pub fn turn(&mut self, kind: Kind) -> Option<Turn> {
        let ticket = self.join(kind);
        while self.is_wanted() && !ticket.has_its_turn(POLL) {
            self.attend();
        }
        let owns_the_server = matches!(kind, Kind::Backup | Kind::Recover);
        let at_work = owns_the_server.then(|| precedence::at_work(self.diary.logbook.folder()));
        // A restore that came before that signal has not waited for it.
        self.attend();
        self.is_wanted().then(|| Turn {
            ticket,
            _at_work: at_work,
        })
    }

    pub fn run<T: Send + 'static>(
        &mut self,
        turn: Turn,
        work: impl FnOnce(&Control) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        turn.control().check()?;
        crew::run(&turn.ticket, work, || self.attend())
    }

    pub fn ask_for(&self, chore: Shared) {
        self.commons.begin(chore, &self.desk);
    }

    /// Gives the servers that were found with this one a moment to say what they know.
    pub fn await_the_others(&self) {
        let (began, Commons { queue, roster, .. }) = (Instant::now(), &*self.commons);
        while !roster.is_complete() && began.elapsed() < queue.patience() && self.is_wanted() {
            std::thread::sleep(POLL / 20);
        }
    }

    /// Only such a repository may be created. One that has had points and is missing is not mounted.
    pub fn has_a_repository_without_points(&self) -> bool {
        let mut standings = self.neighbours().map(|other| other.standing.newest());
        self.diary.record.standing.newest().is_none() && standings.all(|time| time.is_none())
    }

    pub fn first_name_in_repository(&self) -> String {
        let names = self.neighbours().map(|one| one.loaded.target.name.clone());
        (names.min()).unwrap_or_else(|| self.diary.loaded.target.name.clone())
    }

    /// The servers of its repository, itself included.
    fn neighbours(&self) -> impl Iterator<Item = Arc<Member>> {
        let sharing = (self.commons.roster).sharing(&self.diary.loaded.repository_key());
        sharing.into_iter().map(|(_, member)| member)
    }

    fn adopt(&mut self, loaded: Arc<HostTarget>) {
        self.has_moved |= self.diary.follow(loaded);
        self.publish();
    }

    fn join(&self, kind: Kind) -> Ticket {
        let loaded = &self.diary.loaded;
        (self.commons.queue).join(kind, Some(&loaded.target.name), &loaded.repository_key())
    }
}
