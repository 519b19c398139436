//! The spool's folder: what it holds for each file, and how much room is left.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use savepoint_repository::Session;
use savepoint_worlds::{Content, is_part_of_a_database};

use super::patch::{Patch, Patched};
use super::{reflink, whole};
use crate::capture::read::Opened;
use crate::capture::sink::Sink;
use crate::capture::source::Source;
use crate::control::Control;
use crate::error::{Context, Result};
use crate::tree::{Data, Entry, Local};

const LARGEST_BUDGET: u64 = 8 << 30;
/// The room that even an empty copy is taken to need.
const BLOCK: u64 = 4096;
/// A smaller volatile file is more often rewritten than added to.
const KEEP_OPEN_FROM: u64 = 1 << 20;
/// Of files that are kept open. Each takes a file descriptor, of which a process often has only 1,024.
const MOST_OPEN: usize = 256;

pub struct Spool {
    folder: PathBuf,
    room: AtomicU64,
    next: AtomicU64,
    /// By number: the room that each has taken, and what it is.
    items: Mutex<HashMap<u64, (u64, Item)>>,
    /// How many of the items are [`Item::Open`].
    open_files: AtomicUsize,
    /// Whether volatile files may be read after the resume. Not if the server may be restarted for
    /// the backup, since that often empties its log.
    may_defer: bool,
}

/// What stands for a file until the upload.
#[derive(Clone)]
pub(super) enum Item {
    /// A clone or a plain copy.
    Whole,
    Patch(Arc<Patch>),
    /// The live file, to be read up to the length that it had.
    Open(Arc<File>),
    /// Nothing. The file is taken as it is after the resume.
    Later,
}

/// The room that one copy takes.
struct Claim<'a> {
    room: &'a AtomicU64,
    taken: AtomicU64,
}

impl Claim<'_> {
    /// Returns whether there was that much.
    fn add(&self, bytes: u64) -> bool {
        let take = |room: u64| room.checked_sub(bytes);
        let has_room = self.room.fetch_update(Relaxed, Relaxed, take).is_ok();
        (self.taken).fetch_add(if has_room { bytes } else { 0 }, Relaxed);
        has_room
    }

    fn give_back(&self, bytes: u64) {
        self.taken.fetch_sub(bytes, Relaxed);
        self.room.fetch_add(bytes, Relaxed);
    }
}

impl Spool {
    /// Takes up to half of the free space. What a killed run left in `scratch` is removed.
    pub fn create(scratch: &Path, may_defer: bool, control: &Control) -> Result<Self> {
        let folder = scratch.join("spool");
        let _ = fs::remove_dir_all(&folder);
        let cannot = || format!("cannot create the temporary folder {}", folder.display());
        fs::DirBuilder::new()
            .mode(0o700)
            .create(&folder)
            .context(cannot)?;
        let space = rustix::fs::statvfs(&folder).context(cannot)?;
        let budget = (space.f_bavail.saturating_mul(space.f_frsize) / 2).min(LARGEST_BUDGET);
        let budget = control.spool_bytes().unwrap_or(budget);
        Ok(Self {
            folder,
            room: budget.into(),
            next: AtomicU64::new(0),
            items: Mutex::default(),
            open_files: AtomicUsize::new(0),
            may_defer,
        })
    }

    /// Copies the file, or leaves it unread if the budget does not allow that.
    pub fn take(&self, opened: &mut Opened, sink: &dyn Sink, control: &Control) -> Result<()> {
        let claim = Claim {
            room: &self.room,
            taken: AtomicU64::new(0),
        };
        if !claim.add(BLOCK) {
            return Ok(());
        }
        let number = self.next.fetch_add(1, Relaxed);
        match self.copy(opened, number, &claim, sink, control) {
            Ok(Some((item, size))) => {
                self.items()
                    .insert(number, (claim.taken.into_inner(), item));
                opened.finish(Data::Spooled(number), size)
            }
            other => {
                self.free(number, claim.taken.into_inner());
                other.map(drop)
            }
        }
    }

