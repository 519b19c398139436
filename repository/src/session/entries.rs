//! The index's entries, by blob. All but the newest wait in a scratch file, so that memory hardly
//! grows with the repository.
//!
//! When there are enough new entries, they become a batch: they are sorted into buckets by the first
//! bits of their ids, and each bucket is encrypted. Memory keeps two more bytes of each id, so looking
//! for a blob reads one bucket if the blob is there, and almost never otherwise.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::OnceLock;

use hashbrown::HashTable;

use super::scratch::{Scratch, Shelved};
use crate::format::crypto::{Cipher, OVERHEAD, random};
use crate::{BlobKind, Error, ErrorKind, Id, Result};

/// These take 4 MiB. A repository with fewer blobs needs no scratch file.
const BATCH_LEN: usize = 1 << 16;
const BUCKETS: usize = 1 << 12;
/// An id, a kind and four numbers.
const RECORD_LEN: usize = 32 + 1 + 4 * 4;

/// A position in the list of packs. A pack has one before it has an id.
pub type Slot = u32;

/// One copy of a blob.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub id: Id,
    pub kind: BlobKind,
    pub slot: Slot,
    pub offset: u32,
    pub length: u32,
    pub uncompressed_length: Option<NonZeroU32>,
}

impl Entry {
    pub fn plain_len(&self) -> u32 {
        self.uncompressed_length
            .map_or(self.length - OVERHEAD as u32, NonZeroU32::get)
    }

    pub fn end(&self) -> u64 {
        u64::from(self.offset) + u64::from(self.length)
    }

    fn encode(&self, into: &mut Vec<u8>) {
        into.extend_from_slice(self.id.as_bytes());
        into.push(u8::from(self.kind == BlobKind::Tree));
        let uncompressed_length = self.uncompressed_length.map_or(0, NonZeroU32::get);
        for number in [self.slot, self.offset, self.length, uncompressed_length] {
            into.extend_from_slice(&number.to_le_bytes());
        }
    }

    fn decode(record: &[u8; RECORD_LEN]) -> Self {
        let number = |nth: usize| u32::from_le_bytes(record[33..].as_chunks().0[nth]);
        Self {
            id: record.as_chunks::<32>().0[0].into(),
            kind: match record[32] {
                0 => BlobKind::Data,
                _ => BlobKind::Tree,
            },
            slot: number(0),
            offset: number(1),
            length: number(2),
            uncompressed_length: NonZeroU32::new(number(3)),
        }
    }
}

pub struct Entries {
    newest: Vec<Entry>,
    /// Positions in `newest`.
    table: HashTable<u32>,
    batches: Vec<Batch>,
    batch_len: usize,
    scratch: Scratch,
    /// Its key is random and is stored nowhere.
    cipher: Cipher,
    failure: OnceLock<Error>,
}

struct Batch {
    /// Where each bucket starts in `tags`, and where the last one ends.
    starts: Vec<u32>,
    tags: Vec<u16>,
    buckets: Shelved,
}

/// An id is a hash already.
fn hash(id: &Id) -> u64 {
    u64::from_le_bytes(id.as_bytes().as_chunks().0[0])
}

fn bucket(id: &Id) -> usize {
    hash(id) as usize % BUCKETS
}

fn tag(id: &Id) -> u16 {
    (hash(id) >> 16) as u16
}

impl Entries {
    /// The scratch file goes into the first of `folders` that takes it.
    pub fn new(folders: Vec<PathBuf>) -> Result<Self> {
        Ok(Self {
            newest: Vec::new(),
            table: HashTable::new(),
            batches: Vec::new(),
            batch_len: BATCH_LEN,
            scratch: Scratch::new(folders),
            cipher: Cipher::new(&random()?),
            failure: OnceLock::new(),
        })
    }

    pub fn add(&mut self, entry: Entry) {
        let Self { newest, table, .. } = self;
        let rehash = |&at: &u32| hash(&newest[at as usize].id);
        table.insert_unique(hash(&entry.id), newest.len() as u32, rehash);
        newest.push(entry);
        // After a failure the entries stay in memory, and the next try comes a batch later.
        if newest.len().is_multiple_of(self.batch_len)
            && let Ok(batch) = self.shelve_newest()
        {
            self.batches.push(batch);
            self.newest.clear();
            self.table.clear();
        }
    }

    /// Where the scratch file cannot be read, copies are left out, and [`Self::check`] fails.
    pub fn copies(&self, kind: BlobKind, id: &Id) -> Vec<Entry> {
        let mut copies = Vec::new();
        for batch in &self.batches {
            if let Err(error) = self.search(batch, id, &mut copies) {
                self.failure.get_or_init(|| {
                    let problem = "cannot read the index back from its scratch file; check the disk that holds TMPDIR or /var/tmp";
                    tracing::warn!("{problem}");
                    Error::new(ErrorKind::Storage, problem).because(error)
                });
            }
        }
        let newest = self.table.iter_hash(hash(id));
        copies.extend(newest.map(|&at| self.newest[at as usize]));
        copies.retain(|entry| entry.id == *id && entry.kind == kind);
        copies
    }

