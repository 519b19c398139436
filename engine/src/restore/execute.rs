//! Runs a prepared restore or wipe: stage, stop, safety point, swap, start.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use savepoint_manifest::{Preparation, Problem};
use savepoint_repository::{Id, Session};

use super::build::Build;
use super::items::Items;
use super::journal::{self, Journal};
use super::keeper::{Keeper, SafetyPoint};
use super::late_writes::Expected;
use super::prepare::Prepared;
use super::request::{Method, Request, Safety};
use super::run::Run;
use super::splice::When;
use super::staging::{Staging, remove_leftovers};
use super::stop::{is_stopped, stop, warn_players};
use super::unfinished::{refuse_unless_finished, unfinished};
use super::workspace::{IN_PLACE, STAGE};
use super::{deadline, low_space, rights, room, swap, writers};
use crate::capture::{Cut, HashOnly, PATIENT, Pass, Stopped, worse};
use crate::error::{Code, Error, Result};
use crate::points::{Point, hold};
use crate::verdict::Replacement;

#[derive(Default)]
pub struct Executed {
    pub safety_point: Option<SafetyPoint>,
    /// From the stop to the end of the start.
    pub downtime: Duration,
}

/// `keeper` takes the safety point, if the request wants one.
pub fn execute<'a>(
    prepared: &mut Prepared<'a>,
    keeper: Option<Box<dyn Keeper + 'a>>,
) -> Result<Executed> {
    let run = prepared.run;
    let session = run.repository.map(|(session, _)| session);
    let hold = session.and_then(|session| hold_points(session, prepared));
    let execution = Execution {
        keeper: keeper.filter(|_| prepared.request.safety == Safety::Take),
        prepared,
        staging: Staging::default(),
        stopped_at: Instant::now(),
        safety_point: None,
    };
    let outcome = execution.run();
    if let Some(session) = session
        && refuse_unless_finished(run.subject.target).is_ok()
    {
        hold::release_all(session, &run.subject.owner, hold);
    }
    outcome
}

/// Ends a restore that has nothing to change. It still clears up after earlier ones, and starts a
/// server whose start had failed and was left to this restore.
pub fn skip(prepared: &mut Prepared) -> Result<()> {
    let subject = prepared.run.subject;
    refuse_any(remove_leftovers(&prepared.volumes))?;
    prepared.new_roots.keep();
    if let Some((session, _)) = prepared.run.repository {
        hold::release_all(session, &subject.owner, None);
    }
    note_replacement(prepared);
    subject.server.pay_debt()
}

/// Records in the state folder what the volumes now hold. Without a safety point, only this tells
/// the next backup and `restore --if-empty` that there was a restore or wipe.
fn note_replacement(prepared: &Prepared) {
    if prepared.run.repository.is_some() {
        let names = prepared.volumes.covered().map(|volume| volume.name.clone());
        let replacement = Replacement {
            time: Timestamp::now(),
            point: prepared.point.as_ref().map(Point::label),
            volumes: names.collect(),
            is_partial: prepared.part.is_some()
                || prepared.request.only.iter().any(|item| item.contains('/')),
        };
        replacement.save(&prepared.run.subject.scratch);
    }
}

/// A failure is only logged: a repository that is full must not stop a restore that needs no
/// safety point.
fn hold_points(session: &Session, prepared: &Prepared) -> Option<Id> {
    let (point, subject) = (prepared.point.as_ref(), prepared.run.subject);
    if !session.is_writable() || (point.is_none() && prepared.request.safety == Safety::Skip) {
        return None;
    }
    hold::place(session, &subject.owner, &subject.operation.uid, point)
        .inspect_err(|error| {
            tracing::warn!("if this restore is interrupted, run `savepoint recover` before any `forget`, because its points could not be held: {error}");
        })
        .ok()
}

struct Execution<'p, 'a> {
    prepared: &'p mut Prepared<'a>,
    keeper: Option<Box<dyn Keeper + 'a>>,
    staging: Staging,
    stopped_at: Instant,
    safety_point: Option<SafetyPoint>,
}

