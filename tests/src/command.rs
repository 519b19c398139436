//! Runs programs with a deadline, and explains a failure with all that they printed.

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::machine::search_path;

/// Only a hang takes this long, even on a loaded machine.
const DEADLINE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn wait_for(what: &str, condition: impl FnMut() -> bool) {
    assert!(poll(DEADLINE, condition), "gave up waiting for {what}");
}

fn poll(deadline: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(3));
    }
    true
}

/// A command that inherits no variable but `PATH`, so a developer's own repository is out of reach.
#[must_use]
pub struct Cmd(Command);

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", search_path())
            .stdin(Stdio::null());
        Self(command)
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.0.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.0.current_dir(folder);
        self
    }

    pub fn stdin(mut self, file: impl AsRef<Path>) -> Self {
        self.0.stdin(File::open(file).unwrap());
        self
    }

    pub fn user(mut self, id: u32) -> Self {
        self.0.uid(id).gid(id);
        self
    }

    /// Injects a fault such as `kill:3` or `stop:capture.live`; see `mover/src/fault.rs`.
    pub fn fault(self, fault: &str) -> Self {
        self.env("SAVEPOINT_TEST_FAULT", fault)
    }

    pub fn spawn(mut self) -> Running {
        // Files rather than pipes: they never fill up, and an orphaned child cannot hold them open.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        self.0
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        let words = std::iter::once(self.0.get_program()).chain(self.0.get_args());
        let line = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let child = self
            .0
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
        Running {
            line,
            child,
            stdout,
            stderr,
        }
    }

    /// Starts `savepoint` and returns once it has frozen at `step`. [`Running::resume`] continues.
    #[track_caller]
    pub fn frozen_at(self, step: &str) -> Running {
        let mut running = self.fault(&format!("stop:{step}")).spawn();
        wait_for(step, || running.is_frozen() || running.has_ended());
        assert!(
            running.is_frozen(),
            "never reached {step}: {}",
            running.wait()
        );
        running
    }

    /// Runs `savepoint` until it is killed at `step`, which it must reach.
    #[track_caller]
    pub fn killed_at(self, step: &str) {
        let outcome = self.fault(&format!("kill:{step}")).run();
        assert!(outcome.fault_fired(), "never reached {step}: {outcome}");
    }

    /// Runs to the end, frozen for `act` at every step whose name starts with `steps`.
    #[track_caller]
    pub fn crawl(self, steps: &str, act: impl Fn()) -> Outcome {
        let mut running = self.fault(&format!("crawl:{steps}")).spawn();
        loop {
            wait_for(steps, || running.is_frozen() || running.has_ended());
            if running.has_ended() {
                return running.wait();
            }
            act();
            running.signal(Signal::CONT);
        }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    #[track_caller]
    pub fn ok(self) -> Outcome {
        self.run().exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Outcome {
        self.run().exits(code)
    }

    /// Adds `--json`, expects success and returns the document.
    #[track_caller]
    pub fn json(self) -> Value {
        self.arg("--json").ok().json()
    }
}

/// A child process, killed on drop.
pub struct Running {
    line: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&mut self, signal: Signal) {
        // Once it is reaped, the id may belong to a stranger.
        if !self.has_ended() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn is_frozen(&self) -> bool {
        fs::read_to_string(format!("/proc/{}/status", self.pid()))
            .is_ok_and(|status| status.contains("State:\tT"))
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Lets a frozen process run to its end.
    #[track_caller]
    pub fn resume(mut self) -> Outcome {
        self.signal(Signal::CONT);
        self.wait()
    }

    #[track_caller]
    pub fn wait(self) -> Outcome {
        self.wait_up_to(DEADLINE)
    }

    /// For a build, which gets only its share of the cores while other tests run.
    #[track_caller]
    pub fn wait_long(self) -> Outcome {
        self.wait_up_to(6 * DEADLINE)
    }

    #[track_caller]
    fn wait_up_to(mut self, deadline: Duration) -> Outcome {
        assert!(
            poll(deadline, || self.has_ended()),
            "{} hangs:\n{}",
            self.line,
            self.stderr()
        );
        let status = self.child.wait().unwrap();
        Outcome {
            line: self.line.clone(),
            status,
            stdout: text(&self.stdout),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned()
}

pub struct Outcome {
    line: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub(crate) fn new(line: String, code: u8, stdout: String, stderr: String) -> Self {
        Self {
            line,
            status: ExitStatus::from_raw(i32::from(code) << 8),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        self.exits_with_one_of(&[code])
    }

    #[track_caller]
    pub fn exits_with_one_of(self, codes: &[i32]) -> Self {
        let expected = self.status.code().is_some_and(|code| codes.contains(&code));
        assert!(expected, "expected exit {codes:?}: {self}");
        self
    }

    /// Expects `words` on either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let found = self.stdout.contains(words) || self.stderr.contains(words);
        assert!(found, "expected {words:?}: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    pub fn fault_fired(&self) -> bool {
        self.stderr.contains("injected fault")
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            line,
            status,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "{line}\n{status}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        )
    }
}
