//! Who owns the files of an imported point once they are restored.

use std::path::PathBuf;

use rustix::process::{getegid, geteuid};
use savepoint_manifest::Kind;

use crate::disk::Stat;
use crate::points::Point;
use crate::tree::{Body, Entry};

/// A zip names no owners, and many tools write 0 for all. Restored like that, the world would be
/// root's, and the game could not save. So such files get the owner of the volume's `root`.
pub fn fill_in(point: Option<&Point>, wanted: &mut Entry, root: &Stat) {
    if point
        .and_then(Point::pinned)
        .is_none_or(|manifest| manifest.kind != Kind::Import)
    {
        return;
    }
    let mut has_owners = false;
    wanted.walk(&mut PathBuf::new(), &mut |_, entry| {
        has_owners |= (entry.stat.uid, entry.stat.gid) != (0, 0);
    });
    if has_owners {
        return;
    }
    // Only root can give files away. A claim's root is often root's, and open to the game's group.
    let owner = match geteuid().as_raw() {
        user if user == 0 || user == root.uid => (root.uid, root.gid),
        user => (user, getegid().as_raw()),
    };
    wanted.walk_mut(&mut |entry| (entry.stat.uid, entry.stat.gid) = owner);
    if let Body::Folder(folder) = &mut wanted.body {
        folder.passed_through = true;
    }
}
