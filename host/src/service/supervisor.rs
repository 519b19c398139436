//! Gives each server that is found a thread, and ends them all.

use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::error::{Context, Error, Result};
use savepoint_hooks::webhook::Webhook;
use savepoint_manifest::printable;

use super::attend::{Mistakes, attend};
use super::order::Limits;
use super::queue::Queue;
use super::roster::Desk;
use super::upkeep::Commons;
use super::{gauges, memory};
use crate::record::Record;
use crate::search::{Finder, Found, Scope};
use crate::server;
use crate::target::HostTarget;

const TICK: Duration = Duration::from_millis(250);
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// How the service works. The default is what `savepoint run` does without flags.
#[derive(Clone, Copy)]
pub struct Options {
    /// Create a repository that is missing, unless one of its servers has had a point.
    pub may_create: bool,
    /// How much work may run at once. Restores and recoveries never wait for a place.
    pub jobs: NonZeroUsize,
    /// Work that only waits for this long gives up its place, and does not hold up a stop.
    pub patience: Duration,
}

impl Default for Options {
    fn default() -> Self {
        // One backup keeps all cores busy while it reads, but spends much of its time waiting.
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self {
            may_create: false,
            jobs: NonZeroUsize::MIN.saturating_add(cores.clamp(2, 4) - 1),
            patience: Duration::from_secs(5),
        }
    }
}

struct Supervisor {
    commons: Arc<Commons>,
    may_create: bool,
    /// For the next thread that is started.
    mistakes: Mistakes,
    /// Also those whose server is gone, until their work has ended.
    threads: Vec<Thread>,
}

struct Thread {
    name: String,
    desk: Arc<Desk>,
    handle: JoinHandle<Result<Option<Record>>>,
}

/// Follows the servers' schedules until it is cancelled, and returns their names and records.
/// Metrics are served on `listener`.
pub fn run(
    scope: &Scope,
    options: Options,
    listener: Option<TcpListener>,
    control: &Control,
) -> Result<Vec<(String, Record)>> {
    let mistakes = check(scope)?;
    memory::keep_little();
    let limits = Limits {
        jobs: options.jobs.get(),
        patience: options.patience,
    };
    let mut supervisor = Supervisor {
        commons: Commons::new(Queue::new(limits, control)),
        may_create: options.may_create,
        mistakes,
        threads: Vec::new(),
    };
    if let Some(listener) = listener {
        gauges::serve(listener, &supervisor.commons, mistakes);
    }
    let ended = supervisor.follow(&keep_looking(scope, mistakes)?);
    control.cancel();
    let records = supervisor.stop();
    ended.map(|()| records)
}

/// Refuses what could never work.
fn check(scope: &Scope) -> Result<Mistakes> {
    if !scope.searches.is_empty() {
        scope
            .searches
            .iter()
            .try_for_each(|search| search.check())?;
        return Ok(Mistakes::AreReported);
    }
    let loaded = HostTarget::load(&scope.settings)?;
    if loaded.target.schedule.is_none() {
        let message = "`run` needs a target file with a `schedule`, or else --targets or --docker";
        return Err(Error::usage(message));
    }
    loaded.logbook()?;
    Webhook::of(loaded.target.monitor.as_ref())?;
    Ok(Mistakes::EndTheService)
}

/// On a thread of its own, since the folder or Docker may hang. It ends with the receiver.
fn keep_looking(scope: &Scope, mistakes: Mistakes) -> Result<Receiver<Vec<Found>>> {
    let (mut scope, (sender, receiver)) = (scope.clone(), mpsc::channel());
    // Several threads cannot ask for a password at once.
    let ask = &mut scope.settings.credentials.ask;
    *ask = ask.filter(|_| mistakes == Mistakes::EndTheService);
    let look = move || {
        let mut finder = Finder::new(&scope.settings, &scope.searches);
        loop {
            let mut all = finder.look(LOOK_EVERY);
            all.retain(|found| scope.covers(found));
            if sender.send(all).is_err() {
                return;
            }
            std::thread::sleep(LOOK_EVERY);
        }
    };
    let thread = Builder::new().spawn(look);
    thread.context(|| "cannot start a thread")?;
    Ok(receiver)
}

