//! The command line: one file for each command, and one place where errors become exit codes.
//!
//! Beside the commands: `setup` turns flags into a target and a job, `storage` has the storage
//! flags, `remember` records what a command did, `output` prints, `replace` serves `restore` and `wipe`, and `reference` checks the docs.

mod accept;
mod archive;
mod backup;
mod browse;
mod doctor;
mod health;
mod init;
mod list;
mod manifest;
mod output;
mod remember;
mod run;
mod upkeep;
mod verify;

mod recover;
#[cfg(test)]
mod reference;
mod replace;
mod restore;
mod setup;
mod status;
mod storage;
mod ui;
mod wipe;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use jiff::SignedDuration;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::error::{Code, Context, Error, Result};
use crate::{host, interrupt, kube, progress, tether};
use output::Output;

const AFTER_HELP: &str = "\
Examples:
  savepoint -r /backups backup --init world=/srv/mc/data mods=/srv/mc/mods
  savepoint -f survival.yaml backup
  savepoint -f survival.yaml manifest show latest
  savepoint -f survival.yaml restore latest --dry-run

The password comes from RESTIC_PASSWORD, RESTIC_PASSWORD_FILE or RESTIC_PASSWORD_COMMAND.

Exit codes:
   0 done               10 no repository     20 refused, nothing changed
   1 failed             11 busy              21 consistency policy not met
   2 bad usage/target   12 wrong password    22 `savepoint recover` needed";

/// Backups for game servers, with a manifest that says what they are worth.
#[derive(Parser)]
#[command(name = "savepoint", version, after_help = AFTER_HELP, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The target file, which names a server and its volumes [default: $SAVEPOINT_TARGET]
    #[arg(short, long, global = true, value_name = "TARGET")]
    file: Option<PathBuf>,
    /// The repository, in restic's syntax [default: the target's, or RESTIC_REPOSITORY]
    #[arg(short, long, global = true)]
    repo: Option<String>,
    /// The server's name in the repository [default: the target's]
    #[arg(long, global = true, value_name = "NAME")]
    server: Option<String>,
    /// Read the repository's password from this file
    #[arg(long, global = true, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// How long to wait while restic holds the repository exclusively, as for a prune [default: 30m]
    #[arg(long, global = true, value_name = "DURATION", value_parser = storage::lock_wait)]
    lock_wait: Option<SignedDuration>,
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    storage: storage::Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Create a repository
    #[command(after_help = "Example:\n  savepoint -r /backups init")]
    Init,
    Backup(backup::Args),
    /// List the points, oldest first
    #[command(after_help = "Example:\n  savepoint -r /backups --server survival list")]
    List,
    #[command(subcommand)]
    Manifest(manifest::Command),
    Restore(restore::Args),
    Wipe(wipe::Args),
    Recover(recover::Args),
    Ls(browse::Ls),
    Diff(browse::Diff),
    Verify(verify::Args),
    Accept(accept::Args),
    Keep(upkeep::Keep),
    Forget(upkeep::Forget),
    Prune(upkeep::Prune),
    Export(archive::Export),
    Import(archive::Import),
    Status(status::Args),
    Ui(ui::Args),
    Doctor(doctor::Args),
    Run(run::Args),
    /// Exit with 1 if the newest point is suspect, or the last good one is too old
    #[command(after_help = "Example:\n  savepoint -f survival.yaml health")]
    Health,
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  savepoint completions bash > /etc/bash_completion.d/savepoint"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Watchdog,
    #[command(hide = true)]
    Tether(tether::Args),
    #[command(hide = true)]
    Worker {
        lease: String,
    },
    #[command(hide = true)]
    Chores {
        target: String,
        chores: Vec<savepoint_manifest::Chore>,
    },
}

pub fn main() -> ExitCode {
    let mut cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error)
            if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") =>
        {
            let message = error.to_string();
            return Output::from(Error::new(
                Code::Usage,
                message.trim_start_matches("error: ").trim(),
            ))
            .print(true);
        }
        Err(error) => error.exit(),
    };
    // An empty variable counts as unset, which is how compose and scripts take one back.
    let from_variable = std::env::var_os("SAVEPOINT_TARGET").filter(|path| !path.is_empty());
    cli.global.file = cli.global.file.or(from_variable.map(PathBuf::from));
    output::start_logging();
    run(&cli.global, cli.command)
        .unwrap_or_else(Output::from)
        .print(cli.global.json)
}

fn run(global: &Global, command: Command) -> Result<Output> {
    if !matches!(command, Command::Watchdog | Command::Tether(_)) {
        prepare_process()?;
    }
    match command {
        Command::Init => init::run(global),
        Command::Backup(args) => backup::run(global, args),
        Command::List => list::run(global),
        Command::Manifest(command) => manifest::run(global, command),
        Command::Restore(args) => restore::run(global, args),
        Command::Wipe(args) => wipe::run(global, args),
        Command::Recover(args) => recover::run(global, &args),
        Command::Ls(args) => browse::ls(global, &args),
        Command::Diff(args) => browse::diff(global, &args),
        Command::Verify(args) => verify::run(global, &args),
        Command::Accept(args) => accept::run(global, &args),
        Command::Keep(args) => upkeep::keep(global, &args),
        Command::Forget(args) => upkeep::forget(global, &args),
        Command::Prune(args) => upkeep::prune(global, &args),
        Command::Export(args) => archive::export(global, &args),
        Command::Import(args) => archive::import(global, &args),
        Command::Status(args) => status::run(global, &args),
        Command::Ui(args) => ui::run(global, args),
        Command::Doctor(args) => doctor::run(global, args),
        Command::Run(args) => run::run(global, &args),
        Command::Health => health::run(global),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "savepoint", &mut script);
            Ok(Output::verbatim(script))
        }
        Command::Worker { lease } => kube::run(&lease).map(|()| Output::verbatim(Vec::new())),
        Command::Chores { target, chores } => kube::chores::run(&target, &chores, || {
            setup::Setup::load(global)?.access(false)
        })
        .map(|()| Output::verbatim(Vec::new())),
        Command::Tether(args) => tether::run(&args),
        Command::Watchdog => host::watchdog().map(|()| Output::verbatim(Vec::new())),
    }
}

fn prepare_process() -> Result<()> {
    interrupt::install()?;
    progress::log_unless_on_terminal();
    // Each thread of a walk holds a handle, and some stack, for every folder above it.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum.map(|most| most.min(65_536)),
            ..files
        },
    );
    rayon::ThreadPoolBuilder::new()
        .stack_size(64 << 20)
        .build_global()
        .context(|| "cannot start worker threads")
}
