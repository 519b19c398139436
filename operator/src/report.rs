//! Writes an operation's phase and conditions, and records an event for each turn.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::runtime::events::EventType;
use savepoint_cluster::{
    Holder, Operation, OperationKind, OperationStatus, Outcome, Phase, lifecycle, set_condition,
};
use savepoint_manifest::{Consistency, Level};
use serde_json::json;

use crate::context::Context;
use crate::events;

/// How an operation has left its server.
#[derive(Clone, Copy)]
pub enum Left {
    /// As its owner wants it: it was resumed, or never touched.
    AsWanted,
    /// Perhaps paused or in mid-swap, and nothing will mend that.
    GivenUp,
}

pub async fn waiting(
    context: &Context,
    operation: &Operation,
    reason: &str,
    what: &str,
) -> Result<()> {
    let mut status = operation.status.clone();
    (status.phase, status.waiting_for) = (Some(Phase::Pending), Some(what.to_owned()));
    set_condition(
        status.conditions.get_or_insert_default(),
        "Complete",
        false,
        reason,
        what,
        Timestamp::now(),
    );
    write(context, operation, status).await
}

pub async fn running(context: &Context, operation: &Operation, holder: &Holder) -> Result<()> {
    if operation.status.phase == Some(Phase::Running) {
        return Ok(());
    }
    let (mut status, now) = (operation.status.clone(), Timestamp::now());
    (status.phase, status.waiting_for, status.started_at) = (Some(Phase::Running), None, Some(now));
    set_condition(
        status.conditions.get_or_insert_default(),
        "Complete",
        false,
        "Running",
        "",
        now,
    );
    write(context, operation, status).await?;
    events::record(
        context,
        operation,
        EventType::Normal,
        "Started",
        format!(
            "it holds the lease, and Job {} does the work",
            holder.job_name()
        ),
    )
    .await;
    Ok(())
}

/// Says what an operation that holds its lease waits for. Once a recovery has begun, it also says
/// that the server has not been resumed.
pub async fn held_up(
    context: &Context,
    operation: &Operation,
    holder: &Holder,
    what: Option<String>,
) -> Result<()> {
    let mut status = operation.status.clone();
    if holder.attempt > 0 {
        let (reason, message) = match holder.swapping {
            true => (
                "SwapUnfinished",
                "the volumes may hold a mixture, so the server is kept down",
            ),
            false => (
                "DebtUnpaid",
                "the server was paused and has not been resumed; this is retried",
            ),
        };
        set_condition(
            status.conditions.get_or_insert_default(),
            "Resumed",
            false,
            reason,
            message,
            Timestamp::now(),
        );
    }
    write(
        context,
        operation,
        OperationStatus {
            waiting_for: what,
            ..status
        },
    )
    .await
}

pub async fn finished(
    context: &Context,
    operation: &Operation,
    outcome: &Outcome,
    left: Left,
) -> Result<()> {
    let (mut status, now) = (operation.status.clone(), Timestamp::now());
    (
        status.phase,
        status.waiting_for,
        status.progress,
        status.finished_at,
    ) = (Some(outcome.phase), None, None, Some(now));
    status.stalled = None;
    let has_succeeded = outcome.phase == Phase::Succeeded;
    let conditions = status.conditions.get_or_insert_default();
    set_condition(
        conditions,
        "Complete",
        has_succeeded,
        &outcome.reason,
        &outcome.message,
        now,
    );
    note_resumed(conditions, left, outcome, now);
    if let Some(consistency) = &status.consistency
        && operation.task.kind() == OperationKind::Backup
    {
        note_consistent(conditions, consistency, now);
    }
    if let Some(standing) = &status.standing {
        standing.set_conditions(conditions, now);
    }
    let doubt = status
        .condition("Good")
        .filter(|good| good.status != "True")
        .cloned();
    write(context, operation, status).await?;
    if let Some(doubt) = doubt {
        events::record(
            context,
            operation,
            EventType::Warning,
            &doubt.reason,
            doubt.message,
        )
        .await;
    }
    let kind = if outcome.phase == Phase::Failed {
        EventType::Warning
    } else {
        EventType::Normal
    };
    events::record(
        context,
        operation,
        kind,
        &outcome.reason,
        outcome.message.clone(),
    )
    .await;
    Ok(())
}

fn note_resumed(conditions: &mut Vec<Condition>, left: Left, outcome: &Outcome, now: Timestamp) {
    let (is_true, reason, message) = match left {
        Left::AsWanted => (true, "NothingOwed", "the server runs as its owner wants"),
        Left::GivenUp if outcome.reason == lifecycle::UNFINISHED => (
            false,
            "GivenUp",
            "keep the server scaled to zero until a new Restore has finished the swap",
        ),
        Left::GivenUp => (
            false,
            "GivenUp",
            "the server may still be paused; restart it",
        ),
    };
    set_condition(conditions, "Resumed", is_true, reason, message, now);
}

fn note_consistent(conditions: &mut Vec<Condition>, consistency: &Consistency, now: Timestamp) {
    let (requested, achieved) = (consistency.requested, consistency.achieved);
    let is_true = matches!(achieved, Level::Stopped | Level::ApplicationConsistent);
    let why = consistency.reason.clone();
    let why = why.unwrap_or_else(|| format!("preparation: {}", consistency.preparation));
    let message = format!("requested {requested}, achieved {achieved}; {why}");
    let reason = format!("{achieved:?}");
    set_condition(conditions, "Consistent", is_true, &reason, &message, now);
}

/// Writes the operator's own fields, if they have changed, and only over the version that was read.
async fn write(context: &Context, operation: &Operation, status: OperationStatus) -> Result<()> {
    if status == operation.status {
        return Ok(());
    }
    let patch = json!({
        "phase": status.phase,
        "conditions": status.conditions,
        "waitingFor": status.waiting_for,
        "progress": status.progress,
        "stalled": status.stalled,
        "startedAt": status.started_at,
        "finishedAt": status.finished_at,
    });
    let version = operation.metadata.resource_version.as_deref();
    Ok(operation
        .reference()
        .patch_status(&context.client, operation.namespace(), version, patch)
        .await?)
}
