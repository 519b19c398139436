//! A restore with no room to stage: verify all data, then delete and write in place.
//!
//! A full disk has no block for a folder or a journal, but takes an empty file. So here
//! `.savepoint` is a file that marks the volume, and the journal is the request itself, which
//! `recover` runs again. It is kept in the scratch folder, and in each mark that has room.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::control::Control;
use savepoint_repository::{BlobKind, Id, NodeKind, Session};
use serde::{Deserialize, Serialize};

use super::build::{Build, Item, items};
use super::goal::damaged;
use super::journal::VERSION;
use super::plan::Step;
use super::prepare::Prepared;
use super::swap::{set_meta, writable_parent};
use super::unfinished::has_mark_or_journal;
use super::workspace::{self, IN_PLACE, NAME, Workspace, check_owner};
use super::{Request, roster};
use crate::capture::Source;
use crate::disk::{self, Dir, Stat, is_vanished};
use crate::error::{Context, Result};
use crate::job::Job;

const LARGEST: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    request: Request,
}

pub fn verify(session: &Session, items: &[Item], control: &Control) -> Result<()> {
    let ids: Vec<Id> = items
        .iter()
        .flat_map(|item| item.entry.blobs())
        .copied()
        .collect();
    let _activity = control.progress().begin(
        "verifying",
        items
            .iter()
            .fold(0, |sum, item| item.entry.stat.size.saturating_add(sum)),
    );
    session.read_many(BlobKind::Data, &ids, |_, data| {
        control
            .progress()
            .advance(data.map_err(|error| damaged(error.into()))?.len());
        control.check()
    })
}

pub fn replace(job: &Job, prepared: &Prepared) -> Result<()> {
    let control = job.control;
    let journal = serde_json::to_vec(&Journal {
        version: VERSION,
        request: prepared.pinned_request(),
    })
    .context(|| "cannot encode the journal")?;
    let unwritable = |root: &Path| format!("cannot write {}", root.join(NAME).display());
    let scratch = Dir::open(&job.scratch).context(|| unwritable(&job.scratch))?;
    scratch
        .remove_all(NAME.as_ref())
        .and_then(|()| mark(&scratch, &journal))
        .context(|| unwritable(&job.scratch))?;
    let volumes = || prepared.sites.iter().zip(&prepared.sources);
    for (_, source) in volumes() {
        control.step("low-space.mark")?;
        mark(&source.dir, &journal).context(|| unwritable(&source.path))?;
    }
    roster::write(&job.scratch, volumes().map(|(_, source)| &*source.path));
    for (site, source) in volumes() {
        for path in site.plan.doomed() {
            change(source, path, control, || {
                writable_parent(&source.dir, path).and_then(|(dir, name)| dir.remove_all(name))
            })?;
        }
    }
    for (_, source) in volumes() {
        fill_mark(&source.dir, &journal).context(|| unwritable(&source.path))?;
        if let Some(workspace) = Workspace::open(&source.volume.name, &source.path)? {
            workspace.note(IN_PLACE)?;
        }
    }
    for (site, source) in volumes() {
        Build::new(job.session, &source.dir, &source.path, None, control)
            .run(&items(&site.wanted, site.plan.puts()))?;
        for step in &site.plan.steps {
            if let Step::SetMeta(path, meta) = step {
                change(source, path, control, || set_meta(&source.dir, path, meta))?;
            }
        }
        source
            .dir
            .sync_file_system()
            .context(|| format!("cannot sync {}", source.path.display()))?;
    }
    roster::clear(&job.scratch)?;
    for (_, source) in volumes() {
        control.step("low-space.unmark")?;
        workspace::remove(&source.dir)
            .and_then(|()| source.dir.sync())
            .context(|| unwritable(&source.path))?;
    }
    workspace::remove(&scratch).context(|| unwritable(&job.scratch))
}

/// The request in a folder's mark, if it had room for one.
pub fn request_in(folder: &Path) -> Result<Option<Request>> {
    let path = folder.join(NAME);
    let unreadable = || format!("cannot read {}", path.display());
    let dir = Dir::open(folder).context(unreadable)?;
    if !is_marked(&dir).context(unreadable)? {
        return Ok(None);
    }
    let file = dir.open_file(NAME.as_ref()).context(unreadable)?;
    check_owner(&dir, &Stat::of(&file).context(unreadable)?, &path)?;
    let journal =
        serde_json::from_reader::<_, Journal>(io::BufReader::new(file.take(LARGEST))).ok();
    Ok(journal
        .filter(|journal| journal.version == VERSION)
        .map(|journal| journal.request))
}

pub fn is_marked(root: &Dir) -> io::Result<bool> {
    Ok(root
        .stat(NAME.as_ref())?
        .is_some_and(|stat| stat.kind == NodeKind::File))
}

/// Whether an unfinished restore may have left half-written files among the live ones.
pub fn has_written(root: &Dir) -> io::Result<bool> {
    match root.child(NAME.as_ref()) {
        Err(error) if is_vanished(&error) => is_marked(root),
        dir => Ok(dir?.stat(IN_PLACE.as_ref())?.is_some()),
    }
}

fn mark(root: &Dir, journal: &[u8]) -> io::Result<()> {
    // A swap that `recover` has given up for this keeps its journal as the mark.
    if has_mark_or_journal(root)? {
        return Ok(());
    }
    workspace::remove(root)?;
    let file = root.keeping_mtime(|| root.create_file(NAME.as_ref()))?;
    write_if_room(file, journal)?;
    root.sync()
}

/// The deletes have made room. A Job's scratch folder dies with it, so there the mark is the only copy.
fn fill_mark(root: &Dir, journal: &[u8]) -> io::Result<()> {
    match root.stat(NAME.as_ref())? {
        Some(stat) if stat.kind == NodeKind::File && stat.size == 0 => {
            write_if_room(root.edit_file(NAME.as_ref())?, journal)
        }
        _ => Ok(()),
    }
}

fn write_if_room(mut file: File, journal: &[u8]) -> io::Result<()> {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    match file.write_all(journal).and_then(|()| disk::sync(&file)) {
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded) => Ok(()),
        other => other,
    }
}

fn change(
    source: &Source,
    path: &Path,
    control: &Control,
    apply: impl FnOnce() -> io::Result<()>,
) -> Result<()> {
    control.step("restore.swap")?;
    apply().context(|| format!("cannot replace {}", source.path.join(path).display()))
}
