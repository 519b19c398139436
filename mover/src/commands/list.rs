//! `savepoint list`

use jiff::tz::TimeZone;
use savepoint_engine::Control;
use savepoint_engine::browse::Catalog;
use savepoint_engine::error::Result;
use savepoint_engine::points::{Point, State};
use savepoint_host::{HostTarget, Settings, tasks};
use savepoint_manifest::{Suspicion, human_bytes, printable};

use crate::output::{Output, table};

pub fn run(settings: &Settings, control: &Control) -> Result<Output> {
    let Catalog {
        points,
        warnings,
        repository_bytes,
    } = tasks::browse::list(&HostTarget::load(settings)?, control)?;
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
        .chain(points.iter().map(row))
        .collect();
    let mut lines = if points.is_empty() {
        vec!["No points yet.".to_owned()]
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
    lines.extend(warnings.iter().map(|text| printable(text)));
    // The document is an array, so each point carries the repository's size.
    let entry = |point: &Point| {
        let mut json = point.to_json();
        json["repositoryBytes"] = repository_bytes.into();
        json
    };
    Ok(Output::new(lines, points.iter().map(entry).collect()))
}

fn row(point: &Point) -> [String; 9] {
    let time = point
        .snapshot
        .time
        .to_zoned(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S %Z")
        .to_string();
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
