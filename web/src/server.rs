//! The server view: how it is doing, two charts, and its points, newest first.

use maud::{Markup, html};
use savepoint_manifest::{Done, count, human_bytes, printable};

use super::chart;
use super::parts::{cell, covers, fact, frame, level, point_link, state, suspicions, table, when};
use super::readings::Times;
use savepoint_overview::fleet::{Point, Server, words};

const HEADINGS: [&str; 7] = [
    "Point",
    "Time",
    "Kind",
    "Consistency",
    "Covers",
    "Size",
    "Pause",
];

pub fn page(server: &Server, times: Times) -> Markup {
    let health = &server.health;
    let series = |value: fn(&Point) -> Option<u64>| {
        let backups = server
            .points
            .iter()
            .filter(|point| point.kind() == "backup");
        Vec::from_iter(backups.filter_map(|point| point.time.zip(value(point))))
    };
    let outcome = |done: &Done| html! { (when(done.time, times)) ": " (printable(&done.message)) };
    let rows = html! { @for point in server.points.iter().rev() { (row(server, point)) } };
    let body = html! {
        dl {
            (fact("State", Some(state(server, times))))
            (fact("Target", (!health.target.is_empty()).then(|| printable(&health.target))))
            (fact("Last good point", health.last_point.as_ref().map(|point| when(point.time, times))))
            (fact("It covers", server.volumes().map(covers)))
            (fact("Next run", health.next_run.map(|time| when(time, times))))
            (fact("Lease", words::lease(health, times.now).as_deref().map(printable)))
            (fact("Last verification", health.upkeep.verify.as_ref().map(outcome)))
        }
        div.charts {
            (chart::over_time("Size", &series(Point::bytes), human_bytes))
            (chart::over_time("Pause", &series(Point::pause_ms), words::pause))
        }
        h2 { (count(server.points.len() as u64, "point")) }
        @if let Some(caveat) = server.caveat { p.quiet { (caveat) } }
        @if !server.points.is_empty() { (table(&HEADINGS, rows)) }
    };
    frame(&health.server, None, times, body)
}

fn row(server: &Server, point: &Point) -> Markup {
    let manifest = point.manifest.as_ref();
    let note = manifest.and_then(|manifest| manifest.note.as_deref());
    html! {
        tr.ailing[point.problem.is_some() || !point.suspect.is_empty()] {
            th scope="row" { (point_link(server, point)) }
            (cell("Time", point.time.map(words::date)))
            (cell("Kind", Some(html! {
                (point.kind())
                (suspicions(point))
                @if let Some(note) = note { div.quiet { (printable(note)) } }
            })))
            @if let Some(manifest) = manifest {
                (cell("Consistency", Some(level(manifest.consistency.achieved))))
                (cell("Covers", Some(covers(&manifest.volumes))))
                (cell("Size", point.bytes().map(human_bytes)))
                (cell("Pause", point.pause_ms().map(words::pause)))
            } @else if let Some(problem) = &point.problem {
                td.bad colspan="4" { (printable(problem)) }
            } @else {
                td.quiet colspan="4" { "no manifest: coverage and consistency are unknown" }
            }
        }
    }
}
