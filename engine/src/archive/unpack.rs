//! Reads an untrusted archive into a list of entries, storing file data as it passes. No entry is
//! ever written to a disk under its own name.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use super::members::{Intake, Unpacked};
use super::{read_tar, read_zip};
use crate::error::{Context, Error, Result};

/// In KiB. `xz -9` needs 65 MiB.
const XZ_MEMORY: u32 = 512 << 10;

/// With `expects_manifest`, only an archive that has one is read. Entries that are not `wanted` are dropped.
pub fn unpack(
    intake: Intake,
    mut file: File,
    expects_manifest: bool,
    wanted: impl Fn(&Path) -> bool,
) -> Result<Unpacked> {
    let unreadable = || "it cannot be read";
    let mut start = Vec::new();
    Read::by_ref(&mut file)
        .take(10)
        .read_to_end(&mut start)
        .context(unreadable)?;
    if start.starts_with(b"PK\x03\x04") || start.starts_with(b"PK\x05\x06") {
        let file = seekable(&start, file).context(|| "a zip from a pipe needs room in TMPDIR")?;
        return match expects_manifest {
            true => read_zip::read_own(intake, file),
            false => read_zip::read_foreign(intake, file, wanted),
        };
    }
    let input = BufReader::with_capacity(256 << 10, start.as_slice().chain(file));
    let unsupported = |kind| {
        Err(Error::failed(format!(
            "it is {kind}, which Savepoint does not read; unpack it, and pack it again as a zip or a tar"
        )))
    };
    let tar: Box<dyn Read> = match start.as_slice() {
        [] => return Err(Error::failed("it is empty")),
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
        // `pzstd` begins with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(input).context(unreadable)?)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, XZ_MEMORY))
        }
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y'] => {
            Box::new(bzip2::bufread::MultiBzDecoder::new(input))
        }
        [b'7', b'z', 0xbc, 0xaf, ..] => return unsupported("a 7z archive"),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => return unsupported("a RAR archive"),
        [0x04, 0x22, 0x4d, 0x18, ..] => return unsupported("compressed with lz4"),
        _ => Box::new(input),
    };
    read_tar::read(intake, tar, expects_manifest, wanted)
}

/// A zip is read from its end. `start` has been read from the file already.
fn seekable(start: &[u8], mut file: File) -> io::Result<File> {
    if file.rewind().is_ok() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut start.chain(file), &mut copy)?;
    Ok(copy)
}