    /// Fails if a search has ever been incomplete. A blob may then have been taken for absent.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn shelve_newest(&mut self) -> Result<Batch> {
        let mut order = Vec::from_iter(0..self.newest.len() as u32);
        order.sort_by_cached_key(|&at| bucket(&self.newest[at as usize].id) as u16);
        let mut sorted = order.iter().map(|&at| &self.newest[at as usize]).peekable();
        let (mut starts, mut tags) = (vec![0], Vec::with_capacity(order.len()));
        let mut sealed = Vec::with_capacity(order.len() * RECORD_LEN + BUCKETS * OVERHEAD);
        let mut plain = Vec::new();
        for number in 0..BUCKETS {
            plain.clear();
            while let Some(entry) = sorted.next_if(|entry| bucket(&entry.id) == number) {
                entry.encode(&mut plain);
                tags.push(tag(&entry.id));
            }
            self.cipher.seal(&plain, &mut sealed)?;
            starts.push(tags.len() as u32);
        }
        Ok(Batch {
            starts,
            tags,
            buckets: self.scratch.shelve(sealed),
        })
    }

    fn search(&self, batch: &Batch, id: &Id, found: &mut Vec<Entry>) -> Result<()> {
        let number = bucket(id);
        let [start, end] = [number, number + 1].map(|at| batch.starts[at] as usize);
        if !batch.tags[start..end].contains(&tag(id)) {
            return Ok(());
        }
        let mut sealed = vec![0; (end - start) * RECORD_LEN + OVERHEAD];
        let offset = start * RECORD_LEN + number * OVERHEAD;
        let read = batch.buckets.read(offset, &mut sealed);
        read.map_err(|cause| Error::storage("the read failed", cause))?;
        let records = self.cipher.open(&mut sealed)?.as_chunks().0.iter();
        let wanted = records.filter(|record| record.starts_with(id.as_bytes()));
        found.extend(wanted.map(Entry::decode));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::os::unix::fs::FileExt;

    use super::*;

    /// Ids differ in few bits, so that many share a bucket and a tag, and some come twice.
    fn random_id(rng: &mut fastrand::Rng) -> Id {
        let mut id = [7; 32];
        (id[0], id[1], id[2], id[31]) =
            (rng.u8(..4) * 85, rng.u8(..2) * 15, rng.u8(..8), rng.u8(..));
        id.into()
    }

    fn filled(folder: PathBuf) -> (Entries, HashMap<(BlobKind, Id), Vec<Entry>>) {
        let mut entries = Entries::new(vec![folder]).unwrap();
        entries.batch_len = 1000;
        let (mut rng, mut model) = (fastrand::Rng::with_seed(1), HashMap::<_, Vec<_>>::new());
        for slot in 0..5500 {
            let entry = Entry {
                id: random_id(&mut rng),
                kind: [BlobKind::Data, BlobKind::Tree][rng.usize(..2)],
                slot,
                offset: rng.u32(..),
                length: rng.u32(..),
                uncompressed_length: NonZeroU32::new(rng.u32(..) * rng.u32(..2)),
            };
            entries.add(entry);
            model.entry((entry.kind, entry.id)).or_default().push(entry);
        }
        assert_eq!((entries.batches.len(), entries.newest.len()), (5, 500));
        (entries, model)
    }

    fn file_of(entries: &Entries) -> &std::fs::File {
        match &entries.batches[0].buckets {
            Shelved::InFile(file, _) => file,
            Shelved::InMemory(_) => panic!("there is no scratch file"),
        }
    }

    #[test]
    fn every_copy_is_found_and_no_other_with_or_without_a_scratch_file() {
        let folder = tempfile::tempdir().unwrap();
        for folder in [folder.path().to_owned(), folder.path().join("missing")] {
            let (entries, model) = filled(folder);
            let mut rng = fastrand::Rng::with_seed(2);
            let others = (0..2000).map(|_| (BlobKind::Data, random_id(&mut rng)));
            for (kind, id) in model.keys().copied().chain(others) {
                let mut found = entries.copies(kind, &id);
                found.sort_by_key(|entry| entry.slot);
                assert_eq!(found, model.get(&(kind, id)).cloned().unwrap_or_default());
            }
            entries.check().unwrap();
        }
    }

    #[test]
    fn the_scratch_file_has_no_name_and_shows_no_id() {
        let folder = tempfile::tempdir().unwrap();
        let (entries, _) = filled(folder.path().into());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        let mut bytes = vec![0; 5000 * RECORD_LEN];
        file_of(&entries).read_exact_at(&mut bytes, 0).unwrap();
        assert!(!bytes.windows(8).any(|window| window == [7; 8]));
    }

    #[test]
    fn an_altered_scratch_file_gives_no_wrong_entry_and_is_not_blamed_on_the_repository() {
        let folder = tempfile::tempdir().unwrap();
        let (entries, model) = filled(folder.path().into());
        // The slot of the first entry.
        file_of(&entries).write_all_at(&[9; 4], 16 + 33).unwrap();
        for ((kind, id), copies) in &model {
            let found = entries.copies(*kind, id);
            assert!(found.iter().all(|entry| copies.contains(entry)));
        }
        assert_eq!(entries.check().unwrap_err().kind(), ErrorKind::Storage);
    }
}
