//! Where a repository is, and what it takes to use it.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::variables::Variables;

pub(crate) type WriteHook = fn(&str) -> io::Result<()>;

/// How to reach a repository. It has no `Debug`, since it holds the password.
#[derive(Clone, Default)]
pub struct Access {
    /// In restic's syntax.
    pub location: String,
    pub password: String,
    /// The storage's credentials and settings.
    pub variables: Variables,
    /// Once set, waits, reads, puts and commits end with [`crate::ErrorKind::Cancelled`].
    pub cancel: Arc<AtomicBool>,
    /// How long to wait for someone else's exclusive lock.
    pub lock_wait: Duration,
    /// For fault injection. Called with `write FILE`, `rename FILE` or `remove FILE` before that
    /// step, which fails if this does.
    pub on_write: Option<WriteHook>,
    /// For tests only: `init` makes a key that costs nothing to guess at.
    pub cheap_key: bool,
}
