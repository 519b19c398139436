//! Writes the folder's defaults, and then each new target.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_manifest::Problem;

use super::files::Draft;
use super::storage::Storage;
use super::target::Writer;
use super::text;
use crate::search::DEFAULTS_FILE;
use crate::setup::plan::Plan;

/// How long all the games together get to open their consoles.
const PATIENCE: Duration = Duration::from_secs(20);

/// Returns, for each new entry in turn, what its target does not cover or cannot do. One server's
/// failure does not keep the others from theirs. `panel_token` is a client API key.
pub fn write_targets(
    plan: &Plan,
    storage: &Storage,
    panel_token: Option<&str>,
    control: &Control,
) -> Result<Vec<Result<Vec<Problem>>>> {
    let mut shared = lacking(plan, storage)?;
    if plan.may_add_defaults {
        let text = text::DEFAULTS_HEADING.to_owned() + &std::mem::take(&mut shared);
        Draft::new(&plan.folder, &text)?.keep_as(&plan.folder.join(DEFAULTS_FILE), control)?;
    }
    let deadline = Instant::now() + PATIENCE;
    let write = |entry, shared: &str| {
        let writer = Writer {
            plan,
            shared,
            panel_token,
            deadline,
            control,
        };
        writer.write(entry)
    };
    let mut written = Vec::new();
    for entry in plan.new_entries() {
        control.check()?;
        written.push(match storage.servers.contains(&entry.name) {
            true => {
                write(entry, &text::suspended(&shared)).and_then(|_| Err(has_points(&entry.name)))
            }
            false => write(entry, &shared),
        });
    }
    Ok(written)
}

/// On a rebuilt machine, a backup of the fresh world would become the last good point.
fn has_points(name: &str) -> Error {
    let message = format!(
        "the repository already has points of {name}, so its target is suspended and no backup was taken; to go back to them, run `savepoint restore good --server {name}`; then, or to go on from the present files, delete the last two lines of its target"
    );
    Error::new(Code::Refused, message)
}

/// What a target needs and the defaults do not say. Defaults without a retention mean to have none.
fn lacking(plan: &Plan, storage: &Storage) -> Result<String> {
    let defaults = plan.defaults.as_ref().map(|loaded| &loaded.target);
    let mut lines = String::new();
    if defaults.is_none_or(|shared| shared.repository.is_none()) {
        lines += &format!("repository: {}\n", text::quote(&storage.location));
    }
    if defaults.is_none_or(|shared| shared.password_file.is_none()) {
        let file = text::path(&storage.password_file, &plan.folder)?;
        lines += "# Keep a copy of it on another machine. Without it, nothing can be restored.\n";
        lines += &format!("passwordFile: {file}\n");
    }
    if let Some(file) = &storage.environment_file
        && defaults.is_none_or(|shared| shared.environment_file.is_none())
    {
        lines += &format!("environmentFile: {}\n", text::path(file, &plan.folder)?);
    }
    if defaults.is_none() {
        lines += &text::upkeep(TimeZone::system().iana_name());
    }
    Ok(lines)
}
