//! A restore that cannot succeed is refused with the volumes unchanged and the server still up.

use savepoint_tests::{Cmd, Mount, Outcome, Sandbox, TWO_VOLUMES, have_root, id, noise, snapshot};
use serde_json::Value;

use crate::common::{MIB, corrupt_largest_pack, forge, largest_pack, play, volumes};

/// The server is the file `status`. The hooks note their calls in `calls`.
const SERVER: &str = "allowStop: true
versions: {game: '1.21'}
hooks:
  status: [{exec: [cat, status]}]
  stop: [{exec: [sh, -c, 'echo stopped > status; echo stop >> calls']}]
  start: [{exec: [sh, -c, 'echo running > status; echo start >> calls']}]
";

/// A running server with one point, and changes since.
fn running() -> (Sandbox, Value) {
    let sandbox = Sandbox::new("builtin");
    let point = back_up_and_play(&sandbox);
    (sandbox, point)
}

fn back_up_and_play(sandbox: &Sandbox) -> Value {
    sandbox.target(&format!("{SERVER}{TWO_VOLUMES}"));
    sandbox.write("status", "running");
    sandbox.write("data/world/region.mca", noise(1, MIB));
    let point = sandbox.backup();
    play(sandbox);
    sandbox.remove("data/world/region.mca");
    point
}

fn restore(sandbox: &Sandbox, line: &str) -> Cmd {
    sandbox.savepoint(&format!("restore --yes {line}"))
}

#[track_caller]
fn refused(sandbox: &Sandbox, command: Cmd, code: i32) -> Outcome {
    let before = volumes(sandbox).without_folder_times();
    let outcome = command.exits(code);
    volumes(sandbox).without_folder_times().assert_eq(&before);
    assert!(
        !sandbox.exists("calls"),
        "the server was stopped: {outcome}"
    );
    outcome
}

#[track_caller]
fn accepted(sandbox: &Sandbox, line: &str) {
    restore(sandbox, line).ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    assert_eq!(sandbox.read("calls"), "stop\nstart\n");
}

#[test]
fn a_required_volume_that_the_target_lacks() {
    let (sandbox, _) = running();
    sandbox.edit_target("  - {name: extra, path: data/extra}\n", "");
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("extra");
}

#[test]
fn a_required_volume_whose_folder_is_missing() {
    let (sandbox, _) = running();
    sandbox.remove("data/extra");
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("data/extra");
    sandbox.mkdir("data/extra");
    accepted(&sandbox, "latest");
}

#[test]
fn a_changed_mount_path() {
    let (sandbox, _) = running();
    sandbox.edit_target("mountPath: /data", "mountPath: /srv");
    refused(&sandbox, restore(&sandbox, "latest"), 20)
        .says("/srv")
        .says("--accept path");
    accepted(&sandbox, "latest --accept path");
}

#[test]
fn another_game_version() {
    let (sandbox, _) = running();
    sandbox.edit_target("1.21", "1.22");
    refused(&sandbox, restore(&sandbox, "latest"), 20)
        .says("1.21")
        .says("--accept version");
    refused(&sandbox, restore(&sandbox, "latest --accept path"), 20);
    accepted(&sandbox, "latest --accept version");
}

#[test]
fn another_servers_point() {
    let (sandbox, point) = running();
    sandbox.edit_target("survival", "creative");
    refused(&sandbox, restore(&sandbox, id(&point)), 20)
        .says("survival")
        .says("--accept server");
    accepted(&sandbox, &format!("{} --accept server", id(&point)));
}

#[test]
fn every_problem_is_reported_at_once_with_its_remedy() {
    let (sandbox, point) = running();
    for (from, to) in [
        ("survival", "creative"),
        ("1.21", "1.22"),
        ("name: extra", "name: mods"),
    ] {
        sandbox.edit_target(from, to);
    }
    for command in ["restore --yes", "manifest validate"] {
        let command = sandbox.savepoint(&format!("{command} {} --json", id(&point)));
        let report = refused(&sandbox, command, 20).json();
        let problems = report["error"]["problems"].as_array().unwrap().iter();
        let errors: Vec<_> = problems
            .filter(|problem| problem["severity"] == "error")
            .collect();
        assert_eq!(errors.len(), 3, "{report:#}");
        assert!(
            errors
                .iter()
                .all(|error| !error["remedy"].as_str().unwrap().is_empty())
        );
    }
}

#[test]
fn an_altered_manifest() {
    let (sandbox, point) = running();
    let manifest = sandbox.savepoint("manifest show latest --json").ok().stdout;
    let altered = manifest.replace("best-effort", "stopped");
    assert_ne!(altered, manifest);
    let forged = forge(&sandbox, &point, altered.as_bytes(), false);
    refused(&sandbox, restore(&sandbox, &forged), 20);
    assert_eq!(sandbox.points()[1]["state"], "altered");
    assert_eq!(restore(&sandbox, "latest").json()["point"], point["id"]);
}

