//! What a cut has earned, and whether that is enough.

use std::time::Duration;

use jiff::Timestamp;
use savepoint_manifest::{Approach, Changed, Consistency, Level, Policy};

use super::pause::worse;
use crate::error::{Code, Error, Result};

/// What has come of a pause and its cut.
pub struct Outcome {
    /// For the manifest.
    pub consistency: Consistency,
    /// The moment that the cut stands for.
    pub at: Timestamp,
    /// When the server said that it had saved, if it did.
    pub saved_at: Option<Timestamp>,
    /// The pause goes on until the point is committed.
    pub is_still_down: bool,
    /// The cut is good, but the server is still owed its resume.
    pub resume_failure: Option<Error>,
    pub(super) approach: Approach,
    /// All the paths that kept changing.
    pub(super) changing: Vec<String>,
    /// What would raise the level.
    pub(super) remedy: &'static str,
}

/// What was seen around the cut.
#[derive(Default)]
pub(super) struct Seen {
    pub changing: Vec<String>,
    /// The process was replaced, or a stopped server came up.
    pub disturbed: bool,
    pub unclean_stop: bool,
    /// Why it is not known that a quiesced server has saved.
    pub unconfirmed: Option<String>,
    pub saved_at: Option<Timestamp>,
    pub cut_at: Option<Timestamp>,
    pub pause: Duration,
}

impl Outcome {
    /// Of a cut that has just ended, and needed nothing of the server.
    pub(super) fn new(consistency: Consistency) -> Self {
        Self {
            approach: Approach::Unprotected(consistency.preparation),
            consistency,
            at: Timestamp::now(),
            saved_at: None,
            is_still_down: false,
            resume_failure: None,
            changing: Vec::new(),
            remedy: "list files that may change under `volatile`",
        }
    }

    /// `declined` is why the server was not quiesced, if it has hooks for that.
    pub(super) fn judge(
        requested: Policy,
        approach: Approach,
        seen: Seen,
        declined: Option<String>,
    ) -> Self {
        let hoped = approach.level();
        let mut outcome = Self::new(Consistency::new(requested, hoped, approach.preparation()));
        let (achieved, reason) = if seen.disturbed {
            let why = "the server started or restarted while the last changes were copied";
            (Level::BestEffort, Some(why.to_owned()))
        } else if let Some(path) = seen.changing.first() {
            let why =
                format!("files kept changing while the last changes were copied, such as {path}");
            (Level::BestEffort, declined.or(Some(why)))
        } else if seen.unclean_stop {
            outcome.remedy = "have all that can write the volumes end on SIGTERM within the grace period, with exit code 0 or 143";
            let why = "the server or a sidecar was killed, or failed, before it had shut down";
            (Level::CrashConsistent, Some(why.to_owned()))
        } else if let Some(why) = seen.unconfirmed {
            outcome.remedy = "give the hooks commands and answers that this server knows";
            let why = format!("the server did not confirm its save: {why}");
            (Level::CrashConsistent, Some(why))
        } else {
            (hoped, declined.filter(|_| hoped == Level::BestEffort))
        };
        Self {
            consistency: Consistency {
                achieved,
                reason,
                pause_ms: seen.pause.as_micros().div_ceil(1000) as u64,
                changed_during_copy: Changed::new(seen.changing.clone()),
                ..outcome.consistency
            },
            at: seen.cut_at.unwrap_or(outcome.at),
            saved_at: seen.saved_at,
            changing: seen.changing,
            approach,
            ..outcome
        }
    }

    /// Fails if the level is below the policy.
    pub fn meeting_the_policy(self) -> Result<Self> {
        let (requested, remedy) = (self.consistency.requested, self.remedy);
        if requested.is_met_by(self.consistency.achieved) {
            return Ok(self);
        }
        let why = self.consistency.reason.unwrap_or_default();
        let message = format!(
            "no point was made, because it would not be {requested}: {why}; {remedy}, or lower `consistency`"
        );
        Err(worse(
            Error::new(Code::PolicyNotMet, message),
            self.resume_failure,
        ))
    }
}