impl Supervisor {
    fn follow(&mut self, looks: &Receiver<Vec<Found>>) -> Result<()> {
        let queue = Arc::clone(&self.commons.queue);
        while !queue.is_closed() {
            let ended = (self.threads).extract_if(.., |thread| thread.handle.is_finished());
            // One that has panicked is started again after the next look.
            ended
                .filter_map(|thread| thread.handle.join().ok())
                .try_for_each(|end| end.map(drop))?;
            match looks.recv_timeout(TICK) {
                Ok(found) => self.take_on(found),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Error::failed("the search for targets has ended"));
                }
            }
            queue.review();
            if queue.has_come_to_rest() {
                memory::release();
            }
        }
        Ok(())
    }

    /// A server that is gone gets no more work. What has begun goes on, since an editor or
    /// `docker compose up` may only be replacing it.
    fn take_on(&mut self, all: Vec<Found>) {
        let (mut desks, mut new) = (Vec::new(), Vec::new());
        for found in all {
            let is_the_same = |old: &Found| {
                (&old.source, &old.name, old.clash.is_some())
                    == (&found.source, &found.name, found.clash.is_some())
            };
            let mut known = self.threads.iter().map(|thread| &thread.desk);
            match known.find(|desk| desk.papers().found.as_ref().is_some_and(is_the_same)) {
                Some(desk) => {
                    desk.papers().found = Some(found);
                    desks.push(Arc::clone(desk));
                }
                None => new.push((found.name.clone(), Desk::new(found))),
            }
        }
        for Thread { name, desk, .. } in &self.threads {
            if !desks.iter().any(|kept| Arc::ptr_eq(kept, desk)) && desk.papers().found.is_some() {
                span(name).in_scope(|| tracing::warn!("it is no longer followed"));
                desk.leave(|papers| papers.found = None);
            }
        }
        desks.extend(new.iter().map(|(_, desk)| Arc::clone(desk)));
        self.commons.roster.replace(desks);
        (new.into_iter()).for_each(|(name, desk)| self.start(name, desk));
    }

    fn start(&mut self, name: String, desk: Arc<Desk>) {
        let mistakes = std::mem::replace(&mut self.mistakes, Mistakes::AreReported);
        let (commons, may_create) = (Arc::clone(&self.commons), self.may_create);
        let (span, its_desk) = (span(&name), Arc::clone(&desk));
        let keep = move || span.in_scope(|| attend(&its_desk, &commons, may_create, mistakes));
        match Builder::new().spawn(keep) {
            Ok(handle) => self.threads.push(Thread { name, desk, handle }),
            Err(error) => {
                tracing::error!("cannot start a thread for {}: {error}", printable(&name))
            }
        }
    }

    /// Leaves behind only work that hangs, and only while its server is not paused.
    fn stop(self) -> Vec<(String, Record)> {
        let (began, queue) = (Instant::now(), &self.commons.queue);
        (self.threads.iter()).for_each(|thread| thread.desk.leave(|_| {}));
        loop {
            queue.review();
            let mut running = self.threads.iter().filter(|one| !one.handle.is_finished());
            let has_ended = running.clone().next().is_none() && !self.commons.has_chores();
            let is_paused = |thread: &Thread| {
                (thread.desk.member()).is_some_and(|member| server::has_debt(&member.state_dir))
            };
            let is_hopeless = began.elapsed() > queue.patience() && !queue.is_working();
            if has_ended || (is_hopeless && !running.any(is_paused)) {
                break;
            }
            std::thread::sleep(TICK / 10);
        }
        let record = |Thread { name, handle, .. }| {
            if !handle.is_finished() {
                span(&name).in_scope(|| tracing::warn!("its work hangs, and is abandoned"));
                return None;
            }
            Some((name, handle.join().ok()?.ok()??))
        };
        self.threads.into_iter().filter_map(record).collect()
    }
}

fn span(name: &str) -> tracing::Span {
    tracing::info_span!("server", name = printable(name).to_string())
}
