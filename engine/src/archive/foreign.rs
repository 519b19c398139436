//! Archives that another tool wrote, such as Pterodactyl or docker-mc-backup.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use savepoint_manifest::{Coverage, Manifest, Role, Target, VolumeRecord, count};
use savepoint_repository::{Node, Session};

use super::map::Map;
use super::members::Intake;
use super::nest::take_tree;
use super::part;
use super::unpack::unpack;
use crate::capture::put_checked;
use crate::error::{Error, Result};
use crate::points::{History, Owner, baselines, of_another_tool};
use crate::tree::{self, Body, Entry};
use crate::verdict::{Evidence, Held};

pub fn read(
    intake: Intake,
    input: File,
    map: &[String],
    target: &Target,
    owner: &Owner,
    note: Option<String>,
) -> Result<(Manifest, Vec<Node>)> {
    let session = intake.session;
    let map = Map::parse(map)?;
    let wanted = |path: &Path| map.takes(path) || part::may_be_manifest(&map, path);
    let mut found = unpack(intake, input, false, wanted)?;
    part::refuse_mapping(session, &map, &found.entries)?;
    found.entries.retain(|path, _| map.takes(path));
    let newest = found
        .entries
        .values()
        .map(|entry| entry.stat.mtime.secs)
        .max()
        .and_then(|secs| Timestamp::from_second(secs).ok());
    let (mut volumes, mut roots, mut trees) = (Vec::new(), Vec::new(), Vec::new());
    for (name, mut entries) in map.sort_out(found.entries)? {
        let root = take_tree(&mut entries, Path::new(""))?
            .ok_or_else(|| Error::failed(format!("what is mapped to {name} is not a folder")))?;
        check_links(name, &root)?;
        let stored = tree::store(&root, &|tree| put_checked(session, tree))?;
        // What the other tool left out is not known, so today's globs are the best guess.
        let mut coverage: Coverage = target
            .volume(name)
            .map(|volume| volume.coverage.clone())
            .unwrap_or_default();
        map.narrow(name, &mut coverage);
        volumes.push(VolumeRecord {
            name: name.to_owned(),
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
        trees.push((name, root));
    }
    let captured_at = newest.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    let (uid, why) = (
        uuid::Uuid::new_v4().to_string(),
        "another tool wrote the archive",
    );
    let mut manifest = Manifest {
        note,
        volumes,
        ..of_another_tool(target, captured_at, uid, why)
    };
    judge(session, target, owner, &trees, &mut manifest)?;
    Ok((manifest, roots))
}

/// As a backup of the same files would be judged. A volume of which only a subfolder was mapped is
/// meant to be smaller, and one that the target lacks has nothing to be compared with.
fn judge(
    session: &Session,
    target: &Target,
    owner: &Owner,
    trees: &[(&str, Entry)],
    manifest: &mut Manifest,
) -> Result<()> {
    let held = trees.iter().filter_map(|(name, tree)| {
        let (volume, coverage) = (target.volume(name)?, &manifest.volume(name)?.coverage);
        let is_whole = (&coverage.include, &coverage.narrowed_to)
            == (&volume.coverage.include, &volume.coverage.narrowed_to);
        is_whole.then_some(Held {
            volume,
            tree,
            root: None,
        })
    });
    let evidence = Evidence {
        session,
        baselines: baselines(session, &History::recent(session, owner)?, None)?,
        volumes: held.collect(),
        trees: HashSet::new(),
    };
    evidence.judge(manifest)
}

/// Containers make absolute links, to their own `/data`. Those are kept as they are: neither an
/// import nor a restore follows a link.
pub(super) fn check_links(volume: &str, root: &Entry) -> Result<()> {
    let (mut absolute, mut escaping) = (Vec::new(), None);
    root.walk(&mut PathBuf::new(), &mut |path, entry| {
        if let Body::Symlink(target) = &entry.body {
            let target = Path::new(OsStr::from_bytes(target));
            if target.is_absolute() {
                absolute.push(format!("{path:?} to {target:?}"));
            } else if leads_out(root, path, target) {
                escaping = Some(path.to_owned());
            }
        }
    });
    if let Some(path) = escaping {
        return Err(Error::failed(format!(
            "the symlink {path:?} leads out of its volume; map a folder that holds both its ends, or pack the archive without it"
        )));
    }
    if let Some(first) = absolute.first() {
        let links = count(absolute.len() as u64, "absolute symlink");
        tracing::warn!(
            "volume {volume} keeps {links}, such as {first}; what they lead to is not imported"
        );
    }
    Ok(())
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
