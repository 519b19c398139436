//! What comes of a step: an answer, or a failure that says what the step may have done.

use savepoint_engine::error::Error;
use savepoint_manifest::{Action, Step, printable};
use serde::{Deserialize, Serialize};

/// The most that one step may print or answer.
pub const MAX_OUTPUT: usize = 4 << 20;
const MORE_TIME: &str = "if it needs longer, raise the step's timeout, or maxPause";

/// The end of a step that has not failed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    /// What the program printed, or the server answered.
    Done(String),
    /// The agent says that its game cannot be quiesced, and why.
    Declined(String),
    /// An optional step is not known to have worked, for this reason.
    Unconfirmed(String),
}

/// Why a step has failed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// For the user. It does not name the step; [`Failure::at`] does.
    pub message: String,
    /// Decides whether anything has to be undone.
    pub kind: FailureKind,
}

/// What a failed step may have done to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    /// The step is known to have done nothing: it never began, or the server has no such command.
    NotRun,
    /// The step failed, and has ended.
    Refused,
    /// The server closed the connection after it got the command.
    HungUp,
    /// The step may still take effect.
    InDoubt,
}

impl Failure {
    /// `message` must hold no secret.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    /// Of a step that has ended.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Refused, message)
    }

    /// The same failure, of a step that is known to have done nothing.
    pub fn not_run(self) -> Self {
        Self::new(FailureKind::NotRun, self.message)
    }

    /// Of a step that was given up at its deadline.
    pub fn timed_out() -> Self {
        Self::new(FailureKind::InDoubt, format!("timed out; {MORE_TIME}"))
    }

    /// Likewise, while it waited for `what`.
    pub(crate) fn timed_out_for(what: &str) -> Self {
        Self::new(
            FailureKind::InDoubt,
            format!("timed out waiting for {what}; {MORE_TIME}"),
        )
    }

    /// Of a program that left no exit code.
    pub(crate) fn killed() -> Self {
        Self::new(FailureKind::InDoubt, "a signal ended it")
    }

    /// Of a step whose connection has ended.
    pub fn hung_up() -> Self {
        Self::new(FailureKind::HungUp, "the server hung up without an answer")
    }

    /// The same failure, of a step whose command is already out.
    pub(crate) fn after_sending(self) -> Self {
        match self.kind {
            FailureKind::NotRun => Self::new(FailureKind::HungUp, self.message),
            _ => self,
        }
    }

    /// Of a step that was given up at [`MAX_OUTPUT`].
    pub fn too_much_output() -> Self {
        Self::new(
            FailureKind::InDoubt,
            format!("the answer is longer than {} MiB", MAX_OUTPUT >> 20),
        )
    }

    /// Names the step.
    pub fn at(self, hook: &str, index: usize, step: &Step) -> Error {
        let (number, what) = (index + 1, describe(step));
        Error::failed(self.message).context(format_args!(
            "the {hook} hook failed at step {number} ({what})"
        ))
    }
}

/// Without the arguments and URLs that may hold a secret.
pub fn describe(step: &Step) -> String {
    let verb = |line: &str| line.split(' ').next().unwrap_or("").to_owned();
    printable(&match &step.action {
        Action::Exec(command) | Action::ExecInside(command) => {
            format!("exec {}", command.first().map_or("", String::as_str))
        }
        Action::Rcon(line) => format!("rcon {}", verb(line)),
        Action::Console(line) => format!("console {}", verb(line)),
        Action::Http(request) => format!("http {}", request.method()),
        Action::Agent(_) => "agent".to_owned(),
        Action::Query(query, _) => format!("{query:?}").to_lowercase(),
        Action::Wait => "wait".to_owned(),
    })
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::refused(error.to_string())
    }
}

/// The end of a server's text, made safe for a terminal. That is where an error usually stands.
pub fn excerpt(text: &str) -> String {
    const SHOWN: usize = 300;
    let text = text.trim();
    match text.char_indices().nth_back(SHOWN) {
        _ if text.is_empty() => "nothing".to_owned(),
        Some((start, _)) => format!("…{:?}", &text[start..]),
        None => format!("{text:?}"),
    }
}
