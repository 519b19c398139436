//! Writes an operation's phase, conditions and events.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder};
use savepoint_cluster::{
    Holder, Operation, OperationKind, OperationStatus, Outcome, Phase, set_condition, step,
};
use savepoint_manifest::{Level, Problem};
use serde_json::json;

use crate::Context;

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
    event(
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

/// For an operation that holds its lease. A debt shows once the first worker has left it unpaid.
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
    is_resumed: bool,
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
    match is_resumed {
        true => set_condition(
            conditions,
            "Resumed",
            true,
            "NothingOwed",
            "the server runs as its owner wants",
            now,
        ),
        false => set_condition(
            conditions,
            "Resumed",
            false,
            "GivenUp",
            match outcome.reason.as_str() {
                step::UNFINISHED => {
                    "keep the server scaled to zero until a new Restore has finished the swap"
                }
                _ => "the server may still be paused; restart it",
            },
            now,
        ),
    }
    if let Some(consistency) = status
        .consistency
        .as_ref()
        .filter(|_| operation.task.kind() == OperationKind::Backup)
    {
        let is_consistent = matches!(
            consistency.achieved,
            Level::Stopped | Level::ApplicationConsistent
        );
        let why = consistency
            .reason
            .clone()
            .unwrap_or_else(|| format!("preparation: {}", consistency.preparation));
        let message = format!(
            "requested {}, achieved {}; {why}",
            consistency.requested, consistency.achieved
        );
        set_condition(
            conditions,
            "Consistent",
            is_consistent,
            &format!("{:?}", consistency.achieved),
            &message,
            now,
        );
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
        event(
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
    event(
        context,
        operation,
        kind,
        &outcome.reason,
        outcome.message.clone(),
    )
    .await;
    Ok(())
}

/// A condition's reason. The problems of a target file have codes of another style.
pub fn reason(problem: &Problem) -> &'static str {
    if problem.code.starts_with(char::is_uppercase) {
        problem.code
    } else {
        "BadTarget"
    }
}

/// A condition has room for only one.
pub fn as_one(problems: Vec<Problem>) -> Problem {
    let text: Vec<String> = problems.iter().map(Problem::to_string).collect();
    Problem::error(
        problems.first().map_or("BadTarget", reason),
        text.join(". "),
        "",
    )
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

async fn event(
    context: &Context,
    operation: &Operation,
    kind: EventType,
    reason: &str,
    note: String,
) {
    let resource = operation.task.kind().resource();
    let about = ObjectReference {
        api_version: Some(resource.api_version),
        kind: Some(resource.kind.clone()),
        namespace: operation.metadata.namespace.clone(),
        name: operation.metadata.name.clone(),
        uid: operation.metadata.uid.clone(),
        ..ObjectReference::default()
    };
    let note = note[..note.floor_char_boundary(1000)].to_owned();
    let event = Event {
        type_: kind,
        reason: reason.to_owned(),
        note: Some(note),
        action: resource.kind,
        secondary: None,
    };
    if let Err(error) = Recorder::new(context.client.clone(), "savepoint-operator".into())
        .publish(&event, &about)
        .await
    {
        tracing::debug!("cannot record an event: {error}");
    }
}
