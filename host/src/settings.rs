//! What the user says beside the target file, with flags or variables.

use std::path::PathBuf;
use std::time::Duration;

use savepoint_manifest::Labelled;

use crate::credentials::Credentials;
use crate::files::absolute;

/// Each of these wins over the target file.
#[derive(Clone, Default)]
pub struct Settings {
    /// The target file.
    pub file: Option<PathBuf>,
    /// The container whose labels stand in for a target file.
    pub container: Option<Labelled>,
    /// Where there is no target file: the folder whose defaults apply.
    pub folder: Option<PathBuf>,
    /// The server's name in the repository.
    pub server: Option<String>,
    /// In restic's syntax.
    pub repository: Option<String>,
    /// The one of the target's `copies` that is used in place of its repository.
    pub copy: Option<String>,
    /// Holds the repository's password.
    pub password_file: Option<PathBuf>,
    /// How long to wait while restic holds the repository exclusively.
    pub lock_wait: Option<Duration>,
    /// For a caller that keeps state apart. It also wins over `SAVEPOINT_STATE_DIR`.
    pub state_dir: Option<PathBuf>,
    /// These count only where neither the target nor a setting above says anything.
    pub credentials: Credentials,
}

impl Settings {
    /// Whether they name a target, and not just a repository.
    pub fn has_target(&self) -> bool {
        self.file.is_some() || self.container.is_some()
    }

    /// What describes the server, for messages and reports.
    pub fn source(&self) -> String {
        match (&self.file, &self.container) {
            (Some(file), _) => absolute(file).unwrap_or(file.clone()).display().to_string(),
            (None, Some(labelled)) => format!("container {}", labelled.container),
            (None, None) => "the command line".into(),
        }
    }

    /// The words that bring `savepoint` to the same target, whose server has this name.
    pub(crate) fn flags(&self, server: &str) -> Vec<String> {
        let copy = self
            .copy
            .iter()
            .flat_map(|name| ["--copy".into(), name.clone()]);
        if self.container.is_none() {
            return ["-f".into(), self.source()]
                .into_iter()
                .chain(copy)
                .collect();
        }
        let folder = self.folder.iter().flat_map(|folder| absolute(folder));
        let folder = folder.flat_map(|folder| ["--targets".into(), folder.display().to_string()]);
        folder
            .chain(["--docker", "--server", server].map(String::from))
            .chain(copy)
            .collect()
    }

    /// Without what names a target, or would override a target's own keys.
    pub(crate) fn without_overrides(&self) -> Self {
        Self {
            lock_wait: self.lock_wait,
            state_dir: self.state_dir.clone(),
            credentials: self.credentials.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn has_the_target_of(&self, other: &Self) -> bool {
        self.file == other.file && self.container == other.container
    }
}
