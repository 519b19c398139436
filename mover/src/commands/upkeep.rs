//! `savepoint forget`, `keep` and `prune`

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_manifest::{Chore, Problem};
use serde_json::json;

use crate::output::Output;
use crate::output::{can_ask, confirm, table};
use savepoint_engine::error::{Code, Error, Result};
use savepoint_engine::points;
use savepoint_engine::upkeep::{self, Fate};
use savepoint_host::HostTarget;
use savepoint_host::Settings;

/// Delete the points that the target's `retention` does not keep
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml forget --dry-run
  savepoint -f survival.yaml forget 3fa9 --yes   # one point, whatever the rules say

Their space comes back with `savepoint prune`.")]
pub struct Forget {
    /// Delete these points instead
    #[arg(value_name = "POINT")]
    points: Vec<String>,
    /// Say what would happen to each point, and why
    #[arg(long)]
    dry_run: bool,
    /// Do not ask before deleting points that are named
    #[arg(long, short)]
    yes: bool,
}

/// Mark a point so that `forget` never deletes it
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  savepoint -f survival.yaml keep latest\n  savepoint -f survival.yaml keep 3fa9 --release"
)]
pub struct Keep {
    point: String,
    /// Take the mark off again
    #[arg(long)]
    release: bool,
}

/// Have stock restic free the space of forgotten points
#[derive(clap::Args)]
#[command(after_help = "Example:\n  savepoint -r /backups prune")]
pub struct Prune {
    /// Only say what would be freed
    #[arg(long)]
    dry_run: bool,
}

pub fn forget(settings: &Settings, args: &Forget, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    if args.points.is_empty() && settings.file.is_none() {
        return Err(Error::new(
            Code::Usage,
            "say what to forget: pass a target file with a `retention`, or name points",
        ));
    }
    let session = loaded.session(control)?;
    let named = |dry_run| {
        upkeep::forget_these(
            &session,
            &args.points,
            loaded.server().as_ref(),
            dry_run,
            control,
        )
    };
    let fates = if args.points.is_empty() {
        let (began, retention) = (Timestamp::now(), loaded.target.retention.clone());
        let fates = upkeep::forget(
            &session,
            &loaded.owner(),
            &retention.unwrap_or_default(),
            args.dry_run,
            control,
        );
        if !args.dry_run {
            let summary = fates.as_ref().map(|fates| Fate::summary(fates));
            loaded.note_chore(
                Chore::Forget,
                upkeep::done(began, summary.as_deref().map_err(|error| *error)),
            );
        }
        fates?
    } else if args.dry_run
        || args.yes
        || (can_ask() && confirm(&describe(&named(true)?, true), control)?)
    {
        let fates = named(args.dry_run)?;
        if !args.dry_run {
            loaded.note_standing(&session)?;
        }
        fates
    } else {
        return Err(Error::refused(vec![Problem::error(
            "not-confirmed",
            "deleting a point needs a yes",
            "pass --yes",
        )]));
    };
    let points = fates.iter().map(|Fate { point, reasons }| {
        json!({
            "id": point.id(), "snapshot": point.snapshot_id, "time": point.snapshot.time,
            "keep": !reasons.is_empty(), "reasons": reasons,
        })
    });
    let spared = fates
        .iter()
        .find(|fate| fate.is_kept() && !args.points.is_empty());
    let spared = spared.map(|fate| {
        Error::failed(format!(
            "{} stays, because it is {}",
            fate.point.label(),
            fate.reasons.join(" and ")
        ))
    });
    Ok(Output::new(
        describe(&fates, args.dry_run),
        json!({"dryRun": args.dry_run, "points": points.collect::<Vec<_>>()}),
    )
    .with_error(spared))
}

fn describe(fates: &[Fate], dry_run: bool) -> Vec<String> {
    let row = |Fate { point, reasons }: &Fate| {
        let (action, why) = if reasons.is_empty() {
            ("forget", "no rule keeps it".to_owned())
        } else {
            ("keep", reasons.join(", "))
        };
        let kind = point
            .pinned()
            .map_or(point.state.name(), |manifest| manifest.kind.as_str());
        [
            action.to_owned(),
            point.label(),
            format!("{:.0}", point.snapshot.time),
            kind.to_owned(),
            why,
        ]
    };
    let kept = fates.iter().filter(|fate| fate.is_kept()).count();
    let total = format!(
        "{kept} kept, {} {}.",
        fates.len() - kept,
        if dry_run {
            "would be forgotten"
        } else {
            "forgotten"
        }
    );
    table(&fates.iter().map(row).collect::<Vec<_>>())
        .into_iter()
        .chain([total])
        .collect()
}

pub fn keep(settings: &Settings, args: &Keep, control: &Control) -> Result<Output> {
    let loaded = HostTarget::load(settings)?;
    let session = loaded.session(control)?;
    let point = points::find(&session, &args.point, loaded.server().as_ref())?;
    let snapshot = upkeep::set_kept(&session, &point, !args.release)?;
    let line = format!(
        "Point {} {}.",
        point.label(),
        if args.release {
            "follows the retention again"
        } else {
            "is kept"
        }
    );
    Ok(Output::new(
        [line],
        json!({"id": point.id(), "snapshot": snapshot, "kept": !args.release}),
    ))
}

pub fn prune(settings: &Settings, args: &Prune, control: &Control) -> Result<Output> {
    let (loaded, began) = (HostTarget::load(settings)?, Timestamp::now());
    let said = upkeep::prune(&loaded.access(false)?, args.dry_run, control);
    if !args.dry_run {
        loaded.note_chore(
            Chore::Prune,
            upkeep::done(began, said.as_ref().map(|_| "pruned")),
        );
    }
    let said = said?;
    Ok(Output::new(
        [said.trim_end().to_owned()],
        json!({"dryRun": args.dry_run, "output": said}),
    ))
}
