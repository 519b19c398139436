//! Turns the flat list of an archive's entries into trees. Pure.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savepoint_repository::NodeKind;

use crate::disk::{MAX_DEPTH, Stat};
use crate::error::{Error, Result};
use crate::tree::{Body, Entry};

/// Takes all that lies at or below `top` out of `entries`, as one tree. A folder that the archive
/// only implies gets the owner of what it holds.
pub fn take_tree(entries: &mut BTreeMap<PathBuf, Entry>, top: &Path) -> Result<Option<Entry>> {
    let mut root = None;
    for (path, entry) in entries.extract_if(top.to_owned().., |path, _| path.starts_with(top)) {
        let depth = path.iter().count() - top.iter().count();
        if depth > MAX_DEPTH + usize::from(!entry.stat.is_dir()) {
            return Err(too_deep());
        }
        let implied = || {
            Entry::empty_root(Stat {
                kind: NodeKind::Dir,
                mode: 0o755,
                size: 0,
                represents: 0,
                ..entry.stat
            })
        };
        let mut place = root.get_or_insert_with(implied);
        // Paths come in order, so the way to each is along the last entries.
        for name in path.iter().skip(top.iter().count()) {
            let Body::Folder(folder) = &mut place.body else {
                return Err(Error::failed(format!(
                    "the path {path:?} leads through a link or a file"
                )));
            };
            if folder.entries.last().is_none_or(|last| *last.name != *name) {
                folder.entries.push(Entry {
                    name: name.into(),
                    ..implied()
                });
            }
            let last = folder.entries.len() - 1;
            place = &mut folder.entries[last];
        }
        *place = Entry {
            name: std::mem::take(&mut place.name),
            ..entry
        };
    }
    Ok(root.filter(|root| root.stat.is_dir()))
}

pub fn too_deep() -> Error {
    Error::failed(format!(
        "a path is nested more than {MAX_DEPTH} folders deep"
    ))
}
