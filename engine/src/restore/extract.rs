//! `restore --to`: writes a point into empty folders, and touches no server.

use std::path::Path;

use crate::control::Control;
use rustix::process::geteuid;
use savepoint_manifest::{Accept, Problem};
use savepoint_repository::Session;

use super::build::{Build, items};
use super::plan::{Plan, Step, Summary, new_folders};
use super::swap::set_meta;
use super::{Request, goal};
use crate::disk::{Dir, is_plain_name};
use crate::error::{Context, Error, Result};
use crate::points::Point;
use crate::tree::Entry;

/// Only root can give files their owners; anyone else gets them as their own.
pub fn extract(
    session: &Session,
    point: &Point,
    request: &Request,
    to: &Path,
    dry_run: bool,
    control: &Control,
) -> Result<Vec<Summary>> {
    if let Some(problem) = point.problem.as_ref().filter(|_| point.volumes.is_empty()) {
        return Err(Error::refused(vec![problem.clone()]));
    }
    let as_current_user = !geteuid().is_root() || request.accept.contains(&Accept::Owner);
    let (mut trees, mut problems) = (Vec::new(), Vec::new());
    for goal in goal::of_point(session, point, request, None)? {
        let folder = to.join(&goal.name);
        if !is_plain_name(goal.name.as_bytes()) {
            problems.push(Problem::error(
                "bad-name",
                format!("{:?} cannot be a folder's name", goal.name),
                "use another name or point",
            ));
        } else if folder
            .read_dir()
            .map_or(folder.symlink_metadata().is_ok(), |mut entries| {
                entries.next().is_some()
            })
        {
            problems.push(Problem::error(
                "not-empty",
                format!("{} exists and is not an empty folder", folder.display()),
                "choose another --to",
            ));
        }
        if let Some(tree) = goal.load(session, as_current_user)? {
            problems.extend(goal.check_indexed(session, &tree));
            trees.push((goal.name, folder, tree));
        }
    }
    if !problems.is_empty() {
        return Err(Error::refused(problems));
    }
    let mut summaries = Vec::new();
    for (name, folder, tree) in trees {
        let whole = Plan {
            steps: vec![Step::Put("".into())],
            blocked: Vec::new(),
        };
        summaries.push(whole.summary(&name, &tree, &tree));
        if !dry_run {
            let incomplete = |error: Error| {
                Error::failed(format!(
                    "{} is incomplete: {}",
                    folder.display(),
                    error
                        .problems
                        .first()
                        .map_or(error.to_string(), Problem::to_string)
                ))
            };
            write(session, &tree, &folder, control).map_err(incomplete)?;
        }
    }
    Ok(summaries)
}

fn write(session: &Session, tree: &Entry, folder: &Path, control: &Control) -> Result<()> {
    let unwritable = |path: &Path| format!("cannot write {}", folder.join(path).display());
    let top = Path::new("");
    let root = std::fs::create_dir_all(folder)
        .and_then(|()| Dir::open(folder))
        .context(|| unwritable(top))?;
    Build::new(session, &root, folder, None, control).run(&items(tree, [top].into_iter()))?;
    let mut steps = Vec::new();
    new_folders(top, tree, &mut steps);
    if tree.name.is_empty() {
        // The top of a legacy snapshot has no metadata.
        steps.pop();
    }
    for step in &steps {
        if let Step::SetMeta(path, meta) = step {
            set_meta(&root, path, meta).context(|| unwritable(path))?;
        }
    }
    root.sync_file_system().context(|| unwritable(top))
}
