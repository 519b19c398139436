//! The server view: how it is doing, its timeline, and beside that its charts and last actions.

use maud::{Markup, html};
use savepoint_manifest::{Done, human_bytes, printable};
use savepoint_overview::fleet::{Point, Server, words};

use super::frame::{Refresh, frame};
use super::parts::{ago, badge, fact, lag, short_date};
use super::{activity, chart, forms, marks, timeline, trouble};
use crate::visit::Visit;

pub fn page(visit: &Visit, server: &Server) -> Markup {
    let (health, (tone, state)) = (&server.health, trouble::state(visit, server));
    let jobs = visit.jobs(Some(server), 5);
    let body = html! {
        nav.crumbs aria-label="Path" { a href="/" { "Servers" } }
        div.head {
            div {
                h1 { (printable(&health.server)) }
                p.lead.badges { (badge(tone, Some(tone.icon()), state)) small { (printable(&health.target)) } }
            }
            div.buttons {
                @if let Some((id, _)) = server.undo.as_ref().filter(|_| visit.may_act(server)) {
                    (forms::undo(server.id(), id, "Undo the last restore"))
                }
                (forms::back_up(visit, server, "primary"))
            }
        }
        div.notices { (trouble::notices(visit, server)) }
        (tiles(visit, server))
        div.columns {
            (timeline::section(visit, server))
            aside {
                (chart::over_time("Size", server, Point::bytes, human_bytes))
                (chart::over_time("Time paused", server, Point::pause_ms, words::pause))
                @if !jobs.is_empty() {
                    section.card { h2 { "Done from this page" } (activity::brief(visit, &jobs)) }
                }
            }
        }
    };
    frame(visit, &health.server, Refresh::Live, body)
}

fn tiles(visit: &Visit, server: &Server) -> Markup {
    let health = &server.health;
    let when = |time| html! { strong { (ago(time, visit)) } small { (short_date(time)) } };
    let or = |content: Option<Markup>, words: &str| {
        Some(content.unwrap_or(html! { strong.quiet { (words) } }))
    };
    let verified = |done: &Done| {
        html! {
            strong { (ago(done.time, visit)) }
            small title=(printable(&done.message)) { @if done.succeeded { "no damage found" } @else { "it failed" } }
        }
    };
    let holds = server.last_good().map(|point| {
        html! {
            @if let Some(bytes) = point.bytes() { strong { (human_bytes(bytes)) } }
            (marks::covers(server, point))
        }
    });
    let (unscheduled, never) = match server.place.has_target() {
        true => ("none planned", "never"),
        false => ("unknown", "unknown"),
    };
    html! {
        dl.tiles {
            (fact("Last good point", or(health.last_point.as_ref().map(|point| when(point.time)), "none")))
            (fact("It covers", or(holds, "unknown")))
            (fact("Last proven", or(health.last_proven.as_ref().map(|last| marks::proof(visit, &last.drill)), "never")))
            (fact("Next backup", or(health.next_run.map(when), unscheduled)))
            (fact("Data last read back", or(health.upkeep.verify.as_ref().map(verified), never)))
            @for copy in &health.copies { (fact(&format!("Copy {}", copy.name), Some(lag(copy, visit)))) }
        }
    }
}
