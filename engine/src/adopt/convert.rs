//! From one snapshot of another tool to its point. The files keep their blobs, and only the listings
//! of the folders are written anew, in the form that `export` and `import` rely on.

use std::path::PathBuf;

use savepoint_manifest::{Kind, Manifest, Role, Target, VolumeRecord};
use savepoint_repository::{BlobKind, Id, Node, Session, Snapshot};

use super::map;
use crate::capture::{boundaries, root_of};
use crate::error::{Error, Result};
use crate::points::of_another_tool;
use crate::restore::{Goal, legacy};
use crate::tree::{self, Entry};

/// Tags by which a tool is known.
const TOOLS: [(&str, &str); 2] = [
    ("mc_backups", "docker-mc-backup"),
    ("gameplane", "Gameplane"),
];

pub struct Converter<'a> {
    pub session: &'a Session,
    pub target: &'a Target,
    /// The user's rules, of the form `FROM=VOLUME`.
    pub map: &'a [String],
    /// Savepoint's own files, which no point covers.
    pub protected: &'a [PathBuf],
    pub dry_run: bool,
}

impl Converter<'_> {
    /// The manifest claims only what the snapshot shows: its time, its files and its excludes.
    pub fn convert(
        &self,
        id: &Id,
        snapshot: &Snapshot,
        kind: Kind,
    ) -> Result<(Manifest, Vec<Node>)> {
        let volumes = self
            .goals(snapshot)?
            .into_iter()
            .map(|goal| self.volume(goal));
        let (volumes, roots) = volumes.collect::<Result<_>>()?;
        let tool = TOOLS
            .iter()
            .find(|(tag, _)| snapshot.tags.iter().any(|own| own == tag));
        let tool = tool.map_or("restic", |(_, tool)| tool);
        // With nothing random in it, two runs at once make the same point.
        let (uid, why) = (id.to_string(), "another tool took the snapshot");
        let manifest = Manifest {
            kind,
            note: Some(format!("adopted from {tool}'s snapshot {id:.8}")),
            volumes,
            ..of_another_tool(self.target, snapshot.time, uid, why)
        };
        Ok((manifest, roots))
    }

    /// A rule that was only guessed is dropped if the snapshot has no such folder.
    fn goals(&self, snapshot: &Snapshot) -> Result<Vec<Goal>> {
        let goals =
            |rules: &[String]| legacy::goals(self.session, snapshot, rules, Some(self.target));
        let found = |rules: Vec<String>| -> Result<Vec<String>> {
            let mut found = Vec::new();
            for rule in rules {
                match goals(std::slice::from_ref(&rule)) {
                    Err(error) if error.problems.iter().any(|why| why.code == "no-match") => {}
                    other => found.push(other.map(|_| rule)?),
                }
            }
            Ok(found)
        };
        let mut rules = match self.map {
            [] => found(map::guess(snapshot, self.target))?,
            typed => typed.to_vec(),
        };
        rules.extend(found(map::nested(&rules, self.target))?);
        goals(&rules)
    }

    fn volume(&self, mut goal: Goal) -> Result<(VolumeRecord, Node)> {
        let (session, target) = (self.session, self.target);
        let missing = || Error::usage(format!("there is no volume {}", goal.name));
        let volume = target.volume(&goal.name).ok_or_else(missing)?;
        let inner = target
            .volumes
            .iter()
            .filter_map(|inner| map::inside(inner, volume));
        let mut limits = Vec::from_iter(inner.map(|inside| format!("/{inside}")));
        if let Some(root) = root_of(volume)? {
            limits.extend(boundaries(target, &volume.name, &root, self.protected)?);
        }
        limits.sort();
        limits.dedup();
        goal.coverage.boundaries = limits;

        let mut root = goal.load(session, false)?.ok_or_else(missing)?;
        if let Some(problem) = goal.check_indexed(session, &root) {
            return Err(Error::refused(vec![problem]));
        }
        give_metadata(&mut root);
        let stored = tree::store(&root, &|tree| match self.dry_run {
            true => Ok(Id::of(tree)),
            false => Ok(session.put(BlobKind::Tree, tree)?),
        })?;
        let record = VolumeRecord {
            name: volume.name.clone(),
            role: match volume.is_captured() {
                true => volume.role,
                false => Role::Required,
            },
            included: true,
            coverage: goal.coverage.clone(),
            volatile: volume.volatile.clone(),
            tree: stored.node.subtree.map(|id| id.to_string()),
            files: stored.files,
            bytes: stored.bytes,
            ..VolumeRecord::default()
        };
        let name = volume.name.clone().into();
        Ok((
            record,
            Node {
                name,
                ..stored.node
            },
        ))
    }
}

/// Gives the top folder a mode and an owner. After `restic backup .` it has none, and stock restic
/// would restore it closed to all.
fn give_metadata(root: &mut Entry) {
    if root.name.is_empty() {
        let inside = root
            .children()
            .iter()
            .next()
            .map_or(root.stat, |child| child.stat);
        (root.stat.mode, root.stat.uid, root.stat.gid) = (0o755, inside.uid, inside.gid);
    }
}
