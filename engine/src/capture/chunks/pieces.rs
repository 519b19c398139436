//! Reads the pieces of a file that is cut on a grid, on all threads at once.

use std::io::ErrorKind;
use std::os::unix::fs::FileExt;

use rayon::prelude::*;
use savepoint_worlds::GRAIN;

use crate::capture::read::Opened;
use crate::control::Control;
use crate::error::{Context, Result};

/// Where one file is cut. Each piece but the last has the length [`GRAIN`].
#[derive(Clone, Copy)]
pub struct Grid {
    pub size: u64,
}

impl Grid {
    pub fn count(self) -> usize {
        self.size.div_ceil(GRAIN as u64) as usize
    }

    pub fn index_of(self, offset: u64) -> usize {
        (offset / GRAIN as u64) as usize
    }

    pub fn offset(self, index: usize) -> u64 {
        index as u64 * GRAIN as u64
    }

    pub fn length(self, index: usize) -> usize {
        (self.size - self.offset(index)).min(GRAIN as u64) as usize
    }

    /// `None` if `each` gives that for any piece, or the file has become shorter.
    pub fn read<T: Send>(
        self,
        opened: &Opened,
        control: &Control,
        each: impl Fn(usize, &[u8]) -> Result<Option<T>> + Sync,
    ) -> Result<Option<Vec<T>>> {
        let read = |buffer: &mut Vec<u8>, index| {
            control.check()?;
            let piece = &mut buffer[..self.length(index)];
            match opened.file.read_exact_at(piece, self.offset(index)) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
                other => other.context(|| opened.unreadable())?,
            }
            each(index, piece)
        };
        let indexes = (0..self.count()).into_par_iter().with_min_len(8);
        indexes.map_init(|| vec![0; GRAIN], read).collect()
    }
}
