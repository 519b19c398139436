//! The command line, and which function each command calls.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use savepoint_engine::error::{Error, Result};
use savepoint_engine::{Control, tether};
use savepoint_host::search::Scope;
use savepoint_host::{HostTarget, Settings, Ways};
use savepoint_manifest::{CopySpec, Target};
use savepoint_repository::Access;

use crate::cluster::answer::answer;
use crate::commands::{
    accept, adopt, archive, backup, browse, cat, copy, doctor, drill, health, history, init, key,
    list, manifest, profiles, recover, restore, run, setup, status, ui, upkeep, verify, wipe,
};
use crate::each::Manner::{InTurn, Recovery, Singly};
use crate::global::Global;
use crate::output::Output;
use crate::{each, process};

const AFTER_HELP: &str = "\
Examples:
  savepoint setup
  savepoint status
  savepoint restore good --dry-run
  savepoint -f survival.yaml backup
  savepoint -r /backups backup --init world=/srv/mc/data mods=/srv/mc/mods

A point is one backup of one server. Points are stored in a repository. A target is the file that
describes a server, and its volumes are the folders that are backed up. A point is suspect if its
world looks ruined, and good otherwise.

The repository's password comes from the target's `passwordFile`, which `setup` writes, or from
RESTIC_PASSWORD, RESTIC_PASSWORD_FILE or RESTIC_PASSWORD_COMMAND.

Exit codes:
   0 done               10 no repository     20 refused, nothing changed
   1 failed             11 busy              21 consistency policy not met
   2 bad usage/target   12 wrong password    22 `savepoint recover` needed";

/// Backups for game servers that say what they hold, and restores that can be taken back.
#[derive(Parser)]
#[command(name = "savepoint", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Setup(setup::Args),
    Profiles(profiles::Args),
    /// Create an empty repository
    #[command(after_help = "Example:\n  savepoint -r /backups init")]
    Init,
    Backup(backup::Args),
    List(list::Args),
    #[command(subcommand)]
    Manifest(manifest::Command),
    Restore(restore::Args),
    Wipe(wipe::Args),
    Recover(recover::Args),
    Ls(browse::Ls),
    Cat(cat::Args),
    History(history::Args),
    Diff(browse::Diff),
    Verify(verify::Args),
    Drill(drill::Args),
    Accept(accept::Args),
    Keep(upkeep::Keep),
    Forget(upkeep::Forget),
    Prune(upkeep::Prune),
    #[command(subcommand)]
    Key(key::Command),
    Copy(copy::Args),
    Export(archive::Export),
    Import(archive::Import),
    Adopt(adopt::Args),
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
    ManPages {
        folder: PathBuf,
    },
    #[command(hide = true)]
    Watchdog,
    #[command(hide = true)]
    DrillJanitor {
        state_dir: PathBuf,
    },
    #[command(hide = true)]
    DrillCell {
        orders: String,
    },
    #[command(hide = true)]
    DrillGate {
        #[arg(long)]
        unconfined: bool,
    },
    #[command(hide = true)]
    Tether {
        parent: u32,
        program: String,
        #[arg(last = true)]
        arguments: Vec<OsString>,
    },
    #[command(hide = true)]
    Worker {
        lease: String,
    },
    #[command(hide = true)]
    Checkup {
        target: String,
    },
    #[command(hide = true)]
    Reader {
        token_digest: String,
    },
    #[command(hide = true)]
    Chores {
        target: String,
        chores: Vec<savepoint_manifest::Chore>,
        #[arg(long)]
        copy_to: Vec<String>,
    },
}

impl Cli {
    pub fn run(self) -> Result<Output> {
        // Otherwise `backup` would fail only after its hooks, and `run` again and again.
        let makes_points = matches!(self.command, Command::Backup(_) | Command::Run(_));
        if makes_points && self.global.storage.as_of.is_some() {
            let message = "--as-of opens the repository read-only, so no backup can be taken; leave out --as-of";
            return Err(Error::usage(message));
        }
        if matches!(self.command, Command::Run(_) | Command::Health) && self.global.copy.is_some() {
            let message = "`run` and `health` cover a target's repository and all its copies; leave out --copy";
            return Err(Error::usage(message));
        }
        match self.command {
            Command::Tether {
                parent,
                program,
                arguments,
            } => tether::run(parent, &program, &arguments),
            Command::Watchdog => {
                // Nothing looks at this control, so signals are ignored, yet children get the defaults.
                process::cancel_on_signals(&Control::default())?;
                savepoint_host::server::watchdog().map(Output::from)
            }
            Command::DrillJanitor { state_dir } => {
                process::cancel_on_signals(&Control::default())?;
                savepoint_host::drill::janitor(&state_dir).map(Output::from)
            }
            Command::DrillCell { orders } => {
                std::process::exit(savepoint_host::drill::cell(&orders)?)
            }
            Command::DrillGate { unconfined } => {
                savepoint_worker::drill::gate(unconfined).map(Output::from)
            }
            Command::Profiles(args) => profiles::run(&args),
            Command::Setup(args) => {
                // `setup` chooses its own default folder, which need not exist yet.
                let settings = Settings {
                    folder: self.global.named_folder(),
                    ..self.global.settings()?
                };
                setup::run(&settings, args, self.global.json, &process::prepare()?)
            }
            command => {
                let control = process::prepare()?;
                let scope = self.global.scope()?;
                // With -f, `--server` names the server whose point is wanted. With SAVEPOINT_TARGET,
                // the user may think that it picks the server to restore, so the two must agree.
                let replaces = matches!(&command, Command::Restore(args) if args.to.is_none());
                if replaces
                    && self.global.file.is_none()
                    && self.global.server.is_some()
                    && scope.settings.has_target()
                {
                    HostTarget::load_under_own_name(&scope.settings)?.refuse_another_name()?;
                }
                call(command, &scope, self.global.json, &control)
            }
        }
    }
}

