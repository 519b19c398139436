//! Which outcomes a webhook hears of. Pure.

use std::collections::BTreeSet;

use savepoint_manifest::{Done, Occasion, Suspicion};
use serde::{Deserialize, Serialize};

use crate::work::Work;

/// How a piece of work has ended, as others are told.
#[derive(Clone, Debug)]
pub struct Notice {
    /// Its name in the repository.
    pub server: String,
    pub work: Work,
    pub done: Done,
    pub outlook: Outlook,
    /// Whoever started the work has stopped it, and so knows.
    pub was_called_off: bool,
}

/// Where the server stands after a new point. The default says nothing of that.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// All that needs attention.
    pub warnings: Vec<String>,
    /// Why that point is suspect, if it is.
    pub suspect: Option<Vec<Suspicion>>,
    /// The id of the last good point.
    pub last_good: Option<String>,
}

/// What kind of news a notice is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// The work has failed.
    Failure,
    /// It has succeeded, but something needs attention.
    Warning,
    /// All is well, as it was before.
    Routine,
    /// All is well, after trouble.
    Relief,
}

/// The kinds of work whose trouble the webhook has heard of, and not yet its end. The caller stores
/// it, so that it outlasts a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Alarms(BTreeSet<Work>);

impl Alarms {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn raise(&mut self, work: Work) {
        self.0.insert(work);
    }

    /// Whether a success of `work` would end some trouble.
    pub fn is_raised_for(&self, work: Work) -> bool {
        self.0.iter().any(|raised| ends(work, *raised))
    }

    /// Once the webhook has heard that `work` has succeeded.
    pub fn clear(&mut self, work: Work) {
        self.0.retain(|raised| !ends(work, *raised));
    }
}

/// A backup cannot succeed while a failed start or recovery still has its cause.
fn ends(success: Work, trouble: Work) -> bool {
    success == trouble
        || (success == Work::Backup && matches!(trouble, Work::Start | Work::Recover))
}

impl Notice {
    /// Whether the work has succeeded, and nothing needs attention.
    pub fn is_well(&self) -> bool {
        self.done.succeeded && self.outlook.warnings.is_empty()
    }

    /// `None` if the webhook is not to hear of it.
    pub fn tone(&self, occasion: Occasion, follows_trouble: bool) -> Option<Tone> {
        match occasion {
            Occasion::Failure if self.was_called_off => None,
            _ if !self.done.succeeded => Some(Tone::Failure),
            _ if !self.is_well() => Some(Tone::Warning),
            // A receiver that watches for silence must not take a chore for a backup.
            Occasion::Always => (self.work == Work::Backup).then_some(Tone::Routine),
            Occasion::Failure => follows_trouble.then_some(Tone::Relief),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Tone::{Failure, Relief, Routine};
    use super::Work::{Backup, Recover, Start, Verify};
    use super::*;

    #[test]
    fn each_trouble_is_followed_by_one_relief_and_only_by_work_that_ends_it() {
        let mut alarms = Alarms::default();
        for (work, succeeded, on_failure, always) in [
            (Backup, true, None, Some(Routine)),
            (Verify, false, Some(Failure), Some(Failure)),
            (Backup, true, None, Some(Routine)),
            (Start, false, Some(Failure), Some(Failure)),
            (Backup, false, Some(Failure), Some(Failure)),
            (Verify, true, Some(Relief), None),
            (Verify, true, None, None),
            (Backup, true, Some(Relief), Some(Routine)),
            (Backup, true, None, Some(Routine)),
            (Start, false, Some(Failure), Some(Failure)),
            (Backup, true, Some(Relief), Some(Routine)),
            (Recover, false, Some(Failure), Some(Failure)),
            (Recover, true, Some(Relief), None),
        ] {
            let done = Done {
                time: jiff::Timestamp::UNIX_EPOCH,
                succeeded,
                message: String::new(),
            };
            let notice = Notice {
                server: "a".into(),
                work,
                done,
                outlook: Outlook::default(),
                was_called_off: false,
            };
            let follows_trouble = alarms.is_raised_for(work);
            match succeeded {
                true => alarms.clear(work),
                false => alarms.raise(work),
            }
            assert_eq!(notice.tone(Occasion::Failure, follows_trouble), on_failure);
            assert_eq!(notice.tone(Occasion::Always, follows_trouble), always);
        }
        assert!(alarms.is_empty());
    }
}
