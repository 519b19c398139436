//! Finds one path in a point, and reads only the trees on the way to it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use savepoint_repository::{BlobKind, Id, Node, Result, Session, Tree};

use crate::error::{self, Error};
use crate::points::{Point, State, top_folder};

/// One path, to be looked up in any number of points.
pub struct Lookup<'a> {
    session: &'a Session,
    /// It begins with a volume's name.
    pub path: PathBuf,
    /// For each depth, the tree that was last searched, and what it held.
    last: Vec<Option<(Id, Option<Node>)>>,
}

impl<'a> Lookup<'a> {
    pub fn new(session: &'a Session, typed: &Path) -> error::Result<Self> {
        let parts = typed.components();
        let path = PathBuf::from_iter(parts.filter(|part| matches!(part, Component::Normal(_))));
        if path.as_os_str().is_empty() || typed.iter().any(|name| name == "..") {
            let message = format!("{typed:?} must read VOLUME/PATH, without `..`");
            return Err(Error::usage(message));
        }
        let last = vec![None; path.iter().count()];
        Ok(Self {
            session,
            path,
            last,
        })
    }

    /// No symlink is followed. A legacy snapshot has no volumes, so there the path is from its root.
    pub fn find(&mut self, point: &Point) -> Result<Option<Node>> {
        let mut names = self.path.iter();
        let mut found = match point.state {
            State::Legacy => Some(top_folder(&point.snapshot)),
            _ => {
                (names.next().and_then(OsStr::to_str)).and_then(|name| point.volume(name).cloned())
            }
        };
        for (name, last) in names.zip(&mut self.last) {
            let Some(tree) = found.and_then(|node| node.subtree) else {
                return Ok(None);
            };
            found = match last {
                Some((id, held)) if *id == tree => held.clone(),
                _ => {
                    let mut nodes = children(self.session, &tree)?.into_iter();
                    let held = nodes.find(|node| node.name == name.as_bytes());
                    *last = Some((tree, held.clone()));
                    held
                }
            };
        }
        Ok(found)
    }
}

/// Unlike `Session::read_tree`, it fetches no subfolders ahead.
pub fn children(session: &Session, tree: &Id) -> Result<Vec<Node>> {
    Ok(Tree::decode(&session.read(BlobKind::Tree, tree)?)?.nodes)
}

/// For a path that was not found.
pub fn remedy(point: &Point) -> String {
    let names = point
        .volumes
        .iter()
        .map(|node| String::from_utf8_lossy(&node.name));
    match Vec::from_iter(names).join(", ").as_str() {
        "" => "`savepoint ls` lists a point's files".into(),
        names => format!("start with a volume's name ({names}); `savepoint ls` lists the files"),
    }
}