impl Execution<'_, '_> {
    fn run(mut self) -> Result<Executed> {
        let (server, control) = (self.prepared.run.subject.server, self.prepared.run.control);
        let launch = match self.get_ready() {
            Ok(launch) => launch,
            // When `recover` runs a request again, the volumes are a mixture from the start.
            Err(error) if self.prepared.first_request.is_some() => return Err(unfinished(error)),
            Err(error) => {
                // A journal that was only prepared would keep the server down.
                let dropped =
                    journal::advance(&self.staging.workspaces, None, control).map_err(unfinished);
                let resume_failure = dropped.and_then(|()| server.pay_debt()).err();
                self.staging.discard();
                return Err(worse(unchanged(error), resume_failure));
            }
        };
        self.prepared.new_roots.keep();
        // From here on, a failure keeps the debt: the server must not start on a mixture.
        self.replace().map_err(unfinished)?;
        note_replacement(self.prepared);
        let stayed_down =
            is_stopped(server, self.prepared.request.if_unknown) && !server.has_run_since(&launch);
        let resumed = server.pay_debt();
        let downtime = self.stopped_at.elapsed();
        self.staging.discard();
        resumed.map_err(|error| {
            error.context("the volumes are as you asked, but the server is still down")
        })?;
        if !stayed_down {
            return Err(Error::failed(
                "something started the server while its files were being replaced, so it may have read a mixture; keep it stopped and run this again",
            ));
        }
        Ok(Executed {
            safety_point: self.safety_point,
            downtime,
        })
    }

    /// All that comes before the first live file is touched. Returns the server's last launch.
    fn get_ready(&mut self) -> Result<Option<String>> {
        let (run, if_unknown) = (self.prepared.run, self.prepared.request.if_unknown);
        let (target, server, control) = (run.subject.target, run.subject.server, run.control);
        let is_first_run = self.prepared.first_request.is_none();
        if is_first_run {
            refuse_any(remove_leftovers(&self.prepared.volumes))?;
        }
        self.staging.catch_up(self.prepared)?;
        if let Some(keeper) = &mut self.keeper {
            keeper.begin(&mut self.prepared.volumes)?;
        }
        control.step("restore.staged")?;
        control.check()?;
        // The server plays on meanwhile, as it did during the staging. Its state and its files
        // are looked at again below.
        warn_players(run, &self.prepared.request)?;

        self.stopped_at = Instant::now();
        let stopped = stop(server, if_unknown, target.max_pause)?;
        let launch = server.last_launch();
        let self_timed = self.keeper.take_if(|keeper| keeper.has_time_limits());
        // `maxPause` applies only if this run stopped the server. One that was down before has no
        // players waiting, and when `recover` runs the request again, starting it would put it on a
        // mixture.
        let is_waiting = stopped.preparation == Preparation::Stopped && is_first_run;
        match self.stopped_at.checked_add(target.max_pause) {
            Some(end) if is_waiting => deadline::within(run, end, || self.save_stopped(stopped))?,
            _ => self.save_stopped(stopped)?,
        }
        if let Some(mut keeper) = self_timed {
            self.safety_point = Some(keeper.commit(&mut self.prepared.volumes, stopped)?);
        }

        control.step("restore.ready")?;
        control.check()?;
        server.keep_down()?;
        if !is_stopped(server, if_unknown) || server.has_run_since(&launch) {
            return Err(Error::refusal(
                "server-running",
                "something started the server again",
                "keep it stopped during a restore",
            ));
        }
        refuse_any(writers::find(target, &self.prepared.volumes.live))?;
        self.write_journals().map(|()| launch)
    }

