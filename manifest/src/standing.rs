//! The two points that monitoring speaks of: the last good one, and a newer one that is suspect.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::consistency::Level;
use crate::drilled::Proven;
use crate::suspicion::Suspicion;

/// A server's newest backup that is not suspect.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LastGood {
    pub id: String,
    pub time: Timestamp,
    pub achieved: Level,
    pub pause_ms: Option<u64>,
    pub bytes: Option<u64>,
}

/// A backup that may not hold a good world.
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

    /// What to append to [`Self::describe`]. A failed drill casts doubt on the undrilled points
    /// before it too, so this names the last one that passed.
    pub fn advice(&self, last_good: Option<&str>, last_proven: Option<&Proven>) -> String {
        let has_failed_a_drill = self.reasons.iter().any(|reason| reason.code == "drill");
        match last_proven.filter(|proven| has_failed_a_drill && Some(&*proven.id) != last_good) {
            Some(Proven { id, .. }) => format!(
                "; the last good point was not drilled, and the last proven one is {id:.12}"
            ),
            None => String::new(),
        }
    }
}
