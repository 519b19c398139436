//! The wanted tree of a volume whose files hold more than the part that is restored.
//!
//! It is the live tree with the part put back into it. So it is worked out again whenever the live
//! files have changed, and for the last time once the server has stopped.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use savepoint_repository::Id;
use savepoint_worlds::parts::{Becomes, Refusal, Splicer};
use savepoint_worlds::{Content, Folder};

use super::blobs::{Blobs, Deliver};
use super::rest::Rest;
use super::run::Run;
use crate::capture::Source;
use crate::disk;
use crate::error::{Context, Error, Result};
use crate::tree::{self, Body, Bytes, Data, Entry, FolderView};

const SCRATCH: &str = "savepoint-splice-";

pub struct Splice {
    splicer: Arc<dyn Splicer>,
    /// The point's tree.
    then: Entry,
    /// Only when a request is run again.
    rest: Option<Rest>,
    /// The live tree that the last result was made from.
    made_from: Option<Entry>,
    /// Whether the server had stopped by then. Until it has, staging would be wasted.
    pub is_final: bool,
    /// The data of every file that differs from the live one. It has no name, so no crash leaves it.
    store: File,
    places: HashMap<Id, (u64, usize)>,
}

/// How far a restore has come when it reads the live files.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Running,
    /// The server is down, or taken to be, but that has yet to be made sure of.
    Down,
    AfterTheStop,
}

/// Why there is no result.
enum Failure {
    Refused(Refusal),
    Other(Error),
}

impl Splice {
    pub fn new(
        run: Run,
        splicer: Arc<dyn Splicer>,
        then: Entry,
        rest: Option<Rest>,
    ) -> Result<Self> {
        let scratch = scratch(run);
        let store = tempfile::tempfile_in(&scratch).context(|| no_room(&scratch))?;
        Ok(Self {
            splicer,
            then,
            rest,
            made_from: None,
            is_final: false,
            store,
            places: HashMap::new(),
        })
    }

    /// Brings `wanted` up to date with `live`. While the server runs, a file that it is just writing
    /// may not be usable; `wanted` is then the point's, which the last call corrects.
    pub fn renew(&mut self, run: Run, live: &Source, wanted: &mut Entry, when: When) -> Result<()> {
        let is_final = when == When::AfterTheStop;
        if (self.made_from.as_ref()).is_some_and(|before| is_untouched(before, &live.tree)) {
            self.is_final = is_final;
            return Ok(());
        }
        let root = scratch(run);
        if is_final {
            remove_leftovers(&run.subject.scratch);
        }
        let folder = tempfile::Builder::new()
            .prefix(SCRATCH)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(&root)
            .context(|| no_room(&root))?;
        self.places.clear();
        self.store.set_len(0).context(|| no_room(&root))?;
        let (then, session) = (self.then.clone(), run.session()?);
        let mended = self
            .rest
            .as_ref()
            .map(|rest| rest.mend(&live.tree, &live.path));
        let now = match &mended {
            Some(tree) => (tree, Bytes::Either(session, &live.dir)),
            None => (&live.tree, Bytes::Live(&live.dir)),
        };
        let sides = [Some(now), Some((&then, Bytes::Stored(session)))];
        (*wanted, self.made_from) = match self.folder(run, Path::new(""), sides, folder.path()) {
            Ok(tree) => (tree.unwrap_or(then), Some(live.tree.clone())),
            Err(Failure::Refused(why)) if why.is_about_now && when == When::Running => {
                tracing::warn!(
                    "{}; it is tried again once the server has stopped",
                    why.message
                );
                (then, None)
            }
            Err(Failure::Refused(why)) => return Err(why.into()),
            Err(Failure::Other(error)) => return Err(error),
        };
        self.is_final = is_final;
        Ok(())
    }

    /// `sides` are this folder now and then. `None` if it is not there now, and need not be.
    fn folder(
        &mut self,
        run: Run,
        path: &Path,
        sides: [Option<(&Entry, Bytes)>; 2],
        scratch: &Path,
    ) -> Result<Option<Entry>, Failure> {
        run.control.check().map_err(Failure::Other)?;
        let [now, then] = sides.map(|entry| FolderView {
            path: path.to_owned(),
            entry,
        });
        let children = sides
            .iter()
            .flatten()
            .flat_map(|(folder, _)| folder.entries().borrowed());
        let (folders, files): (Vec<_>, Vec<_>) = children.partition(|child| child.stat.is_dir());
        let names = BTreeSet::from_iter(files.iter().filter_map(|file| file.name.to_str()));
        let names = Vec::from_iter(names.into_iter().map(String::from));
        let mut changes = HashMap::new();
        if !names.is_empty() {
            changes.extend(
                self.splicer
                    .splice(&names, &now, &then, scratch)
                    .map_err(Failure::Refused)?,
            );
        }
        let mut entries = Vec::new();
        for name in &names {
            let made = self.file(run, name, changes.remove(name), &now, &then);
            entries.extend(made.map_err(Failure::Other)?);
        }
        for name in BTreeSet::from_iter(folders.iter().map(|folder| &folder.name)) {
            let below = sides.map(|side| {
                let (folder, bytes) = side?;
                Some((
                    folder.child(name).filter(|child| child.stat.is_dir())?,
                    bytes,
                ))
            });
            entries.extend(self.folder(run, &path.join(&**name), below, scratch)?);
        }
        // The splicer never sees a name that is not UTF-8, so such a file stays.
        let others = sides[0]
            .iter()
            .flat_map(|(folder, _)| folder.entries().borrowed());
        let is_unasked = |child: &&Entry| child.name.to_str().is_none() && !child.stat.is_dir();
        entries.extend(others.filter(is_unasked).cloned());
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let model = sides[0].or(sides[1].filter(|_| !entries.is_empty()));
        Ok(model.map(|(model, _)| {
            let folder = tree::Folder {
                entries: entries.into_iter().collect(),
                skipped: Vec::new(),
                passed_through: true,
            };
            Entry {
                name: model.name.clone(),
                stat: model.stat,
                xattrs: model.xattrs.clone(),
                body: Body::Folder(folder.into()),
            }
        }))
    }

