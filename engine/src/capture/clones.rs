//! A backup of snapshot clones. The snapshots were the cut, so one pass is enough.

use jiff::Timestamp;
use savepoint_manifest::{Kind, Manifest};

use super::backup::{adopt, check_repository, check_volumes, look_back, put_tree};
use super::trust::Trust;
use super::{Backup, Draft, Options, Pass, Source, gaps};
use crate::error::Result;
use crate::job::Job;

/// `taken` is the manifest of the snapshots, whose moment and consistency the point gets.
pub fn copy_clones(
    job: &Job,
    mut sources: Vec<Source>,
    options: Options,
    taken: Manifest,
    is_still_down: bool,
) -> Result<Backup> {
    let engine = check_repository(job)?;
    let (history, parents) = look_back(job)?;
    check_volumes(job, &sources, &parents, &options)?;
    gaps::warn(job.target, &sources, &parents);
    // A clone is always newly mounted. What counts is the volume that it was made from.
    for source in &mut sources {
        let origin = taken.volume(&source.volume.name);
        let origin = origin.filter(|_| source.file_system.has_reliable_times());
        source.mount_id = origin.and_then(|record| record.mount_id.clone());
    }
    let trust = Trust {
        ctime: !job.target.ignore_ctime,
        inode: false,
    };
    let doubts_trees = adopt(job, &mut sources, &parents, trust)?;
    let (files_read, bytes_read) =
        engine.store_all("backing up", &mut sources, Pass::under(job.control))?;
    let mut consistency = taken.consistency;
    if is_still_down {
        let since_cut = Timestamp::now().duration_since(taken.captured_at);
        let since_cut = u64::try_from(since_cut.as_millis()).unwrap_or(0);
        consistency.pause_ms = consistency.pause_ms.max(since_cut);
    }
    let draft = Draft {
        kind: Kind::Backup,
        scan_started_at: options.scan_started_at,
        captured_at: taken.captured_at,
        note: options.note,
        consistency,
        parent: parents.first().map(|point| point.snapshot_id),
        atomicity: taken.atomicity,
        history: Some(&history),
    };
    let put = |tree: &[u8]| put_tree(job.session, tree, doubts_trees);
    let point = draft.commit(job, &sources, &put)?;
    Ok(Backup {
        standing: history.with(&point).standing(),
        point,
        files_read,
        bytes_read,
        bytes_added: engine.added_bytes(),
        resume_failure: None,
    })
}
