//! Snapshots that another tool wrote. With no manifest, the user says which folder is which volume.

use savepoint_manifest::{Coverage, Problem, Target};
use savepoint_repository::{Node, NodeKind, Session, Snapshot};

use super::blobs::damaged;
use super::goal::Goal;
use super::restic_excludes;
use crate::error::{Error, Result};
use crate::points::top_folder;

pub fn goals(
    session: &Session,
    snapshot: &Snapshot,
    map: &[String],
    target: Option<&Target>,
) -> Result<Vec<Goal>> {
    if map.is_empty() {
        let example = snapshot.paths.first().map_or("/data", String::as_str);
        let message = format!(
            "this is a legacy snapshot of {:?}, with no manifest to name its volumes",
            snapshot.paths
        );
        return Err(Error::refusal(
            "needs-map",
            message,
            format!("say where each folder goes, as in --map {example}=world"),
        ));
    }
    let mut goals: Vec<Goal> = Vec::new();
    for item in map {
        let pair = item
            .rsplit_once('=')
            .filter(|(_, name)| goals.iter().all(|goal| goal.name != *name));
        let (from, name) = pair.ok_or_else(|| {
            Error::usage(format!(
                "--map {item:?} must read FROM=VOLUME, once for each volume"
            ))
        })?;
        let volume = target.map(|target| target.volume(name));
        if volume == Some(None) {
            let message =
                format!("--map names the volume {name:?}, which the target does not have");
            return Err(Error::refusal(
                "missing-volume",
                message,
                "use one of the target's volumes",
            ));
        }
        let (root, in_tree) = find(session, snapshot, from)
            .map_err(damaged)?
            .ok_or_else(|| {
                let remedy = format!(
                    "it was taken of {:?}; `restic ls` shows its folders",
                    snapshot.paths
                );
                Error::refusal(
                    "no-match",
                    format!("the snapshot has no folder {from:?}"),
                    remedy,
                )
            })?;
        let coverage = match volume.flatten() {
            Some(volume) => {
                let was_at = absolute(session, snapshot, &in_tree).map_err(damaged)?;
                let left_out = restic_excludes::globs(&snapshot.excludes, &was_at)
                    .map_err(|problem| Error::refused(vec![problem]))?;
                let mut coverage = without(&volume.coverage, left_out);
                coverage.narrowed_to.extend(taken_below(snapshot, &was_at));
                coverage
            }
            None => Coverage::default(),
        };
        goals.push(Goal {
            name: name.to_owned(),
            is_required: true,
            coverage,
            only: Vec::new(),
            root: Some(root),
        });
    }
    Ok(goals)
}

pub fn warning(snapshot: &Snapshot) -> Problem {
    let excludes = match snapshot.excludes.as_slice() {
        [] => String::new(),
        patterns => format!(", and it left out {patterns:?}"),
    };
    let message = format!(
        "this is a legacy snapshot: its consistency and game version are unknown{excludes}"
    );
    Problem::warning(
        "legacy",
        message,
        "files that it lacks are removed unless it or the target excludes them",
    )
}

/// Today's coverage, less what the snapshot left out. restic records only `--exclude`, and not its
/// other ways to leave files out, so today's globs still apply.
fn without(today: &Coverage, left_out: Vec<String>) -> Coverage {
    // A negation takes back the globs before it, so a list that has one must come first.
    let exclude = match today.exclude.iter().any(|glob| glob.starts_with('!')) {
        true => [today.exclude.clone(), left_out].concat(),
        false => [left_out, today.exclude.clone()].concat(),
    };
    Coverage {
        exclude,
        ..today.clone()
    }
}

/// Globs for the paths that the snapshot was taken of, if those are only a part of `folder`.
fn taken_below(snapshot: &Snapshot, folder: &[&str]) -> Option<Vec<String>> {
    let paths = Vec::from_iter(snapshot.paths.iter().map(|path| names_of(path)));
    let below = paths.iter().filter_map(|names| names.strip_prefix(folder));
    let rooted = below.map(|names| String::from_iter(names.iter().flat_map(|name| ["/", name])));
    let globs = Vec::from_iter(rooted.map(|path| savepoint_manifest::Globs::literal(&path)));
    let is_whole = paths.iter().any(|names| folder.starts_with(names));
    (!is_whole && !globs.is_empty()).then_some(globs)
}

fn names_of(path: &str) -> Vec<&str> {
    let names = path.split('/');
    names.filter(|name| !matches!(*name, "" | ".")).collect()
}

/// Where a folder of the snapshot's tree was on disk. The tree of a relative path lacks its start.
fn absolute<'a>(
    session: &Session,
    snapshot: &'a Snapshot,
    in_tree: &[&'a str],
) -> Result<Vec<&'a str>> {
    for path in &snapshot.paths {
        let names = names_of(path);
        for skip in 0..=names.len() {
            let (start, rest) = names.split_at(skip);
            let is_only_path = snapshot.paths.len() == 1;
            if (is_only_path || !rest.is_empty())
                && (in_tree.starts_with(rest) || rest.starts_with(in_tree))
                && descend(session, snapshot, rest, is_only_path)?.is_some()
            {
                return Ok([start, in_tree].concat());
            }
        }
    }
    Ok(in_tree.to_vec())
}

/// restic lists an absolute path even where its tree starts further down, as after
/// `cd /data && restic backup .` This also returns the names that lead to the folder in the tree.
fn find<'a>(
    session: &Session,
    snapshot: &Snapshot,
    from: &'a str,
) -> Result<Option<(Node, Vec<&'a str>)>> {
    let names = names_of(from);
    let is_listed = snapshot
        .paths
        .iter()
        .any(|path| std::path::Path::new(path) == std::path::Path::new(from));
    let is_only_path = is_listed && snapshot.paths.len() == 1;
    let skippable = if is_only_path {
        names.len()
    } else if is_listed {
        names.len().saturating_sub(1)
    } else {
        0
    };
    for skip in 0..=skippable {
        if let Some(node) = descend(session, snapshot, &names[skip..], is_only_path)? {
            return Ok((node.kind == NodeKind::Dir).then(|| (node, names[skip..].to_vec())));
        }
    }
    Ok(None)
}

/// Follows `names` from the snapshot's top. With `unbranched`, each folder on the way must hold
/// nothing else. That is so on the way to a snapshot's only path, so any other match is a
/// coincidence.
fn descend(
    session: &Session,
    snapshot: &Snapshot,
    names: &[&str],
    unbranched: bool,
) -> Result<Option<Node>> {
    let mut node = top_folder(snapshot);
    for name in names {
        let nodes = node
            .subtree
            .map(|id| session.read_tree(&id))
            .transpose()?
            .map(|tree| tree.nodes)
            .unwrap_or_default();
        let is_branched = nodes.len() > 1;
        match nodes.into_iter().find(|node| node.name == name.as_bytes()) {
            Some(next) if !(unbranched && is_branched) => node = next,
            _ => return Ok(None),
        }
    }
    Ok(Some(node))
}
