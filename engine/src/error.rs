//! The one error type of Savepoint's work, and the exit code that each kind of failure has.

use std::fmt;

use savepoint_manifest::Problem;
use savepoint_repository::ErrorKind;

/// What all of the engine returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;
type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The kinds of failure that a script can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Any failure that has no code of its own.
    Failed,
    /// The work was cancelled.
    Interrupted,
    /// A flag, the target or a setting cannot be used.
    Usage,
    /// The storage answers, but holds no repository.
    NoRepository,
    /// Another operation has the server or the repository.
    Busy,
    /// The password opens none of the repository's keys.
    WrongPassword,
    /// Refused by validation: nothing was changed.
    Refused,
    /// The server could not be held as still as the target demands, so no point was made.
    PolicyNotMet,
    /// A restore is unfinished, or the server is still paused.
    RecoverNeeded,
}

impl Code {
    /// The exit code, and the name in `--json` output. Both are public contract.
    pub fn contract(self) -> (u8, &'static str) {
        match self {
            Self::Failed => (1, "failed"),
            Self::Interrupted => (1, "interrupted"),
            Self::Usage => (2, "usage"),
            Self::NoRepository => (10, "no-repository"),
            Self::Busy => (11, "busy"),
            Self::WrongPassword => (12, "wrong-password"),
            Self::Refused => (20, "refused"),
            Self::PolicyNotMet => (21, "policy-not-met"),
            Self::RecoverNeeded => (22, "recover-needed"),
        }
    }
}

/// Displays as the whole chain of causes. The problems are printed apart, one by one.
#[derive(Clone, Debug)]
pub struct Error {
    /// Decides the exit code.
    pub code: Code,
    /// The causes in detail, each with its remedy.
    pub problems: Vec<Problem>,
    message: String,
}

impl Error {
    /// The message starts in lower case, and has no full stop.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            problems: Vec::new(),
            message: message.into(),
        }
    }

    /// A failure with no code of its own.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Code::Failed, message)
    }

    /// For a command or a setting that cannot be used.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Code::Usage, message)
    }

    /// For problems that were found before anything was changed.
    pub fn refused(problems: Vec<Problem>) -> Self {
        Self::new(Code::Refused, "refused; nothing was changed").with_problems(problems)
    }

    /// Like [`Self::refused`], for one problem.
    pub(crate) fn refusal(
        code: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::refused(vec![Problem::error(code, message, remedy)])
    }

    /// Replaces the problems that it had.
    pub fn with_problems(self, problems: Vec<Problem>) -> Self {
        Self { problems, ..self }
    }

    /// The same words, under another exit code.
    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Puts what was being done in front of the cause.
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self {
            message: format!("{doing}: {}", self.message),
            ..self
        }
    }

    /// The message and the errors among the problems, on one line.
    pub fn with_causes(&self) -> String {
        let causes = self
            .problems
            .iter()
            .filter(|problem| problem.is_error())
            .map(Problem::to_string);
        [self.message.clone()]
            .into_iter()
            .chain(causes)
            .collect::<Vec<_>>()
            .join(": ")
    }

    fn caused_by(code: Code, cause: &dyn std::error::Error) -> Self {
        let chain = std::iter::successors(Some(cause), |error| error.source());
        Self::new(
            code,
            chain
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": "),
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<&savepoint_repository::Error> for Error {
    fn from(error: &savepoint_repository::Error) -> Self {
        let code = match error.kind() {
            ErrorKind::NoRepository => Code::NoRepository,
            ErrorKind::WrongPassword => Code::WrongPassword,
            ErrorKind::Locked => Code::Busy,
            ErrorKind::BadLocation => Code::Usage,
            ErrorKind::Cancelled => Code::Interrupted,
            _ => Code::Failed,
        };
        Self::caused_by(code, error)
    }
}

/// Repository errors already say what was being done, and to what.
impl From<savepoint_repository::Error> for Error {
    fn from(error: savepoint_repository::Error) -> Self {
        Self::from(&error)
    }
}

/// Refuses with all of `problems` if one is an error. Otherwise they are warnings, and are returned.
pub(crate) fn refuse_on_error(problems: Vec<Problem>) -> Result<Vec<Problem>> {
    match problems.iter().any(Problem::is_error) {
        true => Err(Error::refused(problems)),
        false => Ok(problems),
    }
}

/// Turns another library's error into ours. There is no `From`, so the context cannot be left out.
pub trait Context<T> {
    /// `what` reads like "cannot read /data/level.dat".
    fn context<S: fmt::Display>(self, what: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<Cause>> Context<T> for Result<T, E> {
    fn context<S: fmt::Display>(self, what: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|cause| Error::caused_by(Code::Failed, &*cause.into()).context(what()))
    }
}
