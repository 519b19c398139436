//! Writes a point as a zip that any desktop opens.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use jiff::{Timestamp, tz::TimeZone};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZIP64_BYTES_THR, ZipWriter};

use super::content::Content;
use super::exact::{Exact, RECORDS, Record, member_name};
use super::inventory::{CANNOT_WRITE, Inventory, total_size};
use crate::error::{Context, Result};
use crate::points::MANIFEST;
use crate::tree::{Body, Entry};

pub fn write<W: Write + Seek>(inventory: &Inventory, out: W) -> Result<W> {
    let entries = inventory.entries.iter().map(|(_, entry)| *entry);
    let _activity = inventory
        .control
        .progress()
        .begin("exporting", total_size(entries.clone()));
    let mut content = Content::of(inventory.session, entries, inventory.control);
    let mut zip = ZipWriter::new(out);
    describe(&mut zip, inventory).context(|| CANNOT_WRITE)?;
    for (path, entry) in &inventory.entries {
        inventory.control.check()?;
        Exact::of(inventory.session, entry)
            .and_then(|exact| append(&mut zip, path, entry, content.by_ref().take(exact.size())))
            .context(|| format!("cannot export {}", path.display()))?;
    }
    zip.finish().context(|| CANNOT_WRITE)
}

fn describe(zip: &mut ZipWriter<impl Write + Seek>, inventory: &Inventory) -> io::Result<()> {
    let options = options(inventory.captured_at.as_second());
    zip.start_file(MANIFEST, options)?;
    zip.write_all(inventory.manifest)?;
    zip.start_file(RECORDS, options)?;
    for (path, entry) in &inventory.entries {
        let mut line = serde_json::to_vec(&Record::of(inventory.session, path, entry)?)?;
        line.push(b'\n');
        zip.write_all(&line)?;
    }
    Ok(())
}

/// Each name of a hard link gets the data. FIFOs and devices are only among the records.
fn append(
    zip: &mut ZipWriter<impl Write + Seek>,
    path: &Path,
    entry: &Entry,
    mut data: impl Read,
) -> io::Result<()> {
    let (name, stat) = (member_name(path), &entry.stat);
    let options = options(stat.mtime.secs).unix_permissions(stat.mode);
    match &entry.body {
        Body::Folder(_) => zip.add_directory(name + "/", options)?,
        Body::Symlink(target) => zip.add_symlink(name, String::from_utf8_lossy(target), options)?,
        Body::File { .. } => {
            // Data that does not compress grows a little.
            zip.start_file(name, options.large_file(stat.size > ZIP64_BYTES_THR / 2))?;
            io::copy(&mut data, zip)?;
        }
        Body::Special => {}
    }
    Ok(())
}

fn options(mtime: i64) -> SimpleFileOptions {
    SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(1))
        .last_modified_time(local_time(mtime).unwrap_or_default())
}

/// A zip's times are local, and lie between 1980 and 2107.
fn local_time(secs: i64) -> Option<DateTime> {
    let time = TimeZone::system().to_datetime(Timestamp::from_second(secs).ok()?);
    DateTime::try_from(time).ok()
}
