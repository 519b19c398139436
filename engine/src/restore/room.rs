//! Whether the disks have the blocks and the inodes for a plan.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::io;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Problem, count, human_bytes};
use savepoint_repository::{Chunker, Id};
use savepoint_worlds::GRAIN;

use super::mark::has_mark_or_journal;
use super::request::Method;
use super::rewrite::{Comparison, Rewrite};
use crate::disk::Dir;
use crate::disk::FileSystem::{self, Btrfs, Overlay, Tmpfs, Xfs};
use crate::error::{Context, Result};
use crate::tree::{Body, Entry};

/// A run of zeros is cut into chunks of one of these sizes. They are restored as holes.
const ZERO_CHUNKS: [usize; 2] = [Chunker::SMALLEST_CHUNK, GRAIN];
/// ext4 keeps a shorter symlink in its inode.
const LONG_SYMLINK: usize = 60;
/// `.savepoint`, its two folders and its journal.
const WORKSPACE_ENTRIES: u64 = 4;

#[derive(Clone, Copy, Default)]
struct Room {
    bytes: u64,
    inodes: u64,
}

/// One file system, with what the plans ask of it.
struct Disk {
    kind: FileSystem,
    block: u64,
    size: u64,
    /// If the file system does not count inodes, they are `u64::MAX` here.
    free: Room,
    volumes: Vec<String>,
    needed: Room,
    freed: Room,
    /// The workspaces, with the folders on the way to each staged entry.
    for_staging: Room,
    /// The low-space marks that are not there yet. They come before anything is freed.
    marks: u64,
    /// The id and length of each chunk of zeros.
    zero_chunks: [(Id, u64); 2],
}

pub fn check(volumes: &Comparison, method: Method, is_running: bool) -> Result<Vec<Problem>> {
    let mut disks = BTreeMap::<_, Disk>::new();
    let low_space = method == Method::InPlace;
    for (rewrite, source) in volumes.pairs() {
        let cannot = || format!("cannot measure {}", source.path.display());
        let disk = match disks.entry(source.tree.stat.device) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => new.insert(Disk::of(&source.dir).context(cannot)?),
        };
        disk.volumes.push(source.volume.name.clone());
        disk.marks += u64::from(!has_mark_or_journal(&source.dir).context(cannot)?);
        disk.count(rewrite, &source.tree);
    }
    let measured = disks.into_values().filter(|disk| disk.size > 0);
    Ok(measured
        .filter_map(|disk| disk.problem(low_space, is_running))
        .collect())
}

impl Room {
    fn plus(self, more: Self) -> Self {
        Self {
            bytes: self.bytes.saturating_add(more.bytes),
            inodes: self.inodes.saturating_add(more.inodes),
        }
    }

    /// What `self` lacks of `needed`, in words.
    fn shortfall(self, needed: Self) -> Option<String> {
        let (needed, left) = if self.bytes < needed.bytes {
            (human_bytes(needed.bytes), human_bytes(self.bytes))
        } else if self.inodes < needed.inodes {
            (count(needed.inodes, "inode"), self.inodes.to_string())
        } else {
            return None;
        };
        Some(format!("it takes {needed}, and there is room for {left}"))
    }
}

impl Disk {
    fn of(root: &Dir) -> io::Result<Self> {
        let space = rustix::fs::fstatvfs(root)?;
        Ok(Self {
            kind: FileSystem::of(root),
            // NFS and ZFS report the size of a transfer or a record, which small files do not fill.
            block: match space.f_frsize {
                block @ 512..=65536 => block,
                _ => 4096,
            },
            size: space.f_blocks.saturating_mul(space.f_frsize),
            free: Room {
                bytes: space.f_bavail.saturating_mul(space.f_frsize),
                inodes: match space.f_files {
                    0 => u64::MAX,
                    _ => space.f_favail,
                },
            },
            volumes: Vec::new(),
            needed: Room::default(),
            freed: Room::default(),
            for_staging: Room::default(),
            marks: 0,
            zero_chunks: ZERO_CHUNKS.map(|length| (Id::of(&vec![0; length]), length as u64)),
        })
    }

