//! Everything that is decided while the server still runs and nothing has been changed.

use std::sync::Arc;

use jiff::Timestamp;
use savepoint_manifest::{Problem, ServerState};
use savepoint_worlds::parts::Splicer;

use super::checks::{check_manifest, check_point};
use super::goal::Goal;
use super::new_roots::NewRoots;
use super::pairing::Pairing;
use super::request::{Request, Safety, Wanted};
use super::rewrite::{Comparison, Reach};
use super::run::Run;
use super::splice::{Splice, When};
use super::stop::check_server;
use super::unfinished::refuse_if_closed;
use super::{excluded_today, goals, part, rights, room, writers};
use crate::capture::{HashOnly, Parents, Pass, Sink, expect_earlier};
use crate::error::{Code, Error, Result, refuse_on_error};
use crate::points::{self, Point, Selector};

/// A validated restore or wipe.
pub struct Prepared<'a> {
    pub run: Run<'a>,
    pub point: Option<Point>,
    pub warnings: Vec<Problem>,
    pub request: Request,
    /// What was asked for at first, if this run finishes an earlier one.
    pub first_request: Option<Request>,
    /// The player or area, in words.
    pub part: Option<String>,
    pub volumes: Comparison,
    /// The server's state when the volumes were compared.
    pub server_state: ServerState,
    pub scan_started_at: Timestamp,
    pub new_roots: NewRoots,
}

