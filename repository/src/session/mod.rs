//! Work on a repository under one shared lock.
//!
//! - `lock`: ours, kept fresh. `lock_file`: those of others. `key_lock`: for changing the keys.
//! - `index`: where each blob is. Its `entries` wait in a `scratch` file.
//! - `read`: blobs, checked against their ids. `read_ahead` and `read_cached` save requests, and
//!   `spares` are the copies that lend what is missing.
//! - `writer`: packs, then their index.
//! - `damage`: notes that make later sessions check a blob.

mod damage;
mod entries;
mod index;
mod key_lock;
mod lock;
mod lock_file;
#[cfg(test)]
mod mutations;
mod read;
mod read_ahead;
mod read_cached;
mod scratch;
mod spares;
mod writer;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, thread};

use self::index::{Pack, SharedIndex};
pub(crate) use self::key_lock::KeyLock;
use self::lock::{LOCK_POLL, Lock, announce_wait};
use self::read_ahead::ReadAhead;
use self::spares::Spare;
use self::writer::Writer;
use crate::format::blob::Sealer;
use crate::storage::Folder;
use crate::{BlobKind, Error, ErrorKind, Id, Repository, Result, Snapshot, parallel};

/// A lock, the index as it was under that lock, and what has been added since.
/// Dropping it releases the lock, and discards blobs that are not in a stored pack yet.
pub struct Session {
    repository: Repository,
    snapshots: Vec<(Id, Result<Snapshot>)>,
    index: Arc<SharedIndex>,
    read_ahead: ReadAhead,
    spares: Vec<Spare>,
    /// Or why the storage took no lock.
    writer: Result<Writer>,
}

impl Repository {
    /// Takes a shared lock, lists the snapshots and loads the index.
    pub fn session(&self) -> Result<Session> {
        Session::start(self)
    }
}

impl Session {
    fn start(repository: &Repository) -> Result<Self> {
        let began = Instant::now();
        let mut waiting = None;
        loop {
            repository.check_cancelled()?;
            let left = repository.lock_wait().saturating_sub(began.elapsed());
            match Self::try_start(repository) {
                Err(error) if error.kind() == ErrorKind::Locked && !left.is_zero() => {
                    waiting.get_or_insert_with(|| {
                        announce_wait(left);
                        repository.silence().wait_for_lock()
                    });
                    thread::sleep(LOCK_POLL.min(left));
                }
                outcome => return outcome,
            }
        }
    }

