//! `backup --cluster` and `restore --cluster`: create the resource, and follow it to its end.

use std::time::{Duration, Instant};

use savepoint_cluster::{BackupSpec, OperationStatus, Phase, RestoreSpec, Task};
use savepoint_engine::Control;
use savepoint_engine::error::{Code, Error, Result};
use savepoint_manifest::{Problem, printable};
use savepoint_overview::fleet::InCluster;
use savepoint_overview::remote::Started;
use savepoint_worker::code_of;
use serde_json::json;

use super::Server;
use crate::commands::backup::PointFlags;
use crate::commands::restore::Selection;
use crate::output::{Output, can_ask, confirm};
use crate::when::{At, localized};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Rides out an API server that restarts.
const WAIT_FOR_API: Duration = Duration::from_secs(60);
const WAIT_FOR_CANCEL: Duration = Duration::from_secs(30);
const WAIT_FOR_OPERATOR: Duration = Duration::from_secs(10);

/// Create a Backup, and follow it
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  savepoint backup --cluster -n games survival --keep --note 'before the update'"
)]
pub struct Backup {
    #[command(flatten)]
    server: Server,
    #[command(flatten)]
    point: PointFlags,
    /// Accept a required volume that is empty for the first time
    #[arg(long)]
    allow_empty: bool,
}

/// Create a Restore, and follow it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint restore --cluster -n games survival good --dry-run
  savepoint restore --cluster -n games survival --at 'yesterday 18:00' --player Alex
  savepoint restore --cluster -n staging survival --from games.survival")]
pub struct Restore {
    #[command(flatten)]
    server: Server,
    /// `latest`, `good`, `undo`, or the start of a point id or snapshot id [default with --from: good]
    #[arg(required_unless_present_any = ["at", "from"])]
    point: Option<String>,
    #[command(flatten)]
    at: At,
    /// Clone another server, which has this name in the repository
    #[arg(long, value_name = "NAME")]
    from: Option<String>,
    /// Use this one of the target's `copies` in place of its repository
    #[arg(long, value_name = "NAME")]
    copy: Option<String>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Check and list what would change; change nothing
    #[arg(long)]
    dry_run: bool,
    /// Fill only the volumes that are empty; this asks nothing and destroys nothing
    #[arg(long)]
    if_empty: bool,
    /// Do not save the present state first; what is replaced is lost
    #[arg(long)]
    no_safety_point: bool,
    /// For a full disk: verify all data, then delete the old files before writing the new
    #[arg(long)]
    low_space: bool,
    #[command(flatten)]
    what: Selection,
}

pub fn backup(args: Backup, control: &Control) -> Result<Output> {
    let target = args.server.find()?;
    let spec = BackupSpec {
        target: target.name.clone(),
        consistency: args.point.consistency,
        note: args.point.note,
        keep: args.point.keep,
        allow_empty: args.allow_empty,
        ..BackupSpec::default()
    };
    carry_out(&target, &Task::Backup(spec), control)
}

pub fn restore(args: Restore, control: &Control) -> Result<Output> {
    let point = args.at.or_typed(args.point.as_deref())?;
    let target = args.server.find()?;
    let spec = RestoreSpec {
        target: target.name.clone(),
        point,
        from: args.from,
        copy: args.copy,
        dry_run: args.dry_run,
        if_empty: args.if_empty,
        no_safety_point: args.no_safety_point,
        low_space: args.low_space,
        accept: args.what.accept,
        map: args.what.map,
        only: args.what.only,
        player: args.what.player,
        area: args.what.area.map(|area| area.to_string()),
        dimension: args.what.dimension,
        ..RestoreSpec::default()
    };
    if !(args.yes || spec.dry_run || spec.if_empty) {
        ask(&target, &spec, control)?;
    }
    carry_out(&target, &Task::Restore(spec), control)
}

