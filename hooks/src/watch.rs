//! What has been printed and written since a step's action, and waiting for more.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use savepoint_manifest::{Action, Step, Way, printable};

use crate::answer::{Failure, excerpt};
use crate::console::{Pane, is_connection};
use crate::output::{Files, Log, Output, Transcript, nap};
use crate::patterns::{Patterns, Reply, is_rejection};
use crate::runner::Runner;
use crate::site::{Site, time_left};
use crate::step::never_expected;

/// How long more output is awaited after a list, which has no end marker, or after a rejection,
/// which may be of somebody else's command.
const SILENCE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Watch {
    source: Option<Source>,
    /// What `source` has given.
    logged: Transcript,
    /// What the console's own connection has given.
    replied: Transcript,
    files: BTreeMap<String, Files>,
    /// Nothing will come of a command that the server has answered so.
    pub rejection: Option<String>,
    /// Nor of one that was never sent.
    pub is_unsent: bool,
}

enum Source {
    Stream(Box<dyn Output>),
    Pane(Pane),
    /// It could not be opened, for this reason.
    Missing(String),
}

impl Watch {
    pub fn is_written(&self, pattern: &str) -> bool {
        self.files.get(pattern).is_some_and(Files::is_any_written)
    }

    pub fn await_file(&self, pattern: &str, deadline: Instant) -> Result<(), Failure> {
        while !self.is_written(pattern) {
            if time_left(deadline).is_zero() {
                let what = format!("a write to {}", printable(pattern));
                return Err(Failure::timed_out_for(&what));
            }
            nap(deadline);
        }
        Ok(())
    }
}

impl<S: Site> Runner<S> {
    /// For a step, and those after it that only wait. Must come before the action.
    pub(crate) fn begin_watch(&self, steps: &[Step], deadline: Instant) -> Result<Watch, Failure> {
        let mut watch = Watch::default();
        for pattern in steps.iter().filter_map(|step| step.file.as_ref()) {
            let files = Files::mark(&self.endpoints.roots, pattern)?;
            watch.files.insert(pattern.clone(), files);
        }
        let mut readers =
            (steps.iter()).filter(|step| step.log.is_some() || awaits_typed_answer(step));
        let is_optional = readers.all(|step| step.optional);
        watch.source = match self.open_source(steps, is_optional, deadline) {
            // A save that cannot be proved is still worth asking for.
            Err(failure) if is_optional => Some(Source::Missing(failure.message)),
            opened => opened?,
        };
        Ok(watch)
    }

    /// `None` if nothing is read, or only the console's own connection.
    fn open_source(
        &self,
        steps: &[Step],
        is_optional: bool,
        deadline: Instant,
    ) -> Result<Option<Source>, Failure> {
        let log = (self.endpoints.console.as_ref()).and_then(|it| it.log.as_ref());
        let way = self.way().ok();
        let typed = (steps.first()).filter(|step| matches!(step.action, Action::Console(_)));
        let has_own_output = typed.is_some() && way.is_some_and(is_connection);
        let reads_answer = typed.is_some_and(awaits_typed_answer) && !has_own_output;
        let reads_log = steps.iter().any(|step| step.log.is_some());
        Ok(Some(match (log, way) {
            _ if !reads_answer && !reads_log => return Ok(None),
            (Some(pattern), _) => match Log::follow(&self.endpoints.roots, pattern)? {
                // A log that lies elsewhere must not cost every backup the step's whole timeout.
                log if is_optional && !log.has_file() => {
                    let pattern = printable(pattern);
                    return Err(Failure::refused(format!(
                        "there is no {pattern}; name the game's log in console.log"
                    )));
                }
                log => Source::Stream(Box::new(log)),
            },
            _ if has_own_output => return Ok(None),
            (_, Some(Way::Screen(_))) if typed.is_some_and(|step| step.lengths) => {
                return Err(Failure::refused(
                    "screen cuts the list of files into rows; start it with -L, and name its log in console.log",
                ));
            }
            (_, Some(way @ (Way::Tmux(_) | Way::Screen(_)))) => {
                Source::Pane(Pane::mark(way, &self.site, deadline)?)
            }
            _ => Source::Stream(self.site.output(deadline)?),
        }))
    }

