//! What a target's status takes over from annotations that accept a suspect point. Pure.

use jiff::Timestamp;
use kube::api::ObjectMeta;
use savepoint_cluster::{
    ACCEPT_ANNOTATION, Acceptance, BackupTarget, Operation, TargetStatus, set_condition,
};
use savepoint_manifest::Done;

/// A request is remembered for as long as its annotation stays, so each is tried once.
pub fn note_requests(
    target: &BackupTarget,
    status: &mut TargetStatus,
    finished: &[&Operation],
    now: Timestamp,
) {
    let on_backups = finished.iter().filter_map(|backup| {
        annotation(&backup.metadata).filter(|value| !matches!(value.as_str(), "false" | "no"))?;
        let suspect = backup.status.standing.as_ref()?.suspect.as_ref()?;
        Some(Acceptance {
            point: suspect.id.clone(),
            done: None,
        })
    });
    let on_target = annotation(&target.metadata).map(|point| {
        // `latest` would accept whatever had become the latest by the time that it is read.
        let is_id = point.len() >= 4 && point.chars().all(|c| c.is_ascii_hexdigit());
        let done = (!is_id).then(|| Done {
            time: now,
            succeeded: false,
            message: format!("{point:?} is not the id of a point; the condition Good names it"),
        });
        Acceptance { point, done }
    });
    let known = std::mem::take(&mut status.accepted);
    for asked in on_backups.chain(on_target) {
        let earlier = known.iter().find(|earlier| earlier.point == asked.point);
        status.accepted.push(earlier.cloned().unwrap_or(asked));
    }
    let mut ended = status.accepted.iter().flat_map(|asked| &asked.done);
    let (is_true, reason, message) = match ended.find(|done| !done.succeeded) {
        _ if status.accepted.is_empty() => {
            return status.conditions.retain(|old| old.type_ != "Accepted");
        }
        Some(failure) => (
            false,
            "Failed",
            format!(
                "{}; to try again, remove the annotation and set it anew",
                failure.message
            ),
        ),
        None if status.to_accept().is_empty() => (true, "Accepted", String::new()),
        None => (false, "Pending", String::new()),
    };
    set_condition(
        &mut status.conditions,
        "Accepted",
        is_true,
        reason,
        &message,
        now,
    );
}

fn annotation(metadata: &ObjectMeta) -> Option<String> {
    let value = metadata.annotations.as_ref()?.get(ACCEPT_ANNOTATION)?;
    Some(format!("{:.64}", value.trim().to_lowercase())).filter(|value| !value.is_empty())
}
