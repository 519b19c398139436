//! Shows the splitter how earlier points have cut the large files that are about to be read.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use savepoint_repository::{Id, Session};

use super::chunks::Splitter;
use super::parents::Parents;
use super::source::Source;
use crate::points::Point;
use crate::subject::Subject;
use crate::verdict::Baseline;

/// Looks in the last backup, the last good one, and a point that was restored since. A tree that
/// cannot be read only means that its files may be stored again.
pub fn expect_earlier(
    splitter: &Splitter,
    session: &Session,
    subject: &Subject,
    parents: &Parents,
    sources: &[Source],
) {
    let baselines = parents.baselines(subject, session).ok();
    for source in sources {
        let name = &source.volume.name;
        let tree_in = |point: &Point| point.volume(name)?.subtree;
        let mut trees = BTreeSet::from_iter(parents.points.iter().find_map(tree_in));
        for baseline in baselines.iter().flat_map(|all| all.of(name)) {
            if let Baseline::Point(earlier) = baseline {
                trees.extend(earlier.root.subtree);
            }
        }
        let mut files = Vec::new();
        source.tree.walk(&mut PathBuf::new(), &mut |path, file| {
            if file.is_unread() && Splitter::has_a_choice(&file.name, file.stat.size) {
                files.push(path.to_owned());
            }
        });
        let files = Vec::from_iter(files.iter().map(PathBuf::as_path));
        for tree in &trees {
            descend(splitter, session, Path::new(""), tree, &files);
        }
    }
}

/// `files` are relative to `folder`. Only the trees that lead to them are read.
fn descend(splitter: &Splitter, session: &Session, folder: &Path, tree: &Id, files: &[&Path]) {
    let mut by_name = BTreeMap::<&OsStr, Vec<&Path>>::new();
    for file in files {
        let mut names = file.iter();
        if let Some(name) = names.next() {
            by_name.entry(name).or_default().push(names.as_path());
        }
    }
    if by_name.is_empty() {
        return;
    }
    let nodes = session.read_tree(tree).map(|tree| tree.nodes);
    nodes.unwrap_or_default().into_par_iter().for_each(|node| {
        let name = OsStr::from_bytes(&node.name);
        match (by_name.get(name), &node.subtree) {
            (None, _) => {}
            (Some(below), Some(tree)) => {
                descend(splitter, session, &folder.join(name), tree, below)
            }
            (Some(_), None) => splitter.expect(session, &folder.join(name), &node.content),
        }
    });
}
