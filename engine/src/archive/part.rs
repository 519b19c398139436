//! An archive of a part of a point. Its manifest covers only that part, so that a restore of it
//! deletes nothing else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savepoint_manifest::{Kind, MAX_MANIFEST_BYTES, Manifest, Strategy, VolumeRecord, point_id};
use savepoint_repository::{BlobKind, Id, Session};

use super::map::Map;
use crate::error::{Error, Result};
use crate::points::{self, MANIFEST, Point};
use crate::restore;
use crate::tree::{self, Entry};

/// The trees of what `only` names, and the bytes of a manifest that pins them.
pub fn narrow(
    session: &Session,
    point: &Point,
    whole: &Manifest,
    only: &[String],
) -> Result<(Vec<u8>, BTreeMap<String, Entry>)> {
    let (mut records, mut trees) = (Vec::new(), BTreeMap::new());
    for (name, coverage, root) in restore::load_part(session, point, only)? {
        let stored = tree::store(&root, &|tree| Ok(Id::of(tree)))?;
        records.extend(whole.volume(&name).map(|record| VolumeRecord {
            coverage,
            tree: stored.node.subtree.map(|id| id.to_string()),
            files: stored.files,
            bytes: stored.bytes,
            mount_id: None,
            snapshot: None,
            ..record.clone()
        }));
        trees.insert(name, root);
    }
    let note = format!("only {} of point {}", only.join(", "), point.label());
    let manifest = Manifest {
        // No keyword or time means an import, and no backup is compared with one.
        kind: Kind::Import,
        strategy: Strategy::Restic,
        atomicity: None,
        fingerprint: Some(point_id(note.as_bytes())),
        note: Some(note),
        checks: None,
        suspect: points::suspicions(session, point)?,
        volumes: records,
        prerequisites: Vec::new(),
        ..whole.clone()
    };
    Ok((manifest.to_bytes(), trees))
}

/// Whether this would be the manifest of an export whose folders are mapped.
pub fn may_be_manifest(map: &Map, path: &Path) -> bool {
    path.ends_with(MANIFEST) && path.parent().is_some_and(|top| map.reads_below(top))
}

/// With `--map`, a folder stands for all of its volume, and a restore would delete the rest.
pub fn refuse_mapping(
    session: &Session,
    map: &Map,
    entries: &BTreeMap<PathBuf, Entry>,
) -> Result<()> {
    for (path, entry) in entries {
        if !may_be_manifest(map, path) || entry.stat.size > MAX_MANIFEST_BYTES as u64 {
            continue;
        }
        // What was just stored can be read only once its pack is written.
        session.flush()?;
        let mut bytes = Vec::new();
        for id in entry.blobs() {
            bytes.extend(session.read(BlobKind::Data, id)?);
        }
        let mut records = Manifest::parse(&bytes)
            .into_iter()
            .flat_map(|found| found.volumes);
        if let Some(record) = records.find(|record| !record.coverage.narrowed_to.is_empty()) {
            return Err(Error::refusal(
                "partial-archive",
                format!(
                    "the archive holds only a part of volume {}, and with --map a restore would delete the rest",
                    record.name
                ),
                "import it as `export` wrote it, without --map, or unpack it and copy the files",
            ));
        }
    }
    Ok(())
}
