//! What is around every page, and the pages that only say what went wrong.

use maud::{DOCTYPE, Markup, html};
use savepoint_engine::error::Error;
use savepoint_manifest::printable;

use super::icons;
use super::parts::{Tone, ago, date, notice, sentence};
use crate::visit::Visit;

const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'%3E%3Crect width='24' height='24' rx='6' fill='%234f46e5'/%3E%3Cpath d='M8 19V5h10l-2.5 3.5L18 12H8' fill='white' stroke='white' stroke-width='1.5' stroke-linejoin='round'/%3E%3C/svg%3E";

/// Whether the script fetches the page again and again. Not one that opens the repository,
/// since that takes too long.
#[derive(Clone, Copy, PartialEq)]
pub enum Refresh {
    Live,
    Still,
}

pub fn frame(visit: &Visit, title: &str, refresh: Refresh, body: Markup) -> Markup {
    let may_act = visit.site.desk.is_some();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(key) = visit.site.gate.key() { meta name="savepoint-key" content=(key); }
                title { (printable(title)) " · Savepoint" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href=(ICON);
                script type="module" blocking="render" src="/scripts/main.js" {}
            }
            body {
                header.top {
                    nav aria-label="Sections" {
                        a.brand href="/" { span.logo { (icons::FLAG) } span { "Savepoint" } }
                        a href="/" { "Servers" }
                        @if may_act { a href="/activity" { "Activity" } }
                        @else { span.badge.plain title="Start the page with --allow-actions to back up and restore from it." { "Read-only" } }
                    }
                }
                div #offline role="alert" hidden {
                    (notice(Tone::Bad, html! { strong { "Savepoint does not answer." } " What you see may be out of date. The page keeps trying." }))
                }
                main data-live[refresh == Refresh::Live] {
                    (body)
                    footer {
                        @if let Some(time) = visit.times.read_at { "Last read " (ago(time, visit)) ". " }
                        "Times are in " span data-zone { "UTC" } "."
                    }
                }
                @if may_act {
                    dialog #dialog aria-labelledby="dialog-title" {}
                    noscript { (notice(Tone::Warn, html! { "Actions need JavaScript." })) }
                }
            }
        }
    }
}

pub fn not_found(visit: &Visit) -> Markup {
    let body = html! {
        h1 { "Not found" }
        p.lead {
            "There is no such server or point, or it cannot be read now"
            @if let Some(time) = visit.times.read_at { " (as of " (date(time)) ")" }
            ". " a href="/" { "See all servers." }
        }
    };
    // A point that was just made appears here with the next reading.
    frame(visit, "Not found", Refresh::Live, body)
}

pub fn failure(visit: &Visit, title: &str, error: &Error) -> Markup {
    let body = html! { h1 { (title) } (notice(Tone::Bad, sentence(&error.with_causes()))) };
    frame(visit, title, Refresh::Still, body)
}
