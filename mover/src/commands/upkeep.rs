//! `savepoint forget`, `keep` and `prune`

use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_engine::upkeep::{Fate, Marked};
use savepoint_host::tasks::forget::{Confirm, Request};
use savepoint_host::{HostTarget, Settings, tasks};
use serde_json::json;

use crate::output::{Output, can_ask, confirm, table};
use crate::when::{At, local};

/// Delete the points that the target's `retention` does not keep
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -f survival.yaml forget --dry-run
  savepoint -f survival.yaml forget 3fa9 --yes   # one point, whatever the rules say

Their space comes back with `savepoint prune`.")]
pub struct Forget {
    /// Delete these points instead
    #[arg(value_name = "POINT", conflicts_with = "at")]
    points: Vec<String>,
    #[command(flatten)]
    at: At,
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
    /// `latest`, `good`, or the start of an id from `list`
    #[arg(required_unless_present = "at")]
    point: Option<String>,
    #[command(flatten)]
    at: At,
    /// Take the mark off again
    #[arg(long)]
    release: bool,
}

/// Free the space of the points that `forget` has deleted; this needs restic
#[derive(clap::Args)]
#[command(after_help = "Example:\n  savepoint -r /backups prune")]
pub struct Prune {
    /// Only say what would be freed
    #[arg(long)]
    dry_run: bool,
}

pub fn forget(settings: &Settings, args: &Forget, control: &Control) -> Result<Output> {
    let ask: Confirm = &|fates| Ok(can_ask() && confirm(&describe(fates, true), control)?);
    let named = (args.at.or_typed(None)?).map_or_else(|| args.points.clone(), |point| vec![point]);
    let request = Request {
        points: &named,
        dry_run: args.dry_run,
        confirm: (!args.yes).then_some(ask),
    };
    let fates = tasks::forget::forget(&HostTarget::load(settings)?, &request, control)?;
    let points = fates.iter().map(|Fate { point, reasons }| {
        json!({
            "id": point.id(), "snapshot": point.snapshot_id, "time": point.snapshot.time,
            "keep": !reasons.is_empty(), "reasons": reasons,
        })
    });
    let spared = fates
        .iter()
        .find(|fate| fate.is_kept() && !named.is_empty());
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
            local(point.snapshot.time),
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
    let point = args.at.point(args.point.as_deref())?;
    let loaded = HostTarget::load(settings)?;
    let Marked { point, snapshot } = tasks::upkeep::keep(&loaded, &point, !args.release, control)?;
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
    let said = tasks::upkeep::prune(&HostTarget::load(settings)?, args.dry_run, control)?;
    Ok(Output::new(
        [said.trim_end().to_owned()],
        json!({"dryRun": args.dry_run, "output": said}),
    ))
}
