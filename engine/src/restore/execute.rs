//! Runs a prepared restore or wipe: stage, stop, safety point, swap, start.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use savepoint_manifest::{Level, Preparation, Problem, Volume};
use savepoint_repository::Id;

use super::build::{Build, items};
use super::journal::{self, Journal};
use super::late_writes::Expected;
use super::plan::{Step, Summary};
use super::prepare::Prepared;
use super::safety::Safety;
use super::stop::{is_stopped, stop};
use super::unfinished::{refuse_unless_finished, unfinished};
use super::workspace::{self, IN_PLACE, NAME, STAGE, Workspace};
use super::{deadline, low_space, probe, rights, room, swap, writers};
use crate::capture::{Cut, Engine, PATIENT, Pass, worse};
use crate::error::{Code, Context, Error, Result};
use crate::job::Job;
use crate::points::{Point, hold};

pub struct Report {
    pub safety_point: Option<Point>,
    pub volumes: Vec<Summary>,
    /// From the stop to the end of the start.
    pub downtime: Duration,
}

/// Takes a safety point outside the repository. It is called once the server has stopped, with the
/// volumes as far as they may change, and with what that stop earns.
type BeforeSwap<'a> = &'a dyn Fn(&[&Volume], Level, Preparation) -> Result<()>;

/// The staged copies of one run.
#[derive(Default)]
struct Staging {
    workspaces: Vec<Workspace>,
    done: HashSet<(usize, PathBuf)>,
}

impl Prepared {
    pub fn execute(&mut self, job: &Job) -> Result<Report> {
        let hold = self.hold_points(job);
        let outcome = self.run(job, None);
        if refuse_unless_finished(job.target).is_ok() {
            hold::release_all(job.session, &job.owner, hold);
        }
        outcome
    }

    /// For a restore whose point and safety point are not in a repository.
    pub fn execute_with(&mut self, job: &Job, before_swap: BeforeSwap) -> Result<Report> {
        self.run(job, Some(before_swap))
    }

    /// A repository that is full must not stop a restore that needs no safety point.
    fn hold_points(&self, job: &Job) -> Option<Id> {
        if !job.session.is_writable() || (self.point.is_none() && !self.request.safety_point) {
            return None;
        }
        let (owner, operation) = (&job.owner, &job.operation.uid);
        hold::place(job.session, owner, operation, self.point.as_ref())
            .inspect_err(|error| {
                tracing::warn!("if this restore is cut short, run `savepoint recover` before any `forget`, because its points could not be held: {error}");
            })
            .ok()
    }

    fn run(&mut self, job: &Job, before_swap: Option<BeforeSwap>) -> Result<Report> {
        let mut staging = Staging::default();
        let mut stopped_at = Instant::now();
        let safety_point = match self.get_ready(job, &mut staging, &mut stopped_at, before_swap) {
            Ok(point) => point,
            // When `recover` runs a request again, the volumes are a mixture from the start.
            Err(error) if self.first_request.is_some() => return Err(unfinished(error)),
            Err(error) => {
                // A journal that was only prepared would keep the server down.
                let dropped =
                    journal::advance(&staging.workspaces, None, job.control).map_err(unfinished);
                let resume_failure = dropped.and_then(|()| job.server.pay_debt()).err();
                staging.workspaces.into_iter().for_each(Workspace::discard);
                return Err(worse(unchanged(error), resume_failure));
            }
        };
        self.new_roots.keep();
        // From here on, a failure keeps the debt: the server must not start on a mixture.
        self.replace(job, &staging.workspaces, safety_point.as_ref())
            .map_err(unfinished)?;
        let stayed_down = is_stopped(job.server, self.request.assume_stopped);
        let resumed = job.server.pay_debt();
        let downtime = stopped_at.elapsed();
        staging.workspaces.into_iter().for_each(Workspace::discard);
        resumed.map_err(|error| {
            error.context("the volumes are as you asked, but the server is still down")
        })?;
        if !stayed_down {
            return Err(Error::failed(
                "something started the server while its files were being replaced, so it may have read a mixture; keep it stopped and run this again",
            ));
        }
        Ok(Report {
            safety_point,
            volumes: self.summaries(),
            downtime,
        })
    }

