//! Packs, and the index files that say what is in them.
//!
//! A pack is its blobs, an encrypted header that lists them, and the header's length. Headers are
//! written for restic's checks and repairs. Reading goes by the index alone.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::blob::{BlobKind, Sealed};
use super::crypto::{Cipher, OVERHEAD};
use crate::{Id, Result};

/// Bounds the header, and how far one pack can overfill an index file.
const MAX_BLOBS: usize = 20_000;
const MAX_HEADER_LEN: usize = MAX_BLOBS * 41 + OVERHEAD + 4;

#[derive(Default, Serialize, Deserialize)]
pub struct IndexFile {
    #[serde(deserialize_with = "super::nullable")]
    pub packs: Vec<IndexedPack>,
    /// restic ignores this field.
    #[serde(
        default,
        rename = "savepoint_suspects",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub suspects: Vec<Suspect>,
}

/// A copy of a blob that once failed to read.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Suspect {
    pub pack: Id,
    #[serde(rename = "type")]
    pub kind: BlobKind,
    pub id: Id,
}

#[derive(Serialize, Deserialize)]
pub struct IndexedPack {
    pub id: Id,
    #[serde(deserialize_with = "super::nullable")]
    pub blobs: Vec<PackedBlob>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PackedBlob {
    pub id: Id,
    #[serde(rename = "type")]
    pub kind: BlobKind,
    pub offset: u32,
    pub length: u32,
    /// Zero for a blob that is not compressed.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub uncompressed_length: u32,
}

fn is_zero(value: &u32) -> bool {
    *value == 0
}

impl PackedBlob {
    pub fn is_within_limits(&self) -> bool {
        let max = self.kind.max_len();
        (OVERHEAD..=max + OVERHEAD).contains(&(self.length as usize))
            && self.uncompressed_length as usize <= max
    }

    fn header_len(&self) -> u64 {
        if self.uncompressed_length == 0 {
            37
        } else {
            41
        }
    }
}

impl IndexedPack {
    /// The least that the file must measure to hold these blobs and their header.
    pub fn min_len(&self) -> u64 {
        let ends = self
            .blobs
            .iter()
            .map(|blob| u64::from(blob.offset) + u64::from(blob.length));
        let header: u64 = self.blobs.iter().map(PackedBlob::header_len).sum();
        ends.max().unwrap_or(0) + header + OVERHEAD as u64 + 4
    }
}

/// A pack that is being filled.
pub struct PackBuilder {
    bytes: Vec<u8>,
    blobs: Vec<PackedBlob>,
    target_len: usize,
}

impl PackBuilder {
    pub fn new(mut buffer: Vec<u8>, target_len: usize) -> Self {
        buffer.clear();
        buffer.reserve_exact(target_len + MAX_HEADER_LEN);
        Self {
            bytes: buffer,
            blobs: Vec::new(),
            target_len,
        }
    }

    pub fn has_room_for(&self, blob: &Sealed) -> bool {
        self.bytes.len() + blob.bytes.len() <= self.target_len && self.blobs.len() < MAX_BLOBS
    }

    pub fn push(&mut self, blob: &Sealed) -> PackedBlob {
        let packed = PackedBlob {
            id: blob.id,
            kind: blob.kind,
            offset: self.bytes.len() as u32,
            length: blob.bytes.len() as u32,
            uncompressed_length: blob.uncompressed_length.map_or(0, NonZeroU32::get),
        };
        self.bytes.extend_from_slice(blob.bytes);
        self.blobs.push(packed);
        packed
    }

    /// Returns the index's entry for the pack, and the pack's bytes.
    pub fn finish(self, cipher: &Cipher) -> Result<(IndexedPack, Vec<u8>)> {
        let Self {
            mut bytes, blobs, ..
        } = self;
        let mut header = Vec::new();
        for blob in &blobs {
            let compressed = blob.uncompressed_length != 0;
            header.push(u8::from(blob.kind == BlobKind::Tree) | u8::from(compressed) << 1);
            header.extend_from_slice(&blob.length.to_le_bytes());
            if compressed {
                header.extend_from_slice(&blob.uncompressed_length.to_le_bytes());
            }
            header.extend_from_slice(blob.id.as_bytes());
        }
        cipher.seal(&header, &mut bytes)?;
        bytes.extend_from_slice(&((header.len() + OVERHEAD) as u32).to_le_bytes());
        Ok((
            IndexedPack {
                id: Id::of(&bytes),
                blobs,
            },
            bytes,
        ))
    }
}
