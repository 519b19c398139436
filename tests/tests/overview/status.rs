//! `savepoint status` on a host.

use std::fs;

use savepoint_tests::TWO_VOLUMES;
use serde_json::json;

use crate::backed_up;

#[test]
fn it_tells_what_is_covered_and_what_the_target_has_outgrown() {
    let (sandbox, point) = backed_up();
    let shown = sandbox.savepoint("status").ok();
    let shown = shown.says("world, extra, not install").says("no age limit");
    shown.says(&point["id"].as_str().unwrap()[..12]);

    let grown = "  - {name: mods, path: data/mods}\nmonitor: {maxAge: 1ms}\n";
    sandbox.target(&format!("{TWO_VOLUMES}{grown}"));
    assert_eq!(
        sandbox.savepoint("status").json()["servers"][0]["concerns"],
        json!([
            "the last good point is too old",
            "the last good point lacks volume mods"
        ])
    );
    let stranger = sandbox.savepoint_without_target("-r repo status --server creative");
    let stranger = stranger.exits(2);
    stranger.says("there is no server creative");
}

#[test]
fn an_altered_point_is_never_the_last_good_one_and_damage_hides_no_other() {
    let (sandbox, first) = backed_up();
    let second = sandbox.backup();
    let rewrite = sandbox.restic("rewrite --forget --exclude level.dat");
    rewrite.arg(second["snapshot"].as_str().unwrap()).ok();
    fs::write(
        sandbox.path("repo/snapshots").join("0".repeat(64)),
        "damaged",
    )
    .unwrap();

    let status = sandbox.savepoint_without_target("-r repo status --json");
    let fleet = status.exits(1).json();
    let server = &fleet["servers"][0];
    assert_eq!(server["lastPoint"]["id"], first["id"]);
    assert_eq!(server["points"][1]["state"], "altered");
    assert_eq!(server["points"][1]["manifest"], json!(null));
    assert_eq!(
        server["concerns"],
        json!(["1 point damaged, altered or unreadable"])
    );
    assert_eq!(fleet["errors"][0]["source"], "snapshot 000000000000");
}

#[test]
fn it_names_the_command_that_holds_the_server() {
    let (sandbox, _) = backed_up();
    let backup = sandbox.savepoint("backup").frozen_at("capture.live");
    let holder = format!("backup (pid {})", backup.pid());
    sandbox.savepoint("status").ok().says(&holder);
    backup.resume().exits(0);
    let after = sandbox.savepoint("status").json();
    assert_eq!(after["servers"][0]["holder"], json!(null));
}

#[test]
fn a_restore_that_was_killed_needs_attention_until_it_is_recovered() {
    let (sandbox, _) = backed_up();
    sandbox.write("data/world/level.dat", "later");
    sandbox.restore("latest").killed_at("restore.swap");
    let concerns =
        || sandbox.savepoint("status --json").run().json()["servers"][0]["concerns"].take();
    assert!(concerns().to_string().contains("savepoint recover"));
    sandbox.savepoint("recover").ok();
    assert_eq!(concerns(), json!([]));
}
