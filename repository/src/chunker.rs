//! Content-defined chunking with restic's boundaries.
//!
//! A chunk ends where the Rabin fingerprint of its last 64 bytes has 20 low zero bits.

use std::io::{self, Read};
use std::sync::Arc;

use rustic_cdc::Polynom;

use crate::format::blob::MAX_CHUNK;
use crate::{Error, Result, format::crypto::random};

const MIN_CHUNK: usize = 512 << 10;
const WINDOW: usize = 64;
const MASK: u64 = (1 << 20) - 1;
const DEGREE: i32 = 53;
/// Irreducible, and of that degree.
const ANY_POLYNOMIAL: u64 = 0x3d_a335_8b4d_c173;
/// Small, because what is read past a boundary has to be moved.
const READ_SIZE: usize = 256 << 10;
const LANE: usize = 4096;
const BLOCK: usize = 4 * LANE;

/// Cuts files into chunks. Keep one per thread: it reuses its buffer.
pub struct Chunker {
    rabin: Arc<Rabin>,
    buffer: Vec<u8>,
    filled: usize,
    /// The length of the chunk at the buffer's start that was last handed out.
    taken: usize,
    at_end: bool,
}

impl Chunker {
    /// A file of up to this size is always one chunk.
    pub const SMALLEST_CHUNK: usize = MIN_CHUNK;

    pub(crate) fn new(rabin: Arc<Rabin>) -> Self {
        Self {
            rabin,
            // Untouched capacity costs no memory, whereas growing leaves holes in the heap.
            buffer: Vec::with_capacity(MAX_CHUNK),
            filled: 0,
            taken: 0,
            at_end: false,
        }
    }

    /// One with a fixed polynomial, for comparing files with each other. Its chunks need not be
    /// those of any repository.
    pub fn without_repository() -> Result<Self> {
        Ok(Self::new(Arc::new(Rabin::new(ANY_POLYNOMIAL)?)))
    }

    /// One that cuts in the same places, for another thread.
    pub fn another(&self) -> Self {
        Self::new(self.rabin.clone())
    }

    /// Reads to the end, and hands each chunk to `each`. Empty input has no chunks.
    pub fn split<E: From<io::Error>>(
        &mut self,
        reader: impl Read,
        each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.split_with(reader, |_| None, each)
    }

    /// Like [`Self::split`]. But input of more than [`Self::SMALLEST_CHUNK`] has its start shown to
    /// `grain`, which may name a length of up to that. All chunks but the last then have this length.
    pub fn split_with<E: From<io::Error>>(
        &mut self,
        mut reader: impl Read,
        grain: impl FnOnce(&[u8]) -> Option<usize>,
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        (self.filled, self.taken, self.at_end) = (0, 0, false);
        while self.filled <= MIN_CHUNK && !self.at_end {
            self.read_more(&mut reader)?;
        }
        if self.filled > MIN_CHUNK
            && let Some(grain) = grain(&self.buffer[..self.filled])
        {
            return self.split_evenly(&mut reader, grain.clamp(1, MIN_CHUNK), each);
        }
        loop {
            match self.next_chunk(&mut reader)? {
                [] => return Ok(()),
                chunk => each(chunk)?,
            }
        }
    }

    fn split_evenly<E: From<io::Error>>(
        &mut self,
        reader: &mut dyn Read,
        grain: usize,
        mut each: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        while !self.at_end {
            let whole = self.filled - self.filled % grain;
            self.buffer[..whole].chunks(grain).try_for_each(&mut each)?;
            self.buffer.copy_within(whole..self.filled, 0);
            self.filled -= whole;
            self.read_more(reader)?;
        }
        self.buffer[..self.filled].chunks(grain).try_for_each(each)
    }

    fn next_chunk(&mut self, reader: &mut dyn Read) -> io::Result<&[u8]> {
        self.buffer.copy_within(self.taken..self.filled, 0);
        self.filled -= self.taken;
        let mut from = MIN_CHUNK;
        self.taken = loop {
            if let Some(end) = self.rabin.boundary(&self.buffer[..self.filled], from) {
                break end;
            }
            if self.at_end || self.filled == MAX_CHUNK {
                break self.filled;
            }
            from = from.max(self.filled);
            self.read_more(reader)?;
        };
        Ok(&self.buffer[..self.taken])
    }

