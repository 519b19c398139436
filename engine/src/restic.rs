//! Runs the stock `restic` binary on our repository.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process};
use savepoint_repository::{Access, Repository, Variables};

use crate::control::Control;
use crate::error::{Context, Error, Result};
use crate::tether;

const OLDEST: (u32, u32) = (0, 17);
/// restic itself would wait for ever for a mount that has died.
const PROBE_EVERY: Duration = Duration::from_secs(5);
const GET_IT: &str = "install restic 0.17 or later and put it on PATH";

/// The restic that the Debian package brings, relative to our program's folder.
const PACKAGED: &str = "../libexec/savepoint/restic";

/// A restic that is new enough, with a repository to run it on. When it is dropped, the files that
/// it wrote as root get the repository's owner.
pub struct Restic<'a> {
    program: PathBuf,
    access: &'a Access,
    repository: Repository,
    storage_arguments: Vec<String>,
}

pub(crate) struct Output {
    status: ExitStatus,
    pub stdout: String,
    stderr: String,
}

impl Output {
    pub fn was_locked_out(&self) -> bool {
        self.status.code() == Some(11)
    }

    /// Even exit 3, "some files were skipped", is a failure.
    pub fn require_success(&self) -> Result<()> {
        if self.status.success() {
            return Ok(());
        }
        let mut said: Vec<&str> = self.stderr.lines().take(20).collect();
        let words_for_full = ["no space left", "quota exceeded", "insufficient storage"];
        let stderr = self.stderr.to_lowercase();
        if words_for_full.iter().any(|words| stderr.contains(words)) {
            said.push(Repository::HOW_TO_MAKE_ROOM);
        }
        Err(Error::failed(format!(
            "restic failed ({}): {}",
            self.status,
            said.join("; ")
        )))
    }
}

impl<'a> Restic<'a> {
    /// Looks on `PATH`, and then for the one that came with us. The error says how to get one.
    pub fn find(access: &'a Access, repository: &Repository) -> Result<Self> {
        if repository.as_of().is_some() {
            let message =
                "this needs stock restic, which would work on the present; leave out --as-of";
            return Err(Error::usage(message));
        }
        let packaged = || {
            let program = std::env::current_exe().ok()?.with_file_name(PACKAGED);
            if_new_enough(&program).ok()
        };
        Ok(Self {
            program: if_new_enough("restic".as_ref()).or_else(|why| packaged().ok_or(why))?,
            access,
            repository: repository.clone(),
            storage_arguments: access.restic_arguments()?,
        })
    }

    pub(crate) fn run(
        &self,
        arguments: &[&str],
        input: &[u8],
        control: &Control,
    ) -> Result<Output> {
        let cannot = || "cannot run restic";
        let (mut child, stdout, stderr) = self.spawn(arguments, input, control).context(cannot)?;
        let mut probed = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait().context(cannot)? {
                break status;
            }
            if let Err(error) = control.check() {
                // On SIGINT, restic removes its lock.
                let _ = kill_process(Pid::from_child(&child), Signal::INT);
                child.wait().context(cannot)?;
                return Err(error);
            }
            if probed.elapsed() > PROBE_EVERY {
                if let Err(error) = self.access.check_folder_answers() {
                    child.kill().and_then(|()| child.wait()).context(cannot)?;
                    return Err(error.into());
                }
                probed = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        Ok(Output {
            status,
            stdout: text(stdout).context(cannot)?,
            stderr: self.access.redact(&text(stderr).context(cannot)?),
        })
    }

    /// Files in memory stand in for pipes, so that neither side can block the other.
    fn spawn(
        &self,
        arguments: &[&str],
        input: &[u8],
        control: &Control,
    ) -> io::Result<(Child, File, File)> {
        let file = || memfd_create("restic", MemfdFlags::CLOEXEC).map(File::from);
        let (mut stdin, stdout, stderr) = (file()?, file()?, file()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        let mut command = tether::command(&self.program, control);
        for name in Variables::inherited() {
            command.env_remove(name);
        }
        let child = command
            .args([
                "--no-cache",
                &format!("--retry-lock={}s", self.access.lock_wait.as_secs()),
            ])
            .args(&self.storage_arguments)
            .args(arguments)
            .envs(self.access.variables.for_restic())
            .env("RESTIC_REPOSITORY", &self.access.location)
            .env("RESTIC_PASSWORD", self.repository.password())
            .env_remove("RESTIC_REPOSITORY_FILE")
            .env_remove("RESTIC_PASSWORD_FILE")
            .env_remove("RESTIC_PASSWORD_COMMAND")
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        Ok((child, stdout, stderr))
    }
}

impl Drop for Restic<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.repository.restore_owners() {
            tracing::warn!("{}", Error::from(error));
        }
    }
}

fn if_new_enough(program: &Path) -> Result<PathBuf> {
    let output = (Command::new(program).arg("version").output())
        .context(|| format!("this needs stock restic ({GET_IT}), which cannot be run"))?;
    let said = String::from_utf8_lossy(&output.stdout);
    match version(&said) {
        Some(found) if found >= OLDEST => Ok(program.to_owned()),
        _ => Err(Error::failed(format!(
            "restic is too old (it says {:?}); {GET_IT}",
            said.trim()
        ))),
    }
}

fn text(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// From "restic 0.18.1 compiled with …".
fn version(said: &str) -> Option<(u32, u32)> {
    let mut parts = said.split_whitespace().nth(1)?.split('.');
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}
