//! One step: mark the log and the files, act, and wait for the proof that the step asks for.

use std::time::{Duration, Instant};

use savepoint_manifest::{Action, Step};

use crate::answer::{Answer, Failure, FailureKind, excerpt};
use crate::patterns::{Patterns, Reply, is_rejection};
use crate::runner::Runner;
use crate::site::{Exited, Site, Variables, time_left};
use crate::watch::Watch;
use crate::{agent, http, query};

impl<S: Site> Runner<S> {
    /// Performs the first of `steps`.
    pub(crate) fn perform(
        &mut self,
        steps: &[Step],
        limit: Duration,
        variables: &Variables,
    ) -> Result<Reply, Failure> {
        let carried = self.watch.take();
        let [step, rest @ ..] = steps else {
            return Err(Failure::refused("there is no such step").not_run());
        };
        if limit.is_zero() {
            return Err(Failure::refused("maxPause was used up before it began").not_run());
        }
        let deadline = Instant::now() + step.timeout.min(limit);
        let waits = rest.iter().take_while(|next| next.action == Action::Wait);
        let waits = waits.count();
        let mut watch = match carried.filter(|_| step.action == Action::Wait) {
            Some(watch) => watch,
            None => (self.begin_watch(&steps[..=waits], deadline)).map_err(Failure::not_run)?,
        };
        let reply = self.act_and_wait(step, &mut watch, variables, deadline);
        match &reply {
            Ok(Reply::Rejected(text)) => watch.rejection = Some(text.clone()),
            Err(failure) if failure.kind == FailureKind::NotRun => watch.is_unsent = true,
            _ => {}
        }
        // Output that nobody reads would in the end block the game, so it is not kept for longer.
        self.watch = (waits > 0).then_some(watch);
        reply
    }

    fn act_and_wait(
        &mut self,
        step: &Step,
        watch: &mut Watch,
        variables: &Variables,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        let patterns = Patterns::of(step)?;
        // For such a step either proof will do: the expected words, or a write to its file.
        let is_either = step.optional && step.expect.is_some();
        let is_written = |watch: &Watch| step.file.iter().any(|file| watch.is_written(file));
        let text = match self.act(step, &patterns, watch, variables, deadline)? {
            Reply::Confirmed(text) => text,
            Reply::OtherWords(text) if is_either && is_written(watch) => {
                return Ok(Reply::Witnessed(text));
            }
            other => return Ok(other),
        };
        if step.log.is_some() {
            match self.await_log(&patterns, watch, deadline)? {
                Reply::Confirmed(line) if step.action == Action::Wait && step.file.is_none() => {
                    return Ok(Reply::Confirmed(line));
                }
                Reply::Confirmed(_) => {}
                other => return Ok(other),
            }
        }
        if let Some(file) = step.file.as_ref().filter(|_| !is_either) {
            watch.await_file(file, deadline)?;
        }
        Ok(Reply::Confirmed(text))
    }

    fn act(
        &mut self,
        step: &Step,
        patterns: &Patterns,
        watch: &mut Watch,
        variables: &Variables,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        loop {
            let text = match &step.action {
                Action::Exec(words) => printed(self.site.exec(words, variables, deadline)?)?,
                Action::ExecInside(words) => {
                    printed(self.site.exec_inside(words, variables, deadline)?)?
                }
                Action::Rcon(command) => match self.command(command, patterns, deadline)? {
                    text if is_rejection(&text) => return Ok(Reply::Rejected(text)),
                    text => text,
                },
                Action::Http(request) => http::call(request, &self.site, deadline)?,
                Action::Agent(call) => {
                    match agent::call(self.agent()?, *call, &self.site, deadline)? {
                        Answer::Done(text) => text,
                        Answer::Declined(why) | Answer::Unconfirmed(why) => {
                            return Ok(Reply::Declined(why));
                        }
                    }
                }
                Action::Query(query, address) => {
                    query::players(*query, address, &self.site, deadline)?.to_string()
                }
                Action::Console(line) => {
                    return self.converse(line, step, patterns, watch, deadline);
                }
                Action::Wait if watch.is_unsent => {
                    return Err(Failure::refused("the step before it was not run").not_run());
                }
                Action::Wait => {
                    let rejection = watch.rejection.clone();
                    return Ok(rejection.map_or(Reply::Confirmed(String::new()), Reply::Rejected));
                }
            };
            match (patterns.judge(text), step.repeat) {
                (Reply::OtherWords(_), Some(pause)) if pause < time_left(deadline) => {
                    std::thread::sleep(pause);
                }
                (Reply::OtherWords(text), Some(_)) => return Err(never_expected(&text)),
                (reply, _) => return Ok(reply),
            }
        }
    }

    /// A connection is kept after a timeout: a server runs its commands in order, so the resume
    /// then comes after the slow command.
    fn command(
        &mut self,
        command: &str,
        patterns: &Patterns,
        deadline: Instant,
    ) -> Result<String, Failure> {
        let connection = self.rcon_connection(deadline).map_err(Failure::not_run)?;
        connection.run(command, deadline, |text| patterns.is_expected(text))
    }
}

pub fn never_expected(text: &str) -> Failure {
    Failure::timed_out_for(&format!(
        "an answer that matches expect, and got {}",
        excerpt(text)
    ))
}

fn printed(exited: Exited) -> Result<String, Failure> {
    let text = exited.stdout + &exited.stderr;
    match exited.code {
        Some(0) => Ok(text),
        Some(code) => Err(Failure::refused(format!(
            "it exited with {code} and printed {}",
            excerpt(&text)
        ))),
        None => Err(Failure::killed()),
    }
}
