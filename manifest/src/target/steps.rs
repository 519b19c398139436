//! Turns hooks as typed into steps that are safe to run.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use super::hooks::{HooksSpec, StepSpec};
use crate::text::quoted;
use crate::{Action, Hooks, Problem, Step, printable};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

impl HooksSpec {
    /// Takes each list from `self` or else from `defaults`. A bad step goes to `problems`.
    pub(super) fn resolve(&self, defaults: &Self, problems: &mut Vec<Problem>) -> Hooks {
        let mut list = |name: &str, pick: fn(&Self) -> &Option<Vec<StepSpec>>| {
            let specs = pick(self).as_ref().or(pick(defaults).as_ref());
            let mut steps = Vec::new();
            for (index, spec) in specs.into_iter().flatten().enumerate() {
                match spec.resolve() {
                    Ok(step) => steps.push(step),
                    Err(problem) => {
                        problems.push(problem.within(&format!("hooks.{name}, step {}", index + 1)))
                    }
                }
            }
            steps
        };
        Hooks {
            quiesce: list("quiesce", |hooks| &hooks.quiesce),
            unquiesce: list("unquiesce", |hooks| &hooks.unquiesce),
            flush: list("flush", |hooks| &hooks.flush),
            stop: list("stop", |hooks| &hooks.stop),
            start: list("start", |hooks| &hooks.start),
            status: list("status", |hooks| &hooks.status),
            before: list("before", |hooks| &hooks.before),
            after: list("after", |hooks| &hooks.after),
        }
    }
}

impl StepSpec {
    fn resolve(&self) -> Result<Step, Problem> {
        Ok(Step {
            action: self.action()?,
            timeout: self
                .timeout
                .as_deref()
                .map_or(Ok(DEFAULT_TIMEOUT), duration)
                .map_err(|p| p.within("timeout"))?,
            expect: pattern(&self.expect).map_err(|p| p.within("expect"))?,
            fail_on: pattern(&self.fail_on).map_err(|p| p.within("failOn"))?,
        })
    }

    fn action(&self) -> Result<Action, Problem> {
        let refuse = |message, remedy| Err(Problem::error("bad-step", message, remedy));
        let one_action = "give each step exactly one of exec, rcon, http and agent";
        if self.inside && self.exec.is_none() {
            return refuse("inside is only for exec", "remove it");
        }
        match (&self.exec, &self.rcon, &self.http, self.agent) {
            (Some(argv), None, None, None) => {
                if argv.first().is_none_or(String::is_empty) {
                    refuse("exec names no program", "write it like [docker, stop, mc]")
                } else if argv.iter().any(|argument| argument.contains('\0')) {
                    refuse("an argument holds NUL", "remove it")
                } else if self.inside {
                    Ok(Action::ExecInside(argv.clone()))
                } else {
                    Ok(Action::Exec(argv.clone()))
                }
            }
            (None, Some(line), None, None) => {
                if line.trim().is_empty() {
                    refuse("the RCON command is empty", "write it like save-all")
                } else if line.contains(['\n', '\r', '\0']) {
                    refuse(
                        "the RCON command holds a line break or NUL",
                        "give each command its own step",
                    )
                } else {
                    Ok(Action::Rcon(line.clone()))
                }
            }
            (None, None, Some(http), None) => http.check().map(|()| Action::Http(http.clone())),
            (None, None, None, Some(call)) => Ok(Action::Agent(call)),
            (None, None, None, None) => refuse("the step does nothing", one_action),
            _ => refuse("the step has several actions", one_action),
        }
    }
}

/// Reads `500ms`, `1m30s`, `2d` and the like, up to a week. A bare number is refused: its unit is a guess.
pub fn duration(text: &str) -> Result<Duration, Problem> {
    duration_up_to(text, 7)
}

pub(crate) fn duration_up_to(text: &str, days: u64) -> Result<Duration, Problem> {
    let span = text.trim().to_ascii_lowercase().parse::<Span>();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    signed
        .and_then(Duration::try_from)
        .ok()
        .filter(|duration| !duration.is_zero() && *duration <= Duration::from_hours(24 * days))
        .ok_or_else(|| {
            Problem::error(
                "bad-duration",
                format!(
                    "{} is not a duration above zero and up to {}h ({days}d)",
                    quoted(text),
                    24 * days
                ),
                "write a number with a unit, such as 500ms, 30s, 5m, 1h, 2d or 1w",
            )
        })
}

fn pattern(source: &Option<String>) -> Result<Option<String>, Problem> {
    let Some(text) = source else { return Ok(None) };
    let cause = match regex::Regex::new(text) {
        Ok(_) if text.is_empty() => "it is empty, so it matches every answer".into(),
        Ok(_) => return Ok(source.clone()),
        // The lines before the last only draw the pattern.
        Err(error) => printable(
            error
                .to_string()
                .lines()
                .last()
                .unwrap_or_default()
                .trim_start_matches("error: "),
        ),
    };
    let message = format!(
        "{} is not a usable regular expression: {cause}",
        quoted(text)
    );
    Err(Problem::error(
        "bad-pattern",
        message,
        "correct it, with \\ before a literal ( [ * + or ?",
    ))
}
