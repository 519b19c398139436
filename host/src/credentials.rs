//! Where the repository is and how to get into it, from where restic would take that.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use savepoint_engine::error::{Context, Error, Result};
use savepoint_manifest::{CopySpec, Target, decode_text};
use savepoint_repository::{Access, Variables};

use crate::files::read_up_to;
use crate::{environment, home, per_server};

const LARGEST: usize = 64 << 10;
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(30 * 60);

/// restic's variables as a value. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Credentials {
    /// `RESTIC_REPOSITORY`
    pub repository: Option<String>,
    /// `RESTIC_REPOSITORY_FILE`
    pub repository_file: Option<PathBuf>,
    /// `RESTIC_PASSWORD_FILE`
    pub password_file: Option<PathBuf>,
    /// `RESTIC_PASSWORD_COMMAND`
    pub password_command: Option<String>,
    /// `RESTIC_PASSWORD`
    pub password: Option<String>,
    /// Of a copy: the variable among `storage` that holds its password.
    pub password_variable: Option<String>,
    /// Asks a person, as the last resort. It is told whether the repository may be new.
    pub ask: Option<fn(bool) -> Result<String>>,
    /// The storage's own credentials and settings.
    pub storage: Variables,
    /// A target's `environmentFile`, which fills in what `storage` lacks.
    pub environment_file: Option<PathBuf>,
    /// In a cluster: the server whose own repository lies below the location.
    pub below: Option<String>,
    /// For tests: a new repository gets a key that costs nothing to guess at.
    pub cheap_key: bool,
}

impl Credentials {
    /// `location` and `named_file` go before these credentials.
    pub(crate) fn access(
        &self,
        location: Option<String>,
        named_file: Option<&Path>,
        is_new: bool,
    ) -> Result<Access> {
        let location = self.location(location)?.ok_or_else(|| {
            Error::usage(match self.password_variable {
                Some(_) => "the copy has no location; set its `repository`",
                None => "no repository is given; pass -r, or set `repository` in the target or RESTIC_REPOSITORY",
            })
        })?;
        let mut variables = self.storage.clone();
        if let Some(file) = &self.environment_file {
            environment::fill_in(&mut variables, file)?;
        }
        home::expand_variables(&mut variables)?;
        let access = Access {
            location: home::expand_location(Path::new(""), &location)?,
            password: self.password(named_file, &variables, is_new)?,
            variables,
            lock_wait: LOCK_WAIT,
            cheap_key: self.cheap_key,
            ..Access::default()
        };
        match &self.below {
            Some(server) => per_server::narrow(access, server),
            None => Ok(access),
        }
    }

    /// With what the target says of its own repository, which goes before the variables.
    pub fn for_target(mut self, target: &Target) -> Self {
        self.repository = target.repository.clone().or(self.repository);
        self.password_file = target.password_file.clone().or(self.password_file);
        self.environment_file = target.environment_file.clone().or(self.environment_file);
        self
    }

    /// A copy takes no password or credentials from the target's own repository.
    pub(crate) fn of_copy(&self, copy: &CopySpec) -> Self {
        let storage = self.storage.under(&CopySpec::prefix_of(&copy.name));
        let own = |name| storage.get(name).map(String::from);
        let variable = copy.password_env.as_deref();
        let file = own("RESTIC_PASSWORD_FILE").filter(|_| variable.is_none());
        let named = variable.and_then(|name| storage.get(name).or(self.storage.get(name)));
        Self {
            repository: copy.repository.clone().or(own("RESTIC_REPOSITORY")),
            password_file: copy.password_file.clone().or(file.map(PathBuf::from)),
            password: named.map(String::from),
            password_variable: Some(variable.unwrap_or("RESTIC_PASSWORD").into()),
            environment_file: copy.environment_file.clone(),
            below: self.below.clone(),
            cheap_key: self.cheap_key,
            storage,
            ..Self::default()
        }
    }

    /// `named`, or else what the variables name.
    pub fn location(&self, named: Option<String>) -> Result<Option<String>> {
        match (named.or(self.repository.clone()), &self.repository_file) {
            (None, Some(path)) => read_trimmed(path).map(Some),
            (location, _) => Ok(location),
        }
    }

    /// Without asking anyone.
    pub(crate) fn has_password(&self) -> bool {
        self.password_file.is_some() || self.password_command.is_some() || self.password.is_some()
    }

    fn password(
        &self,
        named: Option<&Path>,
        variables: &Variables,
        is_new: bool,
    ) -> Result<String> {
        let file = named.or(self.password_file.as_deref());
        let variable = self.password_variable.as_ref();
        let given = (self.password.as_deref()).or(variable.and_then(|name| variables.get(name)));
        let password = match (file, &self.password_command, given, self.ask) {
            (Some(path), ..) => read_trimmed(path)?,
            (_, Some(command), ..) => from_command(command)?,
            (.., Some(password), _) => password.to_owned(),
            (.., Some(ask)) => ask(is_new)?,
            _ => {
                return Err(Error::usage(match variable {
                    Some(name) => format!(
                        "the copy has no password; set its `passwordFile`, or {name} in its `environmentFile` or Secret"
                    ),
                    None => {
                        "no password is given; set RESTIC_PASSWORD or RESTIC_PASSWORD_FILE".into()
                    }
                }));
            }
        };
        if password.is_empty() {
            Err(Error::usage("the password is empty; give a real one"))
        } else {
            Ok(password)
        }
    }
}

/// Like restic, reads UTF-16 too, and drops a byte order mark and the space around the text.
pub(crate) fn read_trimmed(path: &Path) -> Result<String> {
    let mut bytes = read_up_to(path, LARGEST)?;
    bytes.truncate(LARGEST);
    let text = decode_text(&bytes).map_err(|cause| {
        Error::usage(format!(
            "{} is not text: {cause}; save it as UTF-8",
            path.display()
        ))
    })?;
    Ok(text.trim().to_owned())
}

fn from_command(command: &str) -> Result<String> {
    let words = shlex::split(command).unwrap_or_default();
    let (program, arguments) = words
        .split_first()
        .ok_or_else(|| Error::usage("RESTIC_PASSWORD_COMMAND has an open quote"))?;
    let output = Command::new(program)
        .args(arguments)
        .stdin(Stdio::inherit())
        .stderr(Stdio::inherit())
        .output();
    let output = output.context(|| "cannot run RESTIC_PASSWORD_COMMAND")?;
    if !output.status.success() {
        return Err(Error::failed(format!(
            "RESTIC_PASSWORD_COMMAND failed ({})",
            output.status
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
