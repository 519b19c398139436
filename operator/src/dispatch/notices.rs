//! Writes the status of operations that have no driver, in the background.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use kube::Api;
use kube::api::ListParams;
use savepoint_cluster::{Operation, Outcome, Phase, ServerLease};

use crate::api::patiently;
use crate::context::Context;
use crate::report::{self, Left};

/// If the cache still shows the same version of an operation by then, the write is made again.
const REPEAT_AFTER: Duration = Duration::from_secs(5);

pub enum Notice {
    Waiting {
        reason: String,
        what: String,
    },
    Failed(Outcome),
    /// It was cancelled while it queued, or its lease was removed by force.
    EndWithoutLease,
}

/// By an operation's UID: the version that its status was last written from, and when.
#[derive(Default)]
pub struct Notices(HashMap<String, (Option<String>, Instant)>);

impl Notices {
    pub fn forget_old(&mut self) {
        self.0.retain(|_, (_, at)| at.elapsed() < REPEAT_AFTER);
    }

    pub fn send(&mut self, context: &Arc<Context>, operation: &Arc<Operation>, notice: Notice) {
        let (uid, version) = (
            operation.reference().uid,
            &operation.metadata.resource_version,
        );
        let shown = operation.status.waiting_for.as_ref();
        let is_shown = matches!(&notice, Notice::Waiting { what, .. } if shown == Some(what));
        if is_shown || self.0.get(&uid).is_some_and(|(from, _)| from == version) {
            return;
        }
        self.0.insert(uid, (version.clone(), Instant::now()));
        let (context, operation) = (Arc::clone(context), Arc::clone(operation));
        tokio::spawn(async move {
            if let Err(error) = patiently(write(&context, &operation, notice)).await {
                tracing::debug!("{error:#}");
            }
        });
    }
}

async fn write(context: &Context, operation: &Operation, notice: Notice) -> Result<()> {
    match notice {
        Notice::Waiting { reason, what } => {
            report::waiting(context, operation, &reason, &what).await
        }
        Notice::Failed(outcome) => {
            report::finished(context, operation, &outcome, Left::AsWanted).await
        }
        Notice::EndWithoutLease => end_without_lease(context, operation).await,
    }
}

/// Does nothing if an uncached list shows that it has a lease after all.
async fn end_without_lease(context: &Context, operation: &Operation) -> Result<()> {
    let leases = Api::<ServerLease>::namespaced(context.client.clone(), operation.namespace())
        .list(&ListParams::default())
        .await?;
    if leases
        .iter()
        .filter_map(|lease| lease.spec.holder.as_ref())
        .any(|holder| holder.operation == operation.reference())
    {
        return Ok(());
    }
    let (outcome, left) = match operation.status.phase {
        Some(Phase::Running) => {
            let message = "its lease was removed while it ran; check that the server is saving, and repeat a restore";
            (Outcome::failed("LeaseLost", message), Left::GivenUp)
        }
        _ => {
            let message = "it was cancelled before it began";
            (
                Outcome::new(Phase::Cancelled, "Cancelled", message),
                Left::AsWanted,
            )
        }
    };
    report::finished(context, operation, &outcome, left).await
}
