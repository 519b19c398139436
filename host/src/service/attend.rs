//! A server's thread: it waits until the target can be used, and then keeps the server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_hooks::webhook::Webhook;
use savepoint_manifest::printable;
use savepoint_monitor::Work;

use super::diary::Diary;
use super::keeper::Keeper;
use super::post::Post;
use super::roster::{Desk, Presence};
use super::upkeep::Commons;
use crate::record::Record;
use crate::search::Found;
use crate::settings::Settings;
use crate::target::HostTarget;
use crate::tasks::outcome::{self, Outcome};

const TICK: Duration = Duration::from_secs(1);

/// What a mistake in a target does when its server is first taken on.
#[derive(Clone, Copy, PartialEq)]
pub enum Mistakes {
    /// It is the only one, so whoever starts the service should hear at once.
    EndTheService,
    AreReported,
}

/// Returns the server's record, unless its target never could be used.
pub fn attend(
    desk: &Arc<Desk>,
    commons: &Arc<Commons>,
    may_create: bool,
    mistakes: Mistakes,
) -> Result<Option<Record>> {
    let Some(diary) = await_a_sound_target(desk, commons, mistakes)? else {
        return Ok(None);
    };
    match &diary.loaded.target.schedule {
        Some(schedule) => tracing::info!("backing up at {}", printable(&schedule.cron)),
        None => tracing::warn!("it has no `schedule`, so only a backup by hand makes a point"),
    }
    let mut keeper = Keeper::new(Post::new(diary, desk, commons), may_create);
    match keeper.start() {
        Err(error) if mistakes == Mistakes::EndTheService => return Err(error),
        Err(error) => keeper.report_failure(Work::Start, &error),
        Ok(()) => {}
    }
    Ok(Some(keeper.follow()))
}

fn await_a_sound_target(
    desk: &Desk,
    commons: &Commons,
    mistakes: Mistakes,
) -> Result<Option<Diary>> {
    let (mut logged, mut first_seen) = (String::new(), Some(Instant::now()));
    loop {
        let found = desk.papers().found.clone();
        let Some(found) = found.filter(|_| !commons.queue.is_closed()) else {
            return Ok(None);
        };
        let error = match found.usable().cloned().and_then(Diary::open) {
            Ok(diary) => return Ok(Some(diary)),
            Err(error) => error,
        };
        if mistakes == Mistakes::EndTheService && error.code == Code::Usage {
            return Err(error);
        }
        desk.papers().presence = Presence::Absent;
        if logged != error.with_causes() {
            logged = error.with_causes();
            tracing::error!("{}", printable(&logged));
        }
        // A file that was only half written wakes nobody.
        if (first_seen.take_if(|time| time.elapsed() > commons.queue.patience())).is_some() {
            tell_the_shared_webhook(&found, &error, &commons.queue.control);
        }
        desk.rest(TICK);
    }
}

fn tell_the_shared_webhook(found: &Found, error: &Error, control: &Control) {
    let shared = HostTarget::load(&Settings {
        folder: found.settings.folder.clone(),
        ..Settings::default()
    });
    let webhook = shared.and_then(|shared| Webhook::of(shared.target.monitor.as_ref()));
    let (outcome, webhook) = (Outcome::failed(Work::Start, error), webhook.ok().flatten());
    outcome::report(&outcome, &found.name, webhook.as_ref(), |_| {}, control);
}
