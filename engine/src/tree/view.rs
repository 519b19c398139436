//! Volumes as the games' formats want to see them, whether live or in a point.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Globs, Manifest, Problem, Selection, Target};
use savepoint_repository::{BlobKind, Session};
use savepoint_worlds::parts::{Refusal, World};
use savepoint_worlds::{Content, Folder};

use super::entry::{Data, Entry};
use crate::disk::Dir;
use crate::error::Error;
use crate::verdict::StoredFile;

/// Where the bytes of a tree's files are.
#[derive(Clone, Copy)]
pub enum Bytes<'a> {
    Stored(&'a Session),
    /// Below this root.
    Live(&'a Dir),
    /// In the repository if it has them.
    Either(&'a Session, &'a Dir),
}

pub struct View<'a> {
    volumes: BTreeMap<&'a str, (&'a Entry, Bytes<'a>)>,
    files: Vec<PathBuf>,
}

pub struct FolderView<'a> {
    /// From the volume's root.
    pub path: PathBuf,
    pub entry: Option<(&'a Entry, Bytes<'a>)>,
}

struct LiveFile(File, u64);

impl<'a> View<'a> {
    /// What `target` calls volatile is not listed: a game's own backups would pass for worlds.
    pub fn new(
        volumes: impl IntoIterator<Item = (&'a str, (&'a Entry, Bytes<'a>))>,
        target: &Target,
    ) -> Self {
        let (volumes, mut files) = (BTreeMap::from_iter(volumes), Vec::new());
        for (name, (root, _)) in &volumes {
            let volatile = target
                .volume(name)
                .and_then(|volume| Globs::new(&volume.volatile).ok());
            root.walk(&mut PathBuf::new(), &mut |path, entry| {
                let is_volatile = volatile
                    .as_ref()
                    .is_some_and(|globs| globs.matches(path, false));
                if entry.is_kept_file() && !is_volatile {
                    files.push(Path::new(name).join(path));
                }
            });
        }
        Self { volumes, files }
    }

    /// Lists only what this point covers too.
    pub fn keep_within(&mut self, manifest: &Manifest) {
        for record in &manifest.volumes {
            let covered = Selection::new(&record.coverage)
                .ok()
                .filter(|_| record.included);
            let is_covered = |path: &Path| {
                covered
                    .as_ref()
                    .is_some_and(|all| all.scope(path, false).is_covered())
            };
            (self.files).retain(|file| file.strip_prefix(&record.name).ok().is_none_or(is_covered));
        }
    }
}

impl World for View<'_> {
    fn files(&self) -> &[PathBuf] {
        &self.files
    }

    fn folder(&self, path: &Path) -> Box<dyn Folder + '_> {
        let mut parts = path.iter();
        let volume = parts
            .next()
            .and_then(|name| self.volumes.get(name.to_str()?));
        let path = parts.as_path().to_owned();
        let entry = volume.and_then(|(root, bytes)| Some((root.find(&path)?, *bytes)));
        Box::new(FolderView { path, entry })
    }
}

impl FolderView<'_> {
    pub fn file(&self, name: &str) -> Option<&Entry> {
        let file = self.entry?.0.child(name.as_ref())?;
        file.is_kept_file().then_some(file)
    }
}

impl Folder for FolderView<'_> {
    fn size_of(&self, name: &str) -> Option<u64> {
        self.file(name).map(|file| file.stat.size)
    }

    fn digest_of(&self, name: &str) -> Option<Vec<u8>> {
        let Some(Data::Blobs(blobs)) = self.file(name)?.data() else {
            return None;
        };
        Some(blobs.iter().flat_map(|id| id.as_bytes()).copied().collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Content + '_>> {
        let (file, (_, bytes)) = self
            .file(name)
            .zip(self.entry)
            .ok_or(io::ErrorKind::NotFound)?;
        let is_in =
            |session: &Session| (file.blobs().iter()).all(|id| session.has(BlobKind::Data, id));
        Ok(match bytes {
            Bytes::Stored(session) => Box::new(StoredFile::open(session, file.blobs(), None)?),
            Bytes::Either(session, _) if is_in(session) => {
                Box::new(StoredFile::open(session, file.blobs(), None)?)
            }
            Bytes::Live(root) | Bytes::Either(_, root) => {
                let file = root.descend(&self.path)?.open_file(name.as_ref())?;
                let size = file.metadata()?.len();
                Box::new(LiveFile(file, size))
            }
        })
    }
}

impl Content for LiveFile {
    fn size(&self) -> u64 {
        self.1
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::refused(vec![Problem::error(
            "no-part",
            refusal.message,
            refusal.remedy,
        )])
    }
}
