//! The hooks `flush`, `quiesce` and `unquiesce`: what their steps' answers add up to.

use std::time::Duration;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::server::Quiesced;
use savepoint_manifest::{Action, Step};

use crate::answer::{Answer, Failure, FailureKind, describe};
use crate::lengths;
use crate::patterns::Reply;
use crate::runner::{Runner, answer};
use crate::site::Site;

/// Console commands that only tell the players something.
const ANNOUNCEMENTS: [&str; 6] = [
    "say",
    "broadcast",
    "tellraw",
    "title",
    "servermsg",
    "serverchat",
];
/// How Docker and Podman fail a second `unpause`.
const NOT_PAUSED: &str = "is not paused";

/// What a runner has seen of `quiesce`.
#[derive(Default)]
pub struct History {
    /// Whether a step may have taken effect. `None` until one has been run.
    has_paused: Option<bool>,
    /// Of the first step that does more than announce. That is the one which `unquiesce` undoes.
    opening: Option<Opening>,
    rejection: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Opening {
    InExpectedWords,
    InOtherWords,
    Rejected,
    Otherwise,
}

/// Has `run` take each step, by its index, to [`Runner::quiesce`], which may be in another process.
pub fn quiesce(
    steps: &[Step],
    mut run: impl FnMut(usize) -> Result<Result<Answer, Failure>>,
) -> Result<Quiesced> {
    let (mut quiesced, mut doubt) = (Quiesced::Yes, None);
    for (index, step) in steps.iter().enumerate() {
        let failed = |failure: Failure| failure.at("quiesce", index, step);
        match run(index)?.map_err(failed)? {
            Answer::Declined(why) => return Ok(Quiesced::Unsupported(why)),
            Answer::Unconfirmed(why) => doubt = Some(unconfirmed("quiesce", index, step, &why)),
            Answer::Done(text) => {
                // An optional step with a proof of its own clears earlier doubt. One that could
                // not have gone unconfirmed, such as an announcement, proves nothing.
                let has_proof = step.expect.is_some() || step.log.is_some() || step.file.is_some();
                doubt = doubt.filter(|_| !(step.optional && has_proof));
                if step.lengths {
                    quiesced = Quiesced::Listed(lengths::read(step, &text).map_err(failed)?);
                }
            }
        }
    }
    Ok(doubt.map_or(quiesced, Quiesced::Unconfirmed))
}

impl<S: Site> Runner<S> {
    /// Returns false if an optional step was not confirmed. Only `failOn` makes such a step fail:
    /// nothing is paused, and a backup without the save is better than none.
    pub fn flush(&mut self, steps: &[Step], control: &Control) -> Result<bool> {
        let mut is_confirmed = true;
        for (index, step) in steps.iter().enumerate() {
            control.check()?;
            let outcome = match self.perform(&steps[index..], Duration::MAX, &[]) {
                Ok(reply) => answer(reply, step.optional),
                Err(failure) if step.optional => Ok(Answer::Unconfirmed(failure.message)),
                Err(failure) => Err(failure),
            };
            if let Answer::Unconfirmed(why) | Answer::Declined(why) =
                outcome.map_err(|failure| failure.at("flush", index, step))?
            {
                unconfirmed("flush", index, step, &why);
                is_confirmed = false;
            }
            control.step("hook.flush")?;
        }
        Ok(is_confirmed)
    }

    /// Runs one of the `steps` of `quiesce`, and notes whether it leaves anything to undo.
    pub fn quiesce(
        &mut self,
        steps: &[Step],
        index: usize,
        limit: Duration,
    ) -> Result<Answer, Failure> {
        let step = steps.get(index);
        let step = step.ok_or_else(|| Failure::refused("there is no such step"))?;
        let reply = self.perform(&steps[index..], limit, &[]);
        self.history.note(step, &reply);
        let is_understood = step.expect.is_some() && matches!(reply, Ok(Reply::Confirmed(_)));
        let answer = answer(reply?, step.optional)?;
        match self.history.rejection.clone() {
            Some(text) if index + 1 == steps.len() && self.history.has_paused == Some(false) => {
                Reply::Rejected(text).strictly().map(Answer::Done)
            }
            // If the step that stops the saving was rejected, a confirmed save proves no pause. Nor
            // does it if that step got other words from a server that speaks the expected language.
            _ => Ok(match &self.history.opening {
                Some(Opening::Rejected) => not_holding("did not know"),
                Some(Opening::InOtherWords) if is_understood => not_holding("did not confirm"),
                _ => answer,
            }),
        }
    }

