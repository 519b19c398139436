//! The data of many files as one stream, fetched in few requests.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use savepoint_repository::{BlobKind, Id, Session};

use crate::control::Control;
use crate::error::{Error, Result};
use crate::tree::Entry;

/// This much data is fetched at a time.
const WINDOW: u32 = 32 << 20;

/// The content of all files, one after the other.
pub struct Content<'a> {
    session: &'a Session,
    control: &'a Control,
    queue: VecDeque<Id>,
    ready: VecDeque<io::Cursor<Vec<u8>>>,
}

impl<'a> Content<'a> {
    pub fn of<'e>(
        session: &'a Session,
        files: impl Iterator<Item = &'e Entry>,
        control: &'a Control,
    ) -> Self {
        Self::of_blobs(session, files.flat_map(Entry::blobs), control)
    }

    pub fn of_blobs<'b>(
        session: &'a Session,
        blobs: impl Iterator<Item = &'b Id>,
        control: &'a Control,
    ) -> Self {
        Self {
            session,
            control,
            queue: blobs.copied().collect(),
            ready: VecDeque::new(),
        }
    }

    /// In place of `read`, for a caller that needs no lengths. `None` at the end.
    pub fn next_blob(&mut self) -> Result<Option<Vec<u8>>> {
        self.control.check()?;
        if self.ready.is_empty() {
            self.fetch()?;
        }
        Ok(self.ready.pop_front().map(io::Cursor::into_inner))
    }

    fn fetch(&mut self) -> Result<()> {
        let mut room = WINDOW;
        let fits = |id: &&Id| {
            let had = room;
            room = room.saturating_sub(self.session.blob_len(BlobKind::Data, id).unwrap_or(0));
            had > 0
        };
        let count = self.queue.iter().take_while(fits).count();
        let ids: Vec<Id> = self.queue.drain(..count).collect();
        let found = Mutex::new(HashMap::new());
        self.session.read_many(BlobKind::Data, &ids, |id, data| {
            found
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(*id, data?.to_vec());
            self.control.check()
        })?;
        let found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        for id in &ids {
            self.ready.push_back(io::Cursor::new(
                found
                    .get(id)
                    .ok_or_else(|| Error::failed(format!("blob {id} was not read")))?
                    .clone(),
            ));
        }
        Ok(())
    }
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if self.ready.is_empty() {
                self.fetch()
                    .map_err(|error| io::Error::other(error.to_string()))?;
            }
            match self
                .ready
                .front_mut()
                .ok_or(io::ErrorKind::UnexpectedEof)?
                .read(buffer)?
            {
                0 if !buffer.is_empty() => drop(self.ready.pop_front()),
                length => {
                    self.control.progress().advance(length);
                    return Ok(length);
                }
            }
        }
    }
}