    /// Returns the item and the file's length, or `None` if there is no room.
    fn copy(
        &self,
        opened: &mut Opened,
        number: u64,
        claim: &Claim,
        sink: &dyn Sink,
        control: &Control,
    ) -> Result<Option<(Item, u64)>> {
        let (from, to) = (opened.path.clone(), self.folder.display());
        let cannot = || format!("cannot copy {} to {to}", from.display());
        let copy = File::create(self.path(number)).context(cannot)?;
        // A clone comes to take its whole size, if the game rewrites the file before the upload ends.
        let size = opened.entry.stat.size;
        if reflink::may_work(opened, &copy) && claim.add(size) {
            match reflink::clone(opened, &copy).context(cannot)? {
                Some(size) => return Ok(Some((Item::Whole, size))),
                None => claim.give_back(size),
            }
        }
        let reserve = |bytes| claim.add(bytes);
        if let Some(grid) = sink.splitter().grid_of(opened)
            && let Some(patch) = Patch::take(opened, grid, &copy, reserve, sink, control)?
        {
            return Ok(Some((Item::Patch(patch.into()), grid.size)));
        }
        if !claim.add(size) {
            return Ok(None);
        }
        let size = whole::copy(opened, &copy, control, cannot)?;
        // A patch that failed may have left more.
        copy.set_len(size).context(cannot)?;
        Ok(Some((Item::Whole, size)))
    }

    /// Leaves a volatile file to be read after the resume. Returns whether it did.
    ///
    /// A large one is kept open, so that a log that is added to or rotated comes out as it was in the pause.
    pub fn defer(&self, opened: &mut Opened) -> Result<bool> {
        let mut head = [0; 64];
        let length = opened.file.read_at(&mut head, 0);
        let head = &head[..length.context(|| opened.unreadable())?];
        if !self.may_defer || is_part_of_a_database(&opened.entry.name.to_string_lossy(), head) {
            return Ok(false);
        }
        let is_large = opened.entry.stat.size >= KEEP_OPEN_FROM;
        let one_more = |open: usize| (open < MOST_OPEN).then_some(open + 1);
        let claim_one = || self.open_files.fetch_update(Relaxed, Relaxed, one_more);
        let item = match is_large && claim_one().is_ok() {
            true => {
                let file = opened.file.try_clone().context(|| opened.unreadable())?;
                Item::Open(Arc::new(file))
            }
            false => Item::Later,
        };
        let number = self.next.fetch_add(1, Relaxed);
        self.items().insert(number, (0, item));
        opened.entry.set_data(Data::Spooled(number), false);
        Ok(true)
    }

    /// Whether the file still has the content of copy `number`.
    pub fn matches(
        &self,
        number: u64,
        opened: &Opened,
        sink: &dyn Sink,
        control: &Control,
    ) -> Result<bool> {
        let cannot = || {
            format!(
                "cannot compare {} with its temporary copy",
                opened.path.display()
            )
        };
        match self.item(number) {
            Some(Item::Whole) => {
                let copy = File::open(self.path(number)).context(cannot)?;
                whole::matches(opened, &copy, control, cannot)
            }
            Some(Item::Patch(patch)) => patch.matches(opened, &sink.splitter().digests, control),
            _ => Ok(false),
        }
    }

    /// Frees the copies that newer ones have replaced.
    pub fn sweep(&self, sources: &[Source]) {
        let mut in_use = HashSet::new();
        for source in sources {
            source.tree.walk(&mut PathBuf::new(), &mut |_, file| {
                if let Some(Data::Spooled(number)) = file.data() {
                    in_use.insert(*number);
                }
            });
        }
        let mut items = self.items();
        for (number, (room, item)) in items.extract_if(|number, _| !in_use.contains(number)) {
            if matches!(item, Item::Open(_)) {
                self.open_files.fetch_sub(1, Relaxed);
            }
            self.free(number, room);
        }
    }

    /// The file `entry` as copy `number` has it. One that was deferred has none.
    pub fn open<'a>(
        &self,
        number: u64,
        entry: &Entry,
        live: impl FnOnce() -> Option<File>,
        session: &'a Session,
    ) -> io::Result<Box<dyn Content + 'a>> {
        let copy = File::open(self.path(number))?;
        Ok(match self.item(number) {
            Some(Item::Patch(patch)) => Box::new(Patched::new(patch, copy, live(), session)),
            _ => Box::new(Local::new(copy, entry)),
        })
    }

    pub(super) fn item(&self, number: u64) -> Option<Item> {
        self.items().get(&number).map(|(_, item)| item.clone())
    }

    pub(super) fn path(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }

    fn free(&self, number: u64, room: u64) {
        let removed = fs::remove_file(self.path(number));
        if !removed.is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
            self.room.fetch_add(room, Relaxed);
        }
    }

    fn items(&self) -> MutexGuard<'_, HashMap<u64, (u64, Item)>> {
        self.items.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
