//! Tells the target's webhook. Workers do that, since the operator reads no Secret.

use std::sync::mpsc;
use std::time::Duration;

use jiff::Timestamp;
use savepoint_cluster::{OperationStatus, Phase, Standing, Task};
use savepoint_engine::Control;
use savepoint_manifest::{Done, Monitor};

use super::link::Link;
use savepoint_engine::error::Result;
use savepoint_engine::upkeep;
use savepoint_hooks::webhook::{Outlook, Webhook};

/// A server that was stopped, or is to wake, waits for the worker to end.
const PATIENCE: Duration = Duration::from_secs(10);

/// How a backup's worker has ended. A first stage that hands over has nothing to tell yet.
pub fn backup(link: &Link, outcome: &Result<()>) -> Result<()> {
    let target = &link.plan.target;
    if !matches!(link.plan.task, Task::Backup(_)) || link.holder.attempt > 0 {
        return Ok(());
    }
    let webhook = match Webhook::of(target.monitor.as_ref()) {
        Ok(Some(webhook)) => webhook,
        Ok(None) => return Ok(()),
        Err(error) => {
            return link.report(&OperationStatus {
                warnings: Some(vec![format!(
                    "the webhook is not told: {error}; add that key to hookSecret"
                )]),
                ..OperationStatus::default()
            });
        }
    };
    let status = link.status()?;
    let said = match (outcome, &status.result) {
        (Err(error), _) => Err(error),
        (Ok(()), Some(result)) if result.phase == Phase::Succeeded => Ok(result.message.as_str()),
        (Ok(()), _) => return Ok(()),
    };
    let (server, done) = (target.name.clone(), upkeep::done(Timestamp::now(), said));
    let outlook = status.standing.map(outlook).unwrap_or_default();
    let control = link.control.clone();
    let (sender, posted) = mpsc::channel();
    std::thread::spawn(move || {
        webhook.post(&server, "backup", &done, outlook, &control);
        sender.send(())
    });
    if posted.recv_timeout(PATIENCE).is_err() {
        tracing::warn!("the webhook was not reached within {PATIENCE:?}");
    }
    Ok(())
}

/// A chore is told of only if it has failed.
pub fn chore(monitor: Option<&Monitor>, server: &str, chore: &str, done: &Done, control: &Control) {
    match Webhook::of(monitor) {
        Ok(Some(webhook)) if !done.succeeded => {
            webhook.post(server, chore, done, Outlook::default(), control)
        }
        Ok(_) => {}
        Err(error) => tracing::warn!("the webhook is not told: {error}"),
    }
}

fn outlook(standing: Standing) -> Outlook {
    Outlook {
        warnings: standing
            .suspicion()
            .into_iter()
            .chain(standing.rivals)
            .collect(),
        suspect: standing.suspect.map(|point| point.reasons),
        last_good: standing.last_point.map(|point| point.id),
    }
}
