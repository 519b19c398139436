//! A file without a name, for bytes that would otherwise take memory. It ends with the process.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Scratch {
    /// Where the file may be made. Empty once that has been tried.
    folders: Vec<PathBuf>,
    file: Option<Arc<File>>,
    len: u64,
}

/// Bytes that can be read again.
pub enum Shelved {
    /// From this offset on.
    InFile(Arc<File>, u64),
    InMemory(Vec<u8>),
}

impl Scratch {
    pub fn new(folders: Vec<PathBuf>) -> Self {
        Self {
            folders,
            file: None,
            len: 0,
        }
    }

    /// Without a writable folder, or on a full disk, the bytes stay in memory: a restore must work
    /// there too.
    pub fn shelve(&mut self, bytes: Vec<u8>) -> Shelved {
        if self.file.is_none() {
            let mut made = self.folders.drain(..).flat_map(tempfile::tempfile_in);
            self.file = made.next().map(Arc::new);
        }
        let (Some(file), offset) = (&self.file, self.len) else {
            return Shelved::InMemory(bytes);
        };
        if file.write_all_at(&bytes, offset).is_err() {
            // The disk is probably full, so give back what the failed write took.
            let _ = file.set_len(offset);
            self.file = None;
            return Shelved::InMemory(bytes);
        }
        self.len += bytes.len() as u64;
        Shelved::InFile(file.clone(), offset)
    }
}

impl Shelved {
    pub fn read(&self, offset: usize, into: &mut [u8]) -> io::Result<()> {
        match self {
            Self::InFile(file, start) => file.read_exact_at(into, start + offset as u64),
            Self::InMemory(bytes) => io::Read::read_exact(&mut &bytes[offset..], into),
        }
    }
}
