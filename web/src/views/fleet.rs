//! The fleet view: a card for each server, and for each source that cannot be read.

use maud::{Markup, html};
use savepoint_manifest::{count, human_bytes, printable};
use savepoint_overview::fleet::{Server, Unread, words};

use super::frame::{Refresh, frame};
use super::parts::{Tone, ago, badge, fact, lag, notice, sentence, server_address, short_date};
use super::{chart, forms, marks, trouble};
use crate::readings::NO_ANSWER_YET;
use crate::visit::Visit;

pub fn page(visit: &Visit) -> Markup {
    let fleet = &visit.fleet;
    let is_awaited = |error: &&Unread| error.message == NO_ANSWER_YET;
    let awaited = fleet.errors.iter().filter(is_awaited).count();
    let is_ailing = |server: &&std::sync::Arc<Server>| !server.concerns(visit.times.now).is_empty();
    let ailing = fleet.servers.iter().filter(is_ailing).count() + fleet.errors.len() - awaited;
    let headline = match ailing {
        0 if awaited > 0 => "Reading the backups…".to_owned(),
        0 if fleet.servers.is_empty() => "No servers yet".to_owned(),
        0 if !fleet.unprotected.is_empty() => {
            let workloads = count(fleet.unprotected.len() as u64, "workload");
            format!("{workloads} not backed up")
        }
        0 => "All is backed up".to_owned(),
        _ => format!("{ailing} to look into"),
    };
    let points = fleet
        .servers
        .iter()
        .map(|server| server.points.len() as u64);
    let sizes = fleet
        .servers
        .iter()
        .filter_map(|server| server.health.last_point.as_ref()?.bytes);
    let body = html! {
        div.head {
            div {
                h1 { (headline) }
                p.lead {
                    (count(fleet.servers.len() as u64, "server")) " · " (count(points.sum(), "point")) " · "
                    (human_bytes(sizes.fold(0, u64::saturating_add))) " in their last good points"
                }
            }
            @if fleet.servers.len() > 5 {
                input #filter type="search" placeholder="Find a server" aria-label="Find a server";
            }
        }
        @if fleet.servers.is_empty() && fleet.errors.is_empty() {
            p.card.empty { "Run " code { "savepoint setup" } " to add one. It appears here by itself." }
        }
        ul.fleet {
            @for error in &fleet.errors { (unread(error, is_awaited(&error))) }
            @for server in &fleet.servers { (card(visit, server)) }
        }
        @if !fleet.unprotected.is_empty() {
            section.card {
                h2 { "Not backed up" }
                p.quiet { "These workloads have claims, but no BackupTarget." }
                ul { @for workload in &fleet.unprotected { li { (printable(workload)) } } }
            }
        }
    };
    let title = if ailing > 0 {
        format!("({ailing}) Servers")
    } else {
        "Servers".into()
    };
    frame(visit, &title, Refresh::Live, body)
}

fn unread(error: &Unread, is_awaited: bool) -> Markup {
    let tone = if is_awaited { Tone::Busy } else { Tone::Bad };
    html! {
        li.card.server data-key=(error.source) {
            div.who { span.orb.(tone) { (tone.icon()) } div { h2 { (printable(&error.source)) } } }
            div.notices {
                (notice(tone, html! { @if !is_awaited { strong { "It cannot be read. " } } (sentence(&error.message)) }))
            }
        }
    }
}

fn card(visit: &Visit, server: &Server) -> Markup {
    let (health, (tone, state)) = (&server.health, trouble::state(visit, server));
    let last = health.last_point.as_ref().map(|point| {
        html! {
            strong { (ago(point.time, visit)) }
            small { (short_date(point.time)) " · " (marks::level(point.achieved)) }
            @if let Some(proven) = words::last_proven(health, visit.times.now) { small { "Last proven " (proven) } }
        }
    });
    let next = health
        .next_run
        .map(|time| html! { strong { (ago(time, visit)) } small { (short_date(time)) } });
    let covers = server.last_good().map(|point| marks::covers(server, point));
    let none = |words| html! { span.quiet { (words) } };
    let unscheduled = if server.place.has_target() {
        "none planned"
    } else {
        "unknown"
    };
    html! {
        li.card.server data-key=(server.id()) data-name=(health.server) {
            div.who {
                span.orb.(tone) { (tone.icon()) }
                div {
                    h2 { a href=(server_address(server.id())) { (printable(&health.server)) } }
                    (badge(tone, None, state))
                    // Two servers may have one name.
                    small.source title=(printable(&health.target)) { bdi { (printable(&health.target)) } }
                }
            }
            dl.figures {
                (fact("Last good point", last.or(Some(none("none")))))
                (fact("Next backup", next.or(Some(none(unscheduled)))))
                (fact("Covers", covers.or(Some(none("unknown")))))
                @for copy in &health.copies { (fact(&format!("Copy {}", copy.name), Some(lag(copy, visit)))) }
            }
            div.recent { (chart::recent(server)) (forms::back_up(visit, server, "")) }
            div.notices { (trouble::notices(visit, server)) }
        }
    }
}
