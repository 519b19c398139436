//! Writes a point as an archive.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use lzma_rust2::{XzOptions, XzWriter};
use savepoint_repository::Session;

use super::destination::{Compression, Destination, Format};
use super::inventory::{CANNOT_WRITE, Inventory};
use super::{part, write_tar, write_zip};
use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::points::{Named, Point, VOLUMES};

/// Writes the manifest and then the volumes, and returns the point that was meant. `only` is as for
/// a restore: with any `VOLUME` or `VOLUME/GLOB`, just those are written.
pub fn export(
    session: &Session,
    named: Named,
    only: &[String],
    to: Destination,
    control: &Control,
) -> Result<Point> {
    let point = named.resolve(session)?;
    with_inventory(session, &point, only, control, |inventory| match to {
        Destination::Stream(out, compression) => tar(inventory, compression, BufWriter::new(out)),
        Destination::File(file) => file.write(|out| match file.format {
            Format::Tar(compression) => tar(inventory, compression, BufWriter::new(out)),
            Format::Zip => write_zip::write(inventory, BufWriter::new(out))?
                .flush()
                .context(|| CANNOT_WRITE),
        }),
    })?;
    Ok(point)
}

fn tar(inventory: &Inventory, compression: Compression, out: impl Write) -> Result<()> {
    let finished: io::Result<_> = match compression {
        Compression::None => Ok(write_tar::write(inventory, out)?),
        Compression::Gzip => {
            let encoder = flate2::write::GzEncoder::new(out, flate2::Compression::fast());
            write_tar::write(inventory, encoder)?.finish()
        }
        Compression::Zstd => {
            let mut encoder = zstd::Encoder::new(out, 0).context(|| CANNOT_WRITE)?;
            encoder.include_checksum(true).context(|| CANNOT_WRITE)?;
            write_tar::write(inventory, encoder)?.finish()
        }
        Compression::Xz => {
            let encoder = XzWriter::new(out, XzOptions::with_preset(1)).context(|| CANNOT_WRITE)?;
            write_tar::write(inventory, encoder)?.finish()
        }
        Compression::Bzip2 => {
            let encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::default());
            write_tar::write(inventory, encoder)?.finish()
        }
    };
    finished
        .and_then(|mut out| out.flush())
        .context(|| CANNOT_WRITE)
}

fn with_inventory(
    session: &Session,
    point: &Point,
    only: &[String],
    control: &Control,
    write: impl FnOnce(&Inventory) -> Result<()>,
) -> Result<()> {
    let (Some(manifest), Some(bytes)) = (point.pinned(), &point.bytes) else {
        return Err(Error::failed(format!(
            "snapshot {} is {}; get its files with `restore --to`",
            point.label(),
            point.state.name()
        )));
    };
    let (bytes, volumes) = match only {
        [] => (bytes.clone(), point.load(session)?),
        _ => part::narrow(session, point, manifest, only)?,
    };
    let mut entries = Vec::new();
    for (name, root) in &volumes {
        root.walk_borrowed(&mut Path::new(VOLUMES).join(name), &mut |path, entry| {
            entries.push((path.to_owned(), entry));
        });
    }
    write(&Inventory {
        session,
        control,
        manifest: &bytes,
        captured_at: manifest.captured_at,
        entries,
    })
}
