//! The page without actions: what it shows, and whom it answers.

use std::fs;

use savepoint_tests::{Sandbox, Signal, tool, wait_for};

use crate::{Served, backed_up, link};

#[test]
fn a_new_point_appears_and_no_lock_is_left() {
    let (sandbox, _) = backed_up();
    let mut ui = Served::ui(sandbox.savepoint("ui --refresh 200ms"));
    let second = sandbox.backup();
    ui.until("/api/fleet", |body| {
        body.contains(second["id"].as_str().unwrap())
    });
    assert_eq!(fs::read_dir(sandbox.path("repo/locks")).unwrap().count(), 0);
    ui.process.signal(Signal::TERM);
    ui.process.wait().exits(0);
}

#[test]
fn a_repository_that_is_away_is_one_row_until_it_is_back() {
    let (sandbox, _) = backed_up();
    let other = sandbox.read("target.yaml").replace("./repo", "./nas");
    sandbox.write("other.yaml", other);
    sandbox.write("typo.yaml", "volums: []");
    let command = "ui target.yaml other.yaml typo.yaml --refresh 200ms";
    let ui = Served::ui(sandbox.savepoint_without_target(command));
    let fleet = ui.json("/api/fleet");
    assert_eq!(fleet["servers"].as_array().unwrap().len(), 1);
    assert!(
        fleet["errors"][0]["source"]
            .to_string()
            .contains("other.yaml")
    );
    assert!(ui.get("/").contains("volums"));

    sandbox.run("ln -s repo nas").ok();
    ui.until("/", |page| page.contains("2 servers"));
}

#[test]
fn other_host_names_and_writes_are_refused() {
    let (sandbox, _) = backed_up();
    let ui = Served::ui(sandbox.savepoint("ui"));
    for (host, status) in [
        ("LocalHost:7283", 200),
        ("[::1]:7283", 200),
        ("evil.example", 403),
        ("127.0.0.1.evil.example:7283", 403),
        ("localhost:1@evil.example", 403),
        ("", 403),
    ] {
        let answer = ui.ask("/api/fleet", &["-H", &format!("Host: {host}")]);
        assert_eq!(
            (answer.0, answer.2.contains("survival")),
            (status, status == 200),
            "{host}"
        );
    }
    for path in ["/", "/nowhere", "/actions/preview"] {
        let (status, head, body) = ui.ask(path, &["-X", "POST"]);
        assert_eq!((status, body.trim()), (405, "this server is read-only"));
        assert!(head.contains("Allow: GET"), "{head}");
    }
    let file = link(&ui.get(&link(&ui.get("/"), "/server")), "/files");
    assert!(!ui.get(&file).contains("method=\"post\""));
    assert_eq!(ui.ask(&file.replace("files", "download"), &[]).0, 403);
    assert_eq!(ui.ask("/server?id=%ff%", &[]).0, 404);
    assert!(
        ui.ask("/", &[])
            .1
            .contains("Content-Security-Policy: default-src 'none'")
    );
}

#[test]
fn another_address_needs_a_token_and_a_token_is_required_once_set() {
    const TOKEN: &str = "0123456789abcdef:more";
    let sandbox = Sandbox::new("builtin");
    for flags in ["--listen 0.0.0.0:0", "--host backups.example"] {
        let ui = sandbox.savepoint(&format!("ui {flags}"));
        ui.exits(2).says("needs a token");
    }
    let acting = sandbox.savepoint("ui --allow-actions");
    acting.exits(2).says("needs a token");
    let short = sandbox.savepoint("ui").env("SAVEPOINT_UI_TOKEN", "");
    short.exits(2).says("fewer than 16");

    sandbox.write("token", format!("\u{feff}{TOKEN}\r\n"));
    let ui = Served::start(sandbox.savepoint("ui --token-file token --host backups.example"));
    let status = |flags: &[&str]| ui.ask("/api/fleet", flags).0;
    let bearer = format!("Authorization: Bearer {TOKEN}");
    assert_eq!(status(&[]), 401);
    assert_eq!(status(&["-u", "me:0123456789abcdef"]), 401);
    assert_eq!(status(&["-u", &format!("me:{TOKEN}")]), 200);
    assert_eq!(status(&["-H", &bearer, "-H", "Host: backups.example"]), 200);
    assert_eq!(status(&["-H", &bearer, "-H", "Host: evil.example"]), 403);
    assert!(!ui.process.stderr().contains(TOKEN));
}

#[test]
fn it_says_why_a_point_is_suspect_and_so_do_the_metrics() {
    let (sandbox, good) = backed_up();
    let good = &good["id"].as_str().unwrap()[..12];
    sandbox.write("data/world/level.dat", "");
    sandbox.write("data/world/players/alex.dat", "");
    sandbox.backup();
    let served = Served::ui(sandbox.savepoint("ui"));
    let fleet = served.get("/");
    assert!(fleet.contains("is suspect: </strong>volume world shrank"));
    let server = served.get(&link(&fleet, "/server"));
    let point = served.get(&link(&server, "/point"));
    assert!(point.contains("Suspect: volume world shrank"), "{point}");

    let target = sandbox.read("target.yaml") + "schedule: {cron: '0 0 1 1 *'}\n";
    sandbox.write("target.yaml", target);
    let labels = format!("reason=\"shrunk\",last_good=\"{good}\"}} 1");
    Served::start(sandbox.savepoint("run")).until("/metrics", |body| body.contains(&labels));
}

#[test]
fn it_does_not_stay_green_when_the_storage_falls_silent() {
    let (sandbox, _) = backed_up();
    let rest = sandbox.command(tool("rclone"));
    let mut rest = rest
        .args("serve restic --addr 127.0.0.1:0 repo".split(' '))
        .spawn();
    let port = |log: String| {
        Some(
            log.split_once("127.0.0.1:")?
                .1
                .split_once('/')?
                .0
                .to_owned(),
        )
    };
    wait_for("the port", || port(rest.stderr()).is_some());
    let location = format!("rest:http://127.0.0.1:{}/", port(rest.stderr()).unwrap());
    let ui = Served::ui(sandbox.savepoint("ui --refresh 100ms -r").arg(location));
    ui.until("/", |page| page.contains("no age limit"));
    rest.signal(Signal::STOP);
    ui.until("/", |page| {
        page.contains("to look into") && !page.contains("no age limit")
    });
    rest.signal(Signal::CONT);
    ui.until("/", |page| page.contains("no age limit"));
}
