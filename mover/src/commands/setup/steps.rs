//! The flags of `setup`, and the order of its steps.

use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::Settings;
use savepoint_host::setup::service::{self, Installer, Situation};
use savepoint_host::setup::{self, Entry, Need, Roster, Storage, Wanted};

use super::report::Report;
use super::words::Service;
use super::{from, questions};
use crate::commands::{backup, doctor};
use crate::output::{Output, can_ask};

/// Find this host's game servers, write their targets and take the first backup
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint setup
  savepoint setup mc /srv/valheim --repository /mnt/backups --yes
  savepoint setup --from /mnt/backups   # on a new machine, after the old one was lost

It overwrites nothing, so run it again when there is a new server.
A client API key in PANEL_TOKEN lets a restore stop a Pterodactyl or Pelican server.")]
pub struct Args {
    /// Folders, containers, units or a panel's server ids; with --from, servers' names or points' ids [default: all that are found]
    #[arg(value_name = "SERVER")]
    pub(super) servers: Vec<PathBuf>,
    /// Where the targets and the password go [default: /etc/savepoint/targets for root, else ~/.config/savepoint/targets]
    #[arg(long, value_name = "DIR")]
    pub(super) dir: Option<PathBuf>,
    /// Ask nothing, and install the service if there is a systemd that allows it
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Do not install the service
    #[arg(long)]
    no_service: bool,
    /// Only show what is found
    #[arg(long)]
    pub(super) dry_run: bool,
    /// The config.yml of a panel's Wings [default: the one in /etc/pterodactyl or /etc/pelican]
    #[arg(long, value_name = "FILE")]
    wings_config: Option<PathBuf>,
    /// Recover the servers that this repository has points of: write their targets and restore them
    #[arg(long, value_name = "REPOSITORY", conflicts_with = "wings_config")]
    from: Option<String>,
    /// Restore into DIR/SERVER/VOLUME, and not to the paths that the repository names
    #[arg(long, value_name = "DIR", requires = "from")]
    pub(super) into: Option<PathBuf>,
    /// Enable the stored hooks and connections that --dry-run shows; --yes does not
    #[arg(long, requires = "from")]
    pub(super) enable_hooks: bool,
}

pub fn run(settings: &Settings, args: Args, as_json: bool, control: &Control) -> Result<Output> {
    if !(args.yes || args.dry_run || can_ask()) {
        let message = match args.from {
            Some(_) => "there is no terminal to ask on; read what --dry-run shows, and pass --yes",
            None => {
                "there is no terminal to ask on; pass --yes, and --repository to say where backups go"
            }
        };
        return Err(Error::usage(message));
    }
    let mut settings = settings.clone();
    settings.credentials.ask = settings.credentials.ask.filter(|_| !args.yes);
    if let Some(location) = &args.from {
        return from::run(location, &settings, &args, as_json, control);
    }
    let wanted = Wanted {
        named: args.servers.clone(),
        wings_config: args.wings_config.clone(),
    };
    let folder = args.dir.as_deref().or(settings.folder.as_deref());
    let roster = Roster::make(&wanted, folder, &settings)?;
    let mut report = Report::begin(&roster, as_json);
    let outcome = match args.dry_run {
        true => Ok(()),
        false => carry_out(&roster, &args, &settings, &mut report, control),
    };
    Ok(report.end(outcome.err()))
}

fn carry_out(
    roster: &Roster,
    args: &Args,
    settings: &Settings,
    report: &mut Report,
    control: &Control,
) -> Result<()> {
    let storage = storage(roster, args, settings, control)?;
    if let Some(storage) = &storage {
        report.storage(storage);
    }
    // Every question comes before the first backup, which may take long.
    let service = offer_service(&roster.folder, args, control)?;
    if let Some(storage) = &storage {
        let token = std::env::var("PANEL_TOKEN")
            .ok()
            .filter(|token| !token.trim().is_empty());
        report.targets(setup::write_targets(
            roster,
            storage,
            token.as_deref(),
            control,
        )?);
    }
    let obstacle = make_the_default(&roster.folder);
    for entry in &roster.entries {
        control.check()?;
        if !report.has_failed(entry)
            && let Err(error) = first_point(roster, entry, report, control)
        {
            report.failure(entry, error);
        }
    }
    control.check()?;
    report
        .service(service.map_or_else(|without| without, |installer| install(&installer, control)));
    report.next_steps(obstacle);
    Ok(())
}

/// `None` if there is no new server to need it.
fn storage(
    roster: &Roster,
    args: &Args,
    settings: &Settings,
    control: &Control,
) -> Result<Option<Storage>> {
    let known = settings.repository.clone().or(roster.repository());
    let known = settings.credentials.location(known)?;
    let open = |typed: &str| {
        setup::open_storage(
            roster,
            &setup::check_location(roster, typed)?,
            settings,
            control,
        )
    };
    match known {
        _ if roster.new_entries().next().is_none() => {
            let checked = known.map(|typed| setup::check_location(roster, &typed));
            checked.transpose().map(|_| None)
        }
        Some(location) => open(&location).map(Some),
        None if args.yes => Err(Error::usage(
            "say where backups go with --repository: a folder, at best on another disk, or remote storage such as sftp:USER@HOST:PATH or s3:HOST/BUCKET",
        )),
        None => questions::location(open, control).map(Some),
    }
}

pub(super) fn offer_service(
    folder: &Path,
    args: &Args,
    control: &Control,
) -> Result<Result<Installer, Service>> {
    Ok(match service::situation(folder) {
        Situation::Running => Err(Service::Running),
        _ if args.no_service => Err(Service::Declined),
        Situation::Impossible(why) => Err(Service::Unavailable(why)),
        // It may have been stopped for a reason, as in the middle of a recovery.
        Situation::Possible(installer) if args.yes && installer.was_set_up() => {
            Err(Service::Stopped)
        }
        Situation::Possible(installer) if args.yes || questions::service(control)? => Ok(installer),
        Situation::Possible(_) => Err(Service::Declined),
    })
}

pub(super) fn install(installer: &Installer, control: &Control) -> Service {
    match installer.install(control) {
        Ok(()) if installer.is_user_unit() => Service::InstalledForUser,
        Ok(()) => Service::Installed,
        Err(error) => Service::Failed(error),
    }
}

/// A server that an unfinished run gave a target gets its point now.
fn first_point(
    roster: &Roster,
    entry: &Entry,
    report: &mut Report,
    control: &Control,
) -> Result<()> {
    let settings = roster.settings_of(entry);
    if let Need::Reminders(notes) = setup::need(entry, &settings, control)? {
        report.notes(entry, &notes);
        return Ok(());
    }
    report.checks(entry, &doctor::on_host(&settings, control)?);
    let made = setup::first_backup(&settings, control)?;
    let suspicion = made.standing.suspicion();
    report.point(entry, backup::report(made));
    suspicion.map_or(Ok(()), |why| Err(Error::failed(why)))
}

/// Returns why commands will not find the folder by themselves, if they will not.
pub(super) fn make_the_default(folder: &Path) -> Option<String> {
    match setup::link_default_folder(folder) {
        Ok(()) => overriding_variable().map(|name| format!("{name} is set")),
        Err(why) => Some(why.to_string()),
    }
}

/// While one of these is set, commands do not look in the default folder.
fn overriding_variable() -> Option<&'static str> {
    let names = [
        "SAVEPOINT_TARGET",
        "RESTIC_REPOSITORY",
        "RESTIC_REPOSITORY_FILE",
    ];
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    names.into_iter().find(is_set)
}
