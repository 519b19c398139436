//! Of the targets that share a repository and a time for pruning it, only the first prunes.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use savepoint_cluster::BackupTarget;
use savepoint_manifest::{Chore, Upkeep};
use serde_json::json;

use crate::cache::{Cache, Target};
use crate::table::{Key, key};

/// The prune stays due for the targets that do not run it, so they ask on every look. Remembering
/// the answer spares a search of all targets each time.
const REMEMBER_FOR: Duration = Duration::from_secs(5);

/// By repository and time for pruning: when the search was made, and the target that it found.
#[derive(Default)]
pub struct Pruners(Mutex<HashMap<String, (Instant, Option<Key>)>>);

impl Pruners {
    /// `due` are the target's chores, with a prune among them.
    pub fn may_prune(&self, cache: &Cache, target: &BackupTarget, due: &[Chore]) -> bool {
        let Some(shared) = shared_by(target) else {
            // The Job of that `forget` will tell which repository it is.
            return !due.contains(&Chore::Forget);
        };
        if has_failed(target) {
            // Only its own success takes that failure out of its status.
            return true;
        }
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|_, (since, _)| since.elapsed() < REMEMBER_FOR);
        let (_, first) = known.entry(shared).or_insert_with_key(|shared| {
            let is_peer = |other: &Target| {
                other
                    .0
                    .iter()
                    .any(|it| repository(it) == repository(target))
            };
            let peers = cache.targets.matching(is_peer);
            let mut peers = peers.iter().flat_map(|peer| &peer.0);
            let first =
                peers.find(|peer| shared_by(peer).as_ref() == Some(shared) && can_prune(peer));
            (Instant::now(), first.map(|first| key(&first.metadata)))
        });
        first.iter().all(|first| *first == key(&target.metadata))
    }
}

fn repository(target: &BackupTarget) -> Option<&String> {
    target.status.as_ref()?.repository.as_ref()
}

fn has_failed(target: &BackupTarget) -> bool {
    let mut last = target.status.iter().flat_map(|status| &status.upkeep.prune);
    last.any(|done| !done.succeeded)
}

fn shared_by(target: &BackupTarget) -> Option<String> {
    let retention = json!(target.spec.target.retention);
    Some(json!([repository(target)?, retention["prune"]]).to_string())
}

/// One that is broken, suspended or without retention leaves it to the next. One whose prune has
/// failed does not, or storage that is down would fail them all in turn.
fn can_prune(target: &BackupTarget) -> bool {
    let (Some(status), now) = (&target.status, Timestamp::now()) else {
        return false;
    };
    let (server, newest) = (
        target.server_name(),
        status.newest().map(|point| point.time),
    );
    let a_year_ago = now - SignedDuration::from_hours(366 * 24);
    let chores =
        (target.spec.target.calendar(&server)).due(&Upkeep::default(), newest, a_year_ago, now);
    status.trouble("Ready").is_none() && chores.contains(&Chore::Prune)
}
