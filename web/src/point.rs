//! The point view: what is in it and what is not, what it is worth, and how to restore it.

use maud::{Markup, html};
use savepoint_manifest::{Atomicity, Manifest, VolumeRecord, count, human_bytes, printable};

use super::parts::{cell, covers, fact, frame, level, suspicions, table, when};
use super::readings::Times;
use savepoint_overview::fleet::{Point, Server, words};

pub fn page(server: &Server, point: &Point, times: Times) -> Markup {
    let body = html! {
        @if let Some(problem) = &point.problem { p.bad { (printable(problem)) } }
        (suspicions(point))
        @if point.is_legacy() {
            p { "Another tool wrote this snapshot. It has no manifest, so what it covers and how consistent it is are unknown." }
        }
        dl {
            (fact("Kind", Some(point.kind())))
            (fact("Time", point.time.map(|time| html! { (words::date(time)) ", " (when(time, times)) })))
            (fact("Id", Some(html! { code { (printable(&point.id)) } })))
            (fact("Paths", list(&point.paths)))
            (fact("Note", point.manifest.as_ref().and_then(|manifest| list(&manifest.note))))
        }
        @if let Some(manifest) = &point.manifest {
            (volumes(manifest))
            (consistency(manifest))
            (needs(manifest))
        }
        @if let Some(restore) = &point.restore {
            h2 { "Restore it" }
            @if restore.starts_with("apiVersion") { p { "Give this to " code { "kubectl create -f -" } "." } }
            @if point.is_legacy() && restore.contains("=VOLUME") {
                p { "Put a volume's name in place of each " code { "VOLUME" } "." }
            }
            pre { @for line in restore.lines() { (printable(line)) "\n" } }
        }
    };
    frame(
        &format!("Point {}", point.label()),
        Some(server),
        times,
        body,
    )
}

fn volumes(manifest: &Manifest) -> Markup {
    let rows = html! {
        @for volume in &manifest.volumes {
            tr {
                th scope="row" { (covers(std::slice::from_ref(volume))) }
                (cell("Role", Some(volume.role.as_str())))
                (cell("Holds", holds(volume)))
                (cell("Details", Some(details(volume)).filter(|lines| !lines.0.is_empty())))
            }
        }
    };
    html! { h2 { "Volumes" } (table(&["Volume", "Role", "Holds", "Details"], rows)) }
}

fn holds(volume: &VolumeRecord) -> Option<String> {
    match &volume.snapshot {
        _ if !volume.included => Some("nothing".into()),
        _ if volume.tree.is_some() => {
            let files = count(volume.files, "file");
            Some(format!("{files}, {}", human_bytes(volume.bytes)))
        }
        snapshot => snapshot.as_ref().map(|_| "a snapshot of the claim".into()),
    }
}

fn details(volume: &VolumeRecord) -> Markup {
    let coverage = &volume.coverage;
    let snapshot = volume.snapshot.as_ref();
    let snapshot = snapshot.map(|held| format!("{}, cut at {:.3}", held.name, held.cut_at));
    let lines = [
        ("Reason", list(&volume.reason)),
        ("Mounted at", list(&volume.mount_paths)),
        (
            "Claim",
            list(volume.claim.as_ref().map(|claim| &claim.name)),
        ),
        ("Snapshot", list(&snapshot)),
        ("Only", list(&coverage.include)),
        ("Narrowed to", list(coverage.narrowed_to.iter().flatten())),
        (
            "Without",
            list(coverage.exclude.iter().chain(&coverage.boundaries)),
        ),
        ("Copied without a guarantee", list(&volume.volatile)),
    ];
    html! {
        @for (name, text) in lines {
            @if let Some(text) = text { div { span.quiet { (name) ": " } (text) } }
        }
    }
}

fn consistency(manifest: &Manifest) -> Markup {
    let consistency = &manifest.consistency;
    let changed = &consistency.changed_during_copy;
    let changed = (changed.count > 0).then(|| {
        let files = count(changed.count, "file");
        format!("{files}: {}", list(&changed.paths).unwrap_or_default())
    });
    let atomicity = manifest.atomicity.map(|atomicity| match atomicity {
        Atomicity::Group => "group: all snapshots were cut at one instant",
        Atomicity::PerVolume => "per-volume: each snapshot was cut at its own instant",
    });
    html! {
        h2 { "Consistency" }
        dl {
            (fact("Requested", Some(consistency.requested.as_str())))
            (fact("Achieved", Some(level(consistency.achieved))))
            (fact("Reason", list(&consistency.reason)))
            (fact("Preparation", Some(consistency.preparation.as_str())))
            (fact("Pause", Some(words::pause(consistency.pause_ms))))
            (fact("Atomicity", atomicity))
            (fact("Changed in the copy", changed))
        }
    }
}

fn needs(manifest: &Manifest) -> Markup {
    let versions = &manifest.versions;
    let facts = html! {
        (fact("Game version", list(&versions.game)))
        (fact("Module version", list(&versions.module)))
        (fact("Images", list(&versions.images)))
        (fact("Template", list(&versions.template_digest)))
        @for needed in &manifest.prerequisites {
            (fact(&printable(&format!("Rebuild {}", needed.volume)), list([&needed.action])))
        }
    };
    html! { @if !facts.0.is_empty() { h2 { "A recovery also needs" } dl { (facts) } } }
}

fn list<'a>(items: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let items = Vec::from_iter(items.into_iter().map(|item| printable(item)));
    (!items.is_empty()).then(|| items.join(", "))
}
