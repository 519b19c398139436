//! What a target's status takes over from its Backups' points, and from annotations that accept one. Pure.

use jiff::Timestamp;
use kube::api::ObjectMeta;
use savepoint_cluster::{
    ACCEPT_ANNOTATION, Acceptance, BackupTarget, Destination, LastPoint, Operation, Standing,
    SuspectPoint, TargetStatus, set_condition,
};
use savepoint_manifest::{Done, Manifest, is_in_future};

/// A Backup's standing is taken over once, when its point becomes the newest. Accepting changes it later.
pub fn note_newest(
    target: &BackupTarget,
    status: &mut TargetStatus,
    finished: &[&Operation],
    now: Timestamp,
) {
    let digest = target.destination_digest();
    let since = match &status.destination {
        None => Timestamp::UNIX_EPOCH,
        Some(known) if known.digest == digest => known.since,
        Some(_) => {
            (status.newest_point, status.last_verified) = (None, None);
            status.set_standing(Standing::default());
            let is_of_points = |kind: &str| matches!(kind, "Good" | "NameUnique");
            status.conditions.retain(|old| !is_of_points(&old.type_));
            now
        }
    };
    status.destination = Some(Destination { digest, since });
    let known = status
        .newest()
        .cloned()
        .map(|point| (point, status.standing()));
    let points = finished
        .iter()
        .filter(|backup| backup.status.started_at.unwrap_or(Timestamp::UNIX_EPOCH) >= since)
        .filter_map(|backup| point_of(backup, status.last_point.as_ref()))
        .chain(known);
    // A point from a node whose clock ran ahead must not hide all later ones. Of equals the last
    // wins, which is the one already known.
    let newest = points.max_by_key(|(point, _)| (!is_in_future(point.time, now), point.time));
    if let Some((point, standing)) = newest {
        standing.set_conditions(&mut status.conditions, now);
        status.set_standing(standing);
        status.newest_point = Some(point).filter(|point| Some(point) != status.last_point.as_ref());
    }
}

/// A worker of version 0.1 reports no standing, and that version's CRD drops a later worker's. The
/// manifest then still tells of a suspect point, which must not take the place of `last_good`.
fn point_of(backup: &Operation, last_good: Option<&LastPoint>) -> Option<(LastPoint, Standing)> {
    let status = &backup.status;
    let point = LastPoint {
        id: status.point.clone()?,
        time: status.captured_at?,
        achieved: status.consistency.as_ref()?.achieved,
    };
    let standing = status.standing.clone().unwrap_or_else(|| {
        let manifest = status
            .manifest
            .as_ref()
            .and_then(|text| Manifest::parse(text.as_bytes()).ok());
        let reasons = manifest
            .map(|manifest| manifest.suspect)
            .unwrap_or_default();
        let suspect = (!reasons.is_empty()).then(|| SuspectPoint {
            id: point.id.clone(),
            time: point.time,
            reasons,
        });
        Standing {
            last_point: if suspect.is_some() {
                last_good.cloned()
            } else {
                Some(point.clone())
            },
            suspect,
            rivals: Vec::new(),
        }
    });
    Some((point, standing))
}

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
    let (reason, message) = match ended.find(|done| !done.succeeded) {
        _ if status.accepted.is_empty() => {
            return status.conditions.retain(|old| old.type_ != "Accepted");
        }
        Some(failure) => (
            "Failed",
            format!(
                "{}; to try again, remove the annotation and set it anew",
                failure.message
            ),
        ),
        None if status.to_accept().is_empty() => ("Accepted", String::new()),
        None => ("Pending", String::new()),
    };
    set_condition(
        &mut status.conditions,
        "Accepted",
        reason == "Accepted",
        reason,
        &message,
        now,
    );
}

fn annotation(metadata: &ObjectMeta) -> Option<String> {
    let value = metadata.annotations.as_ref()?.get(ACCEPT_ANNOTATION)?;
    Some(format!("{:.64}", value.trim().to_lowercase())).filter(|value| !value.is_empty())
}
