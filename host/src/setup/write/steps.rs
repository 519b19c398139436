//! Writes the folder's defaults, and then each new target.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_manifest::Problem;

use super::files::HiddenFile;
use super::storage::Storage;
use super::target::Writer;
use super::{past, text};
use crate::setup::roster::Roster;
use crate::spec::DEFAULTS_FILE;

/// How long all the games together get to open their consoles.
const PATIENCE: Duration = Duration::from_secs(20);

/// A target that was written.
pub struct Written {
    /// What it does not cover or cannot do.
    pub notes: Vec<Problem>,
    /// Why it takes no backup yet.
    pub suspension: Option<Error>,
}

/// Returns the outcome for each new entry in turn. One server's failure does not keep the others
/// from their targets. `panel_token` is a client API key.
pub fn write_targets(
    roster: &Roster,
    storage: &Storage,
    panel_token: Option<&str>,
    control: &Control,
) -> Result<Vec<Result<Written>>> {
    let mut shared = lacking(roster, storage)?;
    if roster.may_add_defaults {
        let text = text::DEFAULTS_HEADING.to_owned() + &std::mem::take(&mut shared);
        HiddenFile::new(&roster.folder, &text)?
            .keep_as(&roster.folder.join(DEFAULTS_FILE), control)?;
    }
    let deadline = Instant::now() + PATIENCE;
    let write = |entry| {
        if !roster.is_name_given {
            past::check_name(entry, &storage.servers, |name| !roster.has_target(name))?;
        }
        let suspension = past::suspension(entry, &storage.servers);
        let writer = Writer {
            roster,
            shared: &match suspension {
                Some(_) => text::suspended(&shared),
                None => shared.clone(),
            },
            panel_token,
            deadline,
            control,
        };
        let notes = writer.write(entry)?;
        Ok(Written { notes, suspension })
    };
    let mut written = Vec::new();
    for entry in roster.new_entries() {
        control.check()?;
        written.push(write(entry));
    }
    Ok(written)
}

/// What a target needs and the defaults do not say. Defaults without a retention mean to have none.
fn lacking(roster: &Roster, storage: &Storage) -> Result<String> {
    let defaults = roster.defaults.as_ref().map(|loaded| &loaded.target);
    let mut lines = String::new();
    if defaults.is_none_or(|shared| shared.repository.is_none()) {
        lines += &format!("repository: {}\n", text::quote(&storage.location));
    }
    if defaults.is_none_or(|shared| shared.password_file.is_none()) {
        let file = text::path(&storage.password_file, &roster.folder)?;
        lines += "# Keep a copy of it on another machine. Without it, nothing can be restored.\n";
        lines += &format!("passwordFile: {file}\n");
    }
    if let Some(file) = &storage.environment_file
        && defaults.is_none_or(|shared| shared.environment_file.is_none())
    {
        lines += &format!("environmentFile: {}\n", text::path(file, &roster.folder)?);
    }
    if defaults.is_none() {
        lines += &text::upkeep(TimeZone::system().iana_name());
    }
    Ok(lines)
}