    /// All that comes before the first live file is touched. Returns the safety point.
    fn get_ready(
        &mut self,
        job: &Job,
        staging: &mut Staging,
        stopped_at: &mut Instant,
        before_swap: Option<BeforeSwap>,
    ) -> Result<Option<Point>> {
        if self.first_request.is_none() {
            self.remove_leftovers()?;
        }
        self.stage(job, staging)?;
        let safety = self
            .request
            .safety_point
            .then(|| Safety::begin(job, self))
            .transpose()?;
        job.control.step("restore.staged")?;
        job.control.check()?;

        *stopped_at = Instant::now();
        let (level, preparation) = stop(
            job.server,
            self.request.assume_stopped,
            job.target.max_pause,
        )?;
        // A server that was down before, or that waits on a mixture, is not kept down by us.
        let keeps_it_down = preparation == Preparation::Stopped && self.first_request.is_none();
        let save = || self.save_stopped(job, staging, safety, level, preparation);
        let safety_point = match stopped_at.checked_add(job.target.max_pause) {
            Some(end) if keeps_it_down => deadline::within(job, end, save)?,
            _ => save()?,
        };
        if let Some(before_swap) = before_swap {
            let changed: Vec<_> = self.sources.iter().map(|source| &source.volume).collect();
            before_swap(&changed, level, preparation)?;
        }

        job.control.step("restore.ready")?;
        job.control.check()?;
        job.server.keep_down()?;
        if !is_stopped(job.server, self.request.assume_stopped) {
            return Err(Error::refused(vec![Problem::error(
                "server-running",
                "something started the server again",
                "keep it stopped during a restore",
            )]));
        }
        refuse_any(writers::find(job.target, &self.sources))?;
        let can_run_again = before_swap.is_none();
        self.write_journals(
            job,
            &staging.workspaces,
            safety_point.as_ref(),
            can_run_again,
        )?;
        Ok(safety_point)
    }

    /// Catches up with what the server wrote until it stopped, and commits the safety point.
    fn save_stopped(
        &mut self,
        job: &Job,
        staging: &mut Staging,
        safety: Option<Safety>,
        level: Level,
        preparation: Preparation,
    ) -> Result<Option<Point>> {
        refuse_any(writers::await_none(job.target, &self.sources, job.control))?;
        let hash_only = Engine::HashOnly(job.session);
        let engine = safety.as_ref().map_or(&hash_only, |safety| &safety.engine);
        let pass = Pass {
            sync_only_before: Some(self.scan_started_at),
            ..self.pass(job.control)
        };
        let changing = Cut {
            session: job.session,
            engine,
            spool: None,
            pass,
            waits: PATIENT,
        }
        .take(&mut self.sources)?;
        refuse_any(changing.first().map(|path| {
            let message =
                format!("something keeps writing to {path}, although the server should be stopped");
            Problem::error("server-running", message, "stop all that uses the volumes")
        }))?;
        self.replan();
        refuse_any(rights::check(&self.sites, &self.sources))?;
        self.stage(job, staging)?;
        let safety_point = safety
            .map(|safety| safety.commit(self, level, preparation))
            .transpose()?;
        if self.request.low_space {
            // The safety point may have gone to the same disk, and the server may have written more.
            refuse_any(room::check(&self.sites, &self.sources, true, false)?)?;
        }
        Ok(safety_point)
    }

    /// An earlier run may have been killed, or unable to delete what it had moved away.
    fn remove_leftovers(&self) -> Result<()> {
        refuse_any(self.sources.iter().filter_map(|source| {
            let error = workspace::remove(&source.dir).err()?;
            let message = format!(
                "cannot remove {}, which an earlier restore left: {error}",
                source.path.join(NAME).display()
            );
            let remedy = "delete it as root; nothing in it is needed";
            Some(Problem::error("not-writable", message, remedy))
        }))
    }

