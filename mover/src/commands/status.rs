//! `savepoint status`

use std::time::Duration;

use jiff::Timestamp;
use savepoint_engine::Control;
use savepoint_engine::error::{Error, Result};
use savepoint_host::search::Scope;
use savepoint_manifest::{Proven, VolumeRecord, human_bytes, printable};
use savepoint_overview::fleet::{Fleet, Point, Server, words};

use super::sources::Sources;
use crate::output::{Output, table};
use crate::when::{local, localized};

/// How long each repository of a host gets to answer.
const PATIENCE: Duration = Duration::from_secs(60);
const SHOWN_POINTS: usize = 10;

/// Show each server's last good point, what it covers, and what needs attention
#[derive(clap::Args)]
#[command(after_help = "Examples:
  savepoint -r /backups status
  savepoint status survival.yaml creative.yaml
  savepoint status --cluster -n games --server games/survival")]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
}

pub fn run(scope: &Scope, args: &Args, control: &Control) -> Result<Output> {
    let mut sources = args.sources.open(scope, PATIENCE, control)?;
    let mut parts = vec![Fleet::default(); sources.len()];
    std::thread::scope(|scope| {
        for (source, part) in sources.iter_mut().zip(&mut parts) {
            scope.spawn(move || *part = source.read());
        }
    });
    let now = Timestamp::now();
    let mut fleet = Fleet::merge(parts, now);
    if let Some(name) = &scope.settings.server {
        fleet.unprotected.clear();
        fleet
            .servers
            .retain(|server| server.health.server == *name || server.id() == name);
        if fleet.servers.is_empty() && fleet.errors.is_empty() {
            let message = format!("there is no server {name}; leave out --server to see them all");
            return Err(Error::usage(message));
        }
    }
    let (mut lines, mut json) = (fleet_lines(&fleet, now), fleet.to_json(now));
    if let [server] = &fleet.servers[..] {
        lines.extend(server_lines(server));
        json["servers"][0] = server.to_json(now);
    }
    let unread = (!fleet.errors.is_empty()).then(|| Error::failed("not everything could be read"));
    let lines = lines.iter().map(|line| printable(&localized(line)));
    Ok(Output::new(lines, json).with_error(unread))
}

fn fleet_lines(fleet: &Fleet, now: Timestamp) -> Vec<String> {
    let heading = [
        "SERVER",
        "STATE",
        "LAST POINT",
        "CONSISTENCY",
        "COVERS",
        "LAST PROVEN",
        "NEXT RUN",
        "BUSY WITH",
    ];
    let (mut rows, mut notes) = (vec![heading.map(String::from)], Vec::new());
    let mut copies = vec![["SERVER", "COPY", "NEWEST POINT", "LAG"].map(String::from)];
    for server in &fleet.servers {
        let (health, concerns) = (&server.health, server.concerns(now));
        let last = health.last_point.as_ref();
        let state = match concerns[..] {
            [] => words::all_clear(health),
            _ => "ATTENTION",
        };
        rows.push(cells([
            Some(health.server.clone()),
            Some(state.into()),
            last.map(|point| words::relative(point.time, now)),
            last.map(|point| point.achieved.to_string()),
            server.volumes().map(covers),
            words::last_proven(health, now),
            health.next_run.map(|time| words::relative(time, now)),
            words::lease(health, now),
        ]));
        copies.extend(health.copies.iter().map(|copy| {
            cells([
                Some(health.server.clone()),
                Some(copy.name.clone()),
                copy.newest.map(|time| words::relative(time, now)),
                Some(words::lag(copy)),
            ])
        }));
        notes.extend(
            concerns
                .iter()
                .map(|text| format!("{}: {text}", health.server)),
        );
    }
    let errors = fleet.errors.iter();
    notes.extend(errors.map(|error| format!("{}: {}", error.source, error.message)));
    let unprotected = fleet.unprotected.iter();
    notes.extend(unprotected.map(|workload| format!("{workload} has claims but no target")));
    let mut lines = match (&fleet.servers[..], &notes[..]) {
        ([], []) => return vec!["No servers yet.".into()],
        ([], _) => return notes,
        _ => table(&rows),
    };
    if copies.len() > 1 {
        lines.push(String::new());
        lines.extend(table(&copies));
    }
    lines.extend(notes.first().map(|_| String::new()));
    lines.extend(notes);
    lines
}

pub(super) fn last_proven(Proven { id, drill }: &Proven) -> String {
    let (time, how) = (local(drill.time), printable(&drill.describe()));
    format!("Last proven on {time}: point {id:.12}, {how}.")
}

fn server_lines(server: &Server) -> Vec<String> {
    let proven = server.health.last_proven.iter();
    let proven = proven.flat_map(|proven| [String::new(), last_proven(proven)]);
    let mut lines = Vec::from_iter(proven);
    if server.points.is_empty() {
        return lines;
    }
    let heading = [
        "POINT",
        "TIME",
        "KIND",
        "CONSISTENCY",
        "SIZE",
        "PAUSE",
        "COVERS",
    ];
    let newest = server.points.iter().rev().take(SHOWN_POINTS);
    let rows = [heading.map(String::from)]
        .into_iter()
        .chain(newest.map(row));
    lines.push(String::new());
    lines.extend(table(&Vec::from_iter(rows)));
    if server.points.len() > SHOWN_POINTS {
        lines.push(format!("and {} older", server.points.len() - SHOWN_POINTS));
    }
    lines.extend(server.caveat.map(String::from));
    lines
}

fn row(point: &Point) -> [String; 7] {
    let manifest = point.manifest.as_ref();
    let covered = manifest.map(|manifest| covers(&manifest.volumes));
    cells([
        Some(point.label().into()),
        point.time.map(local),
        Some(words::kind(point)),
        manifest.map(|manifest| manifest.consistency.achieved.to_string()),
        point.bytes().map(human_bytes),
        point.pause_ms().map(words::pause),
        covered.or(point.problem.clone()),
    ])
}

fn covers(volumes: &[VolumeRecord]) -> String {
    Vec::from_iter(volumes.iter().map(words::volume)).join(", ")
}

fn cells<const N: usize>(row: [Option<String>; N]) -> [String; N] {
    row.map(|cell| cell.unwrap_or_else(|| "-".into()))
}