    /// Runs every step, since a failed announcement must not keep saving off. Returns the first
    /// failure, unless nothing was paused: a server without `save-off` has no `save-on` either.
    pub fn unquiesce(&mut self, steps: &[Step]) -> Result<()> {
        let mut outcome = Ok(());
        for (index, step) in steps.iter().enumerate() {
            if let Err(failure) = self.resume(step, &steps[index..])
                && self.history.has_paused != Some(false)
                && !failure.message.contains(NOT_PAUSED)
            {
                outcome = outcome.and(Err(failure.at("unquiesce", index, step)));
            }
        }
        outcome
    }

    fn resume(&mut self, step: &Step, rest: &[Step]) -> Result<(), Failure> {
        match self.perform(rest, Duration::MAX, &[]) {
            Ok(reply) if step.optional && self.history.excuses(&reply) => Ok(()),
            Ok(reply) => reply.strictly().map(drop),
            Err(failure) => {
                // Output that cannot be read leaves the resume unproved, but must not prevent it.
                if failure.kind == FailureKind::NotRun && reads_output(step, rest) {
                    let blind = Step::new(step.action.clone(), step.timeout);
                    let _ = self.run(&blind, Duration::MAX);
                }
                Err(failure)
            }
        }
    }
}

impl History {
    fn note(&mut self, step: &Step, reply: &Result<Reply, Failure>) {
        let (opening, has_run) = match reply {
            Ok(Reply::Confirmed(_)) if step.expect.is_some() => (Opening::InExpectedWords, true),
            Ok(Reply::Rejected(text)) => {
                self.rejection.get_or_insert_with(|| text.clone());
                (Opening::Rejected, false)
            }
            Ok(Reply::OtherWords(_)) => (Opening::InOtherWords, true),
            Ok(_) => (Opening::Otherwise, true),
            Err(failure) => (Opening::Otherwise, failure.kind != FailureKind::NotRun),
        };
        if !is_idle(step) {
            self.opening.get_or_insert(opening);
        }
        self.has_paused = self.has_paused.max(Some(has_run && !is_idle(step)));
    }

    /// Whether an optional step of `unquiesce` has done its job, though it is not confirmed.
    fn excuses(&self, reply: &Reply) -> bool {
        match reply {
            // A server that spoke the expected language a moment ago is now saying something else.
            Reply::OtherWords(text) => {
                !text.trim().is_empty() && self.opening != Some(Opening::InExpectedWords)
            }
            Reply::Rejected(_) => self.opening == Some(Opening::Rejected),
            _ => false,
        }
    }
}

fn not_holding(verb: &str) -> Answer {
    Answer::Unconfirmed(format!("the server {verb} the step that holds its saves"))
}

fn unconfirmed(hook: &str, index: usize, step: &Step, why: &str) -> String {
    let (number, what) = (index + 1, describe(step));
    let sentence = format!("step {number} of {hook} ({what}) is not confirmed: {why}");
    tracing::warn!("{sentence}");
    sentence
}

fn reads_output(step: &Step, rest: &[Step]) -> bool {
    let waits = |step: &Step| step.log.is_some() || step.file.is_some();
    matches!(step.action, Action::Console(_)) || rest.iter().any(waits)
}

/// Whether it leaves nothing to undo, whatever the answer.
fn is_idle(step: &Step) -> bool {
    let (Action::Rcon(line) | Action::Console(line)) = &step.action else {
        return matches!(step.action, Action::Wait | Action::Query(..));
    };
    let command = line.split_whitespace().next().unwrap_or("");
    ANNOUNCEMENTS.contains(&command.trim_start_matches('/').to_lowercase().as_str())
}
