//! Mutual exclusion for `init`, on storage that has no locks and perhaps no conditional writes.
//!
//! Each contender writes a marker and then lists them all. Of two at once, at least one sees the
//! other's, and steps back. Markers go among the locks, which even append-only storage lets go.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::jitter::jitter;
use crate::Id;
use crate::storage::{Folder, Listed, Name, Storage};

const PREFIX: &str = "savepoint init ";
const LEN: u64 = PREFIX.len() as u64 + 16;
/// A marker that stays this long was left by an `init` that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// Ends when it is dropped.
pub struct Turn<'a> {
    storage: &'a dyn Storage,
    id: Id,
}

pub fn take<'a>(storage: &'a dyn Storage, cancel: &AtomicBool) -> io::Result<Turn<'a>> {
    let mut first_seen = HashMap::new();
    let mut backoff = Duration::from_millis(100);
    while !cancel.load(Relaxed) {
        let marker = format!(
            "{PREFIX}{:016x}",
            getrandom::u64().map_err(io::Error::other)?
        );
        let id = Id::of(marker.as_bytes());
        storage.save(Name::In(Folder::Locks, id), marker.into())?;
        let turn = Turn { storage, id };
        let mut rivals = storage.list(Folder::Locks)?;
        rivals.retain(|file| file.len == LEN && file.id != id);
        if rivals.is_empty() {
            return Ok(turn);
        }
        drop(turn);
        if first_seen.is_empty() {
            tracing::info!("waiting for another `init` of this repository");
        }
        for rival in rivals {
            if first_seen
                .entry(rival.id)
                .or_insert_with(Instant::now)
                .elapsed()
                > ABANDONED_AFTER
            {
                storage.remove(Name::In(Folder::Locks, rival.id))?;
            }
        }
        thread::sleep(jitter(backoff));
        backoff = (backoff * 2).min(Duration::from_secs(2));
    }
    Err(io::Error::new(io::ErrorKind::Interrupted, "cancelled"))
}

/// Whether a file among the locks is a marker. Once the repository exists, it means nothing.
pub fn is_marker(storage: &dyn Storage, file: &Listed) -> io::Result<bool> {
    Ok(file.len == LEN
        && storage
            .load(Name::In(Folder::Locks, file.id), LEN)?
            .starts_with(PREFIX.as_bytes()))
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let name = Name::In(Folder::Locks, self.id);
        if let Err(error) = self.storage.remove(name) {
            tracing::warn!("cannot remove {name}: {error}; `savepoint prune` clears it");
        }
    }
}
