//! The point view: what is in it and what is not, what it is worth, and how to restore it.

use maud::{Markup, html};
use savepoint_manifest::{Atomicity, Manifest, VolumeRecord, count, human_bytes, printable};
use savepoint_overview::fleet::{Point, Server, words};

use super::frame::{Refresh, frame};
use super::heading::{heading, title};
use super::parts::{Tone, fact, list, notice};
use super::{marks, restoring};
use crate::visit::Visit;

pub fn page(visit: &Visit, server: &Server, point: &Point) -> Markup {
    let manifest = point.manifest.as_ref();
    let kind = match point.kind() {
        "safety" => Some(
            "A safety point: what a restore or wipe was about to replace. Restoring it takes that back.",
        ),
        _ if point.is_anothers => {
            Some("Another server made it, under the same name. Its files may be of another world.")
        }
        _ if point.is_legacy() => Some(
            "Another tool wrote this snapshot. It has no manifest, so what it covers and how consistent it is are unknown.",
        ),
        _ => None,
    };
    let body = html! {
        (heading(visit, server, point, "/point"))
        div.notices { @if let Some(kind) = kind { (notice(Tone::Plain, html! { (kind) })) } }
        div.columns.even {
            div.stack {
                @if let Some(manifest) = manifest { (volumes(server, point, manifest)) }
                section.card {
                    h2 { "About it" }
                    dl.facts {
                        (fact("Note", manifest.and_then(|manifest| list(&manifest.note))))
                        (fact("Proven", point.proven.as_ref().map(|drill| marks::proof(visit, drill))))
                        (fact("Folders", list(&point.paths)))
                        @if let Some(manifest) = manifest { (making(manifest)) (needs(manifest)) }
                        (fact("Id", Some(html! { code { (printable(&point.id)) } })))
                    }
                }
            }
            div.stack { (restoring::parts(visit, server, point)) (restoring::command(point)) }
        }
    };
    frame(visit, &title(server, point), Refresh::Live, body)
}

fn volumes(server: &Server, point: &Point, manifest: &Manifest) -> Markup {
    let unnamed = marks::lacking(server, point).filter(|name| manifest.volume(name).is_none());
    html! {
        section.card {
            h2 { "What it covers" }
            ul.volumes {
                @for volume in &manifest.volumes {
                    li {
                        span.tag.(words::share(volume)) { (printable(&words::volume(volume))) }
                        div { (holds(volume)) (details(volume)) }
                    }
                }
                @for name in unnamed {
                    li {
                        span.tag.out { "not " (printable(name)) }
                        div { "The server needs it today, but this point lacks it. A restore leaves it as it is." }
                    }
                }
            }
        }
    }
}

fn holds(volume: &VolumeRecord) -> String {
    match volume.tree {
        _ if !volume.included => "Left out, so a restore does not bring it back".into(),
        Some(_) => format!(
            "{}, {}",
            count(volume.files, "file"),
            human_bytes(volume.bytes)
        ),
        None => "A snapshot of the claim".into(),
    }
}

fn details(volume: &VolumeRecord) -> Markup {
    let coverage = &volume.coverage;
    let lines = [
        ("Reason", list(&volume.reason)),
        ("Mounted at", list(&volume.mount_paths)),
        (
            "Claim",
            list(volume.claim.as_ref().map(|claim| &claim.name)),
        ),
        (
            "Snapshot",
            list(volume.snapshot.as_ref().map(|held| &held.name)),
        ),
        ("Only", list(&coverage.include)),
        ("Narrowed to", list(coverage.narrowed_to.iter().flatten())),
        (
            "Without",
            list(coverage.exclude.iter().chain(&coverage.boundaries)),
        ),
        ("Copied without a guarantee", list(&volume.volatile)),
    ];
    html! { @for (name, text) in lines { @if let Some(text) = text { small { (name) ": " (text) } } } }
}

fn making(manifest: &Manifest) -> Markup {
    let consistency = &manifest.consistency;
    let (achieved, changed) = (consistency.achieved, &consistency.changed_during_copy);
    let level = html! {
        (marks::level_words(achieved).1)
        small { (achieved.as_str()) "; asked for " (consistency.requested.as_str()) "; preparation: " (consistency.preparation.as_str()) }
        @if let Some(reason) = list(&consistency.reason) { small { (reason) } }
    };
    let changed = (changed.count > 0).then(|| {
        let files = count(changed.count, "file");
        format!("{files}: {}", list(&changed.paths).unwrap_or_default())
    });
    let atomicity = manifest.atomicity.map(|atomicity| match atomicity {
        Atomicity::Group => "All were taken at one instant.",
        Atomicity::PerVolume => "Each was taken at its own instant.",
    });
    let checks = manifest.checks.as_ref().map(|checks| {
        html! {
            (count(checks.checked, "changed file")) " opened and checked"
            @if checks.unchecked > 0 { ", " (checks.unchecked) " not" }
            @for note in &checks.notes { small { (printable(note)) } }
        }
    });
    html! {
        (fact("Consistency", Some(level)))
        (fact("Game paused for", Some(words::pause(consistency.pause_ms))))
        (fact("Players online", manifest.players))
        (fact("Snapshots", atomicity))
        (fact("Changed in the copy", changed))
        (fact("Checks", checks))
    }
}

fn needs(manifest: &Manifest) -> Markup {
    let versions = &manifest.versions;
    html! {
        (fact("Game version", list(&versions.game)))
        (fact("Module version", list(&versions.module)))
        (fact("Images", list(&versions.images)))
        (fact("Template", list(&versions.template_digest)))
        @for needed in &manifest.prerequisites {
            (fact(&printable(&format!("Rebuild {}", needed.volume)), list([&needed.action])))
        }
    }
}
