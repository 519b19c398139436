//! `savepoint doctor` on a host.

use std::net::TcpListener;

use savepoint_tests::{Sandbox, TWO_VOLUMES};

const HOOKS: &str = "hooks:
  status: [{exec: [echo, running]}]
  quiesce: [{exec: [touch, paused]}]
  unquiesce: [{exec: [touch, resumed]}]
";

fn failed(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.savepoint("doctor --json").exits(1).json();
    let checks = report["checks"].as_array().unwrap().iter();
    let failed = checks.filter(|check| check["verdict"] == "failed");
    failed
        .map(|check| check["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn it_foretells_the_level_and_neither_pauses_nor_writes() {
    let sandbox = Sandbox::new("builtin");
    sandbox
        .savepoint("doctor")
        .ok()
        .says("can reach best-effort");
    sandbox.target(&format!("{TWO_VOLUMES}{HOOKS}"));
    let files = || {
        sandbox
            .run("find . -type f ! -path ./tmp/* -printf %p%C@\\n")
            .ok()
            .stdout
    };
    let before = files();
    let report = sandbox.savepoint("doctor").ok();
    report
        .says("can reach application-consistent")
        .says("world has 2 files");
    assert_eq!(files(), before);

    let achieved = &sandbox.backup()["manifest"]["consistency"]["achieved"];
    assert_eq!(achieved, "application-consistent");
    assert!(sandbox.exists("paused"));
}

#[test]
fn it_reports_every_problem_at_once() {
    let mut sandbox = Sandbox::without_repository("builtin");
    let hooks = "hooks: {flush: [{exec: [./save.sh]}]}";
    sandbox.target(&format!("{TWO_VOLUMES}consistency: stopped\n{hooks}"));
    sandbox.remove("data/extra");
    sandbox.drop_privileges();
    sandbox.chmod("data/world/level.dat", 0);
    assert_eq!(
        failed(&sandbox),
        [
            "permissions",
            "volume",
            "repository",
            "hooks",
            "consistency"
        ]
    );
    assert!(!sandbox.exists("repo"));
}

#[test]
fn an_rcon_port_that_takes_no_login_fails() {
    let (sandbox, port) = (
        Sandbox::new("builtin"),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    sandbox.target(&format!(
        "{TWO_VOLUMES}rcon: {{address: '{}', passwordEnv: RESTIC_PASSWORD}}\nhooks: {{flush: [{{rcon: save}}]}}",
        port.local_addr().unwrap()
    ));
    std::thread::spawn(move || port.incoming().for_each(drop));
    assert_eq!(failed(&sandbox), ["hooks"]);
}