    /// Types the line, and judges the output that follows.
    pub(crate) fn converse(
        &mut self,
        line: &str,
        step: &Step,
        patterns: &Patterns,
        watch: &mut Watch,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        let is_connection = is_connection(self.way()?);
        if is_connection {
            let session = self.open_session(deadline).map_err(Failure::not_run)?;
            session.skip_backlog(deadline).map_err(Failure::not_run)?;
        }
        watch.logged.ignore_echo_of(line);
        watch.replied.ignore_echo_of(line);
        self.type_line(line, deadline)?;
        if !awaits_typed_answer(step) {
            return Ok(Reply::Confirmed(String::new()));
        }
        let next = || step.repeat.map_or(deadline, |pause| Instant::now() + pause);
        let (mut again, mut end) = (next(), deadline);
        loop {
            let until = end.min(again);
            let (has_grown, text) = match is_connection {
                true => (self.hear_session(watch, until)?, watch.replied.text()),
                false => (
                    self.hear_source(watch, until, deadline)?,
                    watch.logged.text(),
                ),
            };
            let is_expected = !text.is_empty() && patterns.is_expected(text);
            let is_rejected = is_rejection(text) && !(is_expected && step.expect.is_some());
            if patterns.is_alarming(text) || (is_expected && step.each.is_none()) {
                return Ok(patterns.judge(text.into()));
            }
            if has_grown && (is_expected || (is_rejected && end == deadline)) {
                end = deadline.min(Instant::now() + SILENCE);
            }
            if time_left(end).is_zero() {
                let is_answered = step.optional && step.repeat.is_none() && !text.is_empty();
                return match (is_rejected, is_expected || is_answered) {
                    (true, _) => Ok(Reply::Rejected(text.into())),
                    (false, true) => Ok(patterns.judge(text.into())),
                    (false, false) => Err(never_expected(text)),
                };
            }
            if time_left(again).is_zero() {
                // The first has been sent, so the step can no longer count as not run.
                let sent = self.type_line(line, deadline);
                sent.map_err(|failure| Failure::refused(failure.message))?;
                again = next();
            }
        }
    }

    pub(crate) fn await_log(
        &mut self,
        patterns: &Patterns,
        watch: &mut Watch,
        deadline: Instant,
    ) -> Result<Reply, Failure> {
        let mut judged = 0;
        loop {
            let lines = match watch.source {
                Some(_) => watch.logged.text(),
                None => watch.replied.text(),
            };
            if let Some(reply) = patterns.judge_log(&lines[judged..]) {
                return Ok(reply);
            }
            judged = lines.len();
            if time_left(deadline).is_zero() {
                let what = format!("a line that matches log, and saw {}", excerpt(lines));
                return Err(Failure::timed_out_for(&what));
            }
            match watch.source {
                Some(_) => self.hear_source(watch, deadline, deadline)?,
                None => self.hear_session(watch, deadline)?,
            };
        }
    }

    /// Returns whether a line was added.
    fn hear_source(
        &self,
        watch: &mut Watch,
        until: Instant,
        deadline: Instant,
    ) -> Result<bool, Failure> {
        let bytes = match &mut watch.source {
            Some(Source::Stream(output)) => output.read(until),
            Some(Source::Pane(pane)) => pane.read(&self.site, until, deadline),
            Some(Source::Missing(why)) => Err(Failure::refused(why.clone())),
            None => Err(Failure::refused("the game's output is not known")),
        };
        watch.logged.add(&bytes.map_err(Failure::after_sending)?)
    }

    /// Likewise. A new connection would not bring the answer, so none is made.
    fn hear_session(&mut self, watch: &mut Watch, until: Instant) -> Result<bool, Failure> {
        let session = self
            .session
            .connection
            .as_mut()
            .ok_or_else(Failure::hung_up)?;
        watch.replied.add(&session.read(until)?)
    }
}

fn awaits_typed_answer(step: &Step) -> bool {
    matches!(step.action, Action::Console(_)) && (step.expect.is_some() || step.each.is_some())
}
