//! Why snapshots cannot be taken or read.

use anyhow::Result;
use savepoint_cluster::is_status;
use savepoint_manifest::Problem;

pub(super) enum Failure {
    Problem(Problem),
    Api(kube::Error),
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::Api(error)
    }
}

impl From<savepoint_cluster::Error> for Failure {
    fn from(error: savepoint_cluster::Error) -> Self {
        Self::Api(*error.cause)
    }
}

/// Tells what is worth trying again from what the user must mend.
pub(super) fn split<T>(outcome: Result<T, Failure>) -> Result<Result<T, Problem>> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Failure::Problem(problem)) => Ok(Err(problem)),
        Err(Failure::Api(error)) if is_status(&error, &[403]) => Ok(Err(Problem::error(
            "SnapshotsNotAllowed",
            "Savepoint has no right to use snapshots here",
            "set the chart's `snapshots` to true",
        ))),
        Err(Failure::Api(error)) => {
            Err(anyhow::Error::new(error).context("cannot look at the snapshots"))
        }
    }
}
