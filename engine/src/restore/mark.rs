//! `.savepoint` as a file, which marks a volume that is being restored in place.
//!
//! A full disk has no block for a folder or a journal, but takes an empty file. If there is room,
//! the mark holds the request, which `recover` runs again.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use savepoint_repository::NodeKind;
use serde::{Deserialize, Serialize};

use super::journal::{Milestone, VERSION};
use super::probe::check_owner;
use super::request::Request;
use super::workspace::{self, IN_PLACE, NAME, is_marked};
use crate::disk::{self, Dir, Stat, is_vanished};
use crate::error::{Context, Result};

const LARGEST: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Content {
    version: u32,
    request: Request,
}

pub fn encode(request: Request) -> Result<Vec<u8>> {
    let version = VERSION;
    serde_json::to_vec(&Content { version, request }).context(|| "cannot encode the journal")
}

pub fn has_mark_or_journal(root: &Dir) -> io::Result<bool> {
    match root.child(NAME.as_ref()) {
        Err(error) if is_vanished(&error) => is_marked(root),
        dir => Ok(Milestone::found_in(&dir?)?.is_some()),
    }
}

/// The request in a folder's mark, if it had room for one.
pub fn request_in(folder: &Path) -> Result<Option<Request>> {
    let path = folder.join(NAME);
    let unreadable = || format!("cannot read {}", path.display());
    let dir = Dir::open(folder).context(unreadable)?;
    if !is_marked(&dir).context(unreadable)? {
        return Ok(None);
    }
    let file = dir.open_file(NAME.as_ref()).context(unreadable)?;
    check_owner(&dir, &Stat::of(&file).context(unreadable)?, &path)?;
    let journal =
        serde_json::from_reader::<_, Content>(io::BufReader::new(file.take(LARGEST))).ok();
    Ok(journal
        .filter(|journal| journal.version == VERSION)
        .map(|journal| journal.request))
}

/// Whether an unfinished restore may have left half-written files among the live ones.
pub fn has_written(root: &Dir) -> io::Result<bool> {
    match root.child(NAME.as_ref()) {
        Err(error) if is_vanished(&error) => is_marked(root),
        dir => Ok(dir?.stat(IN_PLACE.as_ref())?.is_some()),
    }
}

pub fn place(root: &Dir, journal: &[u8]) -> io::Result<()> {
    // When `recover` runs a swap's request again, that swap's journal already marks the volume.
    if has_mark_or_journal(root)? {
        return Ok(());
    }
    workspace::remove(root)?;
    let file = root.keeping_mtime(|| root.create_file(NAME.as_ref()))?;
    write_if_room(file, journal)?;
    root.sync()
}

/// Writes the request into a mark that had no room for it before the deletes. In a cluster the
/// scratch folder goes with the pod, so the mark is the only copy that lasts.
pub fn write_request_if_empty(root: &Dir, journal: &[u8]) -> io::Result<()> {
    match root.stat(NAME.as_ref())? {
        Some(stat) if stat.kind == NodeKind::File && stat.size == 0 => {
            write_if_room(root.edit_file(NAME.as_ref())?, journal)
        }
        _ => Ok(()),
    }
}

fn write_if_room(mut file: File, journal: &[u8]) -> io::Result<()> {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    match file.write_all(journal).and_then(|()| disk::sync(&file)) {
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => Ok(()),
        other => other,
    }
}
