//! Reads an untrusted archive into a list of entries, storing file data as it passes. No entry is
//! ever written to a disk under its own name.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use savepoint_manifest::MAX_MANIFEST_BYTES;
use savepoint_repository::{BlobKind, Id, Session};

use super::{read_tar, read_zip};
use crate::capture::split;
use crate::control::Control;
use crate::disk::MAX_DEPTH;
use crate::error::{Context, Error, Result};
use crate::tree::{Body, Data, Entry};

const LARGEST_CHUNK: u32 = 8 << 20;
/// A sparse entry can claim any size with a few bytes.
pub const LARGEST_FILE: u64 = 2 << 40;
/// In KiB. `xz -9` needs 65 MiB.
const XZ_MEMORY: u32 = 512 << 10;

/// Where the data of an archive's files goes.
#[derive(Clone, Copy)]
pub struct Sink<'a> {
    pub session: &'a Session,
    pub control: &'a Control,
}

#[derive(Default)]
pub struct Unpacked {
    /// If the archive is one of ours.
    pub manifest: Option<Vec<u8>>,
    /// Folders have no children here yet. As in tar, a later entry replaces one of the same path.
    pub entries: BTreeMap<PathBuf, Entry>,
}

/// With `expects_manifest`, only an archive that has one is read. Entries that are not `wanted` are dropped.
pub fn unpack(
    sink: Sink,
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
            true => read_zip::read_own(sink, file),
            false => read_zip::read_foreign(sink, file, wanted),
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
    read_tar::read(sink, tar, expects_manifest, wanted)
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

/// Reads one byte more than a manifest may have, which is enough for its parser to refuse it.
pub fn read_manifest(member: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    member
        .take(MAX_MANIFEST_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn file(blobs: Box<[Id]>) -> Body {
    Body::File {
        data: Data::Blobs(blobs),
        trusted: false,
    }
}

pub fn symlink(target: Vec<u8>) -> Result<Body> {
    if target.is_empty() || target.contains(&0) {
        return Err(Error::failed("it is a symlink without a usable target"));
    }
    Ok(Body::Symlink(target.into()))
}

/// Stores a file of the size `expected`, cut into `chunks` if the archive names them.
pub fn store(
    sink: Sink,
    mut item: impl Read,
    expected: u64,
    chunks: Option<&[u32]>,
) -> Result<Box<[Id]>> {
    let unreadable = || "its data is damaged".to_owned();
    if expected > LARGEST_FILE {
        return Err(Error::failed("it is larger than 2 TiB"));
    }
    let put = |chunk: &[u8]| {
        sink.control.progress().advance(chunk.len());
        sink.control
            .check()
            .and_then(|()| Ok(sink.session.put(BlobKind::Data, chunk)?))
    };
    let (blobs, size) = match chunks {
        None => split(
            sink.session,
            item.take(expected + 1),
            sink.control,
            unreadable,
            put,
        )?,
        Some(lengths) => {
            let (mut blobs, mut size, mut chunk) = (Vec::new(), 0, Vec::new());
            for length in lengths {
                chunk.clear();
                size += item
                    .by_ref()
                    .take(LARGEST_CHUNK.min(*length).into())
                    .read_to_end(&mut chunk)
                    .context(unreadable)? as u64;
                blobs.push(put(&chunk)?);
            }
            (blobs.into(), size)
        }
    };
    if size == expected {
        Ok(blobs)
    } else {
        Err(Error::failed(
            "it is truncated, or not of the size that it declares",
        ))
    }
}

/// As in GNU tar, a leading slash means the top of the archive.
pub fn relative(name: &[u8]) -> Result<PathBuf> {
    let path = Path::new(OsStr::from_bytes(name));
    let plain: Option<PathBuf> = path
        .components()
        .filter(|part| !matches!(part, Component::CurDir | Component::RootDir))
        .map(|part| matches!(part, Component::Normal(_)).then_some(part))
        .collect();
    match plain.filter(|_| !name.contains(&0)) {
        // The folders above a volume count too. `nest` applies the limit to what lies inside.
        Some(plain) if plain.iter().count() <= 2 * MAX_DEPTH => Ok(plain),
        Some(_) => Err(super::nest::too_deep()),
        None => Err(Error::failed(format!(
            "the path {path:?} leads out with `..`, or holds a NUL"
        ))),
    }
}
