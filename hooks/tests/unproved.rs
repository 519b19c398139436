//! Steps whose proof cannot be read.
#![allow(clippy::unwrap_used, reason = "a panic fails the test")]

use std::cell::Cell;
use std::time::{Duration, Instant};

use savepoint_engine::Control;
use savepoint_engine::server::Quiesced;
use savepoint_hooks::{Answer, Exited, Failure, Runner, Site, Variables, quiesce};
use savepoint_manifest::{Hooks, TargetSpec};

const TIMEOUT: Duration = Duration::from_secs(120);

/// Counts the programs that it is asked to run. It has no output, and `missing` does not start.
#[derive(Default)]
struct Counter(Cell<usize>);

impl Site for Counter {
    fn exec(&self, command: &[String], _: &Variables, _: Instant) -> Result<Exited, Failure> {
        if command == ["missing"] {
            return Err(Failure::refused("there is no such program").not_run());
        }
        self.0.set(self.0.get() + 1);
        let (stdout, stderr) = Default::default();
        Ok(Exited {
            code: Some(0),
            stdout,
            stderr,
        })
    }
}

fn runner(target: &str) -> (Runner<Counter>, Hooks) {
    let spec = TargetSpec::parse(target.as_bytes()).unwrap();
    let target = spec.resolve(None).unwrap();
    (
        Runner::new(Counter::default(), target.endpoints()),
        target.hooks,
    )
}

#[test]
fn an_optional_save_is_asked_for_and_a_proof_that_cannot_come_is_not_awaited() {
    let began = Instant::now();
    for (console, program, wait, runs) in [
        ("", "save", "log: saved", 1),
        ("console: {log: elsewhere.log}", "save", "log: saved", 1),
        ("", "missing", "file: level.dat", 0),
    ] {
        let steps = format!("[{{exec: [{program}], optional: true}}, {{{wait}, optional: true}}]");
        let (mut runner, hooks) = runner(&format!("{console}\nhooks: {{flush: {steps}}}"));
        assert!(!runner.flush(&hooks.flush, &Control::default()).unwrap());
        assert_eq!(runner.site().0.get(), runs, "{steps}");
    }
    assert!(began.elapsed() < TIMEOUT);
}

#[test]
fn without_its_log_a_pause_is_not_begun_but_a_resume_is_sent() {
    let target =
        "hooks: {quiesce: [{exec: [hold], log: held}], unquiesce: [{exec: [go], log: going}]}";
    let (mut pausing, hooks) = runner(target);
    assert!(pausing.quiesce(&hooks.quiesce, 0, TIMEOUT).is_err());
    assert_eq!(pausing.site().0.get(), 0);

    let (mut recovering, _) = runner(target);
    assert!(recovering.unquiesce(&hooks.unquiesce).is_err());
    assert_eq!(recovering.site().0.get(), 1);
}

#[test]
fn only_a_later_proof_makes_up_for_a_save_that_was_not_confirmed() {
    for (last, is_proved) in [("", false), (", expect: Saved", true)] {
        let steps = format!(
            "[{{exec: [save], expect: Saved, optional: true}}, {{exec: [say], optional: true{last}}}]"
        );
        let (_, hooks) = runner(&format!(
            "hooks: {{quiesce: {steps}, unquiesce: [{{exec: [go]}}]}}"
        ));
        let answer = |index| match index {
            0 => Ok(Ok(Answer::Unconfirmed("other words".into()))),
            _ => Ok(Ok(Answer::Done("Saved".into()))),
        };
        let quiesced = quiesce(&hooks.quiesce, answer).unwrap();
        assert_eq!(matches!(quiesced, Quiesced::Yes), is_proved, "{steps}");
    }
}
