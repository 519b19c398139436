//! What keeps an operation from taking its lease, and for how long it waits for that to pass.

use std::time::Duration;

use anyhow::Result;
use savepoint_cluster::{Operation, Outcome};
use savepoint_manifest::Problem;

use crate::clock::age;
use crate::context::Context;
use crate::problems;
use crate::report::{self, Left};

/// A claim or workload that the user applied together with the operation has this long to arrive.
const WAIT_FOR_REMEDY: Duration = Duration::from_secs(60);
/// Without an end, a stuck rollout would stop the schedule and no backup would ever fail.
const WAIT_FOR_SERVER: Duration = Duration::from_hours(6);

/// The reason of a Backup that waits for a server that keeps crashing.
pub const CRASHING: &str = "ServerCrashing";

pub enum Obstacle {
    /// It will pass by itself.
    Wait(String),
    /// This pod keeps crashing. It may come up yet, but a restore should not wait to see.
    Crashing(String),
    /// Only the user can mend it.
    Problem(Problem),
    /// A call to the API server failed with these words.
    Api(String),
}

impl Obstacle {
    /// Says in the operation's status what it waits for, or fails it if it has waited too long.
    pub async fn report(self, context: &Context, operation: &Operation) -> Result<()> {
        let (reason, what) = match &self {
            Self::Wait(what) => ("Queued", what.clone()),
            Self::Crashing(pod) => (
                CRASHING,
                format!("pod {pod}, which keeps crashing, to be ready"),
            ),
            Self::Problem(problem) => (problems::reason(problem), problem.to_string()),
            Self::Api(error) => ("ApiError", format!("an error to pass: {error}")),
        };
        let age = age(&operation.metadata);
        let outcome = match self {
            Self::Problem(_) if age > WAIT_FOR_REMEDY => Outcome::failed(reason, what),
            _ if age > WAIT_FOR_SERVER => {
                Outcome::failed("DeadlineExceeded", format!("it waited too long for {what}"))
            }
            _ => return report::waiting(context, operation, reason, &what).await,
        };
        report::finished(context, operation, &outcome, Left::AsWanted).await
    }
}
