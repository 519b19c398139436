//! The hooks `players` and `announce`. Neither can fail a backup, or leaves anything to undo.

use std::path::{Path, PathBuf};

use regex::Regex;
use savepoint_manifest::{Action, Step};

use crate::answer::{Answer, Failure};
use crate::patterns::Reply;
use crate::runner::Runner;
use crate::site::Site;
use crate::template::{fill_in, replace};

/// The file that an image leaves in a volume's root while it pauses an idle server.
const MARK: &str = ".paused";
/// How many entries of each folder are compared with the mark.
const MOST_LOOKED_AT: usize = 200;

/// Whether an image that pauses an idle server has left its mark in one of the volumes.
pub fn is_marked_paused(roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| root.join(MARK).exists())
}

/// Likewise, unless the mark is stale: a game with players writes its log or its world.
pub fn is_dozing(roots: &[PathBuf]) -> bool {
    let modified = |path: &Path| {
        path.symlink_metadata()
            .and_then(|meta| meta.modified())
            .ok()
    };
    let below = |folder: &Path| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.take(MOST_LOOKED_AT).map(|entry| entry.path())
    };
    roots.iter().any(|root| {
        let mut near = below(root).flat_map(|top| below(&top).chain([top]));
        modified(&root.join(MARK))
            .is_some_and(|marked| !near.any(|path| modified(&path) > Some(marked)))
    })
}

/// For a runner that no pause uses, since a second login would pass for a restart of the server.
impl<S: Site> Runner<S> {
    /// The count of the first step that yields one.
    pub fn players(&mut self, steps: &[Step]) -> Option<u32> {
        steps.iter().enumerate().find_map(|(index, step)| {
            let mut step = step.clone();
            // A console's output has no end, so the number must be awaited.
            if matches!(step.action, Action::Console(_)) && step.each.is_none() {
                step.expect.get_or_insert_with(|| r"(?m)^\s*(\d+)$".into());
            }
            let reply = self.perform(std::slice::from_ref(&step), step.timeout, &[]);
            let answer = reply.and_then(Reply::strictly);
            let noted =
                |failure: Failure| tracing::debug!("{}", failure.at("players", index, &step));
            count(&step, &answer.map_err(noted).ok()?)
        })
    }

    /// Runs every step. Returns whether any has succeeded.
    pub fn announce(&mut self, steps: &[Step], text: &str) -> bool {
        let steps = Vec::from_iter(steps.iter().map(|step| with_message(step, text)));
        let mut was_told = false;
        for (index, step) in steps.iter().enumerate() {
            match self.run_first(&steps[index..], step.timeout) {
                Ok(answer) => was_told |= matches!(answer, Answer::Done(_)),
                Err(failure) => tracing::warn!("{}", failure.at("announce", index, step)),
            }
        }
        was_told
    }
}

fn count(step: &Step, answer: &str) -> Option<u32> {
    let answer = answer.trim();
    if let Some(each) = &step.each {
        let matches = Regex::new(each).ok()?.find_iter(answer).count();
        return matches.try_into().ok();
    }
    let expect = step.expect.as_deref().map(Regex::new).transpose().ok()?;
    let groups = expect.and_then(|expect| expect.captures(answer));
    // With alternatives, only one of the groups takes part.
    let group = groups.and_then(|groups| groups.iter().skip(1).flatten().next());
    group.map_or(answer, |it| it.as_str().trim()).parse().ok()
}

fn with_message(step: &Step, text: &str) -> Step {
    let text = text.replace(char::is_control, " ");
    let variables = [("MESSAGE", text.as_str())];
    let mut step = step.clone();
    match &mut step.action {
        Action::Rcon(line) | Action::Console(line) => {
            let escape = match is_quoted(line) {
                true => |text: &str| text.replace('\\', "\\\\").replace('"', "\\\""),
                false => str::to_owned,
            };
            *line = replace(line, &variables, escape);
        }
        Action::Exec(words) | Action::ExecInside(words) => {
            for word in words.iter_mut().skip(1) {
                *word = replace(word, &variables, str::to_owned);
            }
        }
        Action::Http(request) => fill_in(request, &variables),
        Action::Agent(_) | Action::Query(..) | Action::Wait => {}
    }
    step
}

/// Whether the message stands within double quotes, as in JSON or Lua.
fn is_quoted(line: &str) -> bool {
    let before = line.split("${MESSAGE}").next().unwrap_or_default();
    before.matches('"').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_count_is_the_matches_or_a_group_or_the_whole_answer() {
        for (expect, each, answer, players) in [
            (None, None, " 7\n", Some(7)),
            (None, None, "seven", None),
            (Some(r"are (\d+) of|(\d+)/"), None, "3/10 on", Some(3)),
            (None, Some(r"(?m)^\d+\. "), "0. Ann\n1. Bo", Some(2)),
            (None, Some(r"(?m)^\d+\. "), "No Players", Some(0)),
        ] {
            let step = Step {
                expect: expect.map(String::from),
                each: each.map(String::from),
                ..Step::new(Action::Wait, Duration::MAX)
            };
            assert_eq!(count(&step, answer), players, "{answer}");
        }
    }

    #[test]
    fn a_message_stays_text_in_a_line() {
        for (line, filled) in [
            ("say ${MESSAGE}", r#"say a"\ stop"#),
            (r#"tell("${MESSAGE}")"#, r#"tell("a\"\\ stop")"#),
        ] {
            let step = Step::new(Action::Console(line.into()), Duration::MAX);
            let step = with_message(&step, "a\"\\\nstop");
            assert_eq!(step.action, Action::Console(filled.into()));
        }
    }
}
