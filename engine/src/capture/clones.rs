//! A backup of snapshot clones. The snapshots were the cut, so one pass is enough.

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest};
use savepoint_repository::Access;

use super::backup::{Backup, Request, open_and_scan, writable_sink};
use super::chunks::Splitter;
use super::commit::Commit;
use super::draft::{Draft, Medium};
use super::earlier::expect_earlier;
use super::gaps;
use super::inspect::Inspector;
use super::parents::Parents;
use super::read::Pass;
use super::sink::Builtin;
use super::trust::Trust;
use crate::control::Control;
use crate::error::Result;
use crate::subject::Subject;

/// CSI snapshots whose clones are mounted at the volumes' paths.
pub struct Taken {
    /// The copy gets its moment and its consistency.
    pub manifest: Manifest,
    /// The server was stopped for them, and starts only once they are copied.
    pub is_still_down: bool,
}

/// Takes one point from the clones, and leaves the server alone.
pub fn copy_clones(
    subject: &Subject,
    access: &Access,
    request: &Request,
    taken: Taken,
    control: &Control,
) -> Result<Backup> {
    let subject = &subject.protecting(access)?;
    let (target, manifest) = (subject.target, taken.manifest);
    let (session, mut sources) = open_and_scan(subject, access, request, control)?;
    let (session, splitter) = (&session, &Splitter::of(&session, target.engine));
    let sink = writable_sink(subject, access, Builtin { session, splitter })?;
    let parents = Parents::find(subject, session)?;
    gaps::check(target, &sources, &parents.points, request.allow_empty)?;
    gaps::warn(target, &sources, &parents.points);
    // A clone is always newly mounted. What counts is the volume that it was made from.
    for source in &mut sources {
        let origin = manifest.volume(&source.volume.name);
        let origin = origin.filter(|_| source.file_system.has_reliable_times());
        source.mount_id = origin.and_then(|record| record.mount_id.clone());
    }
    let trust = Trust {
        ctime: !target.ignore_ctime,
        inode: false,
    };
    let old_trees = parents.adopt(session, &mut sources, trust)?;
    expect_earlier(splitter, session, subject, &parents, &sources);
    let read = sink.store_all("backing up", &mut sources, Pass::under(control))?;
    let inspector = Inspector::new(subject, session, &parents, None, control);
    let inspection = inspector.inspect(&sources)?;
    let mut consistency = manifest.consistency;
    if taken.is_still_down {
        let since_cut = Timestamp::now().duration_since(manifest.captured_at);
        let since_cut = u64::try_from(since_cut.as_millis()).unwrap_or(0);
        consistency.pause_ms = consistency.pause_ms.max(since_cut);
    }
    let draft = Draft {
        kind: Kind::Backup,
        scan_started_at: manifest.scan_started_at,
        captured_at: manifest.captured_at,
        note: request.note.clone(),
        consistency,
        players: manifest.players,
    };
    let commit = Commit {
        subject,
        session,
        medium: (manifest.atomicity).map_or(Medium::Repository, Medium::CopyOfSnapshots),
        extras: request.extras(&parents, &*sink),
        parents: Some(&parents),
        inspection: Some(&inspection),
        old_trees,
        control,
    };
    let point = commit.run(draft, &sources)?;
    crate::upkeep::keep_locked(session.repository(), control);
    Ok(Backup::new(point, parents, read, session, &*sink))
}
