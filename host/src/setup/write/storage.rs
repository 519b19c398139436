//! Opens or creates the repository, and keeps what it takes to open it again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_engine::error::{Code, Context, Error, Result};
use savepoint_engine::points::{Whereabouts, whereabouts};
use savepoint_manifest::Problem;
use savepoint_repository::{Access, ErrorKind, Repository};

use super::files::{keep_secret, read_private};
use super::location::{is_same, notes, shown};
use super::text::utf8;
use super::variables;
use crate::credentials::Credentials;
use crate::files::{absolute, numbered};
use crate::settings::Settings;
use crate::setup::roster::Roster;
use crate::target::HostTarget;
use crate::{environment, home};

pub const PASSWORD_FILE: &str = "password";
/// Without the letters that are mistaken for digits when a password is copied by hand.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const TRIES: usize = 3;
/// Someone is waiting, and the likeliest cause is a typo in the address.
const RETRY_FOR: (&str, &str) = ("SAVEPOINT_RETRY_FOR", "10s");

/// A repository that was opened, and the files that open it again.
pub struct Storage {
    /// As a target names it. It may hold a password.
    pub(super) location: String,
    /// Without any password.
    pub shown: String,
    /// Whether it was made just now.
    pub is_new: bool,
    /// Holds the repository's password.
    pub password_file: PathBuf,
    /// Holds the storage's credentials and settings, if it has any.
    pub environment_file: Option<PathBuf>,
    /// The servers that it has points of.
    pub(super) servers: BTreeMap<String, Whereabouts>,
    /// Why it may not serve for long.
    pub notes: Vec<Problem>,
}

/// Where the password that is tried first came from.
#[derive(Clone, Copy, PartialEq)]
enum Password {
    /// It was made up, by this run or by one that did not finish.
    Generated,
    /// The user gave it.
    Given,
}

/// `location` is what `check_location` returned. `settings` may have the password.
pub fn open_storage(
    roster: &Roster,
    location: &str,
    settings: &Settings,
    control: &Control,
) -> Result<Storage> {
    let model = roster
        .model()
        .filter(|model| model.location().is_some_and(|own| is_same(&own, location)));
    let (access, is_new) = match model {
        Some(model) => (reopen(model, settings, control)?, false),
        None => open_or_create(roster, location, settings, control)?,
    };
    let password_file = match model.and_then(|model| model.target.password_file.clone()) {
        Some(file) => file,
        None => keep_secret(&roster.folder, PASSWORD_FILE, &access.password, control)?,
    };
    let environment_file = match model.and_then(|model| model.target.environment_file.clone()) {
        Some(file) => Some(file),
        None => keep_variables(&roster.folder, &access, control)?,
    };
    let snapshots = match is_new {
        true => Vec::new(),
        false => Repository::open(&control.govern(&access))?.snapshots()?,
    };
    let snapshots = snapshots.into_iter().filter_map(|(_, read)| read.ok());
    Ok(Storage {
        servers: whereabouts(snapshots.collect()),
        location: location.to_owned(),
        shown: shown(location),
        is_new,
        password_file,
        environment_file,
        notes: notes(roster, &access),
    })
}

/// Never creates it: if targets name a repository and it is missing, its disk is not mounted.
fn reopen(model: &HostTarget, settings: &Settings, control: &Control) -> Result<Access> {
    let mut alone = model.repository_alone();
    alone.password_file = alone.password_file.or(settings.password_file.clone());
    let access = HostTarget::load(&alone)?.access(false)?;
    Repository::open(&impatient(&access, control))?;
    Ok(access)
}

