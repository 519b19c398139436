//! The steps of a backup, in order.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::Kind;
use savepoint_repository::{Access, Session};

use super::chunks::Splitter;
use super::commit::Commit;
use super::cut::Cut;
use super::draft::{Draft, Medium};
use super::earlier::expect_earlier;
use super::engine::sink_of;
use super::gaps;
use super::idle::inherited_level;
use super::inspect::Inspector;
use super::moment::Moment;
use super::parents::Parents;
use super::pause::{Means, Pause, worse};
use super::read::Pass;
use super::sink::{Builtin, Sink};
use super::source::Source;
use super::spool::Spool;
use super::trust::Trust;
use crate::access::{self, require_writable};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::points::{Extras, Point, Standing};
use crate::subject::Subject;

/// After a live pass this long, another one leaves less for the cut.
const WORTH_CATCHING_UP: Duration = Duration::from_secs(10);

/// What a backup is asked for, beside what its target says.
#[derive(Default)]
pub struct Request {
    /// Text to keep in the manifest.
    pub note: Option<String>,
    /// Accept a required volume that is missing, or empty for the first time.
    pub allow_empty: bool,
    /// Create the repository if there is none.
    pub may_create: bool,
    /// Mark the point so that no retention forgets it.
    pub keep: bool,
}

impl Request {
    /// Call this once `sink` has stored all data, or its count of added bytes is too low.
    pub(super) fn extras(&self, parents: &Parents, sink: &dyn Sink) -> Extras<'static> {
        Extras {
            parent: parents.newest(),
            is_kept: self.keep,
            added_by_restic: sink.added_by_restic(),
            ..Extras::default()
        }
    }
}

/// The report of a backup that has made a point.
pub struct Backup {
    /// As it was committed.
    pub point: Point,
    /// Of the server, with this point.
    pub standing: Standing,
    /// How many files the live pass found new or changed.
    pub files_read: u64,
    /// The size of those.
    pub bytes_read: u64,
    /// What the repository grew by, after deduplication and compression.
    pub bytes_added: u64,
    /// What has gone wrong around the point without harming it. The caller may add to them.
    pub warnings: Vec<String>,
    /// The point is saved, but the server is still paused.
    pub resume_failure: Option<Error>,
}

impl Backup {
    pub(super) fn new(
        point: Point,
        parents: Parents,
        (files_read, bytes_read): (u64, u64),
        session: &Session,
        sink: &dyn Sink,
    ) -> Self {
        Self {
            standing: parents.history.with(&point).standing(),
            point,
            files_read,
            bytes_read,
            bytes_added: session.added_bytes() + sink.added_by_restic(),
            warnings: Vec::new(),
            resume_failure: None,
        }
    }
}

/// Takes one point: reads what has changed while the server runs, catches up while it is paused,
/// and commits once it has resumed.
pub fn backup(
    subject: &Subject,
    access: &Access,
    request: &Request,
    control: &Control,
) -> Result<Backup> {
    let subject = &subject.protecting(access)?;
    let (target, scan_started_at) = (subject.target, Timestamp::now());
    let (session, mut sources) = open_and_scan(subject, access, request, control)?;
    let splitter = &Splitter::of(&session, target.engine).before_a_pause();
    let session = &session;
    let sink = &*writable_sink(subject, access, Builtin { session, splitter })?;
    crate::lasting::warn(session.repository(), target);
    let parents = Parents::find(subject, session)?;
    let check_volumes =
        |sources: &[Source]| gaps::check(target, sources, &parents.points, request.allow_empty);
    check_volumes(&sources)?;
    gaps::warn(target, &sources, &parents.points);
    let pause = Pause::decide(target, subject.server, Means::Holds, control)?;
    let spool = Spool::create(&subject.scratch, !target.allow_stop, control)?;
    let trust = Trust {
        ctime: !target.ignore_ctime,
        inode: !target.ignore_ctime,
    };
    let old_trees = parents.adopt(session, &mut sources, trust)?;
    expect_earlier(splitter, session, subject, &parents, &sources);
    control.step("capture.scanned")?;

    let read = live_pass(&mut sources, sink, control)?;
    control.step("capture.live")?;

    let players = subject.server.players();
    let inherited = (parents.points.first())
        .and_then(|last| inherited_level(session, target, players, last, &sources));
    let pass = Pass {
        sync_only_before: Some(scan_started_at),
        ..Pass::under(control)
    };
    let inspector = Inspector::new(subject, session, &parents, Some(&spool), control);
    let moment = Moment {
        subject,
        cut: Cut {
            sink,
            spool: Some(&spool),
            pass,
            waits: &[],
        },
        inspector: &inspector,
    };
    let outcome = moment.find(pause, &mut sources, inherited)?;

    let mut draft = Draft {
        kind: Kind::Backup,
        scan_started_at,
        captured_at: outcome.at,
        note: request.note.clone(),
        consistency: outcome.consistency,
        players,
    };
    let committed = check_volumes(&sources).and_then(|()| {
        let started = Instant::now();
        let inspection = inspector.inspect(&sources)?;
        spool.upload(&mut sources, sink, control)?;
        if outcome.is_still_down {
            draft.consistency.pause_ms += started.elapsed().as_millis() as u64;
        }
        let commit = Commit {
            subject,
            session,
            medium: Medium::Repository,
            extras: request.extras(&parents, sink),
            parents: Some(&parents),
            inspection: Some(&inspection),
            old_trees,
            control,
        };
        commit.run(draft, &sources)
    });
    if committed.is_ok() && outcome.resume_failure.is_none() {
        crate::upkeep::keep_locked(session.repository(), control);
    }
    match committed {
        Ok(point) => Ok(Backup {
            resume_failure: outcome.resume_failure,
            ..Backup::new(point, parents, read, session, sink)
        }),
        Err(error) => Err(worse(error, outcome.resume_failure)),
    }
}

/// Fails unless a backup could write to the repository. Pauses nothing.
pub fn check_repository(
    subject: &Subject,
    access: &Access,
    request: &Request,
    control: &Control,
) -> Result<()> {
    let session = &access::open(access, request.may_create, control)?;
    let splitter = &Splitter::of(session, subject.target.engine);
    writable_sink(subject, access, Builtin { session, splitter }).map(drop)
}

/// Both at once: deriving the key and taking the lock are slow enough to hide the scan behind.
pub(super) fn open_and_scan(
    subject: &Subject,
    access: &Access,
    request: &Request,
    control: &Control,
) -> Result<(Session, Vec<Source>)> {
    std::thread::scope(|scope| {
        let opening = scope.spawn(|| access::open(access, request.may_create, control));
        let sources = Source::scan_all(subject.target, &subject.protected, control);
        let opened = opening.join();
        let session = opened.unwrap_or_else(|_| Err(Error::failed("cannot open the repository")));
        Ok((session?, sources?))
    })
}

pub(super) fn writable_sink<'a>(
    subject: &Subject,
    access: &'a Access,
    builtin: Builtin<'a>,
) -> Result<Box<dyn Sink + 'a>> {
    require_writable(builtin.session)?;
    sink_of(subject.target, access, builtin)
}

/// Returns how many files and bytes the first pass has read.
fn live_pass(sources: &mut [Source], sink: &dyn Sink, control: &Control) -> Result<(u64, u64)> {
    let started = Instant::now();
    let read = sink.store_all("backing up", sources, Pass::under(control))?;
    if started.elapsed() > WORTH_CATCHING_UP {
        sink.catch_up(sources, control)?;
    }
    Ok(read)
}
