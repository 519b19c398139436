//! The words for what was found, and for what became of the service.

use std::path::Path;

use savepoint_engine::error::Error;
use savepoint_host::setup::{Entry, Novelty, Roster};
use savepoint_manifest::Problem;

use crate::output::{describe, table};

/// What became of the service.
pub enum Service {
    Installed,
    InstalledForUser,
    /// It was there before.
    Running,
    /// It was there before, and is left as it is.
    Stopped,
    Declined,
    Unavailable(String),
    Failed(Error),
}

impl Service {
    /// Its state in JSON, and a sentence. `flag` names the folder of targets.
    pub fn describe(&self, flag: &str) -> (&'static str, String) {
        let by_hand =
            format!("No backups are scheduled until you keep `savepoint run {flag}` running.");
        match self {
            Self::Installed => ("installed", "Started savepoint.service, which follows the schedule.".into()),
            Self::InstalledForUser => (
                "installed",
                "Started the user unit savepoint.service. To keep it running after you log out, run `loginctl enable-linger`.".into(),
            ),
            Self::Running => ("running", "savepoint.service is running, and follows these targets.".into()),
            Self::Stopped => ("stopped", "savepoint.service is stopped, so no backups are scheduled until you start it.".into()),
            Self::Declined => ("declined", by_hand),
            Self::Unavailable(why) => ("unavailable", format!("The service was not installed: {why}. {by_hand}")),
            Self::Failed(why) => ("failed", format!("The service failed: {why}. {by_hand}")),
        }
    }
}

/// The words that bring a command to this folder of targets, quoted for a shell.
pub fn targets_flag(folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    format!(
        "--targets {}",
        shlex::try_quote(&folder).unwrap_or_default()
    )
}

pub fn found(roster: &Roster) -> Vec<String> {
    let row = |Entry {
                   name,
                   server,
                   novelty,
               }: &Entry| {
        let target = match novelty {
            Novelty::New => "new",
            Novelty::Known => "exists",
        };
        let (game, folder) = (
            server.game().unwrap_or("unknown"),
            server.folder().to_string_lossy(),
        );
        [name, game, &server.run_by(), target, &folder].map(String::from)
    };
    let heading = ["SERVER", "GAME", "FOUND AS", "TARGET", "FILES"].map(String::from);
    let mut lines = table(&Vec::from_iter(
        [heading].into_iter().chain(roster.entries.iter().map(row)),
    ));
    for entry in &roster.entries {
        lines.extend(entry.server.notes.iter().map(|note| {
            let message = format!("{}: {}", entry.name, note.message);
            describe(&Problem::warning(note.code, message, &note.remedy))
        }));
    }
    lines
}
