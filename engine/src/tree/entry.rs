//! A file or folder in memory, with all below it.
//!
//! Files are packed, and a method that returns a reference to one must leave it unpacked, at four
//! times the size. So code that goes through a whole volume uses `walk`, `children` or `choose`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use savepoint_repository::Id;

use super::block::{Among, Chosen};
use super::entries::{Children, Entries};
use crate::disk::{Meta, Stat, Xattrs};

#[derive(Clone)]
pub struct Entry {
    pub name: Box<OsStr>,
    pub stat: Stat,
    pub xattrs: Xattrs,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    Folder(Box<Folder>),
    File {
        data: Data,
        /// Whether an unchanged stat proves that `data` is still the file's content.
        trusted: bool,
    },
    Symlink(Box<[u8]>),
    /// A FIFO or a device.
    Special,
}

#[derive(Clone, Default)]
pub struct Folder {
    pub entries: Entries,
    /// Names on disk that lie outside the coverage.
    pub skipped: Vec<Box<OsStr>>,
    /// The folder is not covered itself; it only leads to something included.
    pub passed_through: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Unread,
    /// It vanished between the scan and the read.
    Gone,
    /// Only a restore without a safety point goes on past such a file.
    Unreadable,
    /// The number of its copy in the spool.
    Spooled(u64),
    Blobs(Box<[Id]>),
}

impl Entry {
    pub fn empty_root(stat: Stat) -> Self {
        let body = Body::Folder(Box::default());
        Self {
            name: Box::default(),
            stat,
            xattrs: Xattrs::default(),
            body,
        }
    }

    pub fn meta(&self) -> Meta {
        Meta::new(&self.stat, &self.xattrs)
    }

    pub fn folder(&self) -> Option<&Folder> {
        match &self.body {
            Body::Folder(folder) => Some(folder),
            _ => None,
        }
    }

    /// Empty unless it is a folder.
    pub fn entries(&self) -> &Entries {
        self.folder()
            .map_or(Entries::NONE, |folder| &folder.entries)
    }

    pub fn entries_mut(&mut self) -> Option<&mut Entries> {
        match &mut self.body {
            Body::Folder(folder) => Some(&mut folder.entries),
            _ => None,
        }
    }

    pub fn children(&self) -> Children<'_> {
        self.entries().children()
    }

    pub fn subfolders(&self) -> &[Entry] {
        self.entries().folders()
    }

    pub fn child(&self, name: &OsStr) -> Option<&Entry> {
        self.entries().get(name)
    }

    pub fn find(&self, path: &Path) -> Option<&Entry> {
        path.iter().try_fold(self, Self::child)
    }

    pub fn data(&self) -> Option<&Data> {
        match &self.body {
            Body::File { data, .. } => Some(data),
            _ => None,
        }
    }

    pub fn set_data(&mut self, data: Data, trusted: bool) {
        self.body = Body::File { data, trusted };
    }

    pub fn is_unread(&self) -> bool {
        self.data() == Some(&Data::Unread)
    }

    /// Whether it is a plain file that has not vanished since the scan.
    pub fn is_kept_file(&self) -> bool {
        self.data().is_some_and(|data| *data != Data::Gone)
    }

    /// Whether it is a plain file whose data still holds if its stat is unchanged.
    pub fn is_trusted(&self) -> bool {
        matches!(self.body, Body::File { trusted: true, .. })
    }

    /// Whether it is a plain file that may have changed even if its stat has not.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self.body, Body::File { trusted: false, .. })
    }

    pub fn blobs(&self) -> &[Id] {
        match self.data() {
            Some(Data::Blobs(blobs)) => blobs,
            _ => &[],
        }
    }

    /// Whether a point would hold this entry: a folder that leads to nothing is left out.
    pub fn is_kept(&self) -> bool {
        match &self.body {
            Body::Folder(folder) => {
                !folder.passed_through
                    || folder.entries.files().any(|file| file.is_kept())
                    || self.subfolders().iter().any(Self::is_kept)
            }
            _ => self.data() != Some(&Data::Gone),
        }
    }

    /// Visits this entry, which lies at `path`, and then all below it.
    pub fn walk(&self, path: &mut PathBuf, visit: &mut impl FnMut(&Path, &Entry)) {
        visit(path, self);
        self.entries().each(&mut |child| {
            path.push(&*child.name);
            child.walk(path, visit);
            path.pop();
        });
    }

    /// Like [`Self::walk`], for a caller that keeps the entries. All stay unpacked.
    pub fn walk_borrowed<'a>(
        &'a self,
        path: &mut PathBuf,
        visit: &mut impl FnMut(&Path, &'a Entry),
    ) {
        visit(path, self);
        for child in self.entries().borrowed() {
            path.push(&*child.name);
            child.walk_borrowed(path, visit);
            path.pop();
        }
    }

    /// `visit` must leave the names alone.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Entry)) {
        visit(self);
        if let Some(entries) = self.entries_mut() {
            entries.edit_files(&mut *visit);
            (entries.folders_mut().iter_mut()).for_each(|folder| folder.walk_mut(visit));
        }
    }

    /// The wanted files, grouped by the path of their folder, which `wanted` is given too.
    pub fn choose(
        &mut self,
        among: Among,
        wanted: &impl Fn(&Path, &Entry) -> bool,
    ) -> Vec<(PathBuf, Vec<Chosen<'_>>)> {
        let mut groups = Vec::new();
        let mut folders = vec![(PathBuf::new(), self)];
        while let Some((path, folder)) = folders.pop() {
            let Some(entries) = folder.entries_mut() else {
                continue;
            };
            let (chosen, below) = entries.choose(among, |file| wanted(&path, file));
            folders.extend((below.iter_mut()).map(|child| (path.join(&*child.name), child)));
            if !chosen.is_empty() {
                groups.push((path, chosen));
            }
        }
        groups
    }

    /// Like [`Self::choose`], with all of them at hand at once. They stay unpacked.
    pub fn files_mut(
        &mut self,
        among: Among,
        wanted: &impl Fn(&Path, &Entry) -> bool,
    ) -> Vec<(PathBuf, Vec<&mut Entry>)> {
        let groups = self.choose(among, wanted).into_iter();
        groups
            .map(|(path, chosen)| {
                (
                    path,
                    chosen.into_iter().flat_map(Chosen::into_files).collect(),
                )
            })
            .collect()
    }

    /// Adds a file at `path`, unless that is taken or its folder is not in the tree.
    pub fn attach_unread(&mut self, path: &Path, stat: Stat) {
        if let Some((entries, name)) = self.place_of(path) {
            let mut file = Self {
                name: name.into(),
                ..Self::empty_root(stat)
            };
            file.set_data(Data::Unread, false);
            entries.insert_file(file);
        }
    }

    /// Takes `path` out of the tree.
    pub fn detach(&mut self, path: &Path) -> Option<Entry> {
        let (entries, name) = self.place_of(path)?;
        entries.remove(name)
    }

    /// What the folder above `path` holds, and the name in it.
    fn place_of<'p>(&mut self, path: &'p Path) -> Option<(&mut Entries, &'p OsStr)> {
        let mut entries = self.entries_mut()?;
        for name in path.parent()? {
            entries = entries.folder_mut(name)?.entries_mut()?;
        }
        Some((entries, path.file_name()?))
    }
}
