//! `savepoint recover`

use serde_json::json;

use super::setup::Setup;
use super::{Global, Output};
use crate::access;
use crate::error::{Code, Error, Result};
use crate::host::Host;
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
    let setup = Setup::load(global)?;
    if args.check {
        check(&setup, args.ignore_debt)
    } else {
        settle(&setup)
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
    if !ignore_debt && host.debt()?.is_some() {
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
