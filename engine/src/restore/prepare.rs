//! Everything that is decided while the server still runs and nothing has been changed.

use std::path::Path;

use jiff::Timestamp;
use savepoint_manifest::{Accept, Kind, Manifest, Problem, Role, ServerState, Volume};

use super::clones::{self, Cloned};
use super::goal::{self, Goal};
use super::new_roots::NewRoots;
use super::plan::{Plan, Step, Summary};
use super::stop::check_server;
use super::unfinished::refuse_if_closed;
use super::{Request, Wanted, excluded_today, legacy, probe, rights, room, writers};
use crate::capture::{Engine, Pass, Source, boundaries, links_on_the_way};
use crate::control::Control;
use crate::error::{Code, Error, Result};
use crate::job::Job;
use crate::points::{self, Point, State};
use crate::tree::{Body, Entry};

/// A validated restore or wipe.
pub struct Prepared {
    pub point: Option<Point>,
    pub warnings: Vec<Problem>,
    pub(super) request: Request,
    /// What was asked for at first, if this run finishes an earlier one.
    pub(super) first_request: Option<Request>,
    /// The volumes as they are, and beside each, in `sites`, what is to become of it.
    pub(super) sources: Vec<Source>,
    pub(super) sites: Vec<Site>,
    pub(super) scan_started_at: Timestamp,
    pub(super) new_roots: NewRoots,
}

pub(super) struct Site {
    pub wanted: Entry,
    /// Where its data is, if not in the repository.
    pub clone: Option<Cloned>,
    pub plan: Plan,
}

/// Reports all problems at once.
pub fn prepare(job: &Job, request: Request) -> Result<Prepared> {
    let mut problems = Vec::new();
    let (point, goals) = match &request.wanted {
        Wanted::Nothing(names) => (None, goal::of_wipe(job.target, names)?),
        Wanted::Clones { manifest, .. } => {
            problems.extend(check_manifest(job, manifest, &request));
            (None, goal::narrow(clones::goals(manifest), &request.only)?)
        }
        Wanted::Point(wanted) => {
            let point = points::resolve(job.session, wanted, Some(&job.owner))?;
            problems.extend(check_point(job, &point, &request));
            problems.extend(crate::verdict::warning(job.session, &point)?);
            let goals = if point.problem.is_none() {
                goal::of_point(job.session, &point, &request, Some(job.target))?
            } else {
                Vec::new()
            };
            (Some(point), goals)
        }
    };
    let state = job.server.observe();
    problems.extend(check_server(job.server, state, request.assume_stopped));
    if request.safety_point && !job.session.is_writable() {
        let message =
            "the safety point cannot be written, because the repository is read-only or full";
        problems.push(Problem::error(
            "no-safety-point",
            message,
            "make it writable, or pass --no-safety-point",
        ));
    }
    let mut prepared = Prepared {
        point,
        warnings: Vec::new(),
        request,
        first_request: None,
        sources: Vec::new(),
        sites: Vec::new(),
        scan_started_at: Timestamp::now(),
        new_roots: NewRoots::default(),
    };
    for goal in goals {
        match prepared.add(job, goal) {
            Ok(found) => problems.extend(found),
            Err(error) => problems.extend(as_problems(error)?),
        }
    }
    match prepared.compare(job) {
        Ok(()) => problems.extend(prepared.check_plans(job, state == ServerState::Running)?),
        Err(error) => problems.extend(as_problems(error)?),
    }
    // The server is not started again while a required volume is closed, even one that stays as it is.
    if !problems.iter().any(Problem::is_error)
        && let Err(error) = refuse_if_closed(job.target)
    {
        problems.extend(as_problems(error)?);
    }
    if prepared.sites.is_empty() && !problems.iter().any(Problem::is_error) {
        problems.push(Problem::error(
            "no-match",
            "no volume would be changed",
            "check the target's volumes",
        ));
    }
    if problems.iter().any(Problem::is_error) {
        return Err(Error::refused(problems));
    }
    prepared.warnings = problems;
    Ok(prepared)
}

impl Prepared {
    pub fn summaries(&self) -> Vec<Summary> {
        let pairs = self.sites.iter().zip(&self.sources);
        pairs
            .map(|(site, source)| {
                site.plan
                    .summary(&source.volume.name, &source.tree, &site.wanted)
            })
            .collect()
    }

    /// Each step, with its volume's name.
    pub fn steps(&self) -> impl Iterator<Item = (&str, &Step)> {
        let pairs = self.sites.iter().zip(&self.sources);
        pairs.flat_map(|(site, source)| {
            site.plan
                .steps
                .iter()
                .map(|step| (source.volume.name.as_str(), step))
        })
    }

