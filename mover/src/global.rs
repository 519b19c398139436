//! The flags that every command has, and the settings that they and the variables amount to.

use std::io::IsTerminal;
use std::path::PathBuf;

use jiff::SignedDuration;
use savepoint_cluster::Plan;
use savepoint_engine::error::Result;
use savepoint_host::search::{Scope, Search, existing_default_folder};
use savepoint_host::{Credentials, Settings};
use savepoint_manifest::CopySpec;
use savepoint_repository::Variables;

use crate::{fault, output, storage};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The target file, which names a server and its volumes [default: $SAVEPOINT_TARGET]
    #[arg(short, long, global = true, value_name = "TARGET")]
    pub file: Option<PathBuf>,
    /// A folder with a target file for each server [default: $SAVEPOINT_TARGETS, or the one that `setup` made]
    #[arg(
        global = true,
        value_name = "DIR",
        conflicts_with = "file",
        id = "folder",
        long = "targets"
    )]
    targets: Option<PathBuf>,
    /// Take each container that is labelled savepoint.enable=true as a server [env: SAVEPOINT_DOCKER]
    #[arg(long, global = true, conflicts_with = "file")]
    docker: bool,
    /// The repository, in restic's syntax [default: the target's, or RESTIC_REPOSITORY]
    #[arg(short, long, global = true, visible_alias = "repository")]
    repo: Option<String>,
    /// Use this one of the target's `copies` in place of its repository
    #[arg(
        long = "copy",
        global = true,
        value_name = "NAME",
        conflicts_with = "repo"
    )]
    pub copy: Option<String>,
    /// Which server, if there are several; with -f or -r, the server's name in the repository
    #[arg(long, global = true, value_name = "NAME")]
    pub server: Option<String>,
    /// Read the repository's password from this file
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// How long to wait while restic holds the repository exclusively, as for a prune [default: 30m]
    #[arg(long, global = true, value_name = "DURATION", value_parser = storage::lock_wait)]
    lock_wait: Option<SignedDuration>,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(flatten)]
    pub storage: storage::Flags,
}

impl Global {
    /// A flag wins over a variable, and a file over a folder.
    pub fn scope(&self) -> Result<Scope> {
        let mut settings = self.settings()?;
        let by_variable = std::env::var("SAVEPOINT_DOCKER")
            .unwrap_or_default()
            .to_lowercase();
        let docker =
            self.docker || !matches!(by_variable.trim(), "" | "0" | "false" | "no" | "off");
        if self.targets.is_some() || self.docker {
            settings.file = None;
        }
        let credentials = &settings.credentials;
        let names_a_repository = settings.repository.is_some()
            || credentials.repository.is_some()
            || credentials.repository_file.is_some();
        let named = self.named_folder();
        let mut searches = Vec::from_iter(named.clone().map(Search::Folder));
        // With --docker, the default folder gives only its defaults.
        let usual = existing_default_folder().filter(|_| docker || !names_a_repository);
        if docker {
            searches.push(Search::Docker);
        } else if named.is_none() {
            searches.extend(usual.clone().map(Search::Folder));
        }
        // With variables for both one target and many, a name picks among the many.
        if self.file.is_none() && self.server.is_some() && (docker || named.is_some()) {
            settings.file = None;
        }
        match settings.file {
            Some(_) => searches.clear(),
            None => settings.folder = named.or(usual),
        }
        Ok(Scope { settings, searches })
    }

    pub fn named_folder(&self) -> Option<PathBuf> {
        let variable = std::env::var_os("SAVEPOINT_TARGETS").filter(|path| !path.is_empty());
        self.targets.clone().or(variable.map(PathBuf::from))
    }

    pub fn settings(&self) -> Result<Settings> {
        // An empty variable counts as unset, which is how compose and scripts take one back.
        let text = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let target = std::env::var_os("SAVEPOINT_TARGET").filter(|path| !path.is_empty());
        let mut storage = Variables::from_environment()?;
        let prefix = self.copy.as_deref().map(CopySpec::prefix_of);
        (self.storage).apply(&mut storage, &prefix.unwrap_or_default());
        Ok(Settings {
            file: self.file.clone().or(target.map(PathBuf::from)),
            container: None,
            folder: None,
            server: self.server.clone(),
            repository: self.repo.clone(),
            copy: self.copy.clone(),
            password_file: self.password_file.clone(),
            lock_wait: self.lock_wait.map(SignedDuration::unsigned_abs),
            state_dir: None,
            credentials: Credentials {
                repository: text("RESTIC_REPOSITORY"),
                repository_file: text("RESTIC_REPOSITORY_FILE").map(PathBuf::from),
                password_file: text("RESTIC_PASSWORD_FILE").map(PathBuf::from),
                password_command: text("RESTIC_PASSWORD_COMMAND"),
                password: text("RESTIC_PASSWORD"),
                password_variable: None,
                ask: std::io::stdin()
                    .is_terminal()
                    .then_some(output::ask_password),
                storage,
                environment_file: None,
                below: text(Plan::REPOSITORY_OF),
                cheap_key: fault::setting("SAVEPOINT_TEST_CHEAP_KEY").is_some(),
            },
        })
    }
}
