//! The backup that shows a target to work.

use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::capture::Backup;
use savepoint_engine::error::{Code, Result};
use savepoint_engine::points::History;
use savepoint_manifest::Problem;

use super::decide::{Entry, Novelty};
use crate::server::Purpose;
use crate::settings::Settings;
use crate::target::HostTarget;
use crate::tasks::backup::{Request, backup};

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(500);

/// What is left to do for a server that has its target.
pub enum Need {
    /// It has no good point.
    FirstBackup,
    /// Nothing, but what an earlier run switched off may be worth a reminder.
    Reminders(Vec<Problem>),
}

/// A suspended target gets no backup, since it may be waiting for a restore.
pub fn need(entry: &Entry, settings: &Settings, control: &Control) -> Result<Need> {
    if entry.novelty == Novelty::New {
        return Ok(Need::FirstBackup);
    }
    let (loaded, file) = (HostTarget::load(settings)?, settings.source());
    if (loaded.target.schedule.as_ref()).is_some_and(|schedule| schedule.suspend) {
        let message = format!("the backups of {} are suspended", entry.name);
        let remedy = format!("when its world is as it should be, take that back in {file}");
        return Ok(Need::Reminders(vec![Problem::warning(
            "suspended",
            message,
            remedy,
        )]));
    }
    let history = History::recent(&loaded.session(control)?, &loaded.owner())?;
    if history.last_good().is_none() {
        return Ok(Need::FirstBackup);
    }
    let (game, hooks) = (entry.server.game.as_ref(), &loaded.target.hooks);
    let could_save = game.is_some_and(|game| game.talks_to_the_game());
    let is_mute = could_save && hooks.quiesce.is_empty() && hooks.flush.is_empty();
    Ok(Need::Reminders(Vec::from_iter(is_mute.then(|| {
        let message = format!("{} is not told to save before a backup", entry.name);
        let remedy = format!("if its console works now, delete the `hooks` line of {file}, and run `savepoint doctor`");
        Problem::warning("no-console", message, remedy)
    }))))
}

/// Waits for a running service, which looks at each new target as soon as it appears.
pub fn first_backup(settings: &Settings, control: &Control) -> Result<Backup> {
    let (loaded, deadline) = (HostTarget::load(settings)?, Instant::now() + PATIENCE);
    let is_busy =
        || (loaded.own(Purpose::Backup, control)).is_err_and(|error| error.code == Code::Busy);
    while is_busy() && Instant::now() < deadline {
        control.check()?;
        std::thread::sleep(POLL);
    }
    backup(settings, &Request::default(), control)
}
