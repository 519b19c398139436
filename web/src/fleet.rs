//! The fleet view: one row for each server, and for each source that cannot be read.

use maud::{Markup, html};
use savepoint_manifest::{count, printable};

use super::parts::{cell, covers, frame, level, server_link, state, table, when};
use super::readings::Times;
use savepoint_overview::fleet::{Fleet, Server, words};

const HEADINGS: [&str; 7] = [
    "Server",
    "Last good point",
    "Consistency",
    "Covers",
    "Next run",
    "Lease",
    "State",
];

pub fn page(fleet: &Fleet, times: Times) -> Markup {
    let servers = fleet.servers.iter();
    let ailing = servers.filter(|server| !server.concerns(times.now).is_empty());
    let ailing = ailing.count() + fleet.errors.len();
    let rows = html! {
        @for error in &fleet.errors {
            tr.ailing {
                th scope="row" { (printable(&error.source)) }
                td.bad colspan="6" { (printable(&error.message)) }
            }
        }
        @for server in &fleet.servers { (row(server, times)) }
    };
    let body = html! {
        p {
            (count(fleet.servers.len() as u64, "server")) ". "
            @if ailing > 0 { strong.bad { (count(ailing as u64, "row")) " to look into." } }
        }
        (table(&HEADINGS, rows))
        @if !fleet.unprotected.is_empty() {
            h2 { "Workloads with claims but no target" }
            ul { @for workload in &fleet.unprotected { li { (printable(workload)) } } }
        }
    };
    frame("Servers", None, times, body)
}

fn row(server: &Server, times: Times) -> Markup {
    let health = &server.health;
    let last = health.last_point.as_ref();
    let cells = [
        last.map(|point| when(point.time, times)),
        last.map(|point| level(point.achieved)),
        server.volumes().map(covers),
        health.next_run.map(|time| when(time, times)),
        words::lease(health, times.now).map(|text| html! { (printable(&text)) }),
        Some(state(server, times)),
    ];
    html! {
        tr.ailing[!server.concerns(times.now).is_empty()] {
            th scope="row" { (server_link(server)) }
            @for (heading, content) in HEADINGS[1..].iter().zip(cells) { (cell(heading, content)) }
        }
    }
}