/// Also returns whether it was created.
fn open_or_create(
    roster: &Roster,
    location: &str,
    settings: &Settings,
    control: &Control,
) -> Result<(Access, bool)> {
    let (mut access, origin) = first_guess(roster, location, settings)?;
    let mut refusal = match Repository::open(&impatient(&access, control)) {
        Ok(_) => return Ok((access, false)),
        Err(error) if error.kind() == ErrorKind::NoRepository => {
            keep_secret(&roster.folder, PASSWORD_FILE, &access.password, control)?;
            Repository::init(&impatient(&access, control))?;
            return Ok((access, true));
        }
        Err(error) if error.kind() == ErrorKind::WrongPassword && origin == Password::Generated => {
            error
        }
        Err(error) => return Err(error.into()),
    };
    let exists = format!(
        "there already is a repository at {}, with a password of its own",
        shown(location)
    );
    let Some(ask) = settings.credentials.ask else {
        let message = format!("{exists}; give that with RESTIC_PASSWORD or --password-file");
        return Err(Error::new(Code::WrongPassword, message));
    };
    tracing::info!("{exists}");
    for _ in 0..TRIES {
        access.password = ask(false)?.trim().to_owned();
        refusal = match Repository::open(&impatient(&access, control)) {
            Ok(_) => return Ok((access, false)),
            Err(error) if error.kind() == ErrorKind::WrongPassword => error,
            Err(error) => return Err(error.into()),
        };
        tracing::warn!("{refusal}");
    }
    Err(refusal.into())
}

/// The user's password, or else the one that an unfinished run left, or else a new one.
fn first_guess(roster: &Roster, location: &str, settings: &Settings) -> Result<(Access, Password)> {
    let (credentials, named) = (&settings.credentials, settings.password_file.as_deref());
    let location = Some(location.to_owned());
    if named.is_some() || credentials.has_password() {
        let access = credentials.access(location, named, false)?;
        if access.password.trim() != access.password {
            let message = "the password begins or ends with a space, which its file would lose; choose another";
            return Err(Error::usage(message));
        }
        return Ok((access, Password::Given));
    }
    let files = numbered(PASSWORD_FILE).map(|name| roster.folder.join(name));
    let mut earlier = files.take_while(|file| file.exists());
    let left =
        earlier.find(|file| read_private(file).is_some_and(|text| is_generated(text.trim())));
    let credentials = Credentials {
        password: Some(generate()?),
        ..credentials.clone()
    };
    Ok((
        credentials.access(location, left.as_deref(), false)?,
        Password::Generated,
    ))
}

/// 150 bits, in groups of five letters.
fn generate() -> Result<String> {
    let mut bytes = [0; 30];
    getrandom::fill(&mut bytes)
        .map_err(|error| error.to_string())
        .context(|| "cannot make up a password")?;
    let letters = bytes.map(|byte| char::from(ALPHABET[usize::from(byte) % ALPHABET.len()]));
    Ok(Vec::from_iter(letters.chunks(5).map(String::from_iter)).join("-"))
}

fn is_generated(password: &str) -> bool {
    let is_a_group =
        |group: &str| group.len() == 5 && group.bytes().all(|letter| ALPHABET.contains(&letter));
    password.split('-').count() == 6 && password.split('-').all(is_a_group)
}

pub fn impatient(access: &Access, control: &Control) -> Access {
    let (mut access, (name, short)) = (control.govern(access), RETRY_FOR);
    if access.variables.get(name).is_none() {
        access.variables.set(name, short);
    }
    access
}

pub fn keep_variables(
    folder: &Path,
    access: &Access,
    control: &Control,
) -> Result<Option<PathBuf>> {
    let mut lines = Vec::new();
    for (name, value) in variables::needed(&access.location, &access.variables) {
        let value = match access.variables.get(&format!("{name}_CONTENT")) {
            Some(_) => {
                // The file in memory has the text as the storage's client takes it.
                let text = std::fs::read_to_string(value)
                    .context(|| format!("cannot read {name}_CONTENT"))?;
                let file = keep_secret(folder, &name.to_lowercase(), text.trim(), control)?;
                utf8(&file)?.to_owned()
            }
            None if home::names_paths(name) => {
                let whole = |path: &str| Ok(utf8(&absolute(path.as_ref())?)?.to_owned());
                value
                    .split(',')
                    .map(whole)
                    .collect::<Result<Vec<_>>>()?
                    .join(",")
            }
            None => value.to_owned(),
        };
        lines.push(environment::line(name, &value)?);
    }
    let keep = || keep_secret(folder, "environment", &lines.join("\n"), control);
    (!lines.is_empty()).then(keep).transpose()
}
