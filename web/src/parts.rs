//! The frame of a page, and the pieces that the views share. `html!` escapes all that it is given.

use jiff::Timestamp;
use maud::{DOCTYPE, Markup, html};
use savepoint_manifest::{Level, VolumeRecord, printable};

use super::readings::Times;
use savepoint_overview::fleet::{Point, Server, words};

pub fn frame(title: &str, up: Option<&Server>, times: Times, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) " · Savepoint" }
                link rel="stylesheet" href="/style.css";
                // Without one, a browser asks for /favicon.ico and logs that the policy forbids it.
                link rel="icon" href="data:,";
            }
            body {
                header {
                    nav {
                        a.brand href="/" { "Savepoint" }
                        @if let Some(server) = up { " / " (server_link(server)) }
                    }
                    @if let Some(time) = times.read_at { span.quiet { "read " (when(time, times)) } }
                }
                main { h1 { (printable(title)) } (body) }
            }
        }
    }
}

pub fn not_found(times: Times) -> Markup {
    let body = html! {
        p { "There is no such server or point, or it cannot be read now. " a href="/" { "See all servers." } }
    };
    frame("Not found", None, times, body)
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub fn server_link(server: &Server) -> Markup {
    html! { a href={ "/server?id=" (encoded(server.id())) } { (printable(&server.health.server)) } }
}

pub fn point_link(server: &Server, point: &Point) -> Markup {
    html! {
        a href={ "/point?id=" (encoded(server.id())) "&point=" (encoded(&point.id)) } {
            code { (printable(point.label())) }
        }
    }
}

pub fn when(time: Timestamp, times: Times) -> Markup {
    html! {
        time datetime=(format!("{time:.0}")) title=(words::date(time)) { (words::relative(time, times.now)) }
    }
}

pub fn level(level: Level) -> Markup {
    let class = match level {
        Level::Stopped | Level::ApplicationConsistent => "good",
        Level::CrashConsistent | Level::BestEffort | Level::Unknown => "weak",
    };
    html! { span.tag.(class) { (level.as_str()) } }
}

pub fn covers(volumes: &[VolumeRecord]) -> Markup {
    html! {
        @for volume in volumes {
            span.tag.(words::share(volume)) title=[volume.reason.as_deref().map(printable)] {
                (printable(&words::volume(volume)))
            }
            " "
        }
    }
}

pub fn state(server: &Server, times: Times) -> Markup {
    let concerns = server.concerns(times.now);
    html! {
        @for concern in &concerns { div.bad { (printable(concern)) } }
        @if concerns.is_empty() { span.quiet { (words::all_clear(&server.health)) } }
    }
}

pub fn suspicions(point: &Point) -> Markup {
    html! { @for reason in &point.suspect { div.bad { "Suspect: " (printable(&reason.message)) } } }
}

pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        table {
            thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
            tbody { (rows) }
        }
    }
}

/// On a phone a row is a card, and each cell shows its own heading.
pub fn cell(heading: &str, content: Option<impl maud::Render>) -> Markup {
    html! { td data-heading=(heading) { @if let Some(content) = content { div { (content) } } } }
}

/// A line of a description list, or nothing.
pub fn fact(name: &str, content: Option<impl maud::Render>) -> Markup {
    html! { @if let Some(content) = content { dt { (name) } dd { (content) } } }
}
