//! What each volume is to become: which tree, and how much of the volume that speaks for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};
use savepoint_manifest::{Coverage, Globs, Problem, Role, Selection, Target};
use savepoint_repository::{BlobKind, Node, Session};

use super::{Request, legacy};
use crate::capture::bad_globs;
use crate::error::{Code, Error, Result};
use crate::points::{Point, State};
use crate::tree::{self, Entry};

pub struct Goal {
    pub name: String,
    pub is_required: bool,
    /// Outside this, nothing is touched.
    pub coverage: Coverage,
    /// The globs that `--only` gave for this volume. They are in `coverage` too.
    pub only: Vec<String>,
    /// `None` empties the volume.
    pub root: Option<Node>,
}

pub fn of_wipe(target: &Target, names: &[String]) -> Result<Vec<Goal>> {
    if let Some(name) = names.iter().find(|name| target.volume(name).is_none()) {
        return Err(Error::new(
            Code::Usage,
            format!("the target has no volume {name:?}"),
        ));
    }
    let chosen = target.volumes.iter().filter(|volume| {
        names.contains(&volume.name) || (names.is_empty() && volume.role == Role::Required)
    });
    let goals = chosen.map(|volume| {
        // The `include` of an install says what is worth keeping, not where the volume ends.
        let include = if volume.role == Role::Required {
            volume.coverage.include.clone()
        } else {
            Vec::new()
        };
        Goal {
            name: volume.name.clone(),
            is_required: true,
            coverage: Coverage {
                include,
                ..volume.coverage.clone()
            },
            only: Vec::new(),
            root: None,
        }
    });
    Ok(goals.collect())
}

/// Without a target, the goals are for extracting.
pub fn of_point(
    session: &Session,
    point: &Point,
    request: &Request,
    target: Option<&Target>,
) -> Result<Vec<Goal>> {
    if point.state == State::Legacy {
        return narrow(
            legacy::goals(session, &point.snapshot, &request.map, target)?,
            &request.only,
        );
    }
    if !request.map.is_empty() {
        return Err(Error::new(
            Code::Usage,
            "--map is for legacy snapshots; this point's volumes match by name",
        ));
    }
    narrow(of_volumes(point), &request.only)
}

fn of_volumes(point: &Point) -> Vec<Goal> {
    let goals = point.volumes.iter().map(|node| {
        let name = String::from_utf8_lossy(&node.name).into_owned();
        let record = point.pinned().and_then(|manifest| manifest.volume(&name));
        Goal {
            is_required: record.is_none_or(|record| record.role == Role::Required),
            coverage: record
                .map(|record| record.coverage.clone())
                .unwrap_or_default(),
            only: Vec::new(),
            root: Some(node.clone()),
            name,
        }
    });
    goals.collect()
}

pub fn narrow(mut goals: Vec<Goal>, only: &[String]) -> Result<Vec<Goal>> {
    let mut globs: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for item in only {
        let (name, glob) = item.split_once('/').unwrap_or((item, ""));
        if goals.iter().all(|goal| goal.name != name) {
            let names: Vec<&String> = goals.iter().map(|goal| &goal.name).collect();
            let message =
                format!("--only names the volume {name:?}, which the point does not hold");
            return Err(Error::refused(vec![Problem::error(
                "no-match",
                message,
                format!("start with one of {names:?}"),
            )]));
        }
        globs.entry(name).or_default().push(format!("/{glob}"));
    }
    goals.retain(|goal| only.is_empty() || globs.contains_key(goal.name.as_str()));
    for goal in &mut goals {
        let globs = globs
            .remove(goal.name.as_str())
            .filter(|globs| globs.iter().all(|glob| glob != "/"));
        goal.only = globs.clone().unwrap_or_default();
        goal.coverage.narrowed_to.extend(globs);
    }
    Ok(goals)
}

impl Goal {
    /// Loads the wanted tree, or `None` for a wipe. Damage comes back as a refusal.
    pub fn load(&self, session: &Session, as_current_user: bool) -> Result<Option<Entry>> {
        let Some(root) = self.root.clone() else {
            return Ok(None);
        };
        let selection = Selection::new(&self.coverage).map_err(bad_globs)?;
        let tree = tree::load(session, root, &selection)
            .map_err(|error| damaged(error.context(format!("volume {}", self.name))))?;
        self.adapt(tree, as_current_user).map(Some)
    }

    /// Applies the request to the wanted tree, wherever that came from.
    pub fn adapt(&self, mut tree: Entry, as_current_user: bool) -> Result<Entry> {
        if let Some(glob) = self.unmatched(&tree)? {
            let message = format!(
                "--only {}{glob} matches nothing in the point's volume",
                self.name
            );
            return Err(Error::refused(vec![Problem::error(
                "no-match",
                message,
                "check the path, which is relative to the volume",
            )]));
        }
        if as_current_user {
            tree.walk_mut(&mut |entry| {
                let ours = (geteuid().as_raw(), getegid().as_raw());
                if (entry.stat.uid, entry.stat.gid) != ours && !entry.stat.is_dir() {
                    // Another user's setuid program must not become ours.
                    entry.stat.mode &= !0o6000;
                }
                (entry.stat.uid, entry.stat.gid) = ours;
            });
        }
        Ok(tree)
    }

    /// One mistyped glob among several must not pass for a file that was restored.
    fn unmatched(&self, tree: &Entry) -> Result<Option<&String>> {
        for glob in &self.only {
            let globs = Globs::new(std::slice::from_ref(glob)).map_err(bad_globs)?;
            let mut found = false;
            tree.walk(&mut PathBuf::new(), &mut |path, entry| {
                found = found || globs.matches(path, entry.stat.is_dir());
            });
            if !found {
                return Ok(Some(glob));
            }
        }
        Ok(None)
    }

    pub fn check_indexed(&self, session: &Session, tree: &Entry) -> Option<Problem> {
        let (mut count, mut first) = (0, None);
        tree.walk(&mut PathBuf::new(), &mut |path: &Path, entry| {
            if !entry
                .blobs()
                .iter()
                .all(|id| session.has(BlobKind::Data, id))
            {
                count += 1;
                first.get_or_insert_with(|| path.to_owned());
            }
        });
        let message = format!(
            "the repository lacks data of {count} files in volume {}, such as {}",
            self.name,
            first?.display()
        );
        Some(Problem::error("missing-data", message, DAMAGE_REMEDY))
    }
}

/// Whether the repository can read all of a point's trees, and lists all of its data.
pub fn check_data(session: &Session, point: &Point) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for goal in of_volumes(point) {
        match goal.load(session, false) {
            Ok(tree) => problems.extend(tree.and_then(|tree| goal.check_indexed(session, &tree))),
            Err(error) if error.code == Code::Refused => problems.extend(error.problems),
            Err(error) => return Err(error),
        }
    }
    Ok(problems)
}

const DAMAGE_REMEDY: &str =
    "use another point or --only, and run `restic check --read-data` on the repository";

/// For a failure to read the point before anything was changed.
pub fn damaged(error: Error) -> Error {
    match error.code {
        Code::Failed => Error::refused(vec![Problem::error(
            "unreadable-data",
            error.to_string(),
            DAMAGE_REMEDY,
        )]),
        _ => error,
    }
}
