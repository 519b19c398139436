//! Kubernetes events: those that Savepoint records, and the warnings that it reads.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Event as CoreEvent, ObjectReference};
use kube::Api;
use kube::api::ListParams;
use kube::runtime::events::{Event, EventType, Recorder};
use savepoint_cluster::Operation;

use crate::context::Context;

/// An event only repeats what the status says, so one that cannot be recorded is no error.
pub async fn record(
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

/// A pod that a quota denied, or whose volume does not mount, shows that only in an event.
pub async fn last_warning(events: &Api<CoreEvent>, uid: &str) -> Result<Option<String>> {
    let events = events
        .list(&ListParams::default().fields(&format!("involvedObject.uid={uid},type=Warning")))
        .await?;
    Ok(events
        .items
        .into_iter()
        .next_back()
        .and_then(|event| event.message))
}
