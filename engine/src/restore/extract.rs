//! `restore --to`: writes a point into empty folders, and touches no server.

use std::path::{Path, PathBuf};

use rustix::process::geteuid;
use savepoint_manifest::{Accept, Problem, printable};
use savepoint_repository::{Access, Session};

use super::build::Build;
use super::edits::{Edit, Edits, Summary, new_folders};
use super::goals;
use super::items::Items;
use super::swap::set_meta;
use crate::control::Control;
use crate::copies::borrow;
use crate::disk::{Dir, is_plain_name};
use crate::error::{Code, Context, Error, Result};
use crate::points::{self, Owner, Point, Selector};
use crate::tree::Entry;

/// What to extract, and where to.
pub struct Extraction {
    /// An altered point gives what it still holds.
    pub point: Selector,
    /// Each volume goes into a folder of its name in here.
    pub to: PathBuf,
    /// Only `owner` counts. With it, even root gets the files as its own.
    pub accept: Vec<Accept>,
    /// `FROM=VOLUME`, for a legacy snapshot.
    pub map: Vec<String>,
    /// `VOLUME` or `VOLUME/GLOB`. Without any, all is written.
    pub only: Vec<String>,
    /// Validate and count, but write nothing.
    pub dry_run: bool,
}

/// The report of an extraction.
pub struct Extracted {
    /// The point that the request named.
    pub point: Point,
    /// What is written of each volume.
    pub volumes: Vec<Summary>,
    /// Why the point is altered or suspect, and what a copy gave. They have been logged.
    pub warnings: Vec<Problem>,
}

/// Writes a point into empty folders. `owner` is whose newest point a keyword means.
pub fn extract(
    access: &Access,
    owner: Option<&Owner>,
    request: &Extraction,
    control: &Control,
) -> Result<Extracted> {
    borrow::with_session(access, control, |session| {
        let point = points::find(session, request.point.clone(), owner)?;
        let suspicion = points::warning(session, &point)?;
        let mut warnings = Vec::from_iter(point.problem.clone().into_iter().chain(suspicion));
        let log = |problem: &Problem| tracing::warn!("{}", printable(&problem.message));
        warnings.iter().for_each(log);
        // On remote storage both take several round trips, so they run at once. Nothing is written
        // before both are done.
        let (marked, volumes) = rayon::join(
            || session.mark_reading(&point.snapshot_id),
            || load_volumes(session, &point, request),
        );
        marked?;
        let volumes = write_loaded(session, volumes?, request, control)?;
        warnings.extend(borrow::warnings(session).into_iter().inspect(log));
        Ok(Extracted {
            point,
            volumes,
            warnings,
        })
    })
}

/// A volume's name, its folder, and what is to go there.
type Loaded = (String, PathBuf, Entry);

/// Writes a point that has been found already. Only root can give files their owners; anyone else
/// gets them as their own.
pub fn write_volumes(
    session: &Session,
    point: &Point,
    request: &Extraction,
    control: &Control,
) -> Result<Vec<Summary>> {
    write_loaded(
        session,
        load_volumes(session, point, request)?,
        request,
        control,
    )
}

/// Refuses whatever can be known to fail before anything is written.
fn load_volumes(session: &Session, point: &Point, request: &Extraction) -> Result<Vec<Loaded>> {
    if let Some(problem) = point.problem.as_ref().filter(|_| point.volumes.is_empty()) {
        return Err(Error::refused(vec![problem.clone()]));
    }
    let as_current_user = !geteuid().is_root() || request.accept.contains(&Accept::Owner);
    let (mut trees, mut problems) = (Vec::new(), Vec::new());
    for goal in goals::of_point(session, point, &request.map, &request.only, None)? {
        let folder = request.to.join(&goal.name);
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
    Ok(trees)
}

fn write_loaded(
    session: &Session,
    volumes: Vec<Loaded>,
    request: &Extraction,
    control: &Control,
) -> Result<Vec<Summary>> {
    let mut summaries = Vec::new();
    for (name, folder, tree) in volumes {
        let whole = Edits {
            list: vec![Edit::Put("".into())],
            blocked: Vec::new(),
        };
        summaries.push(whole.summary(&name, &tree, &tree));
        if !request.dry_run {
            let incomplete = |error: Error| {
                let cause = (error.problems.first()).map_or(error.to_string(), Problem::to_string);
                // Files were written, so it is no refusal.
                let code = match error.code {
                    Code::Interrupted => Code::Interrupted,
                    _ => Code::Failed,
                };
                Error::new(code, format!("{} is incomplete: {cause}", folder.display()))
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
    Build::new(session, &root, folder, control).run(&Items::new(tree, [top]))?;
    let mut edits = Vec::new();
    new_folders(top, tree, &mut edits);
    if tree.name.is_empty() {
        // The top of a legacy snapshot has no metadata.
        edits.pop();
    }
    for edit in &edits {
        if let Edit::SetMeta(path, meta) = edit {
            set_meta(&root, path, meta, control).context(|| unwritable(path))?;
        }
    }
    root.sync_file_system().context(|| unwritable(top))
}