#[test]
fn a_snapshot_that_restic_rewrote() {
    let (sandbox, _) = running();
    sandbox.restic("rewrite --forget --exclude alex.dat").ok();
    let altered = &sandbox.points()[0];
    assert_eq!(altered["state"], "altered");
    refused(&sandbox, restore(&sandbox, "latest"), 20);
    refused(&sandbox, restore(&sandbox, snapshot(altered)), 20).says("--to");

    restore(&sandbox, snapshot(altered))
        .args(["--to", "copy"])
        .ok();
    assert_eq!(
        sandbox.tree("copy/world").files(),
        ["level.dat", "region.mca"]
    );
}

#[test]
fn a_missing_pack() {
    let (sandbox, _) = running();
    sandbox.remove(largest_pack(&sandbox));
    refused(&sandbox, restore(&sandbox, "latest"), 20);
    refused(&sandbox, restore(&sandbox, "latest --low-space"), 20);
}

#[test]
fn a_corrupt_pack() {
    let (sandbox, _) = running();
    corrupt_largest_pack(&sandbox);
    refused(&sandbox, restore(&sandbox, "latest"), 20);
    refused(&sandbox, restore(&sandbox, "latest --low-space"), 20);
}

#[test]
fn no_room() {
    let sandbox = Sandbox::new("builtin");
    let Some(disk) = Mount::tmpfs(&sandbox.path("data/world"), "2m") else {
        return;
    };
    sandbox.write("data/world/players/alex.dat", "alex has 3 diamonds");
    back_up_and_play(&sandbox);
    disk.resize("512k");
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("--low-space");
    refused(&sandbox, restore(&sandbox, "latest --low-space"), 20);
}

#[test]
fn owners_that_cannot_be_set() {
    if !have_root("make a point with another user's files") {
        return;
    }
    let (mut sandbox, _) = running();
    sandbox.drop_privileges();
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("--accept owner");
    accepted(&sandbox, "latest --accept owner");
}

#[test]
fn a_repository_that_cannot_take_the_safety_point() {
    let (sandbox, _) = running();
    let Some(_mount) = Mount::read_only(&sandbox.path("repo")) else {
        return;
    };
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("--no-safety-point");
    accepted(&sandbox, "latest --no-safety-point");
}

#[test]
fn a_wrong_password() {
    let (sandbox, _) = running();
    refused(
        &sandbox,
        restore(&sandbox, "latest").env("RESTIC_PASSWORD", "guess"),
        12,
    );
}

#[test]
fn a_server_whose_state_is_unknown() {
    let (sandbox, _) = running();
    sandbox.write("status", "hibernating");
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("--assume-stopped");
    sandbox.target(&format!("versions: {{game: '1.21'}}\n{TWO_VOLUMES}"));
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("--assume-stopped");
}

#[test]
fn a_server_assumed_stopped_whose_rcon_port_answers() {
    let (sandbox, _) = running();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let rcon = format!(
        "{{address: '{}', passwordEnv: RCON}}",
        port.local_addr().unwrap()
    );
    sandbox.target(&format!(
        "versions: {{game: '1.21'}}\nrcon: {rcon}\n{TWO_VOLUMES}"
    ));
    refused(
        &sandbox,
        sandbox.restore("latest").env("RCON", "secret"),
        20,
    );
}

#[test]
fn no_repository_and_none_is_created() {
    let (sandbox, _) = running();
    sandbox.remove("repo");
    refused(&sandbox, restore(&sandbox, "latest"), 10);
    assert!(!sandbox.exists("repo"));
    // This is how an unmounted NAS looks.
    sandbox.mkdir("repo");
    refused(&sandbox, restore(&sandbox, "latest"), 10);
    refused(&sandbox, sandbox.savepoint("backup"), 10).says("init");
    assert_eq!(sandbox.tree("repo").0.len(), 1);
}

#[test]
fn no_matching_point() {
    let (sandbox, _) = running();
    refused(&sandbox, restore(&sandbox, "0123456789abcdef"), 20).says("0123456789abcdef");
    refused(&sandbox, restore(&sandbox, "undo"), 20);
    sandbox.edit_target("survival", "creative");
    refused(&sandbox, restore(&sandbox, "latest"), 20).says("creative");
}

#[test]
fn an_only_that_matches_nothing() {
    let (sandbox, _) = running();
    refused(
        &sandbox,
        restore(&sandbox, "latest --only world/players/nobody.dat"),
        20,
    );
}
