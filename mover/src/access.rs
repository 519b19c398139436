//! Where the repository is and its password, from where restic would take them.

use std::env;
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use savepoint_manifest::decode_text;
use savepoint_repository::{Access, ErrorKind, Repository, Session, Variables};

use crate::error::{Code, Context, Error, Result};
use crate::{fault, home, interrupt};

const LARGEST: u64 = 64 << 10;
const LOCK_WAIT: Duration = Duration::from_secs(30 * 60);

/// What is given here goes before restic's variables. A new repository's password is asked twice.
pub fn find(location: Option<String>, named_file: Option<&Path>, is_new: bool) -> Result<Access> {
    let location = match (
        location.or(variable("RESTIC_REPOSITORY")),
        variable("RESTIC_REPOSITORY_FILE"),
    ) {
        (Some(location), _) => location,
        (_, Some(path)) => read_trimmed(path.as_ref())?,
        _ => {
            return Err(usage(
                "no repository is given; pass -r, or set `repository` in the target or RESTIC_REPOSITORY",
            ));
        }
    };
    Ok(Access {
        location: home::expand_location(Path::new(""), &location)?,
        password: password(named_file, is_new)?,
        variables: Variables::from_environment()?,
        cancel: interrupt::flag(),
        lock_wait: LOCK_WAIT,
        on_write: Some(fault::repository_write),
        cheap_key: fault::setting("SAVEPOINT_TEST_CHEAP_KEY").is_some(),
    })
}

pub fn open(access: &Access, may_create: bool) -> Result<Session> {
    let repository = match Repository::open(access) {
        Err(error) if may_create && error.kind() == ErrorKind::NoRepository => {
            match Repository::init(access) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Repository::open(access),
                other => other,
            }
        }
        other => other,
    };
    Ok(repository?.session()?)
}

pub fn require_writable(session: &Session) -> Result<()> {
    let writable = session.check_writable();
    writable.map_err(|refusal| Error::from(refusal).context("the repository cannot be written"))
}

/// The file that the password is read from, if it is. `named` is from the flag or the target.
pub fn password_file(named: Option<&Path>) -> Option<PathBuf> {
    named
        .map(Path::to_owned)
        .or(variable("RESTIC_PASSWORD_FILE").map(PathBuf::from))
}

fn password(named: Option<&Path>, is_new: bool) -> Result<String> {
    let password = match (
        password_file(named),
        variable("RESTIC_PASSWORD_COMMAND"),
        variable("RESTIC_PASSWORD"),
    ) {
        (Some(path), ..) => read_trimmed(&path)?,
        (_, Some(command), _) => from_command(&command)?,
        (.., Some(password)) => password,
        _ if std::io::stdin().is_terminal() => ask(is_new)?,
        _ => {
            return Err(usage(
                "no password is given; set RESTIC_PASSWORD or RESTIC_PASSWORD_FILE",
            ));
        }
    };
    if password.is_empty() {
        Err(usage("the password is empty; give a real one"))
    } else {
        Ok(password)
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Like restic, reads UTF-16 too, and drops a byte order mark and the space around the text.
fn read_trimmed(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(home::expand(path)?)
        .and_then(|file| file.take(LARGEST).read_to_end(&mut bytes));
    read.context(|| format!("cannot read {}", path.display()))
        .map_err(|error| error.with_code(Code::Usage))?;
    let text = decode_text(&bytes).map_err(|cause| {
        usage(format!(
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
        .ok_or_else(|| usage("RESTIC_PASSWORD_COMMAND has an open quote"))?;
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

fn ask(is_new: bool) -> Result<String> {
    let prompt = |text| rpassword::prompt_password(text).context(|| "cannot read the password");
    let password = prompt("Repository password: ")?;
    if is_new && prompt("Once more: ")? != password {
        return Err(usage("the two passwords differ; try again"));
    }
    Ok(password)
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(Code::Usage, message)
}
