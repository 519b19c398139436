//! `savepoint restore`

use std::path::PathBuf;

use savepoint_engine::Control;
use savepoint_engine::error::Result;
use savepoint_engine::restore::{Area, Extracted, Extraction, Fill, Part, Request, Wanted};
use savepoint_host::tasks::restore::{extract, fill};
use savepoint_host::{Settings, home};
use savepoint_manifest::{Accept, count, human_bytes};
use serde_json::json;

use super::replace::{self, Flags};
use crate::output::Output;
use crate::when::At;

/// Put a server, a player or an area back to a point; `restore undo` takes it back
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml restore latest
  savepoint -f survival.yaml restore --at 'yesterday 18:00'
  savepoint -f survival.yaml restore good                # the last point that is not suspect
  savepoint -f survival.yaml restore good --if-empty     # as an init step, before the server starts
  savepoint -f survival.yaml restore undo                # back to before the last restore or wipe
  savepoint -f survival.yaml restore 3fa9 --only 'world/playerdata/069a79f4*'
  savepoint -f survival.yaml restore 3fa9 --player Alex
  savepoint -f survival.yaml restore 3fa9 --area -100,40:-20,120 --dimension nether
  savepoint -f survival.yaml restore 8c1d --map /data=world   # a plain restic snapshot
  savepoint -r /backups restore latest --to ./copy
  savepoint restore --cluster -n games survival good     # add --help for its flags")]
pub struct Args {
    /// `latest`, `good` (the newest that is not suspect), `undo`, or the start of an id from `list`
    #[arg(required_unless_present = "at")]
    point: Option<String>,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    what: Selection,
    /// Before a server starts: fill the volumes that are empty, ask nothing and destroy nothing
    #[arg(long, conflicts_with_all = ["dry_run", "low_space", "map", "only", "player", "area", "to"])]
    if_empty: bool,
    /// Write DIR/<volume>/ instead; this needs no target and touches no server
    #[arg(long, value_name = "DIR", conflicts_with_all = ["player", "area"])]
    pub to: Option<PathBuf>,
}

/// What to take from the point. `restore --cluster` has these flags too.
#[derive(clap::Args)]
pub struct Selection {
    /// Allow a difference from the point: version, server, path or owner
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    pub accept: Vec<Accept>,
    /// For another tool's restic snapshot: which of its folders goes into which volume
    #[arg(long, value_name = "FROM=VOLUME")]
    pub map: Vec<String>,
    /// Restore only this volume, or what matches in it
    #[arg(long, value_name = "VOLUME[/GLOB]")]
    pub only: Vec<String>,
    /// Restore only this player's data
    #[arg(long, value_name = "NAME|UUID", conflicts_with_all = ["area", "only"])]
    pub player: Option<String>,
    /// Restore only the chunks that these block coordinates touch
    #[arg(long, value_name = "X1,Z1:X2,Z2", allow_hyphen_values = true)]
    #[arg(conflicts_with = "only")]
    pub area: Option<Area>,
    /// For --area: nether, end, or another that `diff --chunks` names [default: overworld]
    #[arg(
        long,
        value_name = "NAME",
        requires = "area",
        conflicts_with = "player"
    )]
    pub dimension: Option<String>,
}

pub fn run(settings: &Settings, args: Args, control: &Control) -> Result<Output> {
    let point = args.at.point(args.point.as_deref())?.into();
    if let Some(folder) = &args.to {
        let request = Extraction {
            point,
            to: home::expand(folder)?,
            accept: args.what.accept,
            map: args.what.map,
            only: args.what.only,
            dry_run: args.flags.dry_run,
        };
        return extract(settings, &request, control).map(|report| extracted(&report, &request));
    }
    let request = Request {
        accept: args.what.accept,
        map: args.what.map,
        only: args.what.only,
        part: Part::of(args.what.player, args.what.area, args.what.dimension),
        ..args.flags.request(Wanted::Point(point))
    };
    if args.if_empty {
        return fill(settings, &request, control).map(|fill| filled(settings, fill));
    }
    replace::run(settings, &request, &args.flags, control)
}

fn filled(settings: &Settings, fill: Fill) -> Output {
    let (words, unchanged) = match fill {
        Fill::Filled(report) => return replace::done(settings, &report),
        Fill::Finished => (
            "The restore that had been cut short is now complete.",
            false,
        ),
        Fill::NotEmpty => ("The server has its files; nothing was restored.", true),
        Fill::NewServer => (
            "The repository has no point of this server, so it starts empty.",
            true,
        ),
        Fill::MeantToBeEmpty => (
            "What is empty was wiped, or is empty in the point too; nothing was restored.",
            true,
        ),
    };
    let json = json!({
        "point": null, "snapshot": null, "safetyPoint": null, "dryRun": false,
        "unchanged": unchanged, "stopsServer": false, "volumes": [], "warnings": [],
    });
    Output::new([words.to_owned()], json)
}

fn extracted(report: &Extracted, request: &Extraction) -> Output {
    let verb = if request.dry_run {
        "Would write"
    } else {
        "Wrote"
    };
    let lines = report.volumes.iter().map(|volume| {
        format!(
            "{verb} {}: {}, {}.",
            request.to.join(&volume.name).display(),
            count(volume.write, "file"),
            human_bytes(volume.bytes)
        )
    });
    let json = json!({
        "point": report.point.id(), "snapshot": report.point.snapshot_id, "safetyPoint": null,
        "dryRun": request.dry_run, "volumes": report.volumes, "warnings": report.warnings,
    });
    Output::new(lines, json)
}
