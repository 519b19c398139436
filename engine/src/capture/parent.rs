//! Takes over the content of unchanged files from a volume's last point.

use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use rayon::prelude::*;
use savepoint_repository::{BlobKind, ErrorKind, Id, Node, Session};

use super::trust::Trust;
use crate::disk::Stat;
use crate::error::{Error, Result};
use crate::tree::{Data, Entry};

pub struct Parent<'a> {
    pub session: &'a Session,
    pub scan_started: Timestamp,
    pub trust: Trust,
    /// Set when a tree could not be read. Those below it may be damaged too.
    pub damaged: &'a AtomicBool,
}

impl Parent<'_> {
    pub fn adopt(&self, folder: &mut Entry, tree: &Id) -> Result<()> {
        let nodes = match self.session.read_tree(tree) {
            Ok(tree) => tree.nodes,
            Err(error) if error.kind() == ErrorKind::Damaged => {
                tracing::warn!(
                    "the last point is damaged, so part of it is read again: {}",
                    Error::from(error)
                );
                self.session.distrust(BlobKind::Tree, tree);
                self.damaged.store(true, Ordering::Relaxed);
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        let mut subfolders = Vec::new();
        let mut nodes = nodes.into_iter().peekable();
        for child in folder.children_mut() {
            while nodes
                .next_if(|node| node.name.as_slice() < child.name.as_bytes())
                .is_some()
            {}
            let Some(node) = nodes.next_if(|node| node.name == child.name.as_bytes()) else {
                continue;
            };
            match node.subtree {
                Some(subtree) if child.stat.is_dir() => subfolders.push((child, subtree)),
                _ => self.adopt_file(child, node),
            }
        }
        subfolders
            .into_par_iter()
            .try_for_each(|(child, tree)| self.adopt(child, &tree))
    }

    fn adopt_file(&self, file: &mut Entry, node: Node) {
        if file.is_unread()
            && self
                .trust
                .is_unchanged(&Stat::from(&node), self.scan_started, &file.stat)
            && node
                .content
                .iter()
                .all(|id| self.session.has(BlobKind::Data, id))
        {
            file.xattrs = node.xattrs.into();
            file.set_data(Data::Blobs(node.content.into()), true);
        }
    }
}
