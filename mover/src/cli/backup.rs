//! `savepoint backup`

use std::path::PathBuf;

use jiff::Timestamp;
use savepoint_manifest::{
    Done, Engine, Level, Policy, Problem, ServerState, TargetSpec, VolumeSpec, count, human_bytes,
};
use serde_json::json;

use super::setup::{Setup, absolute};
use super::{Global, Output};
use crate::capture::{self, Backup, Options, Source};
use crate::error::{Code, Error, Result};
use crate::points::Standing;
use crate::server::Server;
use crate::service::Webhook;
use crate::{access, upkeep};

const STILL_PAUSED: &str = "the point was saved, but the server is still paused";

/// Capture the volumes as one point
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  savepoint -r /backups backup --init world=/srv/mc/data mods=/srv/mc/mods
  savepoint -f survival.yaml backup --consistency stopped --note 'before the update'")]
pub struct Args {
    /// Volumes to capture; with -f, they add to the target's or change their paths
    #[arg(value_name = "NAME=PATH", value_parser = name_and_path)]
    volumes: Vec<(String, PathBuf)>,
    /// Create the repository if there is none
    #[arg(long)]
    init: bool,
    /// best-effort, application-consistent or stopped [default: the target's]
    #[arg(long, value_name = "POLICY")]
    consistency: Option<Policy>,
    /// builtin, or restic to have the stock binary write the data [default: the target's]
    #[arg(long)]
    engine: Option<Engine>,
    /// Text to keep in the manifest
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Accept a required volume that is missing, or empty for the first time
    #[arg(long)]
    allow_empty: bool,
    /// For a stopped server with no status hook: run no quiesce, and settle for best-effort
    #[arg(long, conflicts_with = "consistency")]
    assume_stopped: bool,
}

impl Args {
    pub fn scheduled(init: bool) -> Self {
        Self {
            init,
            ..Self::default()
        }
    }
}

pub fn run(global: &Global, args: Args) -> Result<Output> {
    let setup = Setup::load_with(global, |spec| adjust(spec, &args))?;
    let outcome = take(global, &args);
    let (done, standing) = conclude(&outcome);
    if !outcome
        .as_ref()
        .is_err_and(|error| error.code == Code::Interrupted)
    {
        setup.note(|record| record.note_backup(done.clone(), standing.cloned()));
    }
    match Webhook::of(setup.target.monitor.as_ref()) {
        Ok(Some(webhook)) => webhook.post(&setup.target.name, "backup", &done, standing.into()),
        Ok(None) => {}
        Err(error) => tracing::warn!("the webhook is not told: {error}"),
    }
    outcome.map(report)
}

/// How a backup ended and, if it made a point, where the server now stands.
pub fn conclude(outcome: &Result<Backup>) -> (Done, Option<&Standing>) {
    let message = match outcome {
        Ok(Backup {
            resume_failure: Some(error),
            ..
        }) => Err(Error::failed(format!(
            "{STILL_PAUSED}: {}",
            error.with_causes()
        ))),
        Ok(Backup { point, .. }) => Ok(format!(
            "saved point {} ({})",
            point.label(),
            point.achieved()
        )),
        Err(error) => Err(Error::failed(error.with_causes())),
    };
    let standing = outcome.as_ref().ok().map(|backup| &backup.standing);
    (upkeep::done(Timestamp::now(), message.as_deref()), standing)
}

pub fn take(global: &Global, args: &Args) -> Result<Backup> {
    let setup = Setup::load_with(global, |spec| adjust(spec, args))?;
    let host = setup.own("backup")?;
    if args.assume_stopped && host.observe() == ServerState::Running {
        let (message, remedy) = ("the server is running", "stop it, or drop --assume-stopped");
        let problem = Problem::error("server-running", message, remedy);
        return Err(Error::refused(vec![problem]));
    }
    let access = setup.access(args.init)?;
    let protected = setup.protected(&host, &access)?;
    let options = Options {
        note: args.note.clone(),
        allow_empty: args.allow_empty,
        scan_started_at: Timestamp::now(),
    };
    // Deriving the key and taking the lock are slow enough to hide the walk behind.
    let (session, sources) = std::thread::scope(|scope| {
        let opening = scope.spawn(|| access::open(&access, args.init));
        let sources = Source::scan_all(&setup.target, &protected);
        (
            opening
                .join()
                .unwrap_or_else(|_| Err(Error::failed("cannot open the repository"))),
            sources,
        )
    });
    let session = session?;
    capture::backup(
        &setup.job(&host, &access, &session, &protected),
        sources?,
        options,
    )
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

fn adjust(spec: &mut TargetSpec, args: &Args) {
    spec.consistency = args.consistency.or(spec.consistency);
    if args.assume_stopped {
        // The user's word is no proof, so the point earns no level by it.
        (spec.consistency, spec.skip_quiesce) = (Some(Policy::BestEffort), true);
    }
    spec.engine = args.engine.or(spec.engine);
    // A name given twice is left as two volumes, for `resolve` to refuse.
    let mut replaceable: Vec<String> = spec
        .volumes
        .iter()
        .map(|volume| volume.name.clone())
        .collect();
    for (name, path) in &args.volumes {
        let path = Some(path.clone());
        match spec
            .volumes
            .iter_mut()
            .find(|volume| volume.name == *name && replaceable.contains(name))
        {
            Some(volume) => volume.path = path,
            None => spec.volumes.push(VolumeSpec {
                name: name.clone(),
                path,
                ..VolumeSpec::default()
            }),
        }
        replaceable.retain(|other| other != name);
    }
}

fn report(backup: Backup) -> Output {
    let Backup {
        point,
        standing,
        files_read,
        bytes_read,
        bytes_added,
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
        if consistency.achieved == Level::BestEffort {
            let why = consistency
                .reason
                .as_deref()
                .unwrap_or("the server was not quiesced, nor provably stopped");
            tracing::warn!(
                "this point is only best-effort: {}",
                savepoint_manifest::printable(why)
            );
        }
    }
    standing.warn();
    let mut json = point.to_json();
    json["lastGoodPoint"] = json!(standing.last_point.as_ref().map(|point| &point.id));
    json["warnings"] = standing.warnings().into();
    json["filesRead"] = files_read.into();
    json["bytesRead"] = bytes_read.into();
    json["bytesAdded"] = bytes_added.into();
    Output::new(lines, json).with_error(resume_failure.map(|error| error.context(STILL_PAUSED)))
}
