//! The steps of a backup, in order.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::{Kind, Problem, Role};
use savepoint_repository::{BlobKind, Id, Session};

use super::parent::Parent;
use super::pause::Pause;
use super::spool::Spool;
use super::trust::Trust;
use super::{Cut, Draft, Engine, Pass, Source, gaps, put_checked};
use crate::access::require_writable;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::points::{History, Point, Standing};

/// After a live pass this long, another one leaves less for the cut.
const WORTH_CATCHING_UP: Duration = Duration::from_secs(10);

pub struct Options {
    pub note: Option<String>,
    pub allow_empty: bool,
    /// From before the volumes were scanned.
    pub scan_started_at: Timestamp,
}

pub struct Backup {
    pub point: Point,
    /// Of the server, with this point.
    pub standing: Standing,
    /// What the live pass found new or changed.
    pub files_read: u64,
    pub bytes_read: u64,
    /// What the repository grew by, after deduplication and compression.
    pub bytes_added: u64,
    /// The point is saved, but the server is still paused.
    pub resume_failure: Option<Error>,
}

/// `sources` come from [`Source::scan_all`], which can run while the repository is being opened.
pub fn backup(job: &Job, mut sources: Vec<Source>, options: Options) -> Result<Backup> {
    let session = job.session;
    let engine = check_repository(job)?;
    crate::lasting::warn(job.session.repository(), job.target);
    let (history, parents) = look_back(job)?;
    check_volumes(job, &sources, &parents, &options)?;
    gaps::warn(job.target, &sources, &parents);
    let pause = Pause::plan(job.target, job.server, job.control)?;
    let spool = Spool::create(&job.scratch, !job.target.allow_stop, job.control)?;
    let trust = Trust {
        ctime: !job.target.ignore_ctime,
        inode: !job.target.ignore_ctime,
    };
    let doubts_trees = adopt(job, &mut sources, &parents, trust)?;
    job.control.step("capture.scanned")?;

    let (files_read, bytes_read) = live_pass(&mut sources, &engine, job.control)?;
    job.control.step("capture.live")?;

    let mut captured_at = Timestamp::now();
    let outcome = pause.around(|control, waits| {
        let pass = Pass {
            sync_only_before: Some(options.scan_started_at),
            ..Pass::under(control)
        };
        let changing = Cut {
            session,
            engine: &engine,
            spool: Some(&spool),
            pass,
            waits,
        }
        .take(&mut sources)?;
        captured_at = Timestamp::now();
        job.control.step("capture.cut")?;
        Ok(changing)
    })?;

    let mut draft = Draft {
        kind: Kind::Backup,
        scan_started_at: options.scan_started_at,
        captured_at,
        note: options.note.clone(),
        consistency: outcome.consistency,
        parent: parents.first().map(|point| point.snapshot_id),
        atomicity: None,
        history: Some(&history),
    };
    let committed = check_volumes(job, &sources, &parents, &options).and_then(|()| {
        let started = Instant::now();
        spool.upload(&mut sources, &engine, job.control)?;
        if outcome.is_still_down {
            draft.consistency.pause_ms += started.elapsed().as_millis() as u64;
        }
        draft.commit(job, &sources, &|tree| put_tree(session, tree, doubts_trees))
    });
    match committed {
        Ok(point) => Ok(Backup {
            standing: history.with(&point).standing(),
            point,
            files_read,
            bytes_read,
            bytes_added: engine.added_bytes(),
            resume_failure: outcome.resume_failure,
        }),
        Err(error) => Err(super::worse(error, outcome.resume_failure)),
    }
}

/// Returns the engine that will write to it.
pub fn check_repository<'a>(job: &'a Job) -> Result<Engine<'a>> {
    require_writable(job.session)?;
    Engine::of(job)
}

