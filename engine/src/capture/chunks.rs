//! Cuts files into restic's chunks.

use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError};

use savepoint_repository::{Chunker, Id, Session};

use crate::control::Control;
use crate::error::{Context, Error, Result};

/// Cuts files on many threads at once. A chunker owns a large buffer, so each is used again.
pub struct Splitter {
    model: Chunker,
    idle: Mutex<Vec<Chunker>>,
}

enum Failure {
    Reading(io::Error),
    Handling(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Reading(error)
    }
}

impl Splitter {
    /// Cuts as this repository does, so that equal data gets the ids that it has there.
    pub fn of(session: &Session) -> Self {
        Self::like(session.repository().chunker())
    }

    /// For comparing files with each other.
    pub fn without_repository() -> Result<Self> {
        Ok(Self::like(Chunker::without_repository()?))
    }

    fn like(model: Chunker) -> Self {
        let idle = Mutex::default();
        Self { model, idle }
    }

    /// Hands each chunk to `identify`. Returns the ids that it gave, and the number of bytes read.
    pub fn split(
        &self,
        reader: impl Read,
        control: &Control,
        unreadable: impl FnOnce() -> String,
        mut identify: impl FnMut(&[u8]) -> Result<Id>,
    ) -> Result<(Box<[Id]>, u64)> {
        let (mut ids, mut size) = (Vec::with_capacity(1), 0);
        let mut chunker = self.idle().pop().unwrap_or_else(|| self.model.another());
        let outcome = chunker.split(reader, |chunk| {
            let id = control.check().and_then(|()| identify(chunk));
            ids.push(id.map_err(Failure::Handling)?);
            size += chunk.len() as u64;
            Ok(())
        });
        self.idle().push(chunker);
        match outcome {
            Ok(()) => Ok((ids.into(), size)),
            Err(Failure::Reading(error)) => Err(error).context(unreadable),
            Err(Failure::Handling(error)) => Err(error),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Chunker>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
