//! Runs an `exec` step as a child process: no shell, its own process group, none of our secrets.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use savepoint_hooks::{Exited, Failure, MAX_OUTPUT, Variables};

use super::inherit;
use super::wait::{wait_closely, wait_until};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

pub fn run(
    command: &[String],
    variables: &Variables,
    withheld: &[String],
    work_dir: &Path,
    deadline: Instant,
) -> Result<Exited, Failure> {
    let [program, arguments @ ..] = command else {
        return Err(Failure::refused("the command is empty"));
    };
    let failed = |error: io::Error| {
        Failure::refused(format!("cannot run it in {}: {error}", work_dir.display()))
    };
    let streams = [sink().map_err(failed)?, sink().map_err(failed)?];
    let mut command = Command::new(if program.contains('/') {
        work_dir.join(program)
    } else {
        program.into()
    });
    command
        .args(arguments)
        .envs(variables.iter().copied())
        .current_dir(work_dir)
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(streams[0].try_clone().map_err(failed)?)
        .stderr(streams[1].try_clone().map_err(failed)?);
    inherit::withhold_secrets(&mut command, withheld);
    let mut child = command.spawn().map_err(|error| failed(error).not_run())?;

    let floods = || streams.iter().any(|stream| size(stream) > MAX_OUTPUT);
    wait_closely(deadline, || has_ended(&child) || floods());
    if !has_ended(&child) {
        end_group(&mut child);
        return Err(if floods() {
            Failure::too_much_output()
        } else {
            Failure::timed_out()
        });
    }
    let code = child.wait().map_err(failed)?.code();
    if floods() {
        return Err(Failure::too_much_output());
    }
    let [stdout, stderr] = streams.each_ref().map(text);
    Ok(Exited {
        code,
        stdout: stdout.map_err(failed)?,
        stderr: stderr.map_err(failed)?,
    })
}

/// A file, because a server that `start` leaves running may keep it: with a pipe it would get
/// SIGPIPE when we exit. In memory if the disk has no room, so that a resume still works.
fn sink() -> io::Result<File> {
    let has_room = |file: &File| {
        rustix::fs::fstatvfs(file)
            .is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) > MAX_OUTPUT as u64)
    };
    match tempfile::tempfile().ok().filter(has_room) {
        Some(file) => Ok(file),
        None => Ok(memfd_create("hook", MemfdFlags::CLOEXEC)?.into()),
    }
}

fn size(stream: &File) -> usize {
    stream
        .metadata()
        .map_or(0, |metadata| metadata.len() as usize)
}

fn text(stream: &File) -> io::Result<String> {
    let mut bytes = vec![0; size(stream).min(MAX_OUTPUT)];
    stream.read_exact_at(&mut bytes, 0)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Does not reap the child, so that its id still names its group and nobody else's.
fn has_ended(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(
        waitid(WaitId::Pid(Pid::from_child(child)), options),
        Ok(None)
    )
}

fn end_group(child: &mut Child) {
    // A signal can fail (a `sudo` child), and then there is nothing more that we can do.
    for signal in [Signal::TERM, Signal::KILL] {
        let _ = kill_process_group(Pid::from_child(child), signal);
        wait_until(Instant::now() + GRACE, || has_ended(child));
    }
    let _ = child.try_wait();
}
