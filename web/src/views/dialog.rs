//! What the dialog shows before an action: what it will do, what is in its way, and the confirmation.

use maud::{Markup, html};
use savepoint_engine::error::Error;
use savepoint_manifest::{Problem, count, human_bytes, printable};
use savepoint_overview::fleet::{Place, Server, allowance};

use super::parts::{Tone, date, fact, notice, sentence};
use super::{forms, marks};
use crate::actions::{Order, Plan};
use crate::visit::Visit;

/// What a person may allow: the field, its value, and the words.
const WAIVERS: [(&str, &str, &str); 5] = [
    ("stopped", "yes", "I have stopped the server myself"),
    (
        "accept",
        "version",
        "Restore it although the version differs",
    ),
    (
        "accept",
        "server",
        "Restore it although it is another server's",
    ),
    (
        "accept",
        "path",
        "Restore it although a volume's path differs",
    ),
    (
        "accept",
        "owner",
        "Let the files belong to Savepoint's user",
    ),
];

pub fn preview(
    visit: &Visit,
    server: &Server,
    order: &Order,
    plan: &Plan,
    ticket: Option<&str>,
) -> Markup {
    let point = order.point().map(|id| {
        html! {
            @if let Some(point) = server.point(id) {
                @if let Some(time) = point.time { strong { (date(time)) } }
                div.badges { (marks::badges(server, point)) code { (printable(point.label())) } }
            } @else {
                "The safety point " code { (format!("{id:.12}")) }
            }
        }
    });
    let (class, verb) = match order {
        Order::Backup { .. } => ("primary", "Back up"),
        Order::Restore(_) => ("danger", "Restore"),
        Order::Keep { is_kept: true, .. } => ("primary", "Keep"),
        Order::Keep { .. } => ("danger", "Stop keeping"),
        Order::Accept { .. } => ("danger", "Accept"),
    };
    html! {
        h2 #dialog-title tabindex="-1" { (order.title()) }
        div.body {
            dl.facts {
                (fact("Server", Some(html! { strong { (printable(&server.health.server)) } small { (printable(&server.health.target)) } })))
                (fact("Point", point))
            }
            @for problem in &plan.obstacles { (notice(Tone::Bad, obstacle(problem))) }
            @for problem in &plan.warnings { (notice(Tone::Warn, sentence(&problem.message))) }
            @if let Order::Restore(_) = order { (waivers(visit, server, plan)) }
            @if !plan.is_pointless { (changes(plan)) }
            @for text in &plan.sentences { p { (printable(text)) } }
            @if let Order::Backup { .. } = order {
                label { "Note" input name="note" form="confirm" maxlength="1000" placeholder="Before the update" autocomplete="off"; }
                label.check { input type="checkbox" name="keep" form="confirm"; "Keep it, whatever the retention says" }
            }
        }
        div.buttons {
            (close(if ticket.is_some() { "Cancel" } else { "Close" }))
            @if let Some(ticket) = ticket {
                form #confirm method="post" action="/actions/confirm" { (forms::hidden("ticket", ticket)) button class=(class) { (verb) } }
            }
        }
    }
}

pub fn failure(error: &Error) -> Markup {
    html! {
        h2 #dialog-title tabindex="-1" { "Nothing was done" }
        div.body { (notice(Tone::Bad, sentence(&error.with_causes()))) }
        div.buttons { (close("Close")) }
    }
}

pub fn close(words: &str) -> Markup {
    html! { button type="button" data-close { (words) } }
}

/// The value of the waiver that lets a restore pass it.
fn waiver_for(problem: &Problem) -> Option<&'static str> {
    allowance(problem).or((problem.code == "server-unknown").then_some("yes"))
}

/// Its remedy names a flag of the command line where the page has a box to tick.
fn obstacle(problem: &Problem) -> Markup {
    match waiver_for(problem) {
        Some(_) => sentence(&problem.message),
        None => sentence(&problem.to_string()),
    }
}

/// Ticking one asks for a new preview, of the same order but for that.
fn waivers(visit: &Visit, server: &Server, plan: &Plan) -> Markup {
    let is_on = |name: &str, value: &str| visit.query.all(name).any(|given| given == value);
    // In a cluster the page makes no dry run, so it cannot tell which of them is needed.
    let is_blind = |name: &str| name == "accept" && matches!(server.place, Place::Cluster(_));
    let is_needed = |value: &str| {
        plan.obstacles
            .iter()
            .any(|one| waiver_for(one) == Some(value))
    };
    let offered = WAIVERS
        .iter()
        .filter(|(name, value, _)| is_on(name, value) || is_needed(value) || is_blind(name));
    let rest = visit
        .query
        .fields()
        .filter(|(name, _)| !matches!(*name, "stopped" | "accept"));
    html! {
        form.waivers method="post" action="/actions/preview" data-on-change {
            @for (name, value) in rest { (forms::hidden(name, value)) }
            @for (name, value, words) in offered {
                label.check { input type="checkbox" name=(name) value=(value) checked[is_on(name, value)]; (words) }
            }
        }
    }
}

fn changes(plan: &Plan) -> Markup {
    html! {
        @if !plan.volumes.is_empty() {
            dl.facts {
                @for volume in &plan.volumes {
                    (fact(&printable(&volume.name), Some(html! {
                        (count(volume.write, "file")) " written (" (human_bytes(volume.bytes)) "), " (volume.remove) " removed"
                        @if volume.update > 0 { ", " (volume.update) " with another time, owner or mode" }
                    })))
                }
            }
        }
        @if !plan.edits.is_empty() {
            ul.edits tabindex="0" aria-label="What will change" {
                @for (verb, path) in &plan.edits { li { b class=(verb) { (verb) } " " span { (printable(path)) } } }
                @if plan.more_edits > 0 { li { "and " (plan.more_edits) " more" } }
            }
        }
    }
}
