//! What people type and what points store, with damage. Each is refused with a remedy, or is usable.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use savepoint_fuzz::{fuzz, fuzz_text};

use crate::*;

const TARGET: &str = r#"name: survival
repository: "rest:https://host/x"
profile: minecraft-java
versions: {game: 1.20}
allowStop: yes
volumes:
  - {name: world, path: /data, exclude: ["/cache/", "!a*"], essential: [level.dat]}
hooks:
  quiesce: [{rcon: save-off, expect: "off|already", timeout: 3m}]
  after: [{exec: [sh, -c, "tool -p x"]}, {http: {url: "https://me:x@host/a?b"}}]
rcon: {address: "localhost:25575", passwordEnv: RCON_PASSWORD}
runtime: {docker: mc}
schedule: {cron: "0 * * * *", timeZone: Europe/Berlin, jitter: 5m}
retention: {keepLast: 3, keepWithin: 1y2m3d}
copies: [{name: far, repository: "sftp:me@host:/x"}]
"#;

fn now() -> Timestamp {
    "2027-03-28T01:15Z".parse().unwrap()
}

#[track_caller]
fn assert_helpful(problem: &Problem) {
    let is_plain = !problem.message.contains(char::is_control);
    assert!(is_plain && !problem.remedy.is_empty(), "{problem:?}");
}

fn accepted<T>(outcome: Result<T, Problem>) -> Option<T> {
    outcome.inspect_err(assert_helpful).ok()
}

/// Also stores it as a point does, and reads that back as `setup --from` does.
fn resolve(spec: &TargetSpec, profile: Option<&Profile>) {
    let builtin = spec.profile.as_deref().and_then(Profile::builtin);
    match spec.resolve(profile.or(builtin.as_ref())) {
        Err(problems) => problems.iter().for_each(assert_helpful),
        Ok(_) => {
            let stored = StoredTarget::new(spec, profile).unwrap();
            let read = StoredTarget::parse(&stored.to_bytes().unwrap()).unwrap();
            read.revive(true).parse().unwrap();
        }
    }
}

#[test]
fn fuzz_a_target_file() {
    let json = r#"{"name": "a", "volumes": [{"name": "w", "path": "/w"}]}"#;
    let utf16 = Vec::from_iter(json.encode_utf16().flat_map(u16::to_le_bytes));
    fuzz(&[TARGET.as_bytes(), json.as_bytes(), &utf16], |bytes| {
        if let Some(spec) = accepted(TargetSpec::parse(bytes)) {
            resolve(&spec, None);
            accepted(Shared::default().under(bytes));
        }
    });
}

#[test]
fn fuzz_a_profile() {
    let spec = TargetSpec::parse(b"{name: a, volumes: [{name: world, path: /w}]}").unwrap();
    let samples = ["luanti", "minecraft-bedrock"].map(|name| Profile::builtin_text(name).unwrap());
    fuzz(&samples, move |bytes| {
        if let Some(profile) = accepted(Profile::parse(bytes)) {
            resolve(&spec, Some(&profile));
        }
    });
}

/// Each line is a label or an annotation.
#[test]
fn fuzz_labels_never_choose_the_repository_or_a_hosts_folder() {
    let sample = "schedule.cron=*/30 * * * *\nversions.game=1.20\nallowStop=yes
volumes=[{name: world, mountPath: /data}]\nhooks.flush=[{exec: [save], inside: true}]";
    fuzz_text(&[sample], |text| {
        let mut labels = BTreeMap::from([(ENABLE_LABEL.to_owned(), "true".to_owned())]);
        for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
            labels.insert(format!("savepoint.{key}"), value.into());
            accepted(TargetSpec::read_setting(key, value));
        }
        let spec = Labelled::new("mc", &labels).map(|it| it.spec(&Shared::default()));
        if let Some(spec) = spec.and_then(accepted) {
            assert!(spec.repository.is_none() && spec.volumes.iter().all(|it| it.path.is_none()));
        }
    });
}

#[test]
fn fuzz_a_manifest_reads_back_as_it_was() {
    let (_, example) = include_str!("../../docs/manifest.md")
        .split_once("```json\n")
        .unwrap();
    let target = TargetSpec::parse(b"{name: survival, volumes: [{name: world, path: /w}]}");
    let target = target.unwrap().resolve(None).unwrap();
    fuzz(&[example.split_once("```").unwrap().0], move |bytes| {
        if let Some(manifest) = accepted(Manifest::parse(bytes)) {
            assert_eq!(
                Manifest::parse(&manifest.to_bytes()).as_ref(),
                Ok(&manifest)
            );
            manifest
                .check_against(&target, &[])
                .iter()
                .for_each(assert_helpful);
            assert!(!manifest.describe().contains('\u{1b}'));
        }
    });
}

#[test]
fn fuzz_a_stored_target_runs_no_command_without_consent() {
    let spec = TargetSpec::parse(TARGET.replace("tool -p x", "tool").as_bytes()).unwrap();
    let stored = StoredTarget::new(&spec, None).unwrap();
    fuzz(&[serde_json::to_vec(&stored).unwrap()], |bytes| {
        let revived = accepted(StoredTarget::parse(bytes)).map(|stored| stored.revive(false));
        if let Some((spec, profile)) = revived.and_then(|revived| accepted(revived.parse())) {
            let hooks = serde_json::json!([spec.hooks, serde_json::json!(profile)["hooks"]]);
            assert!(!hooks.to_string().contains(r#""exec":["#), "{hooks}");
        }
    });
}

#[test]
fn fuzz_a_typed_time_or_span() {
    let samples = [
        "yesterday at 6:00 p.m.",
        "last Thu 18:00",
        "2026-12-31 12:00 America/New_York",
        "2026-10-25T02:30:00.5+01:00",
        "1h 30m ago",
        "1y2m3w4d5h",
    ];
    let zone = TimeZone::get("Europe/Berlin").unwrap();
    fuzz_text(&samples, move |text| {
        for parse in [parse_time, parse_since, parse_until] {
            if let Some(time) = accepted(parse(text, now(), &zone)) {
                assert_eq!(time_of_point(&point_at(time)), Some(time));
            }
        }
        accepted(duration(text));
        let retention = Retention {
            keep_within: Some(text.into()),
            ..Retention::default()
        };
        let point = Dated {
            time: now(),
            kind: Kind::Backup,
        };
        accepted(retention.reasons(&[point], now()));
    });
}

#[test]
fn fuzz_a_drills_tag_reads_back_as_it_was() {
    let sample = "savepoint:drill=2027-01-01T00:00:00Z/booted/1200ms/ab12/far";
    assert_eq!(Drilled::all(&[sample.into()], "ab12").len(), 1);
    fuzz_text(&[sample], |tag| {
        for drilled in Drilled::all(&[tag.into()], "ab12") {
            assert_eq!(Drilled::all(&[drilled.tag()], "ab12"), [drilled]);
        }
    });
}
