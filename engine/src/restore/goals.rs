//! The goals of a wipe, of a point and of CSI snapshots, narrowed by `--only`.

use std::collections::BTreeMap;

use savepoint_manifest::{Coverage, Manifest, Problem, Role, Target};
use savepoint_repository::Session;

use super::goal::Goal;
use super::legacy;
use crate::error::{Code, Error, Result};
use crate::points::{Point, State};
use crate::tree::Entry;

pub fn of_snapshots(manifest: &Manifest, only: &[String]) -> Result<Vec<Goal>> {
    let goals = manifest.snapshots().map(|(volume, _)| Goal {
        name: volume.name.clone(),
        is_required: volume.role == Role::Required,
        coverage: volume.coverage.clone(),
        only: Vec::new(),
        root: None,
    });
    narrow(goals.collect(), only)
}

pub fn of_wipe(target: &Target, names: &[String]) -> Result<Vec<Goal>> {
    if let Some(name) = names.iter().find(|name| target.volume(name).is_none()) {
        return Err(Error::usage(format!("the target has no volume {name:?}")));
    }
    let chosen = target.volumes.iter().filter(|volume| {
        names.contains(&volume.name) || (names.is_empty() && volume.role == Role::Required)
    });
    let goals = chosen.map(|volume| {
        // In a volume that can be rebuilt, `include` only picks the files that are worth a backup.
        // A wipe removes the others too.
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
    map: &[String],
    only: &[String],
    target: Option<&Target>,
) -> Result<Vec<Goal>> {
    if point.state == State::Legacy {
        return narrow(legacy::goals(session, &point.snapshot, map, target)?, only);
    }
    if !map.is_empty() {
        return Err(Error::usage(
            "--map is for legacy snapshots; this point's volumes match by name",
        ));
    }
    narrow(of_volumes(point), only)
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

/// Unlike those of `--only`, a part's globs need not match anything in the point.
pub fn narrow_to_part(goals: Vec<Goal>, globs: &[String]) -> Result<Vec<Goal>> {
    let mut goals = narrow(goals, globs)?;
    goals.iter_mut().for_each(|goal| goal.only.clear());
    Ok(goals)
}

fn narrow(mut goals: Vec<Goal>, only: &[String]) -> Result<Vec<Goal>> {
    let mut globs: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for item in only {
        let (name, glob) = item.split_once('/').unwrap_or((item, ""));
        if goals.iter().all(|goal| goal.name != name) {
            let names: Vec<&String> = goals.iter().map(|goal| &goal.name).collect();
            let message =
                format!("--only names the volume {name:?}, which the point does not hold");
            return Err(Error::refusal(
                "no-match",
                message,
                format!("start with one of {names:?}"),
            ));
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

/// What `only` names of a point: for each volume its name, its narrowed coverage and its tree.
pub fn load_part(
    session: &Session,
    point: &Point,
    only: &[String],
) -> Result<Vec<(String, Coverage, Entry)>> {
    let mut parts = Vec::new();
    for goal in narrow(of_volumes(point), only)? {
        let tree = goal.load(session, false)?;
        parts.extend(tree.map(|tree| (goal.name, goal.coverage, tree)));
    }
    Ok(parts)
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
