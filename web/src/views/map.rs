//! The map of the chunks that changed. Its script fetches them, draws them and fills in the corners.

use maud::{Markup, html};
use savepoint_overview::fleet::{Point, Server};

use super::frame::{Refresh, frame};
use super::heading::{compare_with, heading, span, title};
use super::parts::{date, point_address};
use super::{forms, icons};
use crate::browse::Comparison;
use crate::visit::Visit;

pub fn page(visit: &Visit, server: &Server, point: &Point) -> Markup {
    let body = html! {
        (heading(visit, server, point, "/map"))
        @match Comparison::chosen(server, point, visit.query.text("against")) {
            Some(chosen) => (map(visit, server, point, &chosen)),
            None => p.card.empty { "A map shows what changed between two points, and there is no other to compare this one with." },
        }
    };
    frame(visit, &title(server, point), Refresh::Still, body)
}

fn map(visit: &Visit, server: &Server, point: &Point, chosen: &Comparison) -> Markup {
    let chunks = point_address("/api/chunks", server, &point.id).with("against", &chosen.against);
    let may_restore = forms::may_restore(visit, server, &chosen.old);
    let fields = html! {
        label { "Dimension" select #dimension name="dimension" {} }
        (forms::corners())
        p #chosen role="status" {}
        @if may_restore { button.primary { (icons::BACK) "Restore this area" } }
    };
    html! {
        div.columns #map data-chunks=(chunks) {
            section.card.flush {
                form.filters action="/map" { (compare_with(server, point, chosen)) button { "Show" } }
                p.aside { "Chunks that changed " (span(chosen)) "." }
                div.canvas {
                    canvas tabindex="0" role="application" aria-label="Map of the chunks that changed" aria-describedby="map-help" {}
                    p #map-status role="status" { "Comparing the worlds…" }
                    div.tools {
                        button.small type="button" data-tool="move" aria-pressed="false" { "Drag moves" }
                        button.small type="button" data-tool="in" aria-label="Zoom in" { (icons::PLUS) }
                        button.small type="button" data-tool="out" aria-label="Zoom out" { (icons::MINUS) }
                        button.small type="button" data-tool="fit" { "Fit" }
                    }
                }
                div.legend {
                    @for (class, words) in [("modified", "changed"), ("added", "new"), ("removed", "gone"), ("region", "region files")] {
                        span { i class=(class) {} (words) " " b data-count=(class) {} }
                    }
                    output #pointer {}
                }
            }
            aside {
                section.card.area {
                    h2 { "Choose an area" }
                    @if may_restore {
                        p.quiet { "It goes back to " @if let Some(time) = chosen.old.time { (date(time)) } ". All else stays." }
                    }
                    (forms::action("area", server.id(), Some(&chosen.old.id), fields))
                    @if !may_restore {
                        small { "To restore it, add " code #flags { "--area X1,Z1:X2,Z2" } " to " a href=(point_address("/point", server, &chosen.old.id)) { "the older point's command" } "." }
                    }
                }
                section.card #map-help {
                    h2 { "Controls" }
                    dl.keys {
                        dt { "Choose" } dd { "Drag, or hold Shift and use the arrow keys" }
                        dt { "Move" } dd { "Drag with the right button or Shift, or use the arrow keys" }
                        dt { "Zoom" } dd { "The wheel, or + and −" }
                    }
                }
            }
        }
    }
}
