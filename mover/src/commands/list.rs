//! `savepoint list`

use std::collections::HashMap;

use jiff::tz::TimeZone;
use savepoint_engine::Control;
use savepoint_engine::browse::Catalog;
use savepoint_engine::error::Result;
use savepoint_engine::points::{Point, State};
use savepoint_host::{HostTarget, Settings, tasks};
use savepoint_manifest::{Period, Suspicion, exact_local_time, human_bytes, printable};

use crate::output::{Output, table};
use crate::when::{Between, local, localized};

/// List the points, oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups --server survival list
  savepoint -f survival.yaml list --since 'yesterday 18:00' --until '2h ago'
  savepoint list --cluster -n games survival   # add --help for its flags")]
pub struct Args {
    #[command(flatten)]
    between: Between,
}

pub fn run(settings: &Settings, args: &Args, control: &Control) -> Result<Output> {
    of_period(settings, args.between.period()?, control)
}

pub fn of_period(settings: &Settings, period: Period, control: &Control) -> Result<Output> {
    let Catalog {
        points,
        warnings,
        repository_bytes,
    } = tasks::browse::list(&HostTarget::load(settings)?, control)?;
    let none = match points[..] {
        [] => "No points yet.",
        _ => "No point was made in that period.",
    };
    let mut shown = Vec::from_iter(points.iter().zip(times(points.iter())));
    // An unreadable snapshot has no tree and no time, so it may be of the period.
    shown.retain(|(point, _)| {
        period.contains(point.snapshot.time) || point.snapshot.tree == Default::default()
    });
    let heading = [
        "POINT",
        "TIME",
        "SERVER",
        "KIND",
        "CONSISTENCY",
        "SIZE",
        "ADDED",
        "VOLUMES",
        "NOTE",
    ]
    .map(String::from);
    let rows: Vec<_> = [heading]
        .into_iter()
        .chain(shown.iter().cloned().map(row))
        .collect();
    let mut lines = if shown.is_empty() {
        vec![none.to_owned()]
    } else {
        table(&rows)
    };
    if repository_bytes > 0 {
        lines.push(format!(
            "The repository holds {}.",
            human_bytes(repository_bytes)
        ));
    }
    lines.extend(warnings.first().map(|_| String::new()));
    lines.extend(warnings.iter().map(|text| printable(&localized(text))));
    // The document is an array, so each point carries the repository's size.
    let entry = |(point, _): &(&Point, String)| {
        let mut json = point.to_json();
        json["repositoryBytes"] = repository_bytes.into();
        json
    };
    Ok(Output::new(lines, shown.iter().map(entry).collect()))
}

/// Each point's time. Two within one second get their fractions, so that `--at` can tell them apart.
pub(super) fn times<'a>(points: impl Iterator<Item = &'a Point> + Clone) -> Vec<String> {
    let second = |point: &'a Point| (&point.snapshot.hostname, point.snapshot.time.as_second());
    let mut counts = HashMap::<_, usize>::new();
    for point in points.clone() {
        *counts.entry(second(point)).or_default() += 1;
    }
    let shown = |point| match counts.get(&second(point)) {
        Some(1) => local(point.snapshot.time),
        _ => exact_local_time(point.snapshot.time, &TimeZone::system()),
    };
    points.map(shown).collect()
}

fn row((point, time): (&Point, String)) -> [String; 9] {
    let (label, server) = (point.label(), point.snapshot.hostname.clone());
    let added = point.added_bytes().map_or("-".into(), human_bytes);
    let Some(manifest) = point.pinned() else {
        let paths = if point.state == State::Legacy {
            point.snapshot.paths.join(",")
        } else {
            "-".into()
        };
        let note = point
            .problem
            .as_ref()
            .map(|problem| problem.message.clone())
            .unwrap_or_default();
        return [
            label,
            time,
            server,
            point.state.name().into(),
            "unknown".into(),
            "-".into(),
            added,
            paths,
            note,
        ];
    };
    let included = || manifest.volumes.iter().filter(|record| record.included);
    let size = human_bytes(included().fold(0, |sum, record| record.bytes.saturating_add(sum)));
    let volumes = included()
        .map(|record| record.name.as_str())
        .collect::<Vec<_>>()
        .join(",");
    let verdict = match point.suspect[..] {
        [] => point.is_accepted().then(|| "accepted".to_owned()),
        _ => Some(format!("SUSPECT: {}", Suspicion::join(&point.suspect))),
    };
    let marks = verdict
        .into_iter()
        .chain(
            point
                .proof()
                .map(|drill| format!("proven {}: {}", local(drill.time), drill.describe())),
        )
        .chain(point.is_kept().then(|| "kept".to_owned()));
    let note = Vec::from_iter(marks.chain(manifest.note.clone())).join("; ");
    [
        label,
        time,
        server,
        manifest.kind.to_string(),
        manifest.consistency.achieved.to_string(),
        size,
        added,
        volumes,
        note,
    ]
}
