//! A file of a point, for a parser to read. It holds one blob at a time, and fetches none that
//! another version of the file is proved to have.

use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::ops::Range;

use savepoint_repository::{BlobKind, Id, Session};
use savepoint_worlds::Content;

/// Another version of the file, which may have some of its blobs at the same offsets.
pub struct OtherVersion<'a> {
    pub content: Box<dyn Content + 'a>,
    /// What it is known to consist of. If that is not known, a part is used once it has the right hash.
    pub blobs: Option<&'a [Id]>,
}

pub struct StoredFile<'a> {
    session: &'a Session,
    blobs: Vec<Blob>,
    other: Option<OtherVersion<'a>>,
    /// The blobs that the other version is known to have.
    shared: HashSet<Blob>,
    held: RefCell<Option<(Id, Vec<u8>)>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Blob {
    id: Id,
    bytes: Range<u64>,
}

impl<'a> StoredFile<'a> {
    pub fn open(
        session: &'a Session,
        ids: &[Id],
        other: Option<OtherVersion<'a>>,
    ) -> io::Result<Self> {
        let of_other = other.as_ref().and_then(|other| other.blobs);
        let shared = of_other.and_then(|ids| laid_out(session, ids).ok());
        Ok(Self {
            session,
            blobs: laid_out(session, ids)?,
            shared: shared.into_iter().flatten().collect(),
            other,
            held: RefCell::default(),
        })
    }

    fn read_part(&self, blob: &Blob, offset: u64, part: &mut [u8]) -> io::Result<()> {
        if let Some(other) = self.other.as_ref().filter(|_| self.shared.contains(blob)) {
            return other.content.read_at(offset, part);
        }
        let mut held = self.held.borrow_mut();
        let plain = match held.take().filter(|(id, _)| *id == blob.id) {
            Some((_, plain)) => plain,
            None => self.in_other(blob).map_or_else(|| self.fetch(blob), Ok)?,
        };
        let (_, plain) = held.insert((blob.id, plain));
        plain.as_slice().read_at(offset - blob.bytes.start, part)
    }

    fn in_other(&self, blob: &Blob) -> Option<Vec<u8>> {
        let other = self.other.as_ref().filter(|other| other.blobs.is_none())?;
        let mut plain = vec![0; (blob.bytes.end - blob.bytes.start) as usize];
        other.content.read_at(blob.bytes.start, &mut plain).ok()?;
        (Id::of(&plain) == blob.id).then_some(plain)
    }

    fn fetch(&self, blob: &Blob) -> io::Result<Vec<u8>> {
        // What this backup has stored may still wait for its pack to fill.
        if self.session.wrote(BlobKind::Data, &blob.id) {
            self.session.flush().map_err(io::Error::other)?;
        }
        let plain = self.session.read(BlobKind::Data, &blob.id);
        plain.map_err(io::Error::other)
    }
}

impl Content for StoredFile<'_> {
    fn size(&self) -> u64 {
        self.blobs.last().map_or(0, |blob| blob.bytes.end)
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let index = self.blobs.partition_point(|blob| blob.bytes.end <= offset);
            let blob = self.blobs.get(index).ok_or(io::ErrorKind::UnexpectedEof)?;
            let length = (blob.bytes.end - offset).min(buffer.len() as u64);
            let (part, rest) = buffer.split_at_mut(length as usize);
            self.read_part(blob, offset, part)?;
            (offset, buffer) = (offset + length, rest);
        }
        Ok(())
    }
}

fn laid_out(session: &Session, ids: &[Id]) -> io::Result<Vec<Blob>> {
    let mut end = 0;
    let place = |id: &Id| {
        let length = session.blob_len(BlobKind::Data, id);
        let length = length.ok_or_else(|| io::Error::other("the repository lacks its data"))?;
        let start = end;
        end += u64::from(length);
        let (id, bytes) = (*id, start..end);
        Ok(Blob { id, bytes })
    };
    ids.iter().map(place).collect()
}
