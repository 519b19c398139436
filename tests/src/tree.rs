//! A folder's content and metadata, read without any of Savepoint's code.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    File { size: u64, sha256: String },
    Folder,
    Symlink(PathBuf),
    Fifo,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    pub mode: u32,
    pub owner: (u32, u32),
    pub mtime: (i64, i64),
    /// ACLs are among these.
    pub xattrs: BTreeMap<String, Vec<u8>>,
    /// The first path in the tree that names the same inode, if this is a later one.
    pub hard_link_to: Option<PathBuf>,
}

/// Entries by relative path. The root's own path is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree(pub BTreeMap<PathBuf, Entry>);

impl Tree {
    pub fn read(root: &Path) -> Self {
        let mut first_names = HashMap::new();
        let entries = WalkDir::new(root)
            .sort_by_file_name()
            .into_iter()
            .map(|found| {
                let found = found.unwrap();
                let name = found.path().strip_prefix(root).unwrap().to_owned();
                let stat = if found.depth() == 0 {
                    fs::metadata(root)
                } else {
                    fs::symlink_metadata(found.path())
                };
                let stat = stat.unwrap();
                let first = first_names
                    .entry((stat.dev(), stat.ino()))
                    .or_insert(name.clone());
                let entry = Entry {
                    kind: kind(found.path(), &stat),
                    mode: stat.mode() & 0o7777,
                    owner: (stat.uid(), stat.gid()),
                    mtime: (stat.mtime(), stat.mtime_nsec()),
                    xattrs: xattrs(found.path()),
                    hard_link_to: (*first != name).then(|| first.clone()),
                };
                (name, entry)
            });
        Self(entries.collect())
    }

    /// For a folder that only holds the volumes, and is no part of any.
    pub fn without_root(mut self) -> Self {
        self.0.pop_first();
        self
    }

    /// Drops `path` and all below it.
    pub fn without(mut self, path: &str) -> Self {
        self.0.retain(|name, _| !name.starts_with(path));
        self
    }

    /// For folders in which something was made and removed again, or only some entries changed.
    pub fn without_folder_times(mut self) -> Self {
        for entry in self
            .0
            .values_mut()
            .filter(|entry| entry.kind == Kind::Folder)
        {
            entry.mtime = (0, 0);
        }
        self
    }

    /// The paths of all that is not a folder.
    pub fn files(&self) -> Vec<String> {
        let files = self
            .0
            .iter()
            .filter(|(_, entry)| entry.kind != Kind::Folder);
        files
            .map(|(name, _)| name.to_string_lossy().into_owned())
            .collect()
    }

    /// One paragraph for each path that differs.
    pub fn differences(&self, expected: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.0.keys().chain(expected.0.keys()).collect();
        let pairs = names
            .into_iter()
            .map(|name| (name, self.0.get(name), expected.0.get(name)));
        pairs
            .filter(|(_, found, wanted)| found != wanted)
            .map(|(name, found, wanted)| {
                format!("{name:?}\n  is        {found:?}\n  should be {wanted:?}")
            })
            .collect()
    }

    #[track_caller]
    pub fn assert_eq(&self, expected: &Self) {
        let differences = self.differences(expected);
        assert!(
            differences.is_empty(),
            "the trees differ:\n{}",
            differences.join("\n")
        );
    }
}

fn kind(path: &Path, stat: &Metadata) -> Kind {
    match stat.file_type() {
        kind if kind.is_dir() => Kind::Folder,
        kind if kind.is_symlink() => Kind::Symlink(fs::read_link(path).unwrap()),
        kind if kind.is_fifo() => Kind::Fifo,
        kind if kind.is_file() => Kind::File {
            size: stat.len(),
            sha256: sha256(&fs::read(path).unwrap()),
        },
        _ => Kind::Other,
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn xattrs(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut names = [0; 4096];
    let length = rustix::fs::llistxattr(path, &mut names).unwrap();
    let names = str::from_utf8(&names[..length])
        .unwrap()
        .split_terminator('\0');
    names
        .map(|name| {
            let mut value = [0; 4096];
            let length = rustix::fs::lgetxattr(path, name, &mut value).unwrap();
            (name.to_owned(), value[..length].to_vec())
        })
        .collect()
}
