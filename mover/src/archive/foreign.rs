//! Archives that another tool wrote, such as Pterodactyl or docker-mc-backup.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use savepoint_manifest::{
    Changed, Consistency, Coverage, Kind, Level, Manifest, Operation, Policy, Preparation, Role,
    SCHEMA_VERSION, ServerIdentity, Strategy, Target, Versions, VolumeRecord,
};
use savepoint_repository::{Node, Session};

use super::nest::take_tree;
use super::unpack::unpack;
use crate::capture::put_checked;
use crate::error::{Code, Error, Result};
use crate::tree::{self, Body, Entry};

pub fn read(
    session: &Session,
    input: impl Read,
    map: &[String],
    target: &Target,
    note: Option<String>,
) -> Result<(Manifest, Vec<Node>)> {
    let mut folders = map
        .iter()
        .map(|item| parse(item))
        .collect::<Result<Vec<_>>>()?;
    // The deepest first, so that a path belongs to the innermost volume.
    folders.sort_by(|a, b| b.0.cmp(&a.0));
    let mut found = unpack(session, input, false, |path| {
        folders.iter().any(|(folder, _)| path.starts_with(folder))
    })?;
    let newest = found
        .entries
        .values()
        .map(|entry| entry.stat.mtime.secs)
        .max()
        .and_then(|secs| Timestamp::from_second(secs).ok());
    let (mut volumes, mut roots) = (Vec::new(), Vec::new());
    for (folder, name) in &folders {
        let root =
            take_tree(&mut found.entries, folder)?.filter(|root| !root.children().is_empty());
        let root = root.ok_or_else(|| {
            Error::failed(format!(
                "it has no folder {folder:?} with anything in it; `tar -tf` lists what it has"
            ))
        })?;
        check_links(&root, &root, Path::new(""))?;
        let stored = tree::store(&root, &|tree| put_checked(session, tree))?;
        // What the other tool left out is not known, so today's globs are the best guess.
        let mut coverage: Coverage = target
            .volume(name)
            .map(|volume| volume.coverage.clone())
            .unwrap_or_default();
        let inner = folders
            .iter()
            .filter(|(other, _)| other != folder)
            .filter_map(|(other, _)| other.strip_prefix(folder).ok());
        coverage
            .boundaries
            .extend(inner.map(|path| format!("/{}", path.display())));
        volumes.push(VolumeRecord {
            name: (*name).to_owned(),
            role: Role::Required,
            included: true,
            coverage,
            tree: stored.node.subtree.map(|id| id.to_string()),
            files: stored.files,
            bytes: stored.bytes,
            ..VolumeRecord::default()
        });
        roots.push(Node {
            name: name.as_bytes().into(),
            ..stored.node
        });
    }
    let captured_at = newest.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    let manifest = Manifest {
        schema_version: SCHEMA_VERSION,
        kind: Kind::Import,
        scan_started_at: captured_at,
        captured_at,
        server: ServerIdentity {
            name: target.name.clone(),
            uid: None,
        },
        operation: Operation {
            uid: uuid::Uuid::new_v4().to_string(),
            generation: 1,
        },
        versions: Versions::default(),
        strategy: Strategy::Restic,
        atomicity: None,
        engine: None,
        note,
        consistency: Consistency {
            requested: Policy::BestEffort,
            achieved: Level::Unknown,
            preparation: Preparation::NotRequested,
            pause_ms: 0,
            changed_during_copy: Changed::default(),
            reason: Some("another tool wrote the archive".into()),
        },
        suspect: Vec::new(),
        fingerprint: None,
        volumes,
        prerequisites: Vec::new(),
    };
    Ok((manifest, roots))
}

fn parse(item: &str) -> Result<(PathBuf, &str)> {
    let (from, name) = item
        .rsplit_once('=')
        .ok_or_else(|| Error::new(Code::Usage, format!("--map {item:?} must read FROM=VOLUME")))?;
    Ok((
        from.split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect(),
        name,
    ))
}

fn check_links(root: &Entry, entry: &Entry, path: &Path) -> Result<()> {
    if let Body::Symlink(target) = &entry.body
        && leads_out(root, path, Path::new(OsStr::from_bytes(target)))
    {
        return Err(Error::failed(format!(
            "the symlink {path:?} leads out of its volume"
        )));
    }
    entry
        .children()
        .iter()
        .try_for_each(|child| check_links(root, child, &path.join(&*child.name)))
}

/// Going up after another symlink could end anywhere, so that counts too.
fn leads_out(root: &Entry, link: &Path, target: &Path) -> bool {
    let mut at = link.parent().unwrap_or(link).to_owned();
    let mut has_followed = false;
    target.components().any(|part| match part {
        Component::CurDir => false,
        Component::ParentDir => has_followed || !at.pop(),
        Component::Normal(name) => {
            at.push(name);
            has_followed |= root
                .find(&at)
                .is_some_and(|entry| matches!(entry.body, Body::Symlink(_)));
            false
        }
        Component::RootDir | Component::Prefix(_) => true,
    })
}
