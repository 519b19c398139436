//! `savepoint recover`

use std::path::Path;

use savepoint_manifest::{MAX_TARGET_BYTES, Role, printable};
use serde_json::json;

use super::setup::{Setup, absolute, read_up_to};
use super::{Global, Output};
use crate::access;
use crate::error::{Code, Error, Result};
use crate::host::{Host, Traces};
use crate::restore::{self, Recovery, Request};
use crate::server::Server;

/// Finish a restore that was killed, and resume a server that was left paused
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml recover
  savepoint -f survival.yaml recover --check && start-the-server")]
pub struct Args {
    /// Only report: exit 22 if there is something to recover
    #[arg(long)]
    check: bool,
    /// With --check: pass if the server is only owed a resume, as before starting it
    #[arg(long, requires = "check")]
    ignore_debt: bool,
}

pub fn run(global: &Global, args: &Args) -> Result<Output> {
    if args.check {
        check_before_start(global, args.ignore_debt)
    } else {
        settle(&Setup::load(global)?)
    }
}

pub fn settle(setup: &Setup) -> Result<Output> {
    let host = setup.own_as_it_is("recover")?;
    let debt = host.debt()?;
    let (outcome, text) = match restore::recover(&setup.target, &host, host.state_dir())? {
        Recovery::NothingToDo => ("none", "No restore was unfinished."),
        Recovery::RolledBack => (
            "rolled-back",
            "The unfinished restore had changed nothing, and was dropped.",
        ),
        Recovery::Completed => ("completed", "The unfinished restore is now complete."),
        Recovery::RunAgain(request) => run_again(setup, &host, request)
            .map(|()| ("completed", "The unfinished restore is now complete."))?,
    };
    host.pay_debt()?;
    let lines = [
        Some(text),
        debt.map(|_| "The server is no longer owed a resume."),
    ];
    Ok(Output::new(
        lines.into_iter().flatten().map(String::from),
        json!({"restore": outcome, "debt": debt}),
    ))
}

pub fn check(setup: &Setup, ignore_debt: bool) -> Result<Output> {
    let host = setup.watch()?;
    restore::refuse_unless_finished(&setup.target)?;
    restore::refuse_if_unmounted(host.state_dir())?;
    report(!ignore_debt && host.debt()?.is_some())
}

/// A server's start depends on this, so a mistake in the target must not fail it, nor let it pass
/// over an unfinished restore.
fn check_before_start(global: &Global, ignore_debt: bool) -> Result<Output> {
    let Some(file) = global.file.as_deref().map(absolute).transpose()? else {
        return check(&Setup::load(global)?, ignore_debt);
    };
    let setup = match Setup::load(global).and_then(|setup| setup.watch().map(|_| setup)) {
        Ok(setup) => setup,
        Err(error) => {
            let cause = printable(&error.with_causes());
            tracing::warn!("no backup can run until this is mended: {cause}");
            return check_traces(&file, ignore_debt);
        }
    };
    let mut required = (setup.target.volumes.iter())
        .filter(|volume| volume.role == Role::Required)
        .flat_map(|volume| &volume.path);
    // Its path may be mistyped.
    if required.any(|path| !path.exists()) {
        check_traces(&file, ignore_debt)?;
    }
    check(&setup, ignore_debt)
}

fn check_traces(file: &Path, ignore_debt: bool) -> Result<Output> {
    let bytes = match read_up_to(file, MAX_TARGET_BYTES) {
        // Its owner's restores leave their traces where this user cannot see them either.
        Err(error) if !matches!(file.try_exists(), Ok(false)) => return Err(error),
        read => read.ok(),
    };
    let text = bytes.as_deref().map(String::from_utf8_lossy);
    let traces = Traces::of(file, text.as_deref())?;
    for root in &traces.roots {
        let is_unfinished = restore::is_unfinished(std::slice::from_ref(root));
        if is_unfinished.map_err(|error| error.with_code(Code::RecoverNeeded))? {
            let (root, file) = (root.display(), file.display());
            let message = format!(
                "a restore or wipe of {root} is unfinished; keep the server stopped, mend {file} and run `savepoint recover`"
            );
            return Err(Error::new(Code::RecoverNeeded, message));
        }
    }
    for folder in &traces.state_dirs {
        restore::refuse_if_unmounted(folder)?;
    }
    report(!ignore_debt && traces.has_debt()?)
}

fn report(is_owed_a_resume: bool) -> Result<Output> {
    if is_owed_a_resume {
        return Err(Error::new(
            Code::RecoverNeeded,
            "the server was left paused or stopped; run `savepoint recover`",
        ));
    }
    Ok(Output::new(
        ["Nothing to recover.".to_owned()],
        json!({"restore": "none", "debt": null}),
    ))
}

fn run_again(setup: &Setup, host: &Host, request: Request) -> Result<()> {
    let access = setup.access(false)?;
    let session = access::open(&access, false)?;
    let protected = setup.protected(host, &access)?;
    restore::run_again(&setup.job(host, &access, &session, &protected), request)
}
