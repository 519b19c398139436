//! The service's metrics, and the chart's alert rules.

use std::fs;

use savepoint_tests::{Cmd, Sandbox, TWO_VOLUMES, project_root, tool};

use crate::{Served, link};

const YEARLY: &str = "schedule: {cron: '0 0 1 1 *'}\n";
const LAST_POINT: &str = "savepoint_last_point_timestamp_seconds";

fn value(metrics: &str, name: &str) -> Option<f64> {
    let line = metrics
        .lines()
        .find(|line| line.starts_with(&format!("{name}{{")))?;
    line.rsplit(' ').next()?.parse().ok()
}

#[test]
fn the_last_point_outlives_a_restart_and_the_repository() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("{TWO_VOLUMES}{YEARLY}"));
    let scrape = |has_point: bool| {
        let service = Served::start(sandbox.savepoint("run"));
        service.until("/readyz", |body| body == "ready\n");
        assert_eq!(service.get("/healthz"), "alive\n");
        service.until("/metrics", |all| {
            // The service holds the server for a moment, to recover at its start.
            let is_free = value(all, "savepoint_lease_taken_timestamp_seconds").is_none();
            is_free && (value(all, LAST_POINT).unwrap() > 0.0) == has_point
        })
    };
    let never = scrape(false);
    let created = value(&never, "savepoint_target_created_timestamp_seconds").unwrap();
    assert!(value(&never, "savepoint_stale_timestamp_seconds").unwrap() > created);

    sandbox.backup();
    let first = scrape(true);
    assert_eq!(value(&first, "savepoint_last_point_bytes"), Some(41.0));
    assert!(first.contains(r#"level="best-effort"} 1"#), "{first}");
    sandbox.remove("repo");
    assert_eq!(scrape(true), first);

    sandbox.write("metrics.txt", &first);
    let check = Cmd::new(tool("promtool")).args(["check", "metrics"]);
    check.stdin(sandbox.path("metrics.txt")).ok();
    let rules = fs::read_to_string(project_root().join("chart/alerts.yaml")).unwrap();
    let words = rules.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    for name in words.filter(|word| word.starts_with("savepoint_")) {
        assert!(first.contains(&format!("# TYPE {name} gauge")), "no {name}");
    }
}

#[test]
fn the_metrics_follow_a_target_that_gains_a_volume_and_an_age_limit() {
    const STALE: &str = "savepoint_stale_timestamp_seconds";
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!("{TWO_VOLUMES}{YEARLY}"));
    sandbox.backup();
    let service = Served::start(sandbox.savepoint("run"));
    service.until("/metrics", |all| value(all, LAST_POINT) > Some(0.0));

    sandbox.mkdir("data/mods");
    let added = "  - {name: mods, path: data/mods}\nmonitor: {maxAge: 1h}\n";
    sandbox.target(&format!("{TWO_VOLUMES}{added}{YEARLY}"));
    service.until("/metrics", |all| {
        let times = value(all, STALE).zip(value(all, LAST_POINT));
        times.is_some_and(|(stale, last)| (stale - last).round() == 3600.0)
    });
}

#[test]
fn the_metrics_and_the_page_show_how_far_a_copy_lags_and_when_a_point_was_last_proven() {
    let sandbox = Sandbox::new("builtin");
    let copies = "copies: [{name: far, repository: far, passwordEnv: RESTIC_PASSWORD}]\n";
    sandbox.target(&format!("{TWO_VOLUMES}{YEARLY}{copies}"));
    sandbox.remove("data/world/level.dat");
    sandbox.backup();
    sandbox.savepoint("copy --init").ok();
    sandbox.savepoint("drill").ok();
    sandbox.remove("far");
    sandbox.backup();
    let service = Served::start(sandbox.savepoint("run"));
    let all = service.until("/metrics", |all| {
        value(all, "savepoint_copy_succeeded") == Some(0.0)
    });
    assert!(
        value(&all, "savepoint_copy_lag_seconds") > Some(0.0),
        "{all}"
    );
    assert!(
        all.contains(r#"copy="far""#) && all.contains(r#"result="checked""#),
        "{all}"
    );
    let proven = value(&all, "savepoint_last_proven_timestamp_seconds").unwrap();
    assert!(
        (value(&all, LAST_POINT).unwrap() - proven).abs() < 3600.0,
        "{all}"
    );

    let ui = Served::ui(sandbox.savepoint("ui"));
    let fleet = ui.get("/");
    let server = ui.get(&link(&fleet, "/server"));
    for page in [fleet, server] {
        for words in ["Copy far", " behind", "Last proven", "files checked only"] {
            assert!(page.contains(words), "no {words:?} in {page}");
        }
    }
}

#[test]
fn a_server_that_could_not_be_resumed_shows_as_a_debt() {
    let sandbox = Sandbox::new("builtin");
    let hooks = "hooks: {quiesce: [{exec: ['true']}], unquiesce: [{exec: [test, -e, mended]}]}";
    sandbox.target(&format!("{TWO_VOLUMES}{YEARLY}{hooks}"));
    sandbox.savepoint("backup").exits(22);
    // Before there is a service, whose own recovery it would report instead.
    let doctor = sandbox.savepoint("doctor").exits(1);
    doctor.says("savepoint recover");
    let service = Served::start(sandbox.savepoint("run"));
    service.until("/metrics", |all| value(all, "savepoint_debt") == Some(1.0));

    sandbox.write("mended", "");
    // The service may get there first.
    let recovered = sandbox.savepoint("recover").run();
    recovered.exits_with_one_of(&[0, 11]);
    service.until("/metrics", |all| value(all, "savepoint_debt") == Some(0.0));
}

#[test]
fn the_alert_rules_fire_when_they_should_and_the_chart_holds_them() {
    let cases = project_root().join("tests/tests/overview/alerts.yaml");
    let promtool = Cmd::new(tool("promtool")).args(["test", "rules"]);
    promtool.arg(cases).ok();

    let on = "monitoring.prometheusRule=true,monitoring.podMonitor=true";
    let helm = Cmd::new(tool("helm")).args(["template", "--set", on]);
    let chart = helm.arg(project_root().join("chart")).ok();
    chart
        .says("kind: PodMonitor")
        .says("{{ $labels.server }} is too old");
}
