//! A restore with no room to stage: verify all data, then delete and write in place.
//!
//! Its journal is the request itself, kept in a mark in the scratch folder and in each volume.

use std::io;
use std::path::Path;

use savepoint_repository::Id;

use super::blobs::Blobs;
use super::build::Build;
use super::edits::Edit;
use super::items::Items;
use super::request::Request;
use super::rewrite::Comparison;
use super::run::Run;
use super::swap::{set_meta, writable_parent};
use super::workspace::{self, IN_PLACE, NAME, Workspace};
use super::{mark, roster};
use crate::capture::Source;
use crate::control::Control;
use crate::disk::Dir;
use crate::error::{Context, Result};

pub fn verify(blobs: &dyn Blobs, items: &Items, control: &Control) -> Result<()> {
    let _activity = (control.progress()).begin("verifying", items.bytes().unwrap_or(0));
    items.in_batches(|batch| {
        let ids = batch.iter().flat_map(|item| item.entry.blobs());
        blobs.read_each(&Vec::<Id>::from_iter(ids.copied()), &|_, data| {
            control.progress().advance(data.len());
            control.check()
        })
    })
}

pub fn replace(run: Run, volumes: &Comparison, request: Request) -> Result<()> {
    let (control, scratch_path) = (run.control, &run.subject.scratch);
    let journal = mark::encode(request)?;
    let unwritable = |root: &Path| format!("cannot write {}", root.join(NAME).display());
    let scratch = Dir::open(scratch_path).context(|| unwritable(scratch_path))?;
    scratch
        .remove_all(NAME.as_ref())
        .and_then(|()| mark::place(&scratch, &journal))
        .context(|| unwritable(scratch_path))?;
    for source in &volumes.live {
        control.step("low-space.mark")?;
        mark::place(&source.dir, &journal).context(|| unwritable(&source.path))?;
    }
    roster::write(
        scratch_path,
        volumes.live.iter().map(|source| &*source.path),
    );
    for (rewrite, source) in volumes.pairs() {
        for path in rewrite.edits.doomed() {
            change(source, path, control, || {
                writable_parent(&source.dir, path).and_then(|(dir, name)| dir.remove_all(name))
            })?;
        }
    }
    for source in &volumes.live {
        mark::write_request_if_empty(&source.dir, &journal).context(|| unwritable(&source.path))?;
        if let Some(workspace) = Workspace::open(&source.volume.name, &source.path)? {
            workspace.note(IN_PLACE)?;
        }
    }
    for (rewrite, source) in volumes.pairs() {
        if let Some(blobs) = run.blobs_of(rewrite) {
            Build::new(blobs, &source.dir, &source.path, control)
                .run(&Items::new(&rewrite.wanted, rewrite.edits.puts()))?;
        }
        for edit in &rewrite.edits.list {
            if let Edit::SetMeta(path, meta) = edit {
                change(source, path, control, || {
                    set_meta(&source.dir, path, meta, control)
                })?;
            }
        }
        source
            .dir
            .sync_file_system()
            .context(|| format!("cannot sync {}", source.path.display()))?;
    }
    roster::clear(scratch_path)?;
    for source in &volumes.live {
        control.step("low-space.unmark")?;
        workspace::remove(&source.dir)
            .and_then(|()| source.dir.sync())
            .context(|| unwritable(&source.path))?;
    }
    workspace::remove(&scratch).context(|| unwritable(scratch_path))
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