    /// Stages what the plan needs and is not staged yet. Without room, it only verifies that data.
    fn stage(&self, job: &Job, staging: &mut Staging) -> Result<()> {
        for (index, (site, source)) in self.sites.iter().zip(&self.sources).enumerate() {
            let mut items = items(&site.wanted, site.plan.puts());
            items.retain(|item| {
                !item
                    .path
                    .ancestors()
                    .any(|top| staging.done.contains(&(index, top.to_owned())))
            });
            staging
                .done
                .extend(site.plan.puts().map(|top| (index, top.to_owned())));
            let mut owners: BTreeSet<_> = items
                .iter()
                .map(|item| (item.entry.stat.uid, item.entry.stat.gid))
                .collect();
            owners.extend(site.plan.steps.iter().filter_map(|step| match step {
                Step::SetMeta(path, meta) => Some((meta.uid, meta.gid)).filter(|owner| {
                    source
                        .tree
                        .find(path)
                        .is_none_or(|now| (now.stat.uid, now.stat.gid) != *owner)
                }),
                _ => None,
            }));
            // When a request is run again, its first run has tried the owners.
            if self.first_request.is_none()
                && !probe::can_give(&source.dir, &owners)
                    .context(|| format!("cannot write in {}", source.path.display()))?
            {
                return Err(Error::refused(vec![rights::owner_problem(&source.path)]));
            }
            if self.request.low_space {
                low_space::verify(job.session, &items, job.control)?;
                continue;
            }
            if staging.workspaces.len() == index {
                staging
                    .workspaces
                    .push(Workspace::create(&source.volume.name, &source.path)?);
            }
            let workspace = &staging.workspaces[index];
            workspace.trash()?;
            Build::new(
                job.session,
                &workspace.stage()?,
                &source.path,
                Some(source),
                job.control,
            )
            .reading(site.clone.as_ref())
            .run(&items)?;
        }
        Ok(())
    }

    fn write_journals(
        &self,
        job: &Job,
        workspaces: &[Workspace],
        safety_point: Option<&Point>,
        can_run_again: bool,
    ) -> Result<()> {
        workspaces
            .iter()
            .zip(self.sites.iter().zip(&self.sources))
            .try_for_each(|(workspace, (site, source))| {
                let journal = Journal {
                    version: journal::VERSION,
                    operation: job.operation.uid.clone(),
                    volumes: workspaces
                        .iter()
                        .map(|workspace| workspace.volume.clone())
                        .collect(),
                    volume: workspace.volume.clone(),
                    request: self.pinned_request(),
                    safety_point: safety_point.map(Point::label),
                    steps: site.plan.steps.clone(),
                    expected: can_run_again.then(|| Expected::new(site, source)),
                };
                journal.prepare(workspace, job.control)
            })
    }

    fn replace(
        &self,
        job: &Job,
        workspaces: &[Workspace],
        safety_point: Option<&Point>,
    ) -> Result<()> {
        if let Some(point) = safety_point {
            tracing::info!(
                "the present state is saved as safety point {}",
                point.label()
            );
        }
        if self.request.low_space {
            return low_space::replace(job, self);
        }
        swap::commit(workspaces, &job.scratch, job.control)?;
        for (workspace, site) in workspaces.iter().zip(&self.sites) {
            let stranded = swap::rename_all(workspace, &site.plan.steps, job.control)?;
            if !stranded.is_empty() {
                workspace.note(IN_PLACE)?;
                job.control.step("restore.copy")?;
                Build::new(
                    job.session,
                    &workspace.root,
                    &workspace.root_path,
                    None,
                    job.control,
                )
                .reading(site.clone.as_ref())
                .copy(
                    workspace.stage()?,
                    workspace.path().join(STAGE),
                    &items(&site.wanted, stranded.into_iter()),
                )?;
            }
            swap::settle(workspace, &site.plan.steps, job.control)?;
        }
        swap::finish(workspaces, &job.scratch, job.control)
    }
}

fn refuse_any(problems: impl IntoIterator<Item = Problem>) -> Result<()> {
    let problems = Vec::from_iter(problems);
    match problems.is_empty() {
        true => Ok(()),
        false => Err(Error::refused(problems)),
    }
}

fn unchanged(error: Error) -> Error {
    if error.code == Code::Refused {
        error
    } else {
        error.context("nothing was changed")
    }
}