    fn read_more(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        let end = MAX_CHUNK.min(self.filled + READ_SIZE);
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        match reader.read(&mut self.buffer[self.filled..end]) {
            Ok(0) => self.at_end = true,
            Ok(count) => self.filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// The fingerprint's tables for one polynomial.
pub(crate) struct Rabin {
    /// Cancels the byte that leaves the window.
    leave: [u64; 256],
    /// Reduces the byte that is shifted past the polynomial's degree.
    reduce: [u64; 256],
}

impl Rabin {
    pub fn new(polynomial: u64) -> Result<Self> {
        if polynomial.degree() != DEGREE {
            return Err(Error::damaged(format!(
                "the chunker polynomial's degree is not {DEGREE}"
            )));
        }
        let shift = |hash: u64, _| (hash << 8).modulo(&polynomial);
        Ok(Self {
            leave: std::array::from_fn(|byte| (1..WINDOW).fold(byte as u64, shift)),
            reduce: std::array::from_fn(|byte| {
                let high = (byte as u64) << DEGREE;
                high.modulo(&polynomial) | high
            }),
        })
    }

    #[inline(always)]
    fn slide(&self, hash: u64, leaving: u8, entering: u8) -> u64 {
        let hash = hash ^ self.leave[usize::from(leaving)];
        (hash << 8 | u64::from(entering)) ^ self.reduce[usize::from((hash >> (DEGREE - 8)) as u8)]
    }

    fn fingerprint(&self, window: &[u8]) -> u64 {
        window
            .iter()
            .fold(0, |hash, &byte| self.slide(hash, 0, byte))
    }

    /// The first length, from `from` up to all of `data`, at which a chunk may end.
    fn boundary(&self, data: &[u8], mut from: usize) -> Option<usize> {
        while let Some(block) = data.get(from - WINDOW..)?.first_chunk()
            && !self.has_boundary(block)
        {
            from += BLOCK;
        }
        let mut hash = self.fingerprint(data.get(from - WINDOW..from)?);
        while hash & MASK != 0 {
            hash = self.slide(hash, data[from - WINDOW], *data.get(from)?);
            from += 1;
        }
        Some(from)
    }

    /// Each step of a fingerprint waits for a table look-up, so four are run side by side.
    fn has_boundary(&self, block: &[u8; WINDOW + BLOCK]) -> bool {
        let [mut a, mut b, mut c, mut d] =
            [0, 1, 2, 3].map(|lane| self.fingerprint(&block[lane * LANE..][..WINDOW]));
        let step = |hash, at: usize| self.slide(hash, block[at], block[at + WINDOW]);
        for at in 0..LANE {
            if a & MASK == 0 || b & MASK == 0 || c & MASK == 0 || d & MASK == 0 {
                return true;
            }
            a = step(a, at);
            b = step(b, at + LANE);
            c = step(c, at + 2 * LANE);
            d = step(d, at + 3 * LANE);
        }
        false
    }
}

pub(crate) fn random_polynomial() -> Result<u64> {
    loop {
        let candidate = u64::from_le_bytes(random()?) >> (64 - DEGREE) | 1 << DEGREE | 1;
        if is_irreducible(candidate) {
            return Ok(candidate);
        }
    }
}

/// Rabin's test for a prime degree n: there is no root, and x^(2^n) = x.
fn is_irreducible(polynomial: u64) -> bool {
    let square = |value: u64, _| {
        (0..DEGREE).rev().fold(0, |product: u64, bit| {
            (product << 1 ^ (value * (value >> bit & 1))).modulo(&polynomial)
        })
    };
    let has_root = polynomial & 1 == 0 || polynomial.count_ones().is_multiple_of(2);
    !has_root && (0..DEGREE).fold(0b10, square) == 0b10
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(chunker: &mut Chunker, reader: impl Read) -> Vec<usize> {
        let mut lengths = Vec::new();
        let record = |chunk: &[u8]| {
            lengths.push(chunk.len());
            io::Result::Ok(())
        };
        chunker.split(reader, record).unwrap();
        lengths
    }

    #[test]
    fn boundaries_do_not_depend_on_how_reads_are_cut() {
        struct Trickle<'a>(&'a [u8]);
        impl Read for Trickle<'_> {
            fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
                self.0.by_ref().take(997).read(into)
            }
        }
        let data: Vec<u8> = (0..250_000u32)
            .flat_map(|n| *crate::Id::of(&n.to_le_bytes()).as_bytes())
            .collect();
        let mut chunker = Chunker::without_repository().unwrap();
        let whole = lengths(&mut chunker, &data[..]);
        assert!(whole.len() > 2 && whole.iter().sum::<usize>() == data.len());
        assert_eq!(lengths(&mut chunker, Trickle(&data)), whole);
        assert_eq!(lengths(&mut chunker, &data[..whole[0]]), whole[..1]);
        assert!(lengths(&mut chunker, io::empty()).is_empty());

        for size in [MIN_CHUNK, MIN_CHUNK + 1, 3 << 20, (3 << 20) + 5] {
            let mut chunks = Vec::new();
            let record = |chunk: &[u8]| {
                chunks.push(chunk.to_vec());
                io::Result::Ok(())
            };
            let even = chunker.split_with(Trickle(&data[..size]), |_| Some(1 << 16), record);
            even.unwrap();
            let grain = if size == MIN_CHUNK { size } else { 1 << 16 };
            assert!(chunks.iter().eq(data[..size].chunks(grain)), "{size}");
        }
    }

    #[test]
    fn products_are_not_irreducible() {
        assert!(is_irreducible(ANY_POLYNOMIAL));
        let factor: u64 = 1 << 51 | 0b1011 << 20 | 1;
        assert!(!is_irreducible(factor << 2 ^ factor << 1 ^ factor));
    }
}
