//! `savepoint backup`

use std::path::PathBuf;

use savepoint_engine::Control;
use savepoint_engine::capture::Backup;
use savepoint_engine::error::Result;
use savepoint_host::tasks::backup::{Request, backup};
use savepoint_host::tasks::outcome::STILL_PAUSED;
use savepoint_host::{Settings, absolute};
use savepoint_manifest::{Checks, Engine, Level, Policy, count, human_bytes};
use serde_json::json;

use crate::output::Output;

/// Back up a server now
#[derive(Clone, clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups backup --init world=/srv/mc/data mods=/srv/mc/mods
  savepoint -f survival.yaml backup --consistency stopped --keep --note 'before the update'
  savepoint backup --cluster -n games survival   # add --help for its flags")]
pub struct Args {
    /// Volumes to capture; with -f, they add to the target's or change their paths
    #[arg(value_name = "NAME=PATH", value_parser = name_and_path)]
    pub volumes: Vec<(String, PathBuf)>,
    /// Create the repository if there is none
    #[arg(long)]
    init: bool,
    /// builtin, or restic to have the stock binary write the data [default: the target's]
    #[arg(long)]
    engine: Option<Engine>,
    #[command(flatten)]
    point: PointFlags,
    /// Accept a required volume that is missing, or empty for the first time
    #[arg(long)]
    allow_empty: bool,
    /// You have stopped the server yourself: send it no commands, and label the point best-effort
    #[arg(long, conflicts_with = "consistency")]
    assume_stopped: bool,
}

/// Those that `backup --cluster` has too.
#[derive(Clone, clap::Args)]
pub struct PointFlags {
    /// The level that the point must reach: best-effort, crash-consistent, application-consistent or stopped [default: the target's]
    #[arg(long, value_name = "POLICY")]
    pub consistency: Option<Policy>,
    /// Text to keep in the manifest
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    /// Mark the point so that no retention deletes it
    #[arg(long)]
    pub keep: bool,
}

pub fn run(settings: &Settings, args: Args, control: &Control) -> Result<Output> {
    let request = Request {
        volumes: args.volumes,
        may_create: args.init,
        consistency: args.point.consistency,
        engine: args.engine,
        note: args.point.note,
        keep: args.point.keep,
        allow_empty: args.allow_empty,
        assume_stopped: args.assume_stopped,
    };
    backup(settings, &request, control).map(report)
}

fn name_and_path(text: &str) -> Result<(String, PathBuf), String> {
    let (name, path) = text
        .split_once('=')
        .ok_or("name each volume, as in world=/srv/mc/data")?;
    Ok((
        name.to_owned(),
        absolute(path.as_ref()).map_err(|error| error.to_string())?,
    ))
}

pub(super) fn report(backup: Backup) -> Output {
    let Backup {
        point,
        standing,
        files_read,
        bytes_read,
        bytes_added,
        warnings,
        resume_failure,
    } = backup;
    let mut lines = Vec::new();
    if let Some(manifest) = &point.manifest {
        let consistency = &manifest.consistency;
        let names: Vec<&str> = manifest
            .volumes
            .iter()
            .filter(|record| record.included)
            .map(|record| record.name.as_str())
            .collect();
        let (files, bytes) = manifest.volumes.iter().fold((0, 0), |sum, record| {
            (sum.0 + record.files, sum.1 + record.bytes)
        });
        lines.push(format!(
            "Saved point {} of {}: {}.",
            point.label(),
            manifest.server.name,
            names.join(", ")
        ));
        lines.push(format!(
            "{}, {}; {files_read} new or changed, {} added.",
            count(files, "file"),
            human_bytes(bytes),
            human_bytes(bytes_added)
        ));
        lines.push(format!(
            "Consistency: {} ({}), paused for {} ms.",
            consistency.achieved, consistency.preparation, consistency.pause_ms
        ));
        lines.extend(manifest.checks.as_ref().and_then(Checks::summary));
        if consistency.achieved == Level::BestEffort {
            let why = consistency
                .reason
                .as_deref()
                .unwrap_or("the game was not paused, and was not known to be stopped");
            tracing::warn!(
                "this point is only best-effort: {}",
                savepoint_manifest::printable(why)
            );
        }
    }
    standing.warn();
    let mut json = point.to_json();
    json["lastGoodPoint"] = json!(standing.last_point.as_ref().map(|point| &point.id));
    json["warnings"] = [standing.warnings(), warnings].concat().into();
    json["filesRead"] = files_read.into();
    json["bytesRead"] = bytes_read.into();
    Output::new(lines, json).with_error(resume_failure.map(|error| error.context(STILL_PAUSED)))
}
