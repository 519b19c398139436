//! Follows one server's schedule.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use jiff::{SignedDuration, Timestamp};
use savepoint_engine::attendance::Look;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points::{self, History};
use savepoint_engine::{access, upkeep};
use savepoint_manifest::{Calendar, Chore, Ruling};
use savepoint_monitor::Work;

use super::diary::Diary;
use super::order::Kind;
use super::post::{Post, Turn};
use super::recovery::Recovery;
use super::upkeep::Shared;
use super::{copies, players};
use crate::server;
use crate::target::HostTarget;
use crate::tasks::outcome::Outcome;
use crate::tasks::{backup, recover};

const TICK: Duration = Duration::from_secs(2);
/// While nothing changes, this is how often it asks whether a chore is due.
const REPLAN: SignedDuration = SignedDuration::from_secs(10);
/// After a longer wait for its turn, a backup counts the players again.
const COUNT_LASTS: Duration = Duration::from_secs(5);

pub struct Follower {
    post: Post,
    may_create: bool,
    recovery: Recovery,
    /// The record's modification time at the last planning, and when to plan again at the latest.
    plan: Option<(Option<SystemTime>, Timestamp)>,
}

impl Follower {
    pub fn new(post: Post, may_create: bool) -> Self {
        Self {
            post,
            may_create,
            recovery: Recovery::Untried,
            plan: None,
        }
    }

    /// Fails only for a mistake in the set-up. Storage or a server that is down may come back.
    pub fn start(&mut self) -> Result<()> {
        self.recover();
        self.post.await_the_others();
        match self.consult_repository() {
            Err(error) if matches!(error.code, Code::WrongPassword | Code::Usage) => {
                return Err(error);
            }
            Err(error) => self.report_failure(Work::Start, &error),
            Ok(()) => {}
        }
        self.post.diary.write(|_| {})
    }

    pub fn report_failure(&mut self, work: Work, error: &Error) {
        if error.code != Code::Interrupted {
            self.post.report(&Outcome::failed(work, error), |_| {});
        }
    }

    /// Returns when the server is gone or the service stops.
    pub fn follow(mut self) -> Diary {
        self.post.diary.note(|_| {});
        while self.post.is_wanted() {
            self.tick();
            let until = self
                .plan
                .map(|(_, time)| time.duration_since(Timestamp::now()));
            let until = until.and_then(|until| Duration::try_from(until).ok());
            self.post
                .desk
                .rest(until.unwrap_or_default().clamp(TICK / 40, TICK));
        }
        self.post.attend();
        self.post.diary
    }

    /// The chores get their turn even if the next backup is due already.
    fn tick(&mut self) {
        self.post.attend();
        if self.post.take_edits() {
            self.plan = None;
        }
        if self.post.has_moved()
            && let Err(error) = self.consult_repository()
        {
            self.report_failure(Work::Start, &error);
        }
        if self.recovery.is_due() {
            self.recover();
        }
        let (written, now) = (self.post.diary.logbook.written_at(), Timestamp::now());
        // The second bound is for a clock that was set back.
        let holds = |until: Timestamp| now < until && until.duration_since(now) <= REPLAN;
        if (self.plan).is_some_and(|(then, until)| then == written && holds(until)) {
            return;
        }
        // A restore by hand may have been killed, and the server is down until it is finished.
        let state_dir = server::state_dir(&self.post.loaded().target);
        if self.recovery == Recovery::Done && state_dir.is_ok_and(|dir| server::is_abandoned(&dir))
        {
            self.recovery = Recovery::Untried;
            self.recover();
        }
        self.post.read_record();
        match self.next_start() {
            next if has_come(next) => self.begin_run(),
            // The schedule is suspended. A wait for the players that was kept would have run out by
            // the time it resumes, and the server would be stopped with them on.
            None if self.post.diary.record.players.wait_until.is_some() => {
                (self.post.diary).note(|record| record.players.wait_until = None)
            }
            _ => {}
        }
        self.ask_for_copies();
        let due = self.due_chores();
        if due.contains(&Chore::Forget) {
            self.forget();
        }
        // That may have taken long enough for a shared chore to be done meanwhile.
        if due.iter().any(|chore| *chore != Chore::Forget) {
            self.ask_for_shared_chores();
        }
        let soon = now.checked_add(REPLAN).unwrap_or(now);
        self.plan = Some((
            written,
            self.next_start().map_or(soon, |next| next.min(soon)),
        ));
    }

