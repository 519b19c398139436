//! Opens the live volume that a goal is for, and loads the tree that it is to become.

use std::path::Path;

use savepoint_manifest::{Accept, Problem, Role, Volume};

use super::clones::Cloned;
use super::edits::Edits;
use super::goal::Goal;
use super::new_roots::NewRoots;
use super::request::{Request, Wanted};
use super::rewrite::Rewrite;
use super::run::Run;
use super::unfinished::is_unfinished;
use super::{import_owners, mounted_files, probe};
use crate::capture::{Source, boundaries, links_on_the_way};
use crate::error::{Error, Result};
use crate::points::{Point, State};
use crate::tree::{Body, Entry};

pub struct Pairing<'a> {
    pub run: Run<'a>,
    pub request: &'a Request,
    pub point: Option<&'a Point>,
    pub new_roots: &'a mut NewRoots,
    pub problems: &'a mut Vec<Problem>,
}

impl Pairing<'_> {
    /// `None` if the volume is not there. The edits are not worked out yet.
    pub fn of(&mut self, goal: Goal) -> Result<Option<(Rewrite, Source)>> {
        let (target, protected) = (self.run.subject.target, &self.run.subject.protected);
        // The manifest's check has already reported a volume that the target lacks.
        let Some(volume) = target.volume(&goal.name) else {
            return Ok(None);
        };
        let Some(root) = self.new_roots.find_or_create(target, volume)? else {
            self.problems.push(missing_root(volume, goal.is_required));
            return Ok(None);
        };
        let (mut wanted, clone) = self.load(volume, &goal)?;
        let mut todays = boundaries(target, &volume.name, &root, protected)?;
        todays.extend(volume.coverage.boundaries.iter().cloned());
        let links = links_on_the_way(target, &volume.name, &root, protected);
        todays.extend(links.iter().cloned());
        if let Some(wanted) = &mut wanted {
            self.leave_out(volume, wanted, &todays, &links);
        }
        // The safety point is taken of this volume. It must hold all that the edits may touch, so it
        // goes by the point's globs and not by today's.
        let mut covered = Volume {
            role: Role::Required,
            reason: None,
            coverage: goal.coverage,
            volatile: Vec::new(),
            ..volume.clone()
        };
        covered.coverage.boundaries.extend(todays);
        let mut source = Source::open(covered, root)?;
        source.refresh(false, self.run.control)?;
        let mut wanted = wanted.unwrap_or_else(|| Entry::empty_root(source.tree.stat));
        (self.problems).extend(mounted_files::leave_alone(&source, &mut wanted));
        // There is no metadata for the root after a wipe, at the top of a legacy snapshot, or if
        // the root was missing at the backup. The live root then keeps its own.
        let is_made_up = wanted.name.is_empty() || wanted.stat.mtime.secs == 0;
        if let (true, Body::Folder(folder)) = (is_made_up, &mut wanted.body) {
            folder.passed_through = true;
        }
        self.choose_owners(&source, &mut wanted);
        let rewrite = Rewrite {
            wanted,
            clone,
            splice: None,
            edits: Edits::default(),
        };
        Ok(Some((rewrite, source)))
    }

    fn as_current_user(&self) -> bool {
        self.request.accept.contains(&Accept::Owner)
    }

    /// The wanted tree, unless this is a wipe, and the clone that has its data, if one does.
    fn load(&mut self, volume: &Volume, goal: &Goal) -> Result<(Option<Entry>, Option<Cloned>)> {
        let (run, as_current_user) = (self.run, self.as_current_user());
        match &self.request.wanted {
            Wanted::Nothing(_) => Ok((None, None)),
            Wanted::Clones { folder, .. } => {
                let path = folder.join(&goal.name);
                if is_unfinished(std::slice::from_ref(&path))? {
                    let message = format!("volume {} was snapshotted in mid-restore", volume.name);
                    return Err(Error::refusal(
                        "unfinished-restore",
                        message,
                        "use another point",
                    ));
                }
                let (clone, tree) = Cloned::scan(run.splitter, volume, goal, path, run.control)?;
                Ok((Some(goal.adapt(tree, as_current_user)?), Some(clone)))
            }
            Wanted::Point(_) => {
                let session = run.session()?;
                let tree = goal.load(session, as_current_user)?;
                let lacking = (tree.as_ref()).and_then(|tree| goal.check_indexed(session, tree));
                self.problems.extend(lacking);
                Ok((tree, None))
            }
        }
    }

    /// Takes out of `wanted` what lies at today's boundaries. `links` are those among them that are
    /// symlinks.
    fn leave_out(
        &mut self,
        volume: &Volume,
        wanted: &mut Entry,
        todays: &[String],
        links: &[String],
    ) {
        for boundary in todays {
            let path = Path::new(boundary.trim_start_matches('/'));
            // A symlink above the boundary is left out too. Restoring it would make the other
            // volume's path lead to another folder.
            let is_link = |above: &&Path| {
                let entry = wanted.find(above);
                entry.is_some_and(|entry| matches!(entry.body, Body::Symlink(_)))
            };
            let path = path.ancestors().find(is_link).unwrap_or(path);
            let Some(left_out) = wanted.detach(path) else {
                continue;
            };
            let is_link = matches!(left_out.body, Body::Symlink(_));
            let boundary = format!("/{}", path.display());
            if is_link && links.contains(&boundary) {
                continue;
            }
            let is_legacy = self.point.is_some_and(|point| point.state == State::Legacy);
            let message = format!(
                "the point holds {}{boundary}, which today is another volume or Savepoint's own",
                volume.name
            );
            let remedy = "get that part with --to, and the rest with --only or the old target file";
            self.problems.push(match (is_link, is_legacy) {
                (true, _) => Problem::warning(
                    "new-boundary",
                    message,
                    "it was only a symlink, and is left out",
                ),
                (_, true) => Problem::warning("new-boundary", message, remedy),
                _ => Problem::error("new-boundary", message, remedy),
            });
        }
    }

    fn choose_owners(&self, live: &Source, wanted: &mut Entry) {
        if !self.as_current_user() {
            return import_owners::fill_in(self.point, wanted, &live.tree.stat);
        }
        if let Some(owner) = probe::squashed_owner(&live.dir) {
            wanted.walk_mut(&mut |entry| (entry.stat.uid, entry.stat.gid) = owner);
        }
        (wanted.stat.uid, wanted.stat.gid) = (live.tree.stat.uid, live.tree.stat.gid);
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