fn call(command: Command, scope: &Scope, as_json: bool, control: &Control) -> Result<Output> {
    let settings = &scope.settings;
    // What changes a server or its points must be told which. What only reads need not be.
    let (one, any) = (|| scope.one(), || scope.one_or_their_repository());
    match command {
        // Before its first target, a folder has only its defaults.
        Command::Init if settings.server.is_none() && scope.all().is_err() => {
            init::run(settings, control)
        }
        Command::Init => init::run(&any()?, control),
        Command::Backup(args) if !args.volumes.is_empty() => {
            if settings.server.is_none() && !scope.searches.is_empty() {
                let message =
                    "say whose volumes these are with --server, or name a repository with -r";
                return Err(Error::usage(message));
            }
            backup::run(&one()?, args, control)
        }
        Command::Backup(args) => each::server(scope, InTurn, control, |one, control| {
            backup::run(one, args.clone(), control)
        }),
        Command::List(args) => each::repository(scope, |one| list::run(one, &args, control)),
        Command::Manifest(command) if command.reads_a_file() && settings.server.is_none() => {
            manifest::run(settings, command, as_json, control)
        }
        Command::Manifest(command) => manifest::run(&any()?, command, as_json, control),
        Command::Restore(args) if args.to.is_some() => restore::run(&any()?, args, control),
        Command::Restore(args) => restore::run(&scope.one_beyond_doubt()?, args, control),
        Command::Wipe(args) => wipe::run(&scope.one_beyond_doubt()?, args, control),
        Command::Recover(args) => each::server(scope, Recovery, control, |one, control| {
            recover::run(one, &args, control)
        }),
        Command::Ls(args) => browse::ls(&any()?, &args, as_json, control),
        Command::Cat(args) => cat::run(&any()?, &args, as_json, control),
        Command::History(args) => history::run(&any()?, &args, control),
        Command::Diff(args) => browse::diff(&one()?, &args, control),
        Command::Verify(args) if args.point()?.is_some() => verify::run(&any()?, &args, control),
        Command::Verify(args) => each::server(scope, InTurn, control, |one, control| {
            verify::run(one, &args, control)
        }),
        Command::Drill(args) if args.point()?.is_some() => drill::run(&one()?, &args, control),
        Command::Drill(args) => each::server(scope, Singly, control, |one, control| {
            drill::run(one, &args, control)
        }),
        Command::Accept(args) => accept::run(&one()?, &args, control),
        Command::Keep(args) => upkeep::keep(&one()?, &args, control),
        Command::Forget(args) => upkeep::forget(&one()?, &args, control),
        Command::Prune(args) => upkeep::prune(&one()?, &args, control),
        Command::Key(command) => key::run(&any()?, &command, control),
        Command::Copy(args) => each::server(scope, InTurn, control, |one, control| {
            copy::run(one, &args, control)
        }),
        Command::Export(args) => archive::export(&any()?, &args, as_json, control),
        Command::Import(args) => archive::import(&one()?, &args, control),
        Command::Adopt(args) => adopt::run(&scope.one_beyond_doubt()?, args, control),
        Command::Status(args) => status::run(scope, &args, control),
        Command::Ui(args) => ui::run(scope, &args, control),
        Command::Doctor(args) => doctor::run(scope, args, control),
        Command::Run(args) => run::run(scope, &args, control),
        Command::Health => each::server_that_answers(scope, control, health::run),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "savepoint", &mut script);
            Ok(Output::verbatim(script))
        }
        Command::ManPages { folder } => clap_mangen::generate_to(Cli::command(), &folder)
            .map(|()| Output::verbatim(Vec::new()))
            .map_err(|error| Error::failed(format!("cannot write in {folder:?}: {error}"))),
        Command::Worker { lease } => {
            savepoint_worker::run(&lease, access_in_a_job(settings), control).map(Output::from)
        }
        Command::Checkup { target } => {
            savepoint_worker::checkup::run(&target, access_in_a_job(settings), control)
                .map(Output::from)
        }
        Command::Reader { token_digest } => {
            let answer =
                |question: &_, out: &mut dyn Write| answer(settings, question, out, control);
            savepoint_worker::reader::run(&token_digest, answer, control).map(Output::from)
        }
        Command::Chores {
            target,
            chores,
            copy_to,
        } => {
            let access = || HostTarget::load(settings)?.access(false);
            let access_to = |copy: &CopySpec| {
                let (main, copies) = (settings.credentials.clone(), std::slice::from_ref(copy));
                Ways::new(main, copies, None)?.access_to(&copy.name)
            };
            savepoint_worker::chores::run(&target, &chores, &copy_to, access, access_to, control)
                .map(Output::from)
        }
        // `Cli::run` has taken these.
        Command::DrillJanitor { .. }
        | Command::DrillCell { .. }
        | Command::DrillGate { .. }
        | Command::Setup(_)
        | Command::Profiles(_)
        | Command::Tether { .. }
        | Command::Watchdog => Ok(Output::from(())),
    }
}

/// The way into the repository of a target that the operator has resolved.
fn access_in_a_job(settings: &Settings) -> impl Fn(&Target) -> Result<Access> + use<> {
    let (credentials, chosen) = (settings.credentials.clone(), settings.copy.clone());
    move |target| {
        let main = credentials.clone().for_target(target);
        Ways::new(main, &target.copies, chosen.as_deref())?.access(false)
    }
}