    fn recover(&mut self) {
        let Some(turn) = self.post.turn(Kind::Recover) else {
            return;
        };
        // With a broken target, the last sound one still says what to resume.
        let loaded = (self.post.load_anew()).unwrap_or_else(|_| self.post.loaded());
        let recovered = (self.post).run(turn, move |control| recover::recover(&loaded, control));
        match (&recovered, self.recovery) {
            (Err(error), Recovery::Untried) => self.report_failure(Work::Recover, error),
            (Ok(_), Recovery::Failed { .. }) => {
                let outcome = Outcome::succeeded(Work::Recover, "nothing is left to do");
                self.post.report(&outcome, |_| {});
            }
            _ => {}
        }
        self.recovery = self.recovery.after(recovered.is_ok());
    }

    /// The repository, not the record, says which points there are.
    fn consult_repository(&mut self) -> Result<()> {
        let (loaded, may_create) = (self.post.loaded(), self.may_create());
        let access = loaded.access(may_create)?;
        let Some(turn) = self.post.turn(Kind::Consult) else {
            return Ok(());
        };
        let before = self.post.diary.record.standing.newest();
        let (standing, latest) = self.post.run(turn, move |control| {
            let (session, owner) = (access::open(&access, may_create, control)?, loaded.owner());
            let standing = History::recent(&session, &owner)?.standing();
            // It fails if the points are gone, or if the newest cannot be told.
            let latest = (before.or(standing.newest()))
                .map(|_| points::find(&session, "latest", Some(&owner)).map(drop));
            Ok((standing, latest))
        })?;
        standing.warn();
        self.post.diary.note(|record| record.standing = standing);
        self.post.publish();
        latest.unwrap_or(Ok(()))
    }

    fn may_create(&self) -> bool {
        self.may_create && self.post.has_a_repository_without_points()
    }

    fn next_run(&self) -> Option<Timestamp> {
        let diary = &self.post.diary;
        diary
            .record
            .next_run(&diary.loaded.target, Timestamp::now())
    }

    fn next_start(&self) -> Option<Timestamp> {
        let Diary { record, loaded, .. } = &self.post.diary;
        record.next_start(&loaded.target, Timestamp::now())
    }

    fn begin_run(&mut self) {
        let is_regular = has_come(self.next_run());
        let goes_ahead = |look: Option<Look>| look.is_none_or(|look| look.ruling == Ruling::BackUp);
        let mut look = players::look(&mut self.post, is_regular);
        if !goes_ahead(look) {
            return;
        }
        let (looked, turn) = (Instant::now(), self.post.turn(Kind::Backup));
        let Some(turn) = turn else {
            return;
        };
        let loaded = self.post.load_anew();
        // Someone may have joined the empty server since, and is then waited for.
        if looked.elapsed() > COUNT_LASTS && self.post.diary.record.players.wait_until.is_some() {
            look = players::look(&mut self.post, is_regular);
        }
        // The schedule may have been edited or suspended meanwhile.
        let next = self.next_run();
        if goes_ahead(look) && (has_come(next) || (!is_regular && next.is_some())) {
            self.back_up(turn, loaded, look);
        }
    }

