//! The edits that turn a live tree into a wanted one. Pure: a dry run prints what a real run does.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::relative;
use crate::disk::Meta;
use crate::tree::{Body, Entry, Folder};

/// One change to a volume. Each can be repeated, so a journal is finished by running all of it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Edit {
    /// Remove the entry, with all below it.
    Remove(#[serde(with = "relative")] PathBuf),
    /// Replace whatever is there by the wanted entry, with all below it.
    Put(#[serde(with = "relative")] PathBuf),
    /// Give the entry this mode, owner and time, and these attributes.
    SetMeta(#[serde(with = "relative")] PathBuf, Meta),
}

impl Edit {
    /// In one word.
    pub fn action(&self) -> &'static str {
        match self {
            Self::Put(_) => "write",
            Self::Remove(_) => "remove",
            Self::SetMeta(..) => "update",
        }
    }

    /// Relative to the volume's root.
    pub fn path(&self) -> &Path {
        match self {
            Self::Remove(path) | Self::Put(path) | Self::SetMeta(path, _) => path,
        }
    }
}

/// All that one volume needs.
#[derive(Default)]
pub struct Edits {
    /// A folder's metadata comes after all edits inside it.
    pub list: Vec<Edit>,
    /// Wanted paths that something outside the coverage is in the way of.
    pub blocked: Vec<PathBuf>,
}

/// What a restore or wipe does to one volume.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    /// The volume's.
    pub name: String,
    /// How many entries are written. Folders do not count.
    pub write: u64,
    /// How many are removed and not replaced. Folders do not count.
    pub remove: u64,
    /// How many only get other metadata.
    pub update: u64,
    /// The size of those that are written.
    pub bytes: u64,
}

impl Edits {
    pub fn new(live: &Entry, wanted: &Entry) -> Self {
        let mut numbers = HashMap::new();
        let mut planner = Planner {
            edits: Self::default(),
            live_links: links(live, &mut numbers),
            wanted_links: links(wanted, &mut numbers),
        };
        planner.folder(Path::new(""), live, Some(wanted));
        planner.edits
    }

    /// Drops the removals, and counts an entry that would be replaced as being in the way.
    pub fn spare(&mut self, live: &Entry) {
        self.list.retain(|edit| !matches!(edit, Edit::Remove(_)));
        let taken = self.puts().filter(|path| live.find(path).is_some());
        let taken: Vec<PathBuf> = taken.map(Path::to_owned).collect();
        self.blocked.extend(taken);
    }