    fn file(
        &mut self,
        run: Run,
        name: &str,
        becomes: Option<Becomes>,
        now: &FolderView,
        then: &FolderView,
    ) -> Result<Option<Entry>> {
        let unreadable = || format!("cannot read {}", now.path.join(name).display());
        let present = now
            .entry
            .and_then(|(folder, _)| folder.child(name.as_ref()));
        let present = present.filter(|entry| entry.is_kept() && !entry.stat.is_dir());
        let becomes = becomes
            .filter(|new| !(matches!(new, Becomes::AsItWas) && now.has_the_same(name, then)));
        if becomes.is_some() && present.is_some_and(|entry| entry.data().is_none()) {
            return Err(Error::failed(format!(
                "{}: it is not a plain file; restore it with --only",
                unreadable()
            )));
        }
        let side = match becomes {
            Some(Becomes::Gone) => return Ok(None),
            Some(Becomes::Made(bytes)) => {
                let Some(mut file) = present.or(then.file(name)).cloned() else {
                    return Ok(None);
                };
                (file.stat.mtime, file.stat.links) = (disk::now(), 1);
                return self.keep(run, file, bytes, unreadable).map(Some);
            }
            Some(Becomes::AsItWas) => then,
            None if self.rest.is_some() && now.file(name).is_some() => now,
            None => return Ok(present.cloned()),
        };
        let Some(file) = side.file(name) else {
            return Ok(None);
        };
        let content = side.open(name).context(unreadable)?;
        self.keep(run, file.clone(), Whole(&*content, 0), unreadable)
            .map(Some)
    }

    /// Gives `file` these bytes.
    fn keep(
        &mut self,
        run: Run,
        mut file: Entry,
        bytes: impl Read,
        unreadable: impl FnOnce() -> String,
    ) -> Result<Entry> {
        let mut end = self
            .store
            .metadata()
            .context(|| no_room(&scratch(run)))?
            .len();
        let (blobs, size) =
            run.splitter
                .split(&file.name, bytes, run.control, unreadable, |chunk| {
                    let id = Id::of(chunk);
                    self.store
                        .write_all_at(chunk, end)
                        .context(|| no_room(&scratch(run)))?;
                    self.places.insert(id, (end, chunk.len()));
                    end += chunk.len() as u64;
                    Ok(id)
                })?;
        file.stat.size = size;
        file.set_data(Data::Blobs(blobs), false);
        Ok(file)
    }
}

impl Blobs for Splice {
    fn length_of(&self, id: &Id) -> Option<u64> {
        self.places.get(id).map(|(_, length)| *length as u64)
    }

    fn read_each(&self, ids: &[Id], deliver: Deliver) -> Result<()> {
        let places = BTreeSet::from_iter(
            ids.iter()
                .filter_map(|id| Some((*self.places.get(id)?, *id))),
        );
        places.into_iter().try_for_each(|((offset, length), id)| {
            let mut data = vec![0; length];
            let read = self.store.read_exact_at(&mut data, offset);
            read.context(|| "cannot read back a file that was put together")?;
            match Id::of(&data) == id {
                true => deliver(&id, &data),
                false => Err(Error::failed(
                    "a file that was put together has changed in the state folder",
                )),
            }
        })
    }
}

/// Reads a `Content` from start to end. The number is the offset.
struct Whole<'a>(&'a dyn Content, u64);

impl Read for Whole<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.0.size() - self.1).min(buffer.len() as u64);
        self.0.read_at(self.1, &mut buffer[..length as usize])?;
        self.1 += length;
        Ok(length as usize)
    }
}

/// The stats count too: a file may have been written while we read it, and then changed back.
fn is_untouched(before: &Entry, now: &Entry) -> bool {
    let (old, new) = (before.children(), now.children());
    (&before.name, before.data()) == (&now.name, now.data())
        && (before.stat == now.stat || now.stat.is_dir())
        && old.iter().count() == new.iter().count()
        && old
            .iter()
            .zip(new.iter())
            .all(|(old, new)| is_untouched(old, new))
}

/// A dry run may come before the server has a state folder.
fn scratch(run: Run) -> PathBuf {
    let own = Some(&run.subject.scratch).filter(|folder| folder.is_dir());
    own.cloned().unwrap_or_else(std::env::temp_dir)
}

fn remove_leftovers(scratch: &Path) {
    let entries = scratch.read_dir().into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(SCRATCH)) {
        let _ = std::fs::remove_dir_all(entry.path());
    }
}

fn no_room(scratch: &Path) -> String {
    format!("cannot put the files together in {}", scratch.display())
}
