//! The metrics and the page for a folder of targets.

use savepoint_tests::Sandbox;

use crate::Served;

#[test]
fn the_metrics_and_the_page_cover_a_folder_and_show_a_backup_by_hand_at_once() {
    let sandbox = Sandbox::new("builtin");
    let shared = "repository: ../repo\nschedule: {cron: '0 0 1 1 *'}";
    sandbox.write("targets/savepoint-defaults.yaml", shared);
    sandbox.write("targets/bad.yaml", "volumes: [");
    for name in ["world", "extra"] {
        let target = format!("volumes: [{{name: all, path: ../data/{name}}}]");
        sandbox.write(format!("targets/{name}.yaml"), target);
    }
    let all = |line: &str| sandbox.savepoint_without_target(&format!("--targets targets {line}"));
    let (service, page) = (
        Served::start(all("run")),
        Served::ui(all("ui --refresh 1h")),
    );
    service.until("/metrics", |all| {
        all.matches("savepoint_next_run_timestamp_seconds{").count() == 2
    });
    let value = |name: &str, server: &str| {
        let (metrics, start) = (
            service.get("/metrics"),
            format!("savepoint_{name}{{server=\"{server}\""),
        );
        let line = metrics.lines().find(|line| line.starts_with(&start));
        line.unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<f64>()
            .unwrap()
    };
    assert_eq!(value("target_usable", "bad"), 0.0);
    assert_eq!(value("target_usable", "world"), 1.0);

    let point = all("--server world backup").json();
    assert!(value("last_point_timestamp_seconds", "world") > 0.0);
    assert_eq!(value("last_point_timestamp_seconds", "extra"), 0.0);
    let id = point["id"].as_str().unwrap();
    page.until("/api/fleet", |fleet| fleet.contains(id));
    let fleet = page.json("/api/fleet");
    assert_eq!(fleet["servers"].as_array().unwrap().len(), 2);
    assert!(
        fleet["errors"][0]["source"]
            .as_str()
            .unwrap()
            .ends_with("bad.yaml")
    );
    assert!(page.get("/").contains("bad.yaml"));
}
