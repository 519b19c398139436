//! A region's header, and its chunks as they are stored.

use std::io;
use std::ops::Range;

use crate::content::{Content, read_vec};

/// The slots of a region. That of a chunk is `(x & 31) + 32 * (z & 31)`.
pub const CHUNKS: usize = 1024;
const SECTOR: u64 = 4096;
/// A sector of places, and one of times.
const HEADER: u64 = 2 * SECTOR;
/// A length, which counts the next byte, and the method of compression.
const PREFIX: usize = 5;
const EXTERNAL: u8 = 128;
/// Paper writes this count for a chunk of any more sectors.
const SATURATED: u8 = 255;
const MAX_CHUNK: u64 = 64 << 20;

/// Why a region or a chunk was not read.
#[derive(Debug)]
pub enum Error {
    /// The game could not read it either. The words follow "it".
    Broken(&'static str),
    /// This says nothing of the file.
    Unreadable(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// Where the header says that a chunk is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// The first, counted from the start of the file.
    pub sector: u32,
    /// How many are set aside.
    pub sectors: u8,
}

impl Place {
    /// In the file. The last chunk may end sooner, since the game pads it only on closing.
    pub fn bytes(self) -> Range<u64> {
        let start = u64::from(self.sector) * SECTOR;
        start..start + u64::from(self.sectors) * SECTOR
    }
}

/// A chunk, still compressed.
#[derive(Debug, PartialEq)]
pub struct Chunk {
    stored: Vec<u8>,
}

impl Chunk {
    /// As it stands in a region, without padding.
    pub fn stored(&self) -> &[u8] {
        &self.stored
    }

    /// 1 is gzip, 2 zlib, 3 none, 4 LZ4, and 127 a mod's own.
    pub fn method(&self) -> u8 {
        self.stored[PREFIX - 1] & !EXTERNAL
    }

    /// Whether its data is in a [file of its own](super::external_name).
    pub fn is_external(&self) -> bool {
        self.stored[PREFIX - 1] & EXTERNAL != 0
    }

    /// The compressed NBT, unless it is external.
    pub fn data(&self) -> &[u8] {
        &self.stored[PREFIX..]
    }
}

/// An open region. Only its header is in memory.
pub struct Region<'a> {
    content: &'a dyn Content,
    /// Empty for an empty file.
    header: Vec<u8>,
}

impl<'a> Region<'a> {
    /// An empty file is a region without chunks.
    pub fn open(content: &'a dyn Content) -> Result<Self, Error> {
        let header = match content.size() {
            0 => Vec::new(),
            1..HEADER => return Err(Error::Broken("ends inside its header")),
            _ => read_vec(content, 0, HEADER)?,
        };
        Ok(Self { content, header })
    }

    /// Whether the header is all zeros although data follows it. That is damage: a chunk that the
    /// game removes leaves its time there.
    pub fn is_headless(&self) -> bool {
        self.content.size() > HEADER && self.header.iter().all(|byte| *byte == 0)
    }

    /// `None` if the slot has no chunk.
    pub fn place(&self, slot: usize) -> Option<Place> {
        let word = self.word(slot).filter(|word| *word != 0)?;
        Some(Place {
            sector: word >> 8,
            sectors: word as u8,
        })
    }

    /// The slots that have a chunk, in the order of the file.
    pub fn places(&self) -> Vec<(usize, Place)> {
        let places = (0..CHUNKS).filter_map(|slot| Some((slot, self.place(slot)?)));
        let mut places = Vec::from_iter(places);
        places.sort_by_key(|(_, place)| place.sector);
        places
    }

    /// Fails if the game would drop an entry with this place from the header.
    pub fn admit(&self, place: Place) -> Result<(), Error> {
        let bytes = place.bytes();
        Err(Error::Broken(match bytes.start {
            ..HEADER => "lies inside the header",
            _ if bytes.is_empty() => "has no sectors",
            start if start >= self.content.size() => "lies past the end of the file",
            _ => return Ok(()),
        }))
    }

    /// Reads the chunk at one of this region's places.
    pub fn chunk(&self, place: Place) -> Result<Chunk, Error> {
        self.admit(place)?;
        let Range { start, end } = place.bytes();
        let in_file = self.content.size() - start;
        let mut stored = read_vec(self.content, start, in_file.min(end - start))?;
        let prefix = stored.first_chunk().map(|word| u32::from_be_bytes(*word));
        let length = prefix.map_or(u64::MAX, |length| u64::from(length) + 4);
        if length < PREFIX as u64 {
            return Err(Error::Broken("is blank"));
        } else if length > end - start && place.sectors != SATURATED {
            return Err(Error::Broken("is longer than its sectors"));
        } else if length > in_file {
            return Err(Error::Broken("is cut short"));
        } else if length > MAX_CHUNK {
            return Err(io::Error::other("a chunk is too large").into());
        } else if length > end - start {
            stored.extend(read_vec(self.content, end, length - (end - start))?);
        }
        stored.truncate(length as usize);
        Ok(Chunk { stored })
    }

    fn word(&self, slot: usize) -> Option<u32> {
        let (words, _) = self.header.as_chunks();
        let word = words.get(..CHUNKS)?.get(slot)?;
        Some(u32::from_be_bytes(*word))
    }
}