    fn count(&mut self, rewrite: &Rewrite, live: &Entry) {
        let mut linked = BTreeSet::new();
        for top in rewrite
            .edits
            .puts()
            .filter_map(|path| rewrite.wanted.find(path))
        {
            top.walk(&mut PathBuf::new(), &mut |_, entry| {
                let stat = &entry.stat;
                let cost = if stat.is_hard_linked() && !linked.insert((stat.device, stat.inode)) {
                    // tmpfs charges an inode for each name.
                    let inodes = u64::from(self.kind == Tmpfs);
                    Room { bytes: 0, inodes }
                } else {
                    self.cost(entry)
                };
                self.needed = self.needed.plus(cost);
            });
        }
        let new_names = (rewrite.edits.puts())
            .filter(|path| live.find(path).is_none())
            .filter_map(|path| rewrite.wanted.find(path));
        self.needed.bytes = self.needed.bytes.saturating_add(self.listing(new_names));

        // Deleting from the lower layer of an overlay frees nothing, and which layer it is cannot be seen.
        let doomed = rewrite.edits.doomed().filter(|_| self.kind != Overlay);
        let mut freed = self.freed;
        for top in doomed.filter_map(|path| live.find(path)) {
            top.walk(&mut PathBuf::new(), &mut |_, entry| {
                if !entry.stat.is_hard_linked() {
                    freed = freed.plus(self.cost(entry));
                }
            });
        }
        self.freed = freed;

        let on_the_way = rewrite
            .edits
            .puts()
            .flat_map(|path| path.ancestors().skip(1));
        let inodes = on_the_way.collect::<BTreeSet<&Path>>().len() as u64 + WORKSPACE_ENTRIES;
        let bytes = inodes.saturating_mul(self.folder(0));
        self.for_staging = self.for_staging.plus(Room { bytes, inodes });
    }

    fn cost(&self, entry: &Entry) -> Room {
        let bytes = match &entry.body {
            Body::Folder(folder) => self.folder(self.listing(folder.entries.children().iter())),
            Body::File { .. } => {
                let hole = |id| self.zero_chunks.iter().find(|(zeros, _)| zeros == id);
                let holes = entry.blobs().iter().filter_map(hole);
                let holes = holes.map(|(_, length)| length).sum();
                self.in_blocks(entry.stat.size.saturating_sub(holes))
            }
            Body::Symlink(target) if target.len() >= LONG_SYMLINK => self.block,
            Body::Symlink(_) | Body::Special => 0,
        };
        // XFS and btrfs take the room for an inode from the free space.
        let inode = if matches!(self.kind, Xfs | Btrfs) {
            512
        } else {
            0
        };
        Room {
            bytes: bytes.saturating_add(inode),
            inodes: 1,
        }
    }

    /// The bytes that these names take in a folder, whose blocks may be only half full.
    fn listing<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> u64 {
        match self.kind {
            Tmpfs => 0,
            _ => entries
                .map(|entry| 2 * (entry.name.len() as u64 + 12))
                .sum(),
        }
    }

    fn folder(&self, listing: u64) -> u64 {
        match self.kind {
            Tmpfs | Xfs | Btrfs => listing,
            _ => self.in_blocks(listing.max(1)),
        }
    }

    fn in_blocks(&self, bytes: u64) -> u64 {
        bytes.div_ceil(self.block).saturating_mul(self.block)
    }

    fn problem(&self, low_space: bool, is_running: bool) -> Option<Problem> {
        let volumes = self.volumes.join(" and ");
        let in_place = self.shortfall_in_place();
        let remedy = match in_place {
            None => "free some space, or pass --low-space to replace the files in place",
            Some(_) => {
                "free more, or restore a part with --only; even --low-space needs more than there is"
            }
        };
        let message = if low_space {
            format!(
                "no room in {volumes} once the old files are deleted: {}",
                in_place?
            )
        } else {
            // The journal needs a little, and a running server must still be able to save.
            let bytes = match is_running && self.needed.bytes > 0 {
                true => (self.size / 20).clamp(32 << 10, 1 << 30),
                false => 32 << 10,
            };
            let reserve = Room { bytes, inodes: 0 };
            let needed = self.needed.plus(self.for_staging).plus(reserve);
            let shortfall = self.free.shortfall(needed)?;
            format!("no room to stage {volumes} and keep a reserve: {shortfall}")
        };
        Some(Problem::error("no-room", message, remedy))
    }

    fn shortfall_in_place(&self) -> Option<String> {
        let marks = Room {
            bytes: 0,
            inodes: self.marks,
        };
        // Once the deletes have freed a block, each mark takes one for the request.
        let bytes = match self.needed.bytes {
            0 => 0,
            _ => self.marks * self.block,
        };
        let needed = self.needed.plus(Room { bytes, ..marks });
        (self.free.shortfall(marks)).or_else(|| self.free.plus(self.freed).shortfall(needed))
    }
}