fn ask(target: &InCluster, spec: &RestoreSpec, control: &Control) -> Result<()> {
    if !can_ask() {
        let message = "a restore destroys data, and there is no terminal to ask on";
        let remedy = "pass --yes, or --dry-run to see the plan";
        return Err(Error::refused(vec![Problem::error(
            "not-confirmed",
            message,
            remedy,
        )]));
    }
    let point = localized(spec.point.as_deref().unwrap_or("good"));
    let source = spec
        .from
        .as_ref()
        .map(|name| format!(" of {name}"))
        .unwrap_or_default();
    let safety = match spec.no_safety_point {
        true => "There will be NO safety point: what is replaced is lost.",
        false => "The present state is saved as a safety point first.",
    };
    let lines = [
        printable(&format!("Restore {}/{} from point {point}{source}.", target.namespace, target.name)),
        "If the server is running, it will be stopped and started again. --dry-run lists what would change.".into(),
        safety.into(),
    ];
    match confirm(&lines, control)? {
        true => Ok(()),
        false => Err(Error::refused(Vec::new())),
    }
}

fn carry_out(target: &InCluster, task: &Task, control: &Control) -> Result<Output> {
    let started = Started::create(target, task, None)?;
    tracing::info!("created {started}");
    let mut status = follow(&started, control)?;
    let mut lines = status.changes.clone().unwrap_or_default();
    let complete = status.condition("Complete");
    let (reason, said) = complete.map_or(("", ""), |it| (&it.reason, &it.message));
    let error = match status.phase {
        Some(Phase::Succeeded) => None,
        Some(Phase::Cancelled) => Some(Error::new(Code::Interrupted, said)),
        _ => Some(Error::new(code_of(reason), said)),
    };
    if error.is_none() {
        lines.push(format!("{:?} {}: {said}.", task.kind(), started.name));
        lines.extend(facts(task, &status));
    }
    let doubts = ["Good", "NameUnique", "Resumed"].map(|kind| status.condition(kind));
    let doubts = doubts
        .into_iter()
        .flatten()
        .filter(|it| it.status != "True");
    for warning in (status.warnings.iter().flatten()).chain(doubts.map(|it| &it.message)) {
        tracing::warn!("{}", printable(warning));
    }
    status.manifest = None;
    let mut json = json!(status);
    (json["namespace"], json["name"]) = (json!(target.namespace), json!(started.name));
    Ok(Output::new(lines.iter().map(|line| printable(line)), json).with_error(error))
}

fn facts(task: &Task, status: &OperationStatus) -> Vec<String> {
    let (consistency, point) = match task {
        Task::Backup(_) => (status.consistency.as_ref(), None),
        _ => (None, status.point.as_ref()),
    };
    let consistency =
        consistency.map(|it| format!("Consistency: {} ({}).", it.achieved, it.preparation));
    let safety = (status.safety_point.as_ref()).map(|id| {
        format!("The earlier state is safety point {id:.12}; restoring `undo` brings it back.")
    });
    let point = point.map(|id| format!("The point is {id:.12}."));
    Vec::from_iter([consistency, point, safety].into_iter().flatten())
}

/// A signal cancels the operation, which is then followed for a while, until the server is as it should be.
fn follow(started: &Started, control: &Control) -> Result<OperationStatus> {
    let left = || format!("{started} goes on, and is no longer followed");
    let (began, mut answered, mut cancelled, mut shown) =
        (Instant::now(), Instant::now(), None, None);
    loop {
        match cancelled {
            None if control.is_cancelled() => {
                started.cancel()?;
                tracing::info!(
                    "cancelled {started}; waiting up to {WAIT_FOR_CANCEL:?} for it to end"
                );
                cancelled = Some(Instant::now());
            }
            Some(time) if time.elapsed() > WAIT_FOR_CANCEL => {
                return Err(Error::new(Code::Interrupted, left()));
            }
            _ => {}
        }
        match started.status() {
            Ok(None) => return Err(Error::failed(format!("somebody has deleted {started}"))),
            Ok(Some(status)) if status.is_finished() => return Ok(status),
            Ok(Some(status)) => {
                let is_unseen = status.phase.is_none() && began.elapsed() > WAIT_FOR_OPERATOR;
                let waiting = status
                    .waiting_for
                    .or(is_unseen.then(|| "the operator; check that it runs".into()));
                let news = waiting
                    .map(|what| format!("waiting for {what}"))
                    .or(status.progress);
                if let Some(news) = news.as_ref().filter(|_| news != shown) {
                    tracing::info!("{}", printable(news));
                }
                (shown, answered) = (news, Instant::now());
            }
            Err(error) if answered.elapsed() > WAIT_FOR_API => return Err(error.context(left())),
            Err(_) => {}
        }
        std::thread::sleep(LOOK_EVERY);
    }
}