/// Reports all problems at once.
pub fn prepare(run: Run<'_>, request: Request, reach: Reach) -> Result<Prepared<'_>> {
    let mut prepared = prepare_dry(run, request, reach)?;
    prepared.warnings = refuse_on_error(prepared.warnings)?;
    Ok(prepared)
}

/// Like [`prepare`], but a server that is not known to be stopped is no reason to refuse. The errors
/// about it are among the warnings.
pub fn prepare_dry(run: Run<'_>, mut request: Request, reach: Reach) -> Result<Prepared<'_>> {
    let (server, mut problems) = (run.subject.server, Vec::new());
    let (point, mut goals) = find_goals(run, &request, &mut problems)?;
    let (mut words, mut splicer) = (None, None);
    if let Some(wanted) = request.part.clone().filter(|_| !goals.is_empty()) {
        let piece = part::find(run, &request, &wanted, &goals, &mut problems)?;
        goals = goals::narrow_to_part(goals, &piece.globs)?;
        request.part = Some(wanted.pinned(&piece));
        (words, splicer) = (Some(piece.words), piece.splicer.map(Arc::from));
    }
    let state = server.observe();
    let obstacle = check_server(server, state, request.if_unknown);
    // If the server may be running, a dry run goes on despite that, and despite any process that
    // has a file open for writing.
    let may_run = obstacle.is_some();
    let is_fatal = |problem: &Problem| {
        problem.is_error()
            && !(may_run && ["server-running", "server-unknown"].contains(&problem.code))
    };
    problems.extend(obstacle);
    if request.safety == Safety::Take {
        problems.extend(
            run.repository
                .and_then(|(session, _)| super::safety::obstacle(session)),
        );
    }
    let mut prepared = Prepared {
        run,
        point,
        warnings: Vec::new(),
        request,
        first_request: None,
        part: words,
        volumes: Comparison {
            reach,
            ..Comparison::default()
        },
        server_state: state,
        scan_started_at: Timestamp::now(),
        new_roots: NewRoots::default(),
    };
    for goal in goals {
        if let Err(error) = prepared.add(goal, splicer.as_ref(), &mut problems) {
            problems.extend(as_problems(error)?);
        }
    }
    match prepared.compare() {
        Ok(()) => problems.extend(prepared.check_edits()?),
        Err(error) => problems.extend(as_problems(error)?),
    }
    // A required volume that cannot be opened keeps the server from being started again afterwards,
    // even if this restore does not touch it.
    if !problems.iter().any(is_fatal)
        && let Err(error) = refuse_if_closed(run.subject.target)
    {
        problems.extend(as_problems(error)?);
    }
    if prepared.volumes.live.is_empty() && !problems.iter().any(is_fatal) {
        problems.push(Problem::error(
            "no-match",
            "no volume would be changed",
            "check the target's volumes",
        ));
    }
    if problems.iter().any(is_fatal) {
        return Err(Error::refused(problems));
    }
    prepared.warnings = problems;
    Ok(prepared)
}

fn find_goals(
    run: Run,
    request: &Request,
    problems: &mut Vec<Problem>,
) -> Result<(Option<Point>, Vec<Goal>)> {
    let (target, only) = (run.subject.target, &request.only);
    match &request.wanted {
        Wanted::Nothing(names) => Ok((None, goals::of_wipe(target, names)?)),
        Wanted::Clones { .. } if request.part.is_some() => Err(Error::refusal(
            "no-part",
            "a player or an area cannot be taken from CSI snapshots",
            "restore whole files with `only`, or use the strategy csi-restic",
        )),
        Wanted::Clones { manifest, .. } => {
            problems.extend(check_manifest(target, manifest, request));
            Ok((None, goals::of_snapshots(manifest, only)?))
        }
        Wanted::Point(wanted) => {
            let session = run.session()?;
            let point = points::resolve(session, wanted.clone(), Some(&run.subject.owner))?;
            problems.extend(check_point(target, &point, request));
            problems.extend(points::warning(session, &point)?);
            problems.extend(part::late_undo(&point));
            let goals = match point.problem {
                None => goals::of_point(session, &point, &request.map, only, Some(target))?,
                Some(_) => Vec::new(),
            };
            Ok((Some(point), goals))
        }
    }
}

impl<'a> Prepared<'a> {
    /// The request as a journal keeps it. By the time that it is run again, `latest` may be another
    /// point, and the target may have volumes that no safety point holds.
    pub fn journal_request(&self) -> Request {
        let mut request = self.first_request.as_ref().unwrap_or(&self.request).clone();
        let names = self.volumes.covered().map(|volume| volume.name.clone());
        match &self.point {
            None if matches!(request.wanted, Wanted::Clones { .. }) => {}
            None => request.wanted = Wanted::Nothing(names.collect()),
            Some(point) => {
                let id = point.id_or_snapshot();
                request.wanted = Wanted::Point(Selector::Prefix(id.to_string()));
                if request.only.is_empty() {
                    request.only = names.collect();
                }
            }
        }
        // `recover` cannot take a safety point in CSI snapshots, or read one.
        if self.run.repository.is_none() {
            request.safety = Safety::Skip;
        }
        // A run of `recover` replaces files, so it must save those that have been written since.
        if self.volumes.reach == Reach::OnlyAdd {
            request.safety = Safety::Take;
        }
        request
    }

    /// How the live files are read. An unreadable one is an error only if a safety point in the
    /// repository must hold it.
    pub fn pass(&self) -> Pass<'a> {
        Pass {
            skip_unreadable: self.request.safety == Safety::Skip || self.run.repository.is_none(),
            ..Pass::under(self.run.control)
        }
    }

    fn add(
        &mut self,
        goal: Goal,
        splicer: Option<&Arc<dyn Splicer>>,
        problems: &mut Vec<Problem>,
    ) -> Result<()> {
        let mut pairing = Pairing {
            run: self.run,
            request: &self.request,
            point: self.point.as_ref(),
            new_roots: &mut self.new_roots,
            problems,
        };
        if let Some((mut rewrite, source)) = pairing.of(goal)? {
            if let Some(splicer) = splicer {
                let rest = part::rest(self.run, &self.request, &source.volume.name)?;
                let then = rewrite.wanted.clone();
                rewrite.splice = Some(Splice::new(self.run, Arc::clone(splicer), then, rest)?);
            }
            self.volumes.rewrites.push(rewrite);
            self.volumes.live.push(source);
        }
        Ok(())
    }

    /// Reads every live file: a stat cannot show that the disk has damaged one.
    fn compare(&mut self) -> Result<()> {
        self.expect_known_versions();
        let pass = self.pass();
        HashOnly(self.run.splitter)
            .store_all("comparing", &mut self.volumes.live, pass)
            .map_err(|error| match error.code {
                Code::Failed => Error::refusal(
                    "unreadable-file",
                    error.to_string(),
                    "make it readable, or pass --no-safety-point",
                ),
                _ => error,
            })?;
        let when = match self.server_state {
            ServerState::Running => When::Running,
            _ => When::Down,
        };
        self.volumes.catch_up(self.run, when)
    }

    /// Tells the splitter how the point's files were chunked, so that an equal live file gets the
    /// same blobs and is left alone. A wipe has no point, so it uses the last backup, whose data
    /// its safety point then shares.
    fn expect_known_versions(&self) {
        let (Some((session, _)), splitter) = (self.run.repository, self.run.splitter) else {
            return;
        };
        for rewrite in &self.volumes.rewrites {
            splitter.expect_all(session, &rewrite.wanted);
        }
        if matches!(self.request.wanted, Wanted::Nothing(_))
            && let Ok(parents) = Parents::find(self.run.subject, session)
        {
            expect_earlier(
                splitter,
                session,
                self.run.subject,
                &parents,
                &self.volumes.live,
            );
        }
    }

    /// Whether there are room and rights for the edits, and nothing else writes.
    pub fn check_edits(&self) -> Result<Vec<Problem>> {
        let (volumes, target) = (&self.volumes, self.run.subject.target);
        let is_running = self.server_state == ServerState::Running;
        let mut problems = room::check(volumes, self.request.method, is_running)?;
        problems.extend(rights::check(volumes));
        if !is_running {
            problems.extend(writers::await_none(target, &volumes.live, self.run.control));
        }
        if !matches!(self.request.wanted, Wanted::Nothing(_)) {
            problems.extend(volumes.pairs().filter_map(|(rewrite, source)| {
                excluded_today::warning(target.volume(&source.volume.name)?, rewrite, source)
            }));
        }
        Ok(problems)
    }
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