    /// Catches up with what the server wrote until it stopped, and commits the safety point.
    fn save_stopped(&mut self, stopped: Stopped) -> Result<()> {
        let (prepared, keeper) = (&mut *self.prepared, self.keeper.take());
        let (run, target) = (prepared.run, prepared.run.subject.target);
        refuse_any(writers::await_none(
            target,
            &prepared.volumes.live,
            run.control,
        ))?;
        let hash_only = HashOnly(run.splitter);
        let cut = Cut {
            sink: (keeper.as_ref().and_then(|keeper| keeper.sink())).unwrap_or(&hash_only),
            spool: None,
            pass: Pass {
                sync_only_before: Some(prepared.scan_started_at),
                ..prepared.pass()
            },
            waits: PATIENT,
        };
        let changing = cut.take(&mut prepared.volumes.live)?;
        refuse_any(changing.first().map(|path| {
            let message =
                format!("something keeps writing to {path}, although the server should be stopped");
            Problem::error("server-running", message, "stop all that uses the volumes")
        }))?;
        prepared.volumes.catch_up(run, When::AfterTheStop)?;
        refuse_any(rights::check(&prepared.volumes))?;
        self.staging.catch_up(prepared)?;
        if let Some(mut keeper) = keeper {
            self.safety_point = Some(keeper.commit(&mut prepared.volumes, stopped)?);
        }
        if prepared.request.method == Method::InPlace {
            // The safety point may have gone to the same disk, and the server may have written more.
            refuse_any(room::check(&prepared.volumes, Method::InPlace, false)?)?;
        }
        Ok(())
    }

    fn journal_request(&self) -> Request {
        let mut request = self.prepared.journal_request();
        if request.part.is_some() && request.rest_from.is_none() {
            request.rest_from = self.safety_point.as_ref().map(SafetyPoint::label);
        }
        request
    }

    fn write_journals(&self) -> Result<()> {
        let (run, workspaces) = (self.prepared.run, &self.staging.workspaces);
        let can_run_again = run.repository.is_some();
        let safety_point = self.safety_point.as_ref().filter(|_| can_run_again);
        for (workspace, (rewrite, source)) in workspaces.iter().zip(self.prepared.volumes.pairs()) {
            let journal = Journal {
                version: journal::VERSION,
                operation: run.subject.operation.uid.clone(),
                volumes: workspaces.iter().map(|each| each.volume.clone()).collect(),
                volume: workspace.volume.clone(),
                request: self.journal_request(),
                safety_point: safety_point.map(SafetyPoint::label),
                edits: rewrite.edits.list.clone(),
                expected: can_run_again.then(|| Expected::new(rewrite, source)),
                reach: self.prepared.volumes.reach,
            };
            journal.prepare(workspace, run.control)?;
        }
        Ok(())
    }

    fn replace(&self) -> Result<()> {
        let control = &self.prepared.run.control.without_deadline();
        let run = Run {
            control,
            ..self.prepared.run
        };
        let volumes = &self.prepared.volumes;
        let (workspaces, scratch) = (&self.staging.workspaces, &run.subject.scratch);
        if let Some(label) = self.safety_point.as_ref().map(SafetyPoint::label) {
            tracing::info!("the present state is saved as safety point {label}");
        }
        if self.prepared.request.method == Method::InPlace {
            return low_space::replace(run, volumes, self.journal_request());
        }
        swap::commit(workspaces, scratch, run.control)?;
        for (workspace, rewrite) in workspaces.iter().zip(&volumes.rewrites) {
            let stranded = swap::rename_all(workspace, &rewrite.edits.list, run.control)?;
            if let Some(blobs) = run.blobs_of(rewrite).filter(|_| !stranded.is_empty()) {
                workspace.note(IN_PLACE)?;
                run.control.step("restore.copy")?;
                Build::new(blobs, &workspace.root, &workspace.root_path, run.control).copy(
                    workspace.stage()?,
                    workspace.path().join(STAGE),
                    &Items::new(&rewrite.wanted, stranded),
                )?;
            }
            swap::settle(workspace, &rewrite.edits.list, run.control)?;
        }
        swap::finish(workspaces, scratch, run.control)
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
