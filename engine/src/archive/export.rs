//! Writes a point as an archive.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use crate::control::Control;
use jiff::Timestamp;
use lzma_rust2::{XzOptions, XzWriter};
use savepoint_repository::Session;

use super::{write_tar, write_zip};
use crate::error::{Context, Error, Result};
use crate::points::{Point, VOLUMES};
use crate::tree::Entry;

pub const CANNOT_WRITE: &str = "cannot write the archive";

#[derive(Clone, Copy)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

/// What goes into an archive.
pub struct Listing<'a> {
    pub session: &'a Session,
    pub control: &'a Control,
    pub manifest: &'a [u8],
    pub captured_at: Timestamp,
    /// Each folder comes before what it holds.
    pub entries: Vec<(PathBuf, &'a Entry)>,
}

pub fn export_tar(
    session: &Session,
    point: &Point,
    compression: Compression,
    out: impl Write,
    control: &Control,
) -> Result<()> {
    with_listing(session, point, control, |listing| {
        let finished: io::Result<_> = match compression {
            Compression::None => Ok(write_tar::write(listing, out)?),
            Compression::Gzip => {
                let encoder = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
                write_tar::write(listing, encoder)?.finish()
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(out, 0).context(|| CANNOT_WRITE)?;
                encoder.include_checksum(true).context(|| CANNOT_WRITE)?;
                write_tar::write(listing, encoder)?.finish()
            }
            Compression::Xz => {
                let encoder =
                    XzWriter::new(out, XzOptions::with_preset(1)).context(|| CANNOT_WRITE)?;
                write_tar::write(listing, encoder)?.finish()
            }
            Compression::Bzip2 => {
                let encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::default());
                write_tar::write(listing, encoder)?.finish()
            }
        };
        finished
            .and_then(|mut out| out.flush())
            .context(|| CANNOT_WRITE)
    })
}

pub fn export_zip(
    session: &Session,
    point: &Point,
    out: impl Write + Seek,
    control: &Control,
) -> Result<()> {
    with_listing(session, point, control, |listing| {
        write_zip::write(listing, out)?
            .flush()
            .context(|| CANNOT_WRITE)
    })
}

fn with_listing(
    session: &Session,
    point: &Point,
    control: &Control,
    write: impl FnOnce(&Listing) -> Result<()>,
) -> Result<()> {
    let (Some(manifest), Some(bytes)) = (point.pinned(), &point.bytes) else {
        return Err(Error::failed(format!(
            "snapshot {} is {}; get its files with `restore --to`",
            point.label(),
            point.state.name()
        )));
    };
    let volumes = point.load(session)?;
    let mut entries = Vec::new();
    for (name, root) in &volumes {
        root.walk(&mut Path::new(VOLUMES).join(name), &mut |path, entry| {
            entries.push((path.to_owned(), entry));
        });
    }
    write(&Listing {
        session,
        control,
        manifest: bytes,
        captured_at: manifest.captured_at,
        entries,
    })
}

pub fn total_size<'a>(entries: impl Iterator<Item = &'a Entry>) -> u64 {
    entries.fold(0, |sum, entry| entry.stat.size.saturating_add(sum))
}
