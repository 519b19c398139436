//! `savepoint restore`

use std::path::{Path, PathBuf};

use savepoint_engine::Control;
use savepoint_manifest::{Accept, count, human_bytes, printable};
use serde_json::json;

use super::replace::{self, Flags};
use crate::output::Output;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points;
use savepoint_engine::restore::{self, Request, Wanted};
use savepoint_engine::verdict;
use savepoint_host::HostTarget;
use savepoint_host::Settings;

/// Make the volumes equal to a point, after saving their present state
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml restore latest
  savepoint -f survival.yaml restore good                # the last point that is not suspect
  savepoint -f survival.yaml restore undo                # back to before the last restore or wipe
  savepoint -f survival.yaml restore 3fa9 --only 'world/playerdata/069a79f4*'
  savepoint -f survival.yaml restore 8c1d --map /data=world   # a plain restic snapshot
  savepoint -r /backups restore latest --to ./copy")]
pub struct Args {
    /// `latest`, `good`, `undo`, or the start of a point id or snapshot id
    point: String,
    #[command(flatten)]
    flags: Flags,
    /// Allow a difference from the point: version, server, path or owner
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    accept: Vec<Accept>,
    /// For a legacy snapshot: which of its folders goes into which volume
    #[arg(long, value_name = "FROM=VOLUME")]
    map: Vec<String>,
    /// Restore only this volume, or what matches in it
    #[arg(long, value_name = "VOLUME[/GLOB]")]
    only: Vec<String>,
    /// Write DIR/<volume>/ instead; this needs no target and touches no server
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

pub fn run(settings: &Settings, args: Args, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let request = Request {
        accept: args.accept,
        map: args.map,
        only: args.only,
        ..args.flags.request(Wanted::Point(args.point.clone()))
    };
    match args.to {
        Some(folder) => extract(
            &loaded,
            &args.point,
            &request,
            &savepoint_host::home::expand(&folder)?,
            args.flags.dry_run,
            control,
        ),
        None if settings.file.is_none() => Err(Error::new(
            Code::Usage,
            "say where to restore: pass a target file with -f, or a folder with --to",
        )),
        None => {
            let own = HostTarget::load_under_own_name(settings)?;
            let request = match own.target.name == loaded.target.name {
                true => request,
                false => from_other_server(&loaded, &args.point, request, control)?,
            };
            replace::run(&own, request, &args.flags, control)
        }
    }
}

/// `--server` says whose point is restored. `undo` is about these volumes, whoever is named.
fn from_other_server(
    other: &HostTarget,
    wanted: &str,
    mut request: Request,
    control: &Control,
) -> Result<Request> {
    if !wanted.eq_ignore_ascii_case("undo") {
        let point = points::find(&other.session(control)?, wanted, other.server().as_ref())?;
        if point.snapshot.hostname == other.target.name {
            request.accept.push(Accept::Server);
        }
        request.wanted = Wanted::Point(point.snapshot_id.to_string());
    }
    Ok(request)
}

fn extract(
    loaded: &HostTarget,
    wanted: &str,
    request: &Request,
    folder: &Path,
    dry_run: bool,
    control: &Control,
) -> Result<Output> {
    let session = loaded.session(control)?;
    let point = points::resolve(&session, wanted, loaded.server().as_ref())?;
    let suspicion = verdict::warning(&session, &point)?;
    let warnings = Vec::from_iter(point.problem.iter().chain(&suspicion));
    for problem in &warnings {
        tracing::warn!("{}", printable(&problem.message));
    }
    let volumes = restore::extract(&session, &point, request, folder, dry_run, control)?;
    let verb = if dry_run { "Would write" } else { "Wrote" };
    let lines = volumes.iter().map(|volume| {
        format!(
            "{verb} {}: {}, {}.",
            folder.join(&volume.name).display(),
            count(volume.write, "file"),
            human_bytes(volume.bytes)
        )
    });
    let json = json!({
        "point": point.id(), "snapshot": point.snapshot_id, "safetyPoint": null,
        "dryRun": dry_run, "volumes": volumes, "warnings": warnings,
    });
    Ok(Output::new(lines, json))
}
