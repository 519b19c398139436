//! A backup by snapshots. With `csi-restic`, a second worker copies from their clones.

use std::time::Instant;

use jiff::Timestamp;
use savepoint_cluster::snapshots::{Baseline, Orders};
use savepoint_cluster::{BackupSpec, OperationStatus, SecondStage};
use savepoint_engine::capture::{self, Draft, Means, Pause, Taken, worse};
use savepoint_engine::disk::id_in_this_boot;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::server::Server;
use savepoint_engine::verdict::{Counts, Past, judge_snapshots};
use savepoint_manifest::{Atomicity, Kind, Manifest, Preparation, Strategy, Volume, VolumeRecord};

use super::clones::clone_source;
use super::point;
use super::set::Set;
use crate::link::Link;
use crate::server::PodServer;
use crate::status::{status_of, stored, succeeded};
use crate::subject::{access, backup_request, refuse_if_unfinished, subject};

pub fn backup(link: &Link, server: &PodServer, orders: &Orders, spec: &BackupSpec) -> Result<()> {
    if let Some(taken) = clone_source(link)? {
        return copy(link, server, spec, taken);
    }
    if orders.strategy == Strategy::CsiRestic {
        // A repository that cannot be used must show before the pause.
        let (subject, request) = (subject(link, server), backup_request(link, spec));
        capture::check_repository(&subject, &access(link)?, &request, &link.control)?;
    }
    let (manifest, resume_failure) = take(link, server, orders, spec)?;
    if orders.strategy == Strategy::CsiRestic {
        // The debt is in the lease, so it is paid before the second worker starts.
        resume_failure.inspect(|failure| tracing::warn!("{failure}"));
        return hand_over(link, &manifest);
    }
    let point = match point::commit(link, &manifest) {
        Ok(point) => point,
        Err(error) => return Err(worse(error, resume_failure)),
    };
    link.report(&OperationStatus {
        result: Some(succeeded(format!("saved point {}", point.label()))),
        standing: Some(orders.past.standing_with(&point)),
        ..point.status()
    })?;
    resume_failure.map_or(Ok(()), Err)
}

/// Returns the manifest of ready snapshots, and the failure of the resume if it failed.
fn take(
    link: &Link,
    server: &PodServer,
    orders: &Orders,
    spec: &BackupSpec,
) -> Result<(Manifest, Option<Error>)> {
    let target = &link.plan.target;
    let mut set = Set::new(link, orders, link.plan.claims().into_iter().collect())?;
    let means = match set.atomicity() == Atomicity::Group || set.claims.len() == 1 {
        true => Means::Instant,
        false => Means::None,
    };
    let mut pause = Pause::decide(target, server, means, &link.control)?;
    let players = server.players();
    // Files that were quiet by now can be trusted later, since the sync follows.
    let scan_started_at = Timestamp::now();
    // Leaves little to write for the sync inside the pause.
    rustix::fs::sync();
    let mut captured_at = scan_started_at;
    // No hook holds another pod still, and a snapshot cannot see whether it writes.
    let other_writers = link.other_writers()?;
    let outcome = pause.attempt(|control, terms| {
        let unpaused = || Instant::now() + target.max_pause;
        set.cut(control.deadline().unwrap_or_else(unpaused))?;
        captured_at = Timestamp::now();
        // A snapshot cannot shorten files to the lengths that the game has listed.
        let growing = terms
            .listed
            .first()
            .map(|_| "those that the game has listed".to_owned());
        Ok(other_writers.iter().cloned().chain(growing).collect())
    });
    let mut outcome = outcome.map_err(|error| set.explain(error))?;
    let atomicity = set.atomicity();
    atomicity.judge(set.claims.len(), &mut outcome.consistency);
    let outcome = outcome.meeting_the_policy()?;
    let draft = Draft {
        kind: Kind::Backup,
        scan_started_at,
        captured_at,
        note: spec.note.clone(),
        consistency: outcome.consistency,
        players,
    };
    let waiting = Instant::now();
    let listings = point::list(link, orders);
    match point::manifest_of(link, &subject(link, server), &set, draft, records(link)) {
        Ok(mut manifest) => {
            if orders.strategy == Strategy::Csi {
                judge_snapshots(&mut manifest, &past(orders), &listings);
            }
            if outcome.is_still_down {
                manifest.consistency.pause_ms += waiting.elapsed().as_millis() as u64;
            }
            Ok((manifest, outcome.resume_failure))
        }
        Err(error) => Err(worse(error, outcome.resume_failure)),
    }
}

fn past(orders: &Orders) -> Past {
    let good = |point: &Option<Baseline>| {
        point.as_ref().map(|point| Counts {
            label: point.label(),
            volumes: point.volumes.clone(),
        })
    };
    let replaced = orders.past.replaced.iter();
    Past {
        last_good: good(&orders.past.last_good),
        replaced: replaced
            .map(|(name, point)| (name.clone(), good(point)))
            .collect(),
    }
}

/// Under `csi-restic` this worker mounts no claim, so it cannot see whether one has been through a
/// crash. It runs on the server's node, whose boot stands in for the mount. A sleeping server has no
/// node, but it has not run for as long as its workload's generation stays the same.
fn records(link: &Link) -> Vec<VolumeRecord> {
    let found = &link.holder.preparation;
    let mount_id = match found.asleep {
        true => id_in_this_boot(&format!("asleep at {}", found.workload_generation)),
        false => id_in_this_boot("awake"),
    };
    let record = |volume: &Volume| VolumeRecord {
        mount_id: mount_id.clone().filter(|_| volume.is_captured()),
        ..volume.record()
    };
    link.plan.target.volumes.iter().map(record).collect()
}

/// A pod's volumes are fixed, so it takes another one to mount the clones.
fn hand_over(link: &Link, manifest: &Manifest) -> Result<()> {
    let stage = SecondStage {
        manifest: point::encode(manifest)?.text,
        has_begun: false,
    };
    link.change(true, |holder| holder.second_stage = Some(stage.clone()))?;
    link.control.step("csi.handed-over")
}

fn copy(link: &Link, server: &PodServer, spec: &BackupSpec, taken: Manifest) -> Result<()> {
    link.control.step("csi.cloned")?;
    refuse_if_unfinished(link)?;
    // The first worker has created the repository, so one that is missing now has been lost.
    let request = capture::Request {
        may_create: false,
        ..backup_request(link, spec)
    };
    let taken = Taken {
        is_still_down: taken.consistency.preparation == Preparation::Stopped
            && link.holder.preparation.pod.is_some(),
        manifest: taken,
    };
    let (subject, access) = (subject(link, server), access(link)?);
    let backup = capture::copy_clones(&subject, &access, &request, taken, &link.control)?;
    link.control.step("worker.committed")?;
    let (label, read) = (backup.point.label(), backup.files_read);
    link.report(&OperationStatus {
        result: Some(succeeded(format!(
            "saved point {label}; {read} files were new or changed"
        ))),
        standing: Some(stored(&backup.standing)),
        ..status_of(&backup.point)
    })
}
