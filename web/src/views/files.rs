//! The file browser: one folder of a point, what changed in it, and what can be done with each entry.

use std::path::Path;

use jiff::Timestamp;
use maud::{Markup, html};
use savepoint_engine::error::Result;
use savepoint_engine::tree::Difference;
use savepoint_manifest::{count, human_bytes, printable};
use savepoint_overview::fleet::{Point, Server};
use savepoint_repository::NodeKind;

use super::frame::{Refresh, frame};
use super::heading::{compare_with, heading, span, title};
use super::parts::{Tone, badge, notice, point_address, sentence, short_date};
use super::{forms, icons};
use crate::browse::{Comparison, Entry, Folder};
use crate::query::Address;
use crate::visit::Visit;

const SHOWN: usize = 500;

pub struct View<'a> {
    pub visit: &'a Visit,
    pub server: &'a Server,
    pub point: &'a Point,
    pub comparison: Option<&'a Comparison>,
    pub path: &'a Path,
}

impl View<'_> {
    pub fn page(&self, folder: &Result<Folder>) -> Markup {
        let Self {
            visit,
            server,
            point,
            ..
        } = *self;
        let body = html! {
            (heading(visit, server, point, "/files"))
            section.card.flush {
                div.bar { (self.crumbs()) (self.download(point, "folder", self.path, "Download this folder")) }
                (self.filters())
                @match folder {
                    Ok(folder) => (self.table(folder)),
                    Err(error) => div.aside { (notice(Tone::Bad, sentence(&error.with_causes()))) },
                }
                @if !visit.site.gate.has_token() {
                    p.aside { "Downloads need a token, since a server's files hold its passwords. Start the page with " code { "--token-file" } "." }
                }
            }
        };
        frame(visit, &title(server, point), Refresh::Still, body)
    }

    /// The same view of another folder.
    fn address(&self, path: &Path) -> Address {
        let field = |name| self.visit.query.text(name).unwrap_or_default();
        let address = point_address("/files", self.server, &self.point.id).with("path", path);
        address
            .with("against", field("against"))
            .with("changed", field("changed"))
    }

    fn crumbs(&self) -> Markup {
        let mut folders = Vec::from_iter(self.path.ancestors());
        folders.reverse();
        html! {
            nav.crumbs aria-label="Folder" {
                @for folder in folders {
                    a href=(self.address(folder)) {
                        (folder.file_name().map_or("All volumes".into(), |name| printable(&name.to_string_lossy())))
                    }
                }
            }
        }
    }

    fn filters(&self) -> Markup {
        let query = &self.visit.query;
        html! {
            form.filters action="/files" {
                @match self.comparison {
                    Some(chosen) => {
                        (compare_with(self.server, self.point, chosen))
                        label.check { input type="checkbox" name="changed" checked[query.has("changed")]; "Changes only" }
                    }
                    None => { (forms::hidden("id", self.server.id())) (forms::hidden("point", &self.point.id)) }
                }
                (forms::hidden("path", &self.path.to_string_lossy()))
                input type="search" name="name" value=[query.text("name")] placeholder="Part of a name" aria-label="Part of a name";
                button { "Show" }
            }
            @if let Some(chosen) = self.comparison { p.aside { "Changes " (span(chosen)) "." } }
        }
    }

    fn table(&self, folder: &Folder) -> Markup {
        let query = &self.visit.query;
        let part = query.text("name").unwrap_or_default();
        let is_wanted = |entry: &&Entry| {
            let name = entry.name.to_string_lossy().to_lowercase();
            name.contains(&part.to_lowercase()) && (entry.has_changed() || !query.has("changed"))
        };
        let entries = Vec::from_iter(folder.entries.iter().filter(is_wanted));
        let from: usize = query
            .text("from")
            .and_then(|text| text.parse().ok())
            .unwrap_or(0);
        let next = from.saturating_add(SHOWN);
        html! {
            @if entries.is_empty() { p.empty { "Nothing to show here." } } @else {
                table.files {
                    thead { tr { @for name in ["Name", "Change", "Size", "Modified", "Actions"] { th scope="col" { (name) } } } }
                    tbody { @for entry in entries.iter().skip(from).take(SHOWN) { (self.row(entry)) } }
                }
            }
            @if entries.len() > next {
                p.aside { a href=(self.address(self.path).with("name", part).with("from", next.to_string())) { "Show the next of " (entries.len() - next) " more" } }
            }
        }
    }

    fn row(&self, entry: &Entry) -> Markup {
        let (path, name) = (
            self.path.join(&entry.name),
            printable(&entry.name.to_string_lossy()),
        );
        let modified = entry
            .stat
            .and_then(|stat| Timestamp::from_second(stat.mtime.secs).ok());
        let is_file = entry.stat.is_none_or(|stat| stat.kind == NodeKind::File) && !entry.is_folder;
        html! {
            tr.gone[entry.stat.is_none()] {
                th scope="row" {
                    @if entry.is_folder { a href=(self.address(&path)) { (icons::FOLDER) span { (name) } } }
                    @else { div { (icons::FILE) span { (name) } } }
                }
                td { (change(entry)) }
                td {
                    @if entry.stat.is_none() { "not in this point" }
                    @else if entry.is_folder { (count(entry.files, "file")) ", " (human_bytes(entry.bytes)) }
                    @else if is_file { (human_bytes(entry.bytes)) }
                    @else { "link or device" }
                }
                td { @if let Some(time) = modified { (short_date(time)) } }
                td {
                    @if let Some(holder) = self.holder(entry) {
                        div.buttons {
                            @if entry.is_folder { (self.download(holder, "folder", &path, "Download")) }
                            @if is_file { (self.download(holder, "file", &path, "Download")) }
                            (self.restore(holder, &path))
                        }
                    }
                }
            }
        }
    }

    /// The point to take an entry from. One that was removed before this point is in the older one.
    fn holder(&self, entry: &Entry) -> Option<&Point> {
        match (entry.stat, entry.change) {
            (Some(_), _) => Some(self.point),
            (None, Some(Difference::Removed)) => Some(&self.comparison?.old),
            (None, _) => None,
        }
    }

    /// `kind` is `file` or `folder`. An archive needs a manifest.
    fn download(&self, point: &Point, kind: &str, path: &Path, words: &str) -> Markup {
        let is_possible =
            self.visit.site.gate.has_token() && (kind == "file" || point.manifest.is_some());
        let address = point_address("/download", self.server, &point.id).with(kind, path);
        html! { @if is_possible { a.button.small href=(address) aria-label={ (words) " " (shown(path)) } { (icons::DOWNLOAD) (words) } } }
    }

    fn restore(&self, point: &Point, path: &Path) -> Markup {
        let text = path
            .to_str()
            .filter(|_| forms::may_restore(self.visit, self.server, point));
        html! {
            @if let Some(text) = text {
                (forms::action("path", self.server.id(), Some(&point.id), html! {
                    (forms::hidden("path", text))
                    button.small aria-label={ "Restore " (shown(path)) } { (icons::BACK) "Restore" }
                }))
            }
        }
    }
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

fn change(entry: &Entry) -> Markup {
    match (entry.change, entry.changes_below) {
        (Some(Difference::Added), _) => badge(Tone::Good, Some(icons::PLUS), "added"),
        (Some(Difference::Removed), _) => badge(Tone::Bad, Some(icons::MINUS), "removed"),
        (Some(Difference::Modified), _) => badge(Tone::Warn, None, "changed"),
        (_, below @ 1..) => badge(Tone::Warn, None, &count(below, "change")),
        (Some(Difference::Metadata), 0) => badge(Tone::Plain, None, "same content"),
        (None, 0) => html! {},
    }
}
