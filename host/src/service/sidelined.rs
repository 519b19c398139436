//! A server that is not being backed up: it is still resumed, and somebody is told.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_hooks::webhook::Webhook;
use savepoint_manifest::printable;
use savepoint_monitor::Work;

use super::crew;
use super::order::Kind;
use super::recovery::Recovery;
use super::roster::Desk;
use super::upkeep::Commons;
use crate::search::Found;
use crate::settings::Settings;
use crate::target::HostTarget;
use crate::tasks::outcome::{self, Outcome};
use crate::tasks::recover;

const TICK: Duration = Duration::from_secs(1);
/// Times the queue's patience: by default five minutes, in which a container may be made anew.
const GRACE: u32 = 60;

/// Of a target that cannot be used, or that gives way to another.
pub struct Sidelined<'a> {
    commons: &'a Commons,
    recovery: Recovery,
    /// The last cause, to notice a change by, and the error that was logged for it.
    trouble: Option<(String, Error)>,
    tell_at: Option<Timestamp>,
    /// Whether the trouble has lasted long enough for the webhook to be told.
    pub has_told: bool,
}

impl<'a> Sidelined<'a> {
    pub fn new(commons: &'a Commons) -> Self {
        Self {
            commons,
            recovery: Recovery::Untried,
            trouble: None,
            has_told: false,
            // Not at once, since an editor may still be writing the file.
            tell_at: Timestamp::now().checked_add(commons.queue.patience()).ok(),
        }
    }

    pub fn tick(&mut self, found: &Found, error: Error) {
        let cause = error.with_causes();
        if self.trouble.as_ref().is_none_or(|(last, _)| *last != cause) {
            let error = self.with_what_is_owed(found, error);
            tracing::error!("{}", printable(&error.with_causes()));
            self.trouble = Some((cause, error));
        }
        let loaded = found.target.as_ref().ok();
        if let Some(loaded) = loaded.filter(|_| self.recovery.is_due()) {
            let recovered = self.recover(loaded);
            match (&recovered, self.recovery) {
                (Err(error), Recovery::Untried) => {
                    tracing::error!("recover failed: {}", printable(&error.with_causes()))
                }
                (Ok(()), Recovery::Failed { .. }) => {
                    tracing::info!("recover: nothing is left to do")
                }
                _ => {}
            }
            self.recovery = self.recovery.after(recovered.is_ok());
        }
        let now = Timestamp::now();
        let is_due = self.tell_at.is_some_and(|time| time <= now);
        if let Some((_, error)) = self.trouble.as_ref().filter(|_| is_due) {
            // If the target cannot be read, that of the defaults stands in.
            let shared = || {
                let folder = found.settings.folder.clone();
                HostTarget::load(&Settings {
                    folder,
                    ..Settings::default()
                })
                .ok()
                .map(Arc::new)
            };
            let target = loaded.cloned().or_else(shared);
            target.inspect(|target| tell(target, &found.name, error, self.commons));
            self.has_told = true;
            let schedule = loaded.and_then(|loaded| loaded.target.schedule.as_ref());
            let timetable = schedule.and_then(|schedule| schedule.timetable(&found.name).ok());
            self.tell_at = timetable.and_then(|timetable| timetable.next_after(now));
        }
    }

    /// Without its target, a server cannot be recovered.
    fn with_what_is_owed(&self, found: &Found, error: Error) -> Error {
        if found.target.is_ok() || found.settings.file.is_none() {
            return error;
        }
        match recover::check_before_start(&found.settings, false, &self.commons.queue.control) {
            Err(owed) if owed.code == Code::RecoverNeeded => error.context(owed),
            _ => error,
        }
    }

    fn recover(&self, loaded: &Arc<HostTarget>) -> Result<()> {
        let queue = &self.commons.queue;
        // Another target may have the same volumes, and needless locking could fail its backup.
        if recover::check(loaded, false, &queue.control).is_ok() {
            return Ok(());
        }
        let ticket = queue.join(
            Kind::Recover,
            Some(&loaded.target.name),
            &loaded.repository_key(),
        );
        while !ticket.has_its_turn(TICK) {
            queue.control.check()?;
        }
        let loaded = Arc::clone(loaded);
        crew::run(
            &ticket,
            move |control| recover::recover(&loaded, control).map(drop),
            || {},
        )
    }
}

/// Of a server with points whose target is gone. The game itself may well be running on.
pub fn tell_unless_it_returns(loaded: &HostTarget, desk: &Desk, commons: &Commons) {
    let (began, name) = (Instant::now(), &loaded.target.name);
    while began.elapsed() < commons.queue.patience().saturating_mul(GRACE) {
        let all = commons.roster.found().unwrap_or_default();
        if commons.queue.is_closed() || all.iter().any(|found| found.name == *name) {
            return;
        }
        desk.rest(TICK);
    }
    let source = loaded.settings.source();
    let error = Error::failed(format!(
        "{source} is gone, so this server is no longer backed up"
    ));
    tracing::warn!("{}", printable(&error.to_string()));
    tell(loaded, name, &error, commons);
}

fn tell(loaded: &HostTarget, server: &str, error: &Error, commons: &Commons) {
    let webhook = Webhook::of(loaded.target.monitor.as_ref()).ok().flatten();
    let outcome = Outcome::failed(Work::Start, error);
    outcome::report(
        &outcome,
        server,
        webhook.as_ref(),
        |_| {},
        &commons.queue.control,
    );
}