    fn back_up(&mut self, turn: Turn, loaded: Result<Arc<HostTarget>>, look: Option<Look>) {
        let began = Timestamp::now();
        let request = backup::Request {
            may_create: self.may_create(),
            ..backup::Request::default()
        };
        let control = turn.control();
        let taken = (self.post).run(turn, move |control| {
            backup::take(&*loaded?, &request, control)
        });
        let is_cut_short = control.is_cancelled() && taken.is_err();
        if is_cut_short
            && self.post.is_wanted()
            && taken
                .as_ref()
                .is_err_and(|error| error.code == Code::Interrupted)
        {
            return tracing::info!("the backup has made way for a restore, and is still due");
        }
        self.post.report(&Outcome::of_backup(&taken), |record| {
            // One that was interrupted stays due.
            if !is_cut_short {
                record.last_scheduled = Some(began);
                record.failures = record.failures.saturating_add(1);
                record.players.wait_until = None;
            }
            // The point's own count, if it has one, then takes the place of this.
            if let (Ok(_), Some(look)) = (&taken, look) {
                record.players.note_point(look.players);
            }
        });
    }

    fn ask_for_copies(&self) {
        let member = self.post.desk.member().filter(|_| self.post.is_sound());
        if let Some(member) = member.filter(|member| copies::due(member).next().is_some()) {
            let (server, may_create) = (member.loaded.target.name.clone(), self.may_create);
            self.post.ask_for(Shared::Copies { server, may_create });
        }
    }

    fn ask_for_shared_chores(&self) {
        let verification = &self.post.diary.loaded.target.verification;
        let shared = self
            .due_chores()
            .into_iter()
            .filter_map(|chore| match chore {
                Chore::Forget => None,
                Chore::Prune => Some(Shared::Prune),
                Chore::Verify => verification.clone().map(Shared::Verify),
                Chore::Drill => Some(Shared::Drill(self.post.loaded().target.name.clone())),
            });
        shared.for_each(|chore| self.post.ask_for(chore));
    }

    /// While the target is broken, only backups are tried, and their failures say why.
    fn due_chores(&self) -> Vec<Chore> {
        let (loaded, record) = (&self.post.diary.loaded, &self.post.diary.record);
        // A chore's time is offset by the server's name. With one name for the whole repository, a
        // shared chore comes due for all its servers at once.
        let calendar = Calendar {
            server: &self.post.first_name_in_repository(),
            ..loaded.target.calendar()
        };
        let (done, since, now) = (&record.upkeep, record.since, Timestamp::now());
        let newest = record.standing.newest();
        let mut due = calendar.due(done, newest, since, now);
        let (own, drills) = (loaded.target.calendar(), &loaded.target.drill.schedule);
        if own.is_drill_due(drills.as_ref(), done, newest, since, now) {
            due.push(Chore::Drill);
        }
        // Without its volumes, a copied target could not tell its points from the original's.
        let is_safe = |chore| chore != Chore::Forget || loaded.owner().is_at_home();
        due.retain(|chore| self.post.is_sound() && is_safe(*chore));
        due
    }

    fn forget(&mut self) {
        let Some(turn) = self.post.turn(Kind::Forget) else {
            return;
        };
        // The target as it is now decides what is forgotten.
        let loaded = self.post.load_anew().ok();
        let Some(loaded) = loaded.filter(|_| self.due_chores().contains(&Chore::Forget)) else {
            return;
        };
        let control = turn.control();
        let done = self.post.run(turn, move |control| {
            let (calendar, access) = (loaded.target.calendar(), || loaded.access(false));
            Ok(upkeep::perform(
                Chore::Forget,
                calendar,
                &loaded.owner(),
                None,
                access,
                control,
            ))
        });
        let done = done.unwrap_or_else(|error| upkeep::done(Timestamp::now(), Err(&error)));
        if !control.is_cancelled() {
            self.post
                .report(&Outcome::of_chore(Chore::Forget, done), |_| {});
        }
    }
}

fn has_come(time: Option<Timestamp>) -> bool {
    time.is_some_and(|time| time <= Timestamp::now())
}
