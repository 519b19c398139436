//! How long the API server may take to answer, and which of its refusals are no failures.

use std::time::Duration;

use anyhow::{Result, anyhow};
use savepoint_cluster::is_status;
use tokio::time::timeout;

/// Longer than an admission webhook may take.
const PATIENCE: Duration = Duration::from_secs(60);

/// Gives up on `work` that hangs. All of the operator's work can be dropped at any point and repeated.
pub async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let unanswered = |_| Err(anyhow!("the API server did not answer within {PATIENCE:?}"));
    timeout(PATIENCE, work).await.unwrap_or_else(unanswered)
}

/// Takes these HTTP codes to mean that the work is done already.
pub fn unless<T>(codes: &[u16], outcome: kube::Result<T>) -> Result<()> {
    match outcome {
        Err(error) if !is_status(&error, codes) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Whether a write failed only because someone else wrote first.
pub fn is_conflict(error: &anyhow::Error) -> bool {
    has_status(error, &[409])
}

/// Whether the API server will not take an object as it is, so that trying again soon is no use.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    has_status(error, &[400, 403, 422])
}

/// Whether a ResourceQuota has no room for an object. The API server gives that the same code and
/// reason as a lack of rights, so only its message tells them apart.
pub fn is_over_quota(error: &anyhow::Error) -> bool {
    causes(error).any(|cause| {
        matches!(cause, kube::Error::Api(status) if status.code == 403 && status.message.contains("exceeded quota"))
    })
}

fn has_status(error: &anyhow::Error, codes: &[u16]) -> bool {
    causes(error).any(|cause| is_status(cause, codes))
}

fn causes(error: &anyhow::Error) -> impl Iterator<Item = &kube::Error> {
    error.chain().filter_map(|error| {
        let ours = error.downcast_ref::<savepoint_cluster::Error>();
        ours.map(|ours| &*ours.cause).or(error.downcast_ref())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_full_quota_is_told_from_other_refusals_also_below_a_context() {
        for (code, message, is_full) in [
            (
                403,
                "jobs.batch \"a\" is forbidden: exceeded quota: all",
                true,
            ),
            (
                403,
                "jobs.batch is forbidden: User \"a\" cannot create it",
                false,
            ),
            (422, "Invalid value: \"exceeded quota\"", false),
        ] {
            let status = from_value(json!({"code": code, "message": message})).unwrap();
            let error = anyhow::Error::new(kube::Error::Api(status)).context("cannot start it");
            assert!(is_refusal(&error));
            assert_eq!(is_over_quota(&error), is_full, "{message}");
        }
    }
}