    pub fn puts(&self) -> impl Iterator<Item = &Path> {
        self.list.iter().filter_map(|edit| match edit {
            Edit::Put(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// The paths whose present entries, if any, are destroyed.
    pub fn doomed(&self) -> impl Iterator<Item = &Path> {
        self.list.iter().filter_map(|edit| match edit {
            Edit::Put(path) | Edit::Remove(path) => Some(path.as_path()),
            Edit::SetMeta(..) => None,
        })
    }

    /// Visits every entry of `root` at or below those paths.
    pub fn each_doomed(&self, root: &Entry, mut visit: impl FnMut(&Path, &Entry)) {
        for top in self.doomed() {
            if let Some(entry) = root.find(top) {
                entry.walk(&mut top.to_owned(), &mut visit);
            }
        }
    }

    pub fn summary(&self, name: &str, live: &Entry, wanted: &Entry) -> Summary {
        let mut summary = Summary {
            name: name.to_owned(),
            ..Summary::default()
        };
        for edit in &self.list {
            match edit {
                Edit::Put(path) => files_below(wanted, path, |file| {
                    summary.write += 1;
                    summary.bytes = summary.bytes.saturating_add(file.stat.size);
                }),
                Edit::Remove(path) => files_below(live, path, |_| summary.remove += 1),
                Edit::SetMeta(path, meta) => {
                    summary.update +=
                        u64::from(live.find(path).is_some_and(|now| now.meta() != *meta))
                }
            }
        }
        summary
    }
}

/// Visits what is not a folder, at `path` or below it.
pub fn files_below(root: &Entry, path: &Path, mut visit: impl FnMut(&Entry)) {
    if let Some(top) = root.find(path) {
        top.walk(&mut PathBuf::new(), &mut |_, entry| {
            if !entry.stat.is_dir() {
                visit(entry);
            }
        });
    }
}

/// For each hard-linked file, a number that stands for its list of paths. Comparing the lists
/// themselves, once for each path, would take time by the square of their length.
type Links = HashMap<(u64, u64), usize>;

struct Planner {
    edits: Edits,
    live_links: Links,
    wanted_links: Links,
}

impl Planner {
    /// Without `wanted`, the folder stays only for what lies in it outside the coverage.
    fn folder(&mut self, path: &Path, live: &Entry, wanted: Option<&Entry>) {
        let before = self.edits.list.len();
        let (now, then) = (
            live.children(),
            wanted.map(Entry::children).unwrap_or_default(),
        );
        for child in now.iter() {
            if then.get(&child.name).is_none() {
                self.remove(path.join(&*child.name), child);
            }
        }
        let skipped = live.folder().map_or(&[][..], |folder| &folder.skipped);
        for child in then.iter() {
            let path = path.join(&*child.name);
            if skipped.binary_search(&child.name).is_ok() {
                self.edits.blocked.push(path);
            } else {
                self.entry(path, now.get(&child.name), child);
            }
        }
        let is_touched = self.edits.list[before..].iter().any(
            |edit| matches!(edit, Edit::Put(at) | Edit::Remove(at) if at.parent() == Some(path)),
        );
        let covered =
            wanted.filter(|wanted| wanted.folder().is_some_and(|folder| !folder.passed_through));
        let meta = covered.unwrap_or(live).meta();
        if is_touched || meta != live.meta() {
            self.edits.list.push(Edit::SetMeta(path.to_owned(), meta));
        }
    }

    fn remove(&mut self, path: PathBuf, live: &Entry) {
        if live.folder().is_some_and(must_stay) {
            self.folder(&path, live, None);
        } else if live.is_kept() {
            self.edits.list.push(Edit::Remove(path));
        }
    }

    fn entry(&mut self, path: PathBuf, live: Option<&Entry>, wanted: &Entry) {
        match live {
            Some(live) if live.stat.is_dir() && wanted.stat.is_dir() => {
                self.folder(&path, live, Some(wanted))
            }
            Some(live) if live.folder().is_some_and(must_stay) => self.edits.blocked.push(path),
            Some(live) if self.has_same_content(live, wanted) && live.meta() == wanted.meta() => {}
            // Changing a hard-linked file in place would reach its other names too.
            Some(live)
                if self.has_same_content(live, wanted)
                    && live.data().is_some()
                    && live.stat.links == 1
                    && live.xattrs == wanted.xattrs =>
            {
                self.edits.list.push(Edit::SetMeta(path, wanted.meta()));
            }
            _ => {
                self.edits.list.push(Edit::Put(path.clone()));
                new_folders(&path, wanted, &mut self.edits.list);
            }
        }
    }

    fn has_same_content(&self, live: &Entry, wanted: &Entry) -> bool {
        live.stat.kind == wanted.stat.kind
            && match (&live.body, &wanted.body) {
                (Body::File { data: ours, .. }, Body::File { data: theirs, .. }) => {
                    ours == theirs
                        && names(&self.live_links, live) == names(&self.wanted_links, wanted)
                }
                (Body::Symlink(ours), Body::Symlink(theirs)) => ours == theirs,
                _ => live.stat.represents == wanted.stat.represents,
            }
    }
}

fn must_stay(folder: &Folder) -> bool {
    folder.passed_through
        || !folder.skipped.is_empty()
        || folder
            .entries
            .folders()
            .iter()
            .filter_map(Entry::folder)
            .any(must_stay)
}

/// New folders are built writable, and get their metadata once they are in place.
pub fn new_folders(path: &Path, wanted: &Entry, edits: &mut Vec<Edit>) {
    if wanted.stat.is_dir() {
        let subfolders = wanted.subfolders().iter();
        subfolders.for_each(|child| new_folders(&path.join(&*child.name), child, edits));
        edits.push(Edit::SetMeta(path.to_owned(), wanted.meta()));
    }
}

fn links(root: &Entry, numbers: &mut HashMap<Vec<PathBuf>, usize>) -> Links {
    let mut links: HashMap<_, Vec<PathBuf>> = HashMap::new();
    root.walk(&mut PathBuf::new(), &mut |path, entry| {
        if entry.stat.is_hard_linked() {
            links
                .entry((entry.stat.device, entry.stat.inode))
                .or_default()
                .push(path.to_owned());
        }
    });
    links.retain(|_, paths| paths.len() > 1);
    let number = |(file, paths)| {
        let next = numbers.len();
        (file, *numbers.entry(paths).or_insert(next))
    };
    links.into_iter().map(number).collect()
}

fn names<'a>(links: &'a Links, file: &Entry) -> Option<&'a usize> {
    links
        .get(&(file.stat.device, file.stat.inode))
        .filter(|_| file.stat.is_hard_linked())
}

#[cfg(test)]
mod tests {
    use savepoint_repository::{Node, NodeKind};

    use super::*;
    use crate::disk::Stat;
    use crate::tree::Data;

    /// A folder of hard-linked files, with these inode numbers.
    fn linked(inodes: impl IntoIterator<Item = u64>) -> Entry {
        let stat = |kind, inode| {
            Stat::from(&Node {
                kind,
                inode,
                links: 2,
                ..Node::default()
            })
        };
        let file = |(number, inode): (usize, u64)| {
            let mut file = Entry::empty_root(stat(NodeKind::File, inode));
            file.name = Path::new(&format!("{number:06}")).as_os_str().into();
            file.set_data(Data::Blobs(Box::default()), false);
            file
        };
        Entry {
            body: Body::Folder(Box::new(Folder {
                entries: inodes.into_iter().enumerate().map(file).collect(),
                ..Folder::default()
            })),
            ..Entry::empty_root(stat(NodeKind::Dir, 0))
        }
    }

    /// Comparing all the names once for each name would take minutes.
    #[test]
    fn a_file_with_as_many_names_as_ext4_allows_is_left_as_it_is() {
        let [live, wanted] = [1, 2].map(|inode| linked(vec![inode; 65_000]));
        assert_eq!(Edits::new(&live, &wanted).list, []);
    }

    #[test]
    fn only_files_whose_names_differ_are_replaced() {
        let edits = Edits::new(&linked([1, 1, 2, 2, 3, 3]), &linked([7, 7, 8, 9, 8, 9]));
        let replaced = ["000002", "000003", "000004", "000005"].map(Path::new);
        assert_eq!(Vec::from_iter(edits.puts()), replaced);
    }
}
