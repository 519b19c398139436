//! Takes a server's locks, or says who has them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::disk::write_whole;
use savepoint_engine::error::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::locks::{Locks, is_held};
use super::{debt, state};
use crate::files::overlap;

const HOLDER: &str = "holder.json";
/// A rival may hold the locks and not have written its name yet, or be a watchdog that has cleared
/// its debt and is still syncing that.
const WAIT_FOR_NAME: Duration = Duration::from_secs(5);
const WAIT_FOR_WATCHDOG: Duration = Duration::from_secs(600);

/// The "card" that a command leaves in the state folder. The file stays afterwards, so it names
/// the owner only while it is locked.
#[derive(Serialize, Deserialize)]
pub struct Holder {
    /// Such as `backup`.
    pub operation: String,
    /// The target's name.
    pub server: String,
    /// As the command itself sees it.
    pub pid: u32,
    /// When it asked for the locks.
    pub since: Timestamp,
    /// The volumes that it has locked.
    pub roots: Vec<PathBuf>,
    /// The target file, by which the check before a start finds these roots if it cannot be read.
    #[serde(default)]
    pub file: Option<PathBuf>,
}

impl Holder {
    pub(super) fn last_in(state_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(state_dir.join(HOLDER)).ok()?).ok()
    }
}

pub struct Ownership {
    pub locks: Locks,
    card: Option<File>,
}

impl Drop for Ownership {
    /// Closing is not enough. A child that another thread is just starting has a copy of every
    /// descriptor, and our next operation on this server would take the card for a rival's.
    fn drop(&mut self) {
        if let Some(card) = &self.card {
            let _ = card.unlock();
        }
    }
}

enum Rival {
    Command(Holder),
    Watchdog,
}

impl Ownership {
    /// Refuses at once if a command has the server, and waits if a watchdog is resuming it.
    pub fn take(state_dir: &Path, holder: &Holder, control: &Control) -> Result<Self> {
        let mut deadline = Instant::now() + WAIT_FOR_NAME;
        let mut waiting = false;
        loop {
            let taken = match Locks::try_take(state_dir, &holder.roots)? {
                Ok(locks) => {
                    return Ok(Self {
                        locks,
                        card: leave_card(state_dir, holder),
                    });
                }
                Err(taken) => taken,
            };
            match find_rival(state_dir, &holder.roots) {
                Some(Rival::Command(Holder {
                    operation,
                    server,
                    pid,
                    since,
                    ..
                })) => {
                    return Err(busy(format!(
                        "a {operation} of {server} (pid {pid}) has held these volumes since {since:.0}"
                    )));
                }
                Some(Rival::Watchdog) if !waiting => {
                    tracing::info!(
                        "waiting for the watchdog of an earlier command to resume the server"
                    );
                    (waiting, deadline) = (true, Instant::now() + WAIT_FOR_WATCHDOG);
                }
                _ if Instant::now() > deadline => {
                    return Err(busy(format!(
                        "{} holds the lock on {}",
                        stranger(&taken),
                        taken.display()
                    )));
                }
                _ => {}
            }
            control.check()?;
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

fn busy(who: String) -> Error {
    Error::new(Code::Busy, format!("{who}; try again when it has finished"))
}

/// Nothing depends on the card alone, so a full disk need not stop a restore.
fn leave_card(state_dir: &Path, holder: &Holder) -> Option<File> {
    write_whole(state_dir, HOLDER, &serde_json::to_vec(holder).ok()?).ok()?;
    let card = File::options()
        .write(true)
        .open(state_dir.join(HOLDER))
        .ok()?;
    card.lock().ok()?;
    Some(card)
}

/// The command that has these volumes now, if it has left a card.
pub fn holder(state_dir: &Path, roots: &[PathBuf]) -> Option<Holder> {
    match find_rival(state_dir, roots)? {
        Rival::Command(holder) => Some(holder),
        Rival::Watchdog => None,
    }
}

fn find_rival(state_dir: &Path, roots: &[PathBuf]) -> Option<Rival> {
    let overlaps = |other: &PathBuf| roots.iter().any(|root| overlap(root, other));
    state::with_siblings(state_dir).find_map(|folder| {
        let card = folder.join(HOLDER);
        let holder = Holder::last_in(&folder)?;
        if folder != state_dir && !holder.roots.iter().any(overlaps) {
            None
        } else if is_held(&card) {
            Some(Rival::Command(holder))
        } else {
            (debt::path(&folder).exists() && is_held(&folder)).then_some(Rival::Watchdog)
        }
    })
}

/// Another user, or one with another state folder, leaves no card that we can read.
fn stranger(folder: &Path) -> String {
    let pid = || {
        let stat = rustix::fs::stat(folder).ok()?;
        let (major, minor) = (
            rustix::fs::major(stat.st_dev),
            rustix::fs::minor(stat.st_dev),
        );
        let inode = format!(" {major:02x}:{minor:02x}:{} ", stat.st_ino);
        let locks = fs::read_to_string("/proc/locks").ok()?;
        let (before, _) = locks.lines().find_map(|line| line.split_once(&inode))?;
        before.rsplit(' ').next()?.parse::<u32>().ok()
    };
    // The kernel skips a line if another lock goes while the list is being read.
    (0..3)
        .find_map(|_| pid())
        .map_or("another process".to_owned(), |pid| {
            format!("another process (pid {pid})")
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_childs_copy_of_the_card_names_no_rival() {
        let state = tempfile::tempdir().unwrap();
        let card = br#"{"operation":"backup","server":"a","pid":1,"since":"2026-01-01T00:00:00Z","roots":[]}"#;
        let us = serde_json::from_slice(card).unwrap();
        let owned = Ownership::take(state.path(), &us, &Control::default()).unwrap();
        let _inherited = owned.card.as_ref().unwrap().try_clone().unwrap();
        assert!(holder(state.path(), &[]).is_some());
        drop(owned);
        assert!(holder(state.path(), &[]).is_none());
    }
}
