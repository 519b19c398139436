//! Streams a point as tar.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::Path;

use savepoint_repository::{NodeKind, Session};
use tar::{Builder, EntryType, Header};

use super::content::Content;
use super::exact::Exact;
use super::inventory::{CANNOT_WRITE, Inventory, total_size};
use crate::error::{Context, Result};
use crate::points::MANIFEST;
use crate::tree::{Body, Entry};

pub fn write<W: Write>(inventory: &Inventory, out: W) -> Result<W> {
    let (mut entries, mut first_names) = (Vec::new(), HashMap::new());
    for (path, entry) in &inventory.entries {
        let volume = path.iter().nth(1);
        let key = (volume, entry.stat.device, entry.stat.inode, entry.blobs());
        let first = entry
            .stat
            .is_hard_linked()
            .then(|| *first_names.entry(key).or_insert(path.as_path()));
        entries.push((path, *entry, first.filter(|first| first != path)));
    }
    let whole = entries
        .iter()
        .filter(|(.., first)| first.is_none())
        .map(|(_, entry, _)| *entry);
    let _activity = inventory
        .control
        .progress()
        .begin("exporting", total_size(whole.clone()));
    let mut content = Content::of(inventory.session, whole, inventory.control);
    let mut tar = Builder::new(out);
    let mut header = Header::new_gnu();
    header.set_size(inventory.manifest.len() as u64);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(inventory.captured_at.as_second().try_into().unwrap_or(0));
    tar.append_data(&mut header, MANIFEST, inventory.manifest)
        .context(|| CANNOT_WRITE)?;
    for (path, entry, first) in &entries {
        let appended = append(
            &mut tar,
            path,
            entry,
            *first,
            inventory.session,
            &mut content,
        )
        .context(|| format!("cannot export {}", path.display()));
        if let Err(error) = inventory.control.check().and(appended) {
            // Dropped, the builder would write an end mark, and a pipe would get an archive that looks whole.
            let _ = tar
                .get_mut()
                .write_all(&[0xff; 1536])
                .and_then(|()| tar.get_mut().flush());
            std::mem::forget(tar);
            return Err(error);
        }
    }
    tar.into_inner().context(|| CANNOT_WRITE)
}

fn append(
    tar: &mut Builder<impl Write>,
    path: &Path,
    entry: &Entry,
    first_name: Option<&Path>,
    session: &Session,
    content: &mut Content,
) -> io::Result<()> {
    let (stat, exact) = (&entry.stat, Exact::of(session, entry)?);
    let size = if first_name.is_none() {
        exact.size()
    } else {
        0
    };
    let nanos = i128::from(stat.mtime.secs) * 1_000_000_000 + i128::from(stat.mtime.nanos);
    let mtime = format!(
        "{}{}.{:09}",
        if nanos < 0 { "-" } else { "" },
        nanos.abs() / 1_000_000_000,
        nanos.abs() % 1_000_000_000
    );
    let mut records = vec![
        ("comment".to_owned(), serde_json::to_vec(&exact)?),
        ("mtime".to_owned(), mtime.into()),
    ];
    records.extend(entry.xattrs.iter().map(|(name, value)| {
        (
            format!("SCHILY.xattr.{}", String::from_utf8_lossy(name)),
            value.clone(),
        )
    }));
    tar.append_pax_extensions(
        records
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_slice())),
    )?;
    let mut header = Header::new_gnu();
    header.set_size(size);
    header.set_mode(stat.mode);
    header.set_uid(stat.uid.into());
    header.set_gid(stat.gid.into());
    header.set_mtime(stat.mtime.secs.try_into().unwrap_or(0));
    header.set_device_major(rustix::fs::major(stat.represents))?;
    header.set_device_minor(rustix::fs::minor(stat.represents))?;
    header.set_entry_type(match stat.kind {
        _ if first_name.is_some() => EntryType::Link,
        NodeKind::Dir => EntryType::Directory,
        NodeKind::Symlink => EntryType::Symlink,
        NodeKind::Fifo => EntryType::Fifo,
        NodeKind::BlockDevice => EntryType::Block,
        NodeKind::CharDevice => EntryType::Char,
        _ => EntryType::Regular,
    });
    match (&entry.body, first_name) {
        (Body::Symlink(target), _) => set_link(tar, &mut header, target)?,
        (_, Some(first)) => set_link(tar, &mut header, first.as_os_str().as_encoded_bytes())?,
        _ => {}
    }
    tar.append_data(&mut header, path, content.take(size))
}

/// Byte for byte: the library would tidy the target as a path.
fn set_link(tar: &mut Builder<impl Write>, header: &mut Header, target: &[u8]) -> io::Result<()> {
    if header.set_link_name_literal(target).is_ok() {
        return Ok(());
    }
    let mut long = Header::new_gnu();
    long.set_entry_type(EntryType::GNULongLink);
    long.set_size(target.len() as u64 + 1);
    long.set_mode(0);
    tar.append_data(&mut long, "@LongLink", target.chain(&[0][..]))?;
    header.set_link_name_literal(&target[..target.len().min(99)])
}
