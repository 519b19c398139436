//! What a repository's older points mean for a server that has no target yet. Pure.

use std::collections::BTreeMap;

use savepoint_engine::error::{Code, Error};
use savepoint_engine::points::Whereabouts;

use crate::setup::decide::Entry;

/// Names are only made up from folders and numbered in the order of setup, so on a rebuilt machine
/// a server may be offered its neighbour's. Refuses one whose folder has points under a name for
/// which `is_free` holds.
pub fn check_name(
    entry: &Entry,
    past: &BTreeMap<String, Whereabouts>,
    is_free: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    let name = &entry.name;
    let former = past
        .iter()
        .find(|(former, made)| is_from(made, entry) && is_free(former));
    match former {
        Some((former, made)) if !past.get(name).is_some_and(|own| is_from(own, entry)) => {
            let message = format!(
                "the repository has points of {} under the name {former}; set this server up by itself, with `--server {former}` to go on with those, or with another `--server` if they are not its own",
                made.place
            );
            Err(Error::new(Code::Refused, message))
        }
        _ => Ok(()),
    }
}

/// Why its target must be suspended: on a rebuilt machine, a backup of the fresh world would become
/// the last good point.
pub fn suspension(entry: &Entry, past: &BTreeMap<String, Whereabouts>) -> Option<Error> {
    let name = &entry.name;
    let made = past.get(name)?;
    let mut message = format!(
        "the repository already has points of {name}, so its target is suspended and no backup was taken"
    );
    if !made.paths.is_empty() && !is_from(made, entry) {
        message += &format!(
            "; they are of another folder, {}: if that is another server, delete this target and set it up with another `--server`",
            made.place
        );
    }
    message += &format!("; to go back to them, run `savepoint restore good --server {name}`");
    if entry.server.game.is_none() {
        message += ", delete its target and run setup again, which may then know its game";
    }
    message +=
        "; then, or to go on from the present files, delete the last two lines of its target";
    Some(Error::new(Code::Refused, message))
}

fn is_from(made: &Whereabouts, entry: &Entry) -> bool {
    let folder = entry.server.folder().to_string_lossy();
    made.paths.contains(folder.as_ref())
}