    /// The request as a journal keeps it. By the time that it is run again, `latest` may be another
    /// point, and the target may have volumes that no safety point holds.
    pub(super) fn pinned_request(&self) -> Request {
        let mut request = self.first_request.as_ref().unwrap_or(&self.request).clone();
        let names = self.sources.iter().map(|source| source.volume.name.clone());
        match &self.point {
            None if matches!(request.wanted, Wanted::Clones { .. }) => {}
            None => request.wanted = Wanted::Nothing(names.collect()),
            Some(point) => {
                request.wanted = Wanted::Point(point.id().unwrap_or(point.snapshot_id).to_string());
                if request.only.is_empty() {
                    request.only = names.collect();
                }
            }
        }
        request
    }

    fn add(&mut self, job: &Job, goal: Goal) -> Result<Vec<Problem>> {
        // The manifest's check has already reported a volume that the target lacks.
        let Some(volume) = job.target.volume(&goal.name) else {
            return Ok(Vec::new());
        };
        let Some(root) = self.new_roots.find_or_create(job.target, volume)? else {
            return Ok(vec![missing_root(volume, goal.is_required)]);
        };
        let as_current_user = self.request.accept.contains(&Accept::Owner);
        let mut problems = Vec::new();
        let (mut wanted, clone) = if let Wanted::Clones { folder, .. } = &self.request.wanted {
            let (clone, tree) = Cloned::scan(
                job.session,
                volume,
                &goal,
                folder.join(&goal.name),
                job.control,
            )?;
            (Some(goal.adapt(tree, as_current_user)?), Some(clone))
        } else {
            let tree = goal.load(job.session, as_current_user)?;
            problems.extend(
                tree.as_ref()
                    .and_then(|tree| goal.check_indexed(job.session, tree)),
            );
            (tree, None)
        };
        let mut todays = boundaries(job.target, &volume.name, &root, job.protected)?;
        todays.extend(volume.coverage.boundaries.iter().cloned());
        let links = links_on_the_way(job.target, &volume.name, &root, job.protected);
        todays.extend(links.iter().cloned());
        for boundary in &todays {
            let path = Path::new(boundary.trim_start_matches('/'));
            // A link on the way there would send the other volume's next restore elsewhere.
            let is_link = |above: &&Path| {
                let entry = wanted.as_ref().and_then(|tree| tree.find(above));
                entry.is_some_and(|entry| matches!(entry.body, Body::Symlink(_)))
            };
            let path = path.ancestors().find(is_link).unwrap_or(path);
            let Some(left_out) = wanted.as_mut().and_then(|tree| detach(tree, path)) else {
                continue;
            };
            let is_link = matches!(left_out.body, Body::Symlink(_));
            let boundary = format!("/{}", path.display());
            if is_link && links.contains(&boundary) {
                continue;
            }
            let is_legacy = self
                .point
                .as_ref()
                .is_some_and(|point| point.state == State::Legacy);
            let message = format!(
                "the point holds {}{boundary}, which today is another volume or Savepoint's own",
                volume.name
            );
            let remedy = "get that part with --to, and the rest with --only or the old target file";
            problems.push(match (is_link, is_legacy) {
                (true, _) => Problem::warning(
                    "new-boundary",
                    message,
                    "it was only a symlink, and is left out",
                ),
                (_, true) => Problem::warning("new-boundary", message, remedy),
                _ => Problem::error("new-boundary", message, remedy),
            });
        }
        // The safety point is taken of this volume: all that the plan may touch, whatever today's globs say.
        let mut covered = Volume {
            role: Role::Required,
            reason: None,
            coverage: goal.coverage,
            volatile: Vec::new(),
            ..volume.clone()
        };
        covered.coverage.boundaries.extend(todays);
        let mut source = Source::open(covered, root)?;
        source.refresh(false, job.control)?;
        let mut wanted = wanted.unwrap_or_else(|| Entry::empty_root(source.tree.stat));
        problems.extend(super::mounted_files::leave_alone(&source, &mut wanted));
        // A wipe, the top of a legacy snapshot and a root that was missing at the backup have no
        // metadata. The root keeps its own.
        let is_made_up = wanted.name.is_empty() || wanted.stat.mtime.secs == 0;
        if let (true, Body::Folder(folder)) = (is_made_up, &mut wanted.body) {
            folder.passed_through = true;
        }
        if as_current_user {
            if let Some(owner) = probe::squashed_owner(&source.dir) {
                wanted.walk_mut(&mut |entry| (entry.stat.uid, entry.stat.gid) = owner);
            }
            (wanted.stat.uid, wanted.stat.gid) = (source.tree.stat.uid, source.tree.stat.gid);
        } else {
            crate::archive::fill_in_owners(self.point.as_ref(), &mut wanted, &source.tree.stat);
        }
        self.sources.push(source);
        self.sites.push(Site {
            wanted,
            clone,
            plan: Plan::default(),
        });
        Ok(problems)
    }

