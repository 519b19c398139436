//! Knows a piece again, about ten times as fast as SHA-256 does.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use savepoint_repository::Id;
use xxhash_rust::xxh3::xxh3_128_with_secret;

/// This many digests take 13 MiB, and stand for 14 GiB of files.
const MOST: usize = 229_376;

/// It means something only within one run, and is never stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(u128);

pub struct Digests {
    /// Players write much of what is hashed. Without this, they could aim at a collision.
    secret: Vec<u8>,
    ids: Mutex<HashMap<Digest, Id>>,
}

impl Digests {
    pub fn new() -> Self {
        let random = |_| *Id::of(uuid::Uuid::new_v4().as_bytes()).as_bytes();
        Self {
            secret: (0..6).flat_map(random).collect(),
            ids: Mutex::default(),
        }
    }

    pub fn of(&self, piece: &[u8]) -> Digest {
        Digest(xxh3_128_with_secret(piece, &self.secret))
    }

    /// Takes the slow hash only of a piece that it has not seen.
    pub fn identify(&self, piece: &[u8]) -> (Digest, Id) {
        let digest = self.of(piece);
        let known = self.ids().get(&digest).copied();
        let id = known.unwrap_or_else(|| Id::of(piece));
        if known.is_none() {
            self.remember(digest, id);
        }
        (digest, id)
    }

    pub fn remember(&self, digest: Digest, id: Id) {
        let mut ids = self.ids();
        if ids.len() < MOST {
            ids.insert(digest, id);
        }
    }

    fn ids(&self) -> MutexGuard<'_, HashMap<Digest, Id>> {
        self.ids.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
