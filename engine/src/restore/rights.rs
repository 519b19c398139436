//! Whether this user may carry a plan out. A swap that stops halfway keeps the server down, so all
//! that it will do is judged first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid, getgroups};
use savepoint_manifest::Problem;

use super::edits::{Edit, files_below};
use super::probe;
use super::rewrite::{Comparison, Rewrite};
use crate::capture::Source;
use crate::tree::Entry;

const STICKY: u32 = 0o1000;

/// The user and groups that the file system sees us as.
struct User {
    uid: u32,
    groups: Vec<u32>,
}

pub fn check(volumes: &Comparison) -> Vec<Problem> {
    let groups = getgroups().unwrap_or_default().into_iter();
    let we = User {
        uid: geteuid().as_raw(),
        groups: groups.chain([getegid()]).map(|gid| gid.as_raw()).collect(),
    };
    let mut problems = Vec::new();
    for (rewrite, source) in volumes.pairs() {
        problems.extend(rewrite.edits.blocked.iter().take(10).map(|path| {
            let message = format!("{} is, or holds, a mount or an excluded path, and the point has something else there", source.path.join(path).display());
            Problem::error("in-the-way", message, "move it away, or leave it out with --only")
        }));
        let mut found = we.problems(rewrite, source);
        if !found.is_empty()
            && let Some((uid, gid)) = probe::squashed_owner(&source.dir)
        {
            let groups = vec![gid];
            found = User { uid, groups }.problems(rewrite, source);
        }
        problems.extend(found);
    }
    problems
}

pub fn owner_problem(path: &Path) -> Problem {
    let message = format!(
        "user {} cannot set the owner that {} has in the point",
        geteuid().as_raw(),
        path.display()
    );
    Problem::error(
        "owner",
        message,
        "run as root or as that owner, or pass --accept owner to restore the files as yours",
    )
}

impl User {
    fn problems(&self, rewrite: &Rewrite, source: &Source) -> Vec<Problem> {
        let found = [
            self.owners(rewrite, source),
            self.folders(rewrite, source),
            self.sticky_folders(rewrite, source),
        ];
        found.into_iter().flatten().collect()
    }

    fn owners(&self, rewrite: &Rewrite, source: &Source) -> Option<Problem> {
        if self.uid == 0 {
            return None;
        }
        let can_give = |uid, gid| uid == self.uid && self.groups.contains(&gid);
        let is_beyond_us = |edit: &&Edit| match edit {
            Edit::Remove(_) => false,
            Edit::Put(path) => {
                let mut found = false;
                files_below(&rewrite.wanted, path, |file| {
                    found |= !can_give(file.stat.uid, file.stat.gid)
                });
                found
            }
            Edit::SetMeta(path, meta) => match source.tree.find(path).map(|now| now.stat) {
                Some(now)
                    if (now.uid, now.gid) == (meta.uid, meta.gid)
                        && rewrite
                            .wanted
                            .find(path)
                            .is_none_or(|wanted| wanted.stat.kind == now.kind) =>
                {
                    now.uid != self.uid && !(now.is_dir() && now.mode == meta.mode)
                }
                Some(now) => !can_give(meta.uid, meta.gid) || now.uid != self.uid,
                None => !can_give(meta.uid, meta.gid),
            },
        };
        let edit = rewrite.edits.list.iter().find(is_beyond_us)?;
        Some(owner_problem(&source.path.join(edit.path())))
    }

    /// Each folder that gains or loses an entry, down to the last one of a tree that is deleted.
    fn folders(&self, rewrite: &Rewrite, source: &Source) -> Option<Problem> {
        let parents = rewrite.edits.doomed().filter_map(Path::parent);
        let mut changed: BTreeSet<PathBuf> = parents.map(Path::to_owned).collect();
        rewrite.edits.each_doomed(&source.tree, |path, entry| {
            if entry.stat.is_dir() {
                changed.insert(path.to_owned());
            }
        });
        let can_change = |path: &Path| {
            (source.tree.find(path)).is_none_or(|folder| folder.stat.uid == self.uid)
                || source.dir.descend(path).is_ok_and(|dir| dir.is_writable())
        };
        let blocked = match source.dir.is_writable() {
            true => changed.into_iter().find(|path| !can_change(path))?,
            false => PathBuf::new(),
        };
        let message = format!("{} cannot be written", source.path.join(blocked).display());
        Some(Problem::error(
            "not-writable",
            message,
            "run as its owner or as root, and check that it is not mounted read-only",
        ))
    }

    /// In a sticky folder, only an entry's owner or the folder's may remove it.
    fn sticky_folders(&self, rewrite: &Rewrite, source: &Source) -> Option<Problem> {
        if self.uid == 0 {
            return None;
        }
        let guards = |folder: &Entry| folder.stat.mode & STICKY != 0 && folder.stat.uid != self.uid;
        let mut blocked = None;
        rewrite.edits.each_doomed(&source.tree, |path, entry| {
            let folder = || source.tree.find(path.parent()?);
            if entry.stat.uid != self.uid && folder().is_some_and(guards) {
                blocked = Some(source.path.join(path));
            }
        });
        let message = format!(
            "{} is another user's and lies in a sticky folder, so it cannot be removed",
            blocked?.display()
        );
        let remedy = "run as root, or remove it yourself";
        Some(Problem::error("not-writable", message, remedy))
    }
}
