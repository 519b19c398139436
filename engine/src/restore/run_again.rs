//! Finishes a restore by running its request once more, in place, on whatever the volumes now hold.

use std::collections::BTreeMap;

use super::execute::execute;
use super::mark;
use super::prepare::{Prepared, prepare};
use super::request::{Method, Request, Safety};
use super::rewrite::Reach;
use super::run::Run;
use super::safety::InRepository;
use super::stop::stop;
use super::unfinished::unfinished;
use crate::error::{Context, Result};
use crate::points::{self, Selector};
use crate::tree::{Body, Entry};

/// The mode of a file that `build` has not finished.
const HALF_WRITTEN: u32 = 0o600;
/// A write that is cut short ends on a multiple of this.
const SECTOR: u64 = 512;

/// The first run took the safety point. A second is taken only if the first lacks something that
/// would be destroyed, since `undo` would then mean the second.
pub fn run_again(run: Run, request: Request) -> Result<()> {
    let (server, target) = (run.subject.server, run.subject.target);
    // A server that came up since the crash saves as it stops, and the comparison must see that.
    stop(server, request.if_unknown, target.max_pause).map_err(unfinished)?;
    let in_place = Request {
        safety: Safety::Skip,
        method: Method::InPlace,
        ..request.clone()
    };
    let saved = (request.safety == Safety::Take).then(|| safety_point(run));
    let saved = saved.transpose().map_err(unfinished)?;
    let mut prepared = prepare(run, in_place, Reach::Replace).map_err(unfinished)?;
    if let Some(saved) = saved
        && destroys_unsaved(&prepared, &saved).map_err(unfinished)?
    {
        tracing::warn!("files were written while the restore was unfinished, and are saved first");
        prepared.request.safety = Safety::Take;
    }
    prepared.first_request = Some(request);
    let keeper = InRepository::keeper_for(&prepared);
    execute(&mut prepared, keeper).map(drop)
}

/// The volumes in the server's newest safety point. If that is gone or damaged, there are none, and
/// so nothing counts as saved.
fn safety_point(run: Run) -> Result<BTreeMap<String, Entry>> {
    let session = run.session()?;
    let volumes = points::find(session, Selector::Undo, Some(&run.subject.owner))
        .and_then(|point| point.load(session))
        .unwrap_or_default();
    (volumes.values()).for_each(|root| run.splitter.expect_all(session, root));
    Ok(volumes)
}

fn destroys_unsaved(prepared: &Prepared, safety_point: &BTreeMap<String, Entry>) -> Result<bool> {
    let mut found = false;
    for (rewrite, source) in prepared.volumes.pairs() {
        let saved = safety_point.get(&source.volume.name);
        let wrote_in_place = mark::has_written(&source.dir)
            .context(|| format!("cannot look into {}", source.path.display()))?;
        rewrite.edits.each_doomed(&source.tree, |path, live| {
            let is_saved = (saved.and_then(|root| root.find(path)))
                .is_some_and(|saved| has_same_content(live, saved));
            let is_ours = rewrite.wanted.find(path).is_some_and(|wanted| {
                has_same_content(live, wanted) || (wrote_in_place && is_part_of(live, wanted))
            });
            found |= live.is_kept() && !live.stat.is_dir() && !is_saved && !is_ours;
        });
    }
    Ok(found)
}

fn has_same_content(live: &Entry, other: &Entry) -> bool {
    match (&live.body, &other.body) {
        (Body::Symlink(live), Body::Symlink(other)) => live == other,
        _ => (live.stat.kind, live.data()) == (other.stat.kind, other.data()),
    }
}

/// Whether `live` looks as a kill or a power cut leaves the writing of `wanted`. After a power cut
/// a file can have its metadata and lack its data.
fn is_part_of(live: &Entry, wanted: &Entry) -> bool {
    let (size, whole) = (live.stat.size, wanted.stat.size);
    live.data().is_some()
        && wanted.data().is_some()
        && (size == whole || (size < whole && size.is_multiple_of(SECTOR)))
        && (size == 0 || live.stat.mode == HALF_WRITTEN || live.stat.mtime == wanted.stat.mtime)
}
