//! What is known of one server's backups, and what of it needs attention.

use jiff::Timestamp;
use savepoint_manifest::{Done, Level, Suspicion, Upkeep, is_in_future};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Its name in the repository.
    pub server: String,
    /// `NAMESPACE/NAME` or a target file. Empty for a server that only a repository tells of.
    pub target: String,
    /// When the target was created, or `savepoint run` first ran.
    pub since: Option<Timestamp>,
    /// Why the target cannot be used.
    pub unusable: Option<String>,
    pub last_point: Option<LastGood>,
    /// The newest backup, if it is suspect.
    pub suspect: Option<Suspect>,
    /// For each other server that backs up under the same name, a sentence that says so.
    pub rivals: Vec<String>,
    /// When the last point is too old, or the first is overdue.
    pub stale_at: Option<Timestamp>,
    pub next_run: Option<Timestamp>,
    pub last_backup: Option<Done>,
    pub upkeep: Upkeep,
    pub holder: Option<Claimant>,
    pub waiting: Vec<Claimant>,
    /// The server is owed a resume.
    pub has_debt: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LastGood {
    pub id: String,
    pub time: Timestamp,
    pub achieved: Level,
    pub pause_ms: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub id: String,
    pub time: Timestamp,
    pub reasons: Vec<Suspicion>,
}

impl Suspect {
    /// Says why, and names the last good point, given its id and time.
    pub fn describe(&self, last_good: Option<(&str, Timestamp)>) -> String {
        let way_back = match last_good {
            Some((id, time)) => format!(
                "the last good point is {id:.12} of {time:.0}, and retention keeps it: restore `good`, or else"
            ),
            None => "there is no good point:".to_owned(),
        };
        let (id, why) = (&self.id, Suspicion::join(&self.reasons));
        format!("point {id:.12} is suspect: {why}; {way_back} accept {id:.12} if this is intended")
    }
}

/// An operation that holds the lease, or waits for it.
#[derive(Clone, Debug, Serialize)]
pub struct Claimant {
    pub operation: String,
    pub since: Option<Timestamp>,
}

impl Health {
    /// How each kind of work last ended.
    pub(crate) fn outcomes(&self) -> impl Iterator<Item = (&'static str, &Done)> {
        let all = [
            ("backup", &self.last_backup),
            ("forget", &self.upkeep.forget),
            ("prune", &self.upkeep.prune),
            ("verify", &self.upkeep.verify),
        ];
        all.into_iter()
            .filter_map(|(task, done)| Some((task, done.as_ref()?)))
    }

    /// What someone should look into.
    pub fn concerns(&self, now: Timestamp) -> Vec<String> {
        let mut found = Vec::from_iter(self.unusable.clone());
        // A debt is normal while its operation runs.
        if self.has_debt && self.holder.is_none() {
            found.push("it may be left paused or stopped; run `savepoint recover`".into());
        }
        let since = self.holder.as_ref().and_then(|holder| holder.since);
        if self.has_debt && since.is_some_and(|time| now.duration_since(time).as_mins() >= 15) {
            found.push(
                "it is paused or stopped by an operation that began over 15 minutes ago".into(),
            );
        }
        let last = self.last_point.as_ref();
        let last_good = last.map(|point| (point.id.as_str(), point.time));
        found.extend(self.suspect.iter().map(|point| point.describe(last_good)));
        found.extend(self.rivals.iter().cloned());
        if last.is_none() {
            found.extend(
                self.suspect
                    .is_none()
                    .then(|| "there is no good point".into()),
            );
        } else if self.stale_at.is_some_and(|limit| now > limit) {
            found.push("the last good point is too old".into());
        }
        if last.is_some_and(|point| is_in_future(point.time, now)) {
            found.push("the last good point is dated in the future; check the clock".into());
        }
        let failed = self.outcomes().filter(|(_, done)| !done.succeeded);
        found
            .extend(failed.map(|(task, done)| format!("the last {task} failed: {}", done.message)));
        found
    }
}
