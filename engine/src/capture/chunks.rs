//! Cuts a file into restic's chunks.

use std::cell::RefCell;
use std::io::{self, Read};

use savepoint_repository::{Chunker, Id, Session};

use crate::control::Control;
use crate::error::{Context, Error, Result};

thread_local! {
    /// A chunker owns a large buffer, so each thread keeps one, with its repository's id.
    static CHUNKER: RefCell<Option<(String, Chunker)>> = const { RefCell::new(None) };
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

/// Hands each chunk to `identify`. Returns the ids that it gave, and the number of bytes read.
pub fn split(
    session: &Session,
    reader: impl Read,
    control: &Control,
    unreadable: impl FnOnce() -> String,
    mut identify: impl FnMut(&[u8]) -> Result<Id>,
) -> Result<(Box<[Id]>, u64)> {
    let repository = session.repository();
    let (mut ids, mut size) = (Vec::with_capacity(1), 0);
    let outcome = CHUNKER.with_borrow_mut(|slot| {
        slot.take_if(|(id, _)| *id != repository.id());
        let (_, chunker) = slot.get_or_insert_with(|| (repository.id(), repository.chunker()));
        chunker.split(reader, |chunk| {
            ids.push(
                control
                    .check()
                    .and_then(|()| identify(chunk))
                    .map_err(Failure::Handling)?,
            );
            size += chunk.len() as u64;
            Ok(())
        })
    });
    match outcome {
        Ok(()) => Ok((ids.into(), size)),
        Err(Failure::Reading(error)) => Err(error).context(unreadable),
        Err(Failure::Handling(error)) => Err(error),
    }
}