/// The history back to the last good point, and its backups, newest first.
pub(super) fn look_back(job: &Job) -> Result<(History, Vec<Point>)> {
    /// A volume that is new would otherwise have us read every manifest.
    const DEPTH: usize = 32;
    let history = History::until(job.session, &job.owner, |history| {
        let mut captured = job.target.volumes.iter().filter(|v| v.is_captured());
        let is_found = |name| history.backups().any(|point| point.volume(name).is_some());
        history.reaches_a_good_point()
            && (history.points.len() >= DEPTH || captured.all(|volume| is_found(&volume.name)))
    })?;
    let parents = history.backups().take(DEPTH).cloned().collect();
    Ok((history, parents))
}

pub(super) fn put_tree(session: &Session, tree: &[u8], doubts_trees: bool) -> Result<Id> {
    match doubts_trees {
        true => put_checked(session, tree),
        false => Ok(session.put(BlobKind::Tree, tree)?),
    }
}

/// Returns whether the parents' trees are in doubt: one is damaged, or they were not read. The new
/// point must not rest on those unchecked.
pub(super) fn adopt(
    job: &Job,
    sources: &mut [Source],
    parents: &[Point],
    trust: Trust,
) -> Result<bool> {
    let in_doubt = AtomicBool::new(false);
    for source in sources {
        let last = parents
            .iter()
            .find_map(|point| Some((point.pinned()?, point.volume(&source.volume.name)?.subtree?)));
        if let Some((manifest, tree)) = last {
            let name = &source.volume.name;
            let then = manifest
                .volume(name)
                .and_then(|record| record.mount_id.as_ref());
            if then.is_none() || then != source.mount_id.as_ref() {
                if source.mount_id.is_some() {
                    tracing::info!(
                        "volume {name} is read whole, since it may not have stayed mounted since its last point"
                    );
                }
                in_doubt.store(true, Ordering::Relaxed);
                continue;
            }
            let parent = Parent {
                session: job.session,
                scan_started: manifest.scan_started_at,
                trust,
                damaged: &in_doubt,
            };
            parent.adopt(&mut source.tree, &tree)?;
        }
    }
    Ok(in_doubt.load(Ordering::Relaxed))
}

fn live_pass(sources: &mut [Source], engine: &Engine, control: &Control) -> Result<(u64, u64)> {
    let started = Instant::now();
    let read = engine.store_all("backing up", sources, Pass::under(control))?;
    if started.elapsed() > WORTH_CATCHING_UP {
        sources
            .iter_mut()
            .try_for_each(|source| source.refresh(false, control).map(drop))?;
        engine.store_all("catching up", sources, Pass::under(control))?;
    }
    Ok(read)
}

/// A volume that is not mounted looks missing or empty, and must not give an empty "success".
pub(super) fn check_volumes(
    job: &Job,
    sources: &[Source],
    parents: &[Point],
    options: &Options,
) -> Result<()> {
    let mut problems = Vec::new();
    for volume in job
        .target
        .volumes
        .iter()
        .filter(|volume| volume.role == Role::Required)
    {
        let (name, path) = (&volume.name, volume.path.clone().unwrap_or_default());
        let had = gaps::files_in_last(parents, name);
        let (code, what) = match sources.iter().find(|source| source.volume.name == *name) {
            _ if options.allow_empty || volume.allow_empty => continue,
            None => ("missing-root", "does not exist".to_owned()),
            Some(source) if had > 0 && source.is_empty() => (
                "empty-root",
                format!("is empty, but its last point had {had} files"),
            ),
            Some(_) => continue,
        };
        let remedy = "check that it is mounted; if this is intended, pass --allow-empty";
        problems.push(Problem::error(
            code,
            format!("volume {name} at {} {what}", path.display()),
            remedy,
        ));
    }
    for source in sources {
        problems.extend(source.mounts.iter().map(|mount| {
            let message = format!(
                "{} is a mount inside volume {}",
                source.path.join(mount).display(),
                source.volume.name
            );
            Problem::error(
                "undeclared-mount",
                message,
                "declare it as a volume of its own, or exclude it",
            )
        }));
    }
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error::failed("no point was made").with_problems(problems))
    }
}
