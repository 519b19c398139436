//! What the user says beside the target file, with flags or variables.

use std::path::PathBuf;
use std::time::Duration;

use crate::credentials::Credentials;

/// Each of these wins over the target file.
#[derive(Clone, Default)]
pub struct Settings {
    /// The target file.
    pub file: Option<PathBuf>,
    /// The server's name in the repository.
    pub server: Option<String>,
    /// In restic's syntax.
    pub repository: Option<String>,
    /// Holds the repository's password.
    pub password_file: Option<PathBuf>,
    /// How long to wait while restic holds the repository exclusively.
    pub lock_wait: Option<Duration>,
    /// These count only where neither the target nor a setting above says anything.
    pub credentials: Credentials,
}