    /// Reads every live file: a stat cannot show that the disk has damaged one.
    fn compare(&mut self, job: &Job) -> Result<()> {
        let pass = self.pass(job.control);
        Engine::HashOnly(job.session)
            .store_all("comparing", &mut self.sources, pass)
            .map_err(|error| match error.code {
                Code::Failed => Error::refused(vec![Problem::error(
                    "unreadable-file",
                    error.to_string(),
                    "make it readable, or pass --no-safety-point",
                )]),
                _ => error,
            })?;
        self.replan();
        Ok(())
    }

    pub(super) fn pass<'a>(&self, control: &'a Control) -> Pass<'a> {
        Pass {
            skip_unreadable: !self.request.safety_point,
            ..Pass::under(control)
        }
    }

    pub(super) fn replan(&mut self) {
        for (site, source) in self.sites.iter_mut().zip(&self.sources) {
            site.plan = Plan::new(&source.tree, &site.wanted);
        }
    }

    fn check_plans(&self, job: &Job, is_running: bool) -> Result<Vec<Problem>> {
        let (sites, sources) = (&self.sites, &self.sources);
        let mut problems = room::check(sites, sources, self.request.low_space, is_running)?;
        problems.extend(rights::check(sites, sources));
        if !is_running {
            problems.extend(writers::await_none(job.target, sources, job.control));
        }
        if !matches!(self.request.wanted, Wanted::Nothing(_)) {
            problems.extend(sites.iter().zip(sources).filter_map(|(site, source)| {
                excluded_today::warning(job.target.volume(&source.volume.name)?, site, source)
            }));
        }
        Ok(problems)
    }
}

fn missing_root(volume: &Volume, is_required: bool) -> Problem {
    let name = &volume.name;
    let (message, remedy) = match &volume.path {
        Some(path) => (
            format!("volume {name} has no folder at {}", path.display()),
            "mount it, or create it empty",
        ),
        None => (
            format!("volume {name} is not captured, so it has no folder here"),
            "on a host, give it a path; in a cluster, name it in `only`",
        ),
    };
    match is_required {
        true => Problem::error("missing-root", message, remedy),
        false => Problem::warning("missing-root", message, remedy),
    }
}

fn check_point(job: &Job, point: &Point, request: &Request) -> Vec<Problem> {
    match point.pinned() {
        Some(manifest) => check_manifest(job, manifest, request),
        None => vec![
            point
                .problem
                .clone()
                .unwrap_or_else(|| legacy::warning(&point.snapshot)),
        ],
    }
}

fn check_manifest(job: &Job, manifest: &Manifest, request: &Request) -> Vec<Problem> {
    let mut problems = manifest.check_against(job.target, &request.accept);
    // With --only, a volume that is not named needs no destination.
    let is_named = |name: &str| {
        request
            .only
            .iter()
            .any(|item| item.split('/').next() == Some(name))
    };
    let all_named_exist = manifest
        .volumes
        .iter()
        .all(|record| !is_named(&record.name) || job.target.volume(&record.name).is_some());
    problems.retain(|problem| {
        problem.code != "missing-volume" || request.only.is_empty() || !all_named_exist
    });
    // A safety point holds only the volumes that were changed.
    problems
        .retain(|problem| problem.code != "volume-not-in-point" || manifest.kind != Kind::Safety);
    [manifest.check(), problems].concat()
}

fn as_problems(error: Error) -> Result<Vec<Problem>> {
    match error.code {
        Code::Refused => Ok(error.problems),
        Code::Failed => Ok(vec![Problem::error(
            "unreadable-volume",
            error.to_string(),
            "run as the volume's owner",
        )]),
        _ => Err(error),
    }
}

/// Takes `path` out of a tree.
pub(super) fn detach(tree: &mut Entry, path: &Path) -> Option<Entry> {
    let mut names = path.iter();
    let (name, Body::Folder(folder)) = (names.next()?, &mut tree.body) else {
        return None;
    };
    let index = folder
        .entries
        .iter()
        .position(|child| *child.name == *name)?;
    if names.as_path().as_os_str().is_empty() {
        return Some(folder.entries.remove(index));
    }
    detach(&mut folder.entries[index], names.as_path())
}
