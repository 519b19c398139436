//! Tells whether a volume was changed between a crash and `recover`, as by a server that started at
//! boot. A journal's edits would then destroy what no safety point holds, or not lead to the point.
//!
//! Before the edits, timestamps show what was written. After them, an outline of the volume shows
//! what timestamps miss: a file that was deleted, renamed, or copied in with an old date.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use savepoint_manifest::Coverage;
use savepoint_repository::{Id, Time};
use serde::{Deserialize, Serialize};

use super::edits::{Edit, files_below};
use super::rewrite::Rewrite;
use crate::capture::Source;
use crate::tree::{Body, Entry};

/// What a volume looks like once its edits are done.
#[derive(Serialize, Deserialize)]
pub struct Expected {
    pub coverage: Coverage,
    outline: u64,
}

impl Expected {
    pub fn new(rewrite: &Rewrite, source: &Source) -> Self {
        let outline = Outline::new(&rewrite.edits.list);
        let of = |root: &Entry, path: &Path| {
            root.find(path)
                .map_or(0, |entry| outline.of(entry, &mut path.to_owned(), false))
        };
        let doomed = rewrite.edits.doomed().map(|path| of(&source.tree, path));
        let put = rewrite.edits.puts().map(|path| of(&rewrite.wanted, path));
        let kept = doomed.fold(of(&source.tree, Path::new("")), u64::wrapping_sub);
        Self {
            coverage: source.volume.coverage.clone(),
            outline: put.fold(kept, u64::wrapping_add),
        }
    }

    pub fn is_met_by(&self, live: &Entry, edits: &[Edit]) -> bool {
        Outline::new(edits).of(live, &mut PathBuf::new(), false) == self.outline
    }
}

/// Whether any file was written after `since`. Both its mtime and its ctime must be later: our own
/// renames move the ctime, and an mtime may have been in the future all along.
pub fn has_any(live: &Entry, since: Time) -> bool {
    let is_later = |time: &Time| (time.secs, time.nanos) > (since.secs, since.nanos);
    let mut found = false;
    files_below(live, Path::new(""), |file| {
        found |= [file.stat.mtime, file.stat.ctime].iter().all(is_later);
    });
    found
}

/// A sum of one hash for each entry, so that a subtree can be taken out of it or added to it.
struct Outline<'a> {
    /// The first edit at each path.
    edits: HashMap<&'a Path, &'a Edit>,
}

impl<'a> Outline<'a> {
    fn new(edits: &'a [Edit]) -> Self {
        let edits = edits.iter().rev().map(|edit| (edit.path(), edit)).collect();
        Self { edits }
    }

    fn of(&self, entry: &Entry, path: &mut PathBuf, is_replaced: bool) -> u64 {
        let edit = self.edits.get(path.as_path());
        let is_replaced = is_replaced || matches!(edit, Some(Edit::Put(_) | Edit::Remove(_)));
        let mut sum = match entry.folder() {
            Some(folder) if folder.passed_through || path.as_os_str().is_empty() => 0,
            _ if !entry.is_kept() => 0,
            _ => hash(entry, path, !is_replaced && edit.is_none()),
        };
        entry.entries().each(&mut |child| {
            path.push(&*child.name);
            sum = sum.wrapping_add(self.of(child, path, is_replaced));
            path.pop();
        });
        sum
    }
}

/// Metadata that an edit sets is left out, because a file system may round it or ignore it.
fn hash(entry: &Entry, path: &Path, with_metadata: bool) -> u64 {
    let stat = &entry.stat;
    let mut bytes = path.as_os_str().as_bytes().to_vec();
    bytes.push(0);
    match &entry.body {
        Body::File { .. } => bytes.extend(stat.size.to_le_bytes()),
        Body::Symlink(target) => bytes.extend(target),
        Body::Folder(_) | Body::Special => {}
    }
    if with_metadata {
        bytes.extend(
            [stat.mode, stat.uid, stat.gid]
                .map(u32::to_le_bytes)
                .concat(),
        );
    }
    if with_metadata && !stat.is_dir() {
        bytes.extend(stat.mtime.secs.to_le_bytes());
        bytes.extend(stat.mtime.nanos.to_le_bytes());
    }
    let id = Id::of(&bytes);
    u64::from_le_bytes(std::array::from_fn(|index| id.as_bytes()[index]))
}