    fn try_start(repository: &Repository) -> Result<Self> {
        let lock = match Lock::take(repository) {
            Err(error) if error.kind() != ErrorKind::ReadOnly => return Err(error),
            lock => lock,
        };
        // Snapshots first: each was written after its index, so the index covers all of them.
        let listed = repository.list(Folder::Snapshots)?;
        let index = Arc::new(SharedIndex::empty(repository)?);
        let (snapshots, loaded) = parallel::both(
            || repository.load_snapshots(&listed),
            || index.load(repository),
        );
        let snapshots = loaded.and(snapshots)?;
        if let (Err(refusal), None) = (&lock, repository.as_of()) {
            tracing::warn!("reading without a lock: {}", refusal.chain());
        }
        let ids = snapshots.iter().map(|(id, _)| *id).collect();
        let writer = lock.map(|lock| Writer::new(repository.clone(), index.clone(), lock, ids));
        Ok(Self {
            repository: repository.clone(),
            snapshots,
            index,
            read_ahead: ReadAhead::default(),
            spares: Vec::new(),
            writer,
        })
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn is_writable(&self) -> bool {
        self.writer.is_ok()
    }

    /// Fails with the reason why the session is not [writable](Self::is_writable).
    pub fn check_writable(&self) -> Result<()> {
        self.writer().map(drop)
    }

    /// The snapshots as they were listed before the index was loaded, in id order.
    pub fn snapshots(&self) -> &[(Id, Result<Snapshot>)] {
        &self.snapshots
    }

    pub fn load_snapshot(&self, id: &Id) -> Result<Snapshot> {
        self.repository.load_json(Folder::Snapshots, *id)
    }

    /// Whether a new snapshot may refer to the blob without putting it.
    pub fn has(&self, kind: BlobKind, id: &Id) -> bool {
        self.trusted(kind, id).is_some()
    }

    /// The plaintext length of a blob that the session [has](Self::has), or can
    /// [borrow](Self::borrowing).
    pub fn blob_len(&self, kind: BlobKind, id: &Id) -> Option<u32> {
        let own = self.trusted(kind, id).map(|copy| copy.plain_len());
        own.or_else(|| self.len_in_spares(kind, id))
    }

    /// Whether `other` is this very repository under another name. One that was cloned file by
    /// file has the same id, but does not show this session's lock.
    pub fn is_stored_with(&self, other: &Repository) -> Result<bool> {
        if self.repository.id() != other.id() {
            return Ok(false);
        }
        let own = self.writer()?.lock().id();
        Ok(other.list(Folder::Locks)?.iter().any(|file| file.id == own))
    }

    /// Whether this session stored the blob itself, as opposed to finding it there.
    pub fn wrote(&self, kind: BlobKind, id: &Id) -> bool {
        let index = self.index.read();
        index
            .copies(kind, id)
            .iter()
            .any(|entry| matches!(index.pack(entry.slot), Pack::Pending | Pack::Written(_)))
    }

    /// Declares the stored copies damaged, so that the next put stores the blob again.
    pub fn distrust(&self, kind: BlobKind, id: &Id) {
        self.index.write().distrust(kind, *id);
    }

    /// Loads the index files that others have written since the session began.
    pub fn refresh_index(&self) -> Result<()> {
        self.index.load(&self.repository)
    }

    /// Stores a blob unless it is there already. It is durable and readable after the next flush.
    pub fn put(&self, kind: BlobKind, plain: &[u8]) -> Result<Id> {
        thread_local!(static SEALER: RefCell<Sealer> = RefCell::default());

        let (repository, writer) = (&self.repository, self.writer()?);
        repository.check_cancelled()?;
        writer.check_not_failed()?;
        if plain.len() > kind.max_len() {
            let problem = format!(
                "a {kind} blob of {} bytes is over the limit of {}",
                plain.len(),
                kind.max_len()
            );
            return Err(Error::new(ErrorKind::Storage, problem));
        }
        let id = Id::of(plain);
        if !self.has(kind, &id) {
            SEALER.with_borrow_mut(|sealer| {
                writer.add(&sealer.seal(
                    repository.cipher(),
                    repository.level(kind),
                    kind,
                    id,
                    plain,
                )?)
            })?;
        }
        Ok(id)
    }

    /// Makes all that was put durable: packs, then their index. Once a write has failed, so does this.
    pub fn flush(&self) -> Result<()> {
        self.writer()?.flush()
    }

    /// Flushes, and writes the snapshot if the lock has held all along.
    pub fn commit(&self, snapshot: &Snapshot) -> Result<Id> {
        let writer = self.writer()?;
        writer.flush()?;
        if !self.has(BlobKind::Tree, &snapshot.tree) {
            return Err(Error::damaged(format!(
                "cannot commit a snapshot whose tree {} is not stored",
                snapshot.tree
            )));
        }
        self.repository.check_cancelled()?;
        writer.check_lock()?;
        let id = self.repository.save_json(Folder::Snapshots, snapshot)?;
        // The machine may have slept between the check and the write.
        if let Err(lost) = writer.lock().check() {
            self.repository.remove(Folder::Snapshots, id)?;
            return Err(lost);
        }
        Ok(id)
    }

    /// Removes the snapshot file, if it is there. Its data stays until `restic prune`.
    pub fn remove_snapshot(&self, id: &Id) -> Result<()> {
        self.writer()?.check_lock()?;
        self.repository.remove(Folder::Snapshots, *id)
    }

    /// Says in the lock that this snapshot is being restored, for
    /// [`Repository::snapshots_being_read`]. Does nothing on read-only storage.
    pub fn mark_reading(&self, snapshot: &Id) -> Result<()> {
        match &self.writer {
            Ok(writer) => writer.lock().mark_reading(*snapshot),
            Err(_) => Ok(()),
        }
    }

    /// The size, compressed and encrypted, of the blobs that this session has added.
    pub fn added_bytes(&self) -> u64 {
        self.writer.as_ref().map_or(0, Writer::added_bytes)
    }

    /// The size of the packs that the index listed when it was loaded, which is nearly all that a
    /// repository holds. It takes no request.
    pub fn stored_bytes(&self) -> u64 {
        self.index.read().stored_bytes()
    }

    fn writer(&self) -> Result<&Writer> {
        // After a failed search of the index, a blob may have seemed to be missing. Refusing all
        // writes keeps the caller from marking or forgetting a sound point for that.
        self.index.read().check()?;
        self.writer.as_ref().map_err(Error::clone)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.repository).finish()
    }
}
