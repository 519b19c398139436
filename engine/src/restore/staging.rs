//! Writes the new files beside the live ones, before any of those is touched.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use savepoint_manifest::Problem;

use super::build::Build;
use super::edits::Edit;
use super::items::Items;
use super::prepare::Prepared;
use super::request::Method;
use super::rewrite::{Comparison, Rewrite};
use super::workspace::{self, NAME, Workspace};
use super::{low_space, probe, rights};
use crate::capture::Source;
use crate::error::{Context, Error, Result};

/// The staged copies of one run.
#[derive(Default)]
pub struct Staging {
    /// One for each volume, in their order, or none for a restore in place.
    pub workspaces: Vec<Workspace>,
    /// By the volume's number, the paths that are staged with all below them.
    done: HashMap<usize, HashSet<PathBuf>>,
}

impl Staging {
    /// Stages what the edits need and is not staged yet. For a restore in place, it only verifies
    /// that data.
    pub fn catch_up(&mut self, prepared: &Prepared) -> Result<()> {
        let run = prepared.run;
        for (index, (rewrite, source)) in prepared.volumes.pairs().enumerate() {
            let may_change = (rewrite.splice.as_ref()).is_some_and(|splice| !splice.is_final);
            let puts = || rewrite.edits.puts().filter(|_| !may_change);
            let done = self.done.entry(index).or_default();
            let earlier = done.clone();
            done.extend(puts().map(Path::to_owned));
            let items = Items::new(&rewrite.wanted, puts()).except(&earlier);
            // When a request is run again, its first run has tried the owners.
            if prepared.first_request.is_none() {
                try_owners(rewrite, source, &items)?;
            }
            let blobs = run.blobs_of(rewrite);
            if prepared.request.method == Method::InPlace {
                blobs.map_or(Ok(()), |blobs| {
                    low_space::verify(blobs, &items, run.control)
                })?;
                continue;
            }
            if self.workspaces.len() == index {
                (self.workspaces).push(Workspace::create(&source.volume.name, &source.path)?);
            }
            self.workspaces[index].trash()?;
            let stage = self.workspaces[index].stage()?;
            if let Some(blobs) = blobs {
                Build::new(blobs, &stage, &source.path, run.control)
                    .reusing(source, run.splitter)
                    .run(&items)?;
            }
        }
        Ok(())
    }

    pub fn discard(self) {
        self.workspaces.into_iter().for_each(Workspace::discard);
    }
}

/// An earlier run may have been killed, or unable to delete what it had moved away. Returns what
/// cannot be removed.
pub fn remove_leftovers(volumes: &Comparison) -> Vec<Problem> {
    let remove = |source: &Source| {
        let error = workspace::remove(&source.dir).err()?;
        let message = format!(
            "cannot remove {}, which an earlier restore left: {error}",
            source.path.join(NAME).display()
        );
        let remedy = "delete it as root; nothing in it is needed";
        Some(Problem::error("not-writable", message, remedy))
    };
    volumes.live.iter().filter_map(remove).collect()
}

/// Fails unless the file system lets us set each owner that the edits need.
fn try_owners(rewrite: &Rewrite, source: &Source, items: &Items) -> Result<()> {
    let mut owners = BTreeSet::new();
    items.each(|_, entry| owners.extend([(entry.stat.uid, entry.stat.gid)]));
    owners.extend(rewrite.edits.list.iter().filter_map(|edit| match edit {
        Edit::SetMeta(path, meta) => Some((meta.uid, meta.gid)).filter(|owner| {
            (source.tree.find(path)).is_none_or(|now| (now.stat.uid, now.stat.gid) != *owner)
        }),
        _ => None,
    }));
    let can_give = probe::can_give(&source.dir, &owners);
    match can_give.context(|| format!("cannot write in {}", source.path.display()))? {
        true => Ok(()),
        false => Err(Error::refused(vec![rights::owner_problem(&source.path)])),
    }
}
