//! What a tree's id depends on and an archive has no field for. With it, an import gives the very
//! same trees, and so the same point id.

use std::fmt::Write;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use savepoint_repository::{BlobKind, Node, NodeKind, Session, Time};
use serde::{Deserialize, Serialize};

use crate::disk::Stat;
use crate::tree::{Body, Entry};

/// The member of a zip that holds one [`Record`] a line.
pub const RECORDS: &str = "entries.jsonl";

/// In a tar it travels in the pax `comment`, which every tar ignores.
#[derive(Serialize, Deserialize)]
#[serde(tag = "savepoint", rename = "1")]
pub struct Exact {
    mtime: (i64, u32),
    ctime: (i64, u32),
    inode: u64,
    device: u64,
    links: u32,
    /// Names and values, in hex.
    xattrs: Vec<(String, String)>,
    /// The lengths of a file's chunks. Another repository would cut it elsewhere.
    pub chunks: Vec<u32>,
}

impl Exact {
    pub fn of(session: &Session, entry: &Entry) -> io::Result<Self> {
        let stat = &entry.stat;
        let lengths = entry
            .blobs()
            .iter()
            .map(|id| session.blob_len(BlobKind::Data, id));
        let xattrs = entry.xattrs.iter();
        Ok(Self {
            mtime: (stat.mtime.secs, stat.mtime.nanos),
            ctime: (stat.ctime.secs, stat.ctime.nanos),
            inode: stat.inode,
            device: stat.device,
            links: stat.links,
            xattrs: xattrs
                .map(|(name, value)| (hex::encode(name), hex::encode(value)))
                .collect(),
            chunks: lengths
                .collect::<Option<_>>()
                .ok_or_else(|| io::Error::other("the repository lacks its data"))?,
        })
    }

    pub fn size(&self) -> u64 {
        self.chunks.iter().copied().map(u64::from).sum()
    }

    pub fn apply(&self, entry: &mut Entry) {
        let time = |(secs, nanos): (i64, u32)| Time {
            secs,
            nanos: nanos % 1_000_000_000,
        };
        entry.stat = Stat {
            mtime: time(self.mtime),
            ctime: time(self.ctime),
            inode: self.inode,
            device: self.device,
            links: self.links,
            ..entry.stat
        };
        entry.xattrs = self
            .xattrs
            .iter()
            .filter_map(|(name, value)| hex::decode(name).ok().zip(hex::decode(value).ok()))
            .collect();
    }
}

/// All about an entry but its data. A zip has no owners, devices or names that are not text.
#[derive(Serialize, Deserialize)]
pub struct Record {
    /// In hex, as `link` is.
    pub path: String,
    pub link: String,
    pub kind: NodeKind,
    mode: u32,
    uid: u32,
    gid: u32,
    represents: u64,
    pub exact: Exact,
}

impl Record {
    pub fn of(session: &Session, path: &Path, entry: &Entry) -> io::Result<Self> {
        let stat = &entry.stat;
        Ok(Self {
            path: hex::encode(path.as_os_str().as_bytes()),
            link: match &entry.body {
                Body::Symlink(target) => hex::encode(target),
                _ => String::new(),
            },
            kind: stat.kind,
            mode: stat.mode,
            uid: stat.uid,
            gid: stat.gid,
            represents: stat.represents,
            exact: Exact::of(session, entry)?,
        })
    }

    pub fn entry(&self, body: Body) -> Entry {
        let stat = Stat::from(&Node {
            kind: self.kind,
            mode: self.mode,
            uid: self.uid,
            gid: self.gid,
            size: self.exact.size(),
            device: self.represents,
            ..Node::default()
        });
        let mut entry = Entry {
            body,
            ..Entry::empty_root(stat)
        };
        self.exact.apply(&mut entry);
        entry
    }
}

/// A zip's names are text, so other bytes are written as in `%FF`.
pub fn member_name(path: &Path) -> String {
    let mut name = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        name.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(name, "%{byte:02X}");
        }
    }
    name
}
