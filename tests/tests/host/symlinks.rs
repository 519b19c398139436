//! Admins move big folders to other disks, and leave symlinks behind.

use savepoint_tests::{Sandbox, TWO_VOLUMES};
use serde_json::json;

use crate::common::{play, volume, volumes};

const WIPE: &str = "wipe --yes --assume-stopped";

fn with_linked_mods() -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("data/ssd/mod.jar", "a mod");
    sandbox.run("ln -s ../ssd data/world/mods").ok();
    sandbox
}

fn declare_mods(sandbox: &Sandbox) {
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: mods, path: data/world/mods}}"
    ));
}

#[test]
fn a_symlink_to_data_that_no_volume_holds_is_warned_of() {
    let sandbox = with_linked_mods();
    sandbox
        .savepoint("backup")
        .ok()
        .says("lead out of the volumes");
    declare_mods(&sandbox);
    assert!(!sandbox.savepoint("backup").ok().stderr.contains("lead out"));

    for left_out in ["role: reconstructible", "role: excluded", "exclude: [ssd/]"] {
        sandbox.target(&format!(
            "{TWO_VOLUMES}  - {{name: all, path: data, {left_out}}}"
        ));
        sandbox.savepoint("backup").ok().says("world/mods");
    }
}

#[test]
fn a_wipe_keeps_the_symlink_that_leads_to_another_volume() {
    let sandbox = with_linked_mods();
    declare_mods(&sandbox);
    let before = volumes(&sandbox);
    sandbox.savepoint(WIPE).ok();
    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&before);
}

#[test]
fn a_volume_behind_a_symlink_comes_back_on_a_machine_without_it() {
    let sandbox = with_linked_mods();
    declare_mods(&sandbox);
    sandbox.backup();
    sandbox.remove("data");
    sandbox.run("mkdir -p data/world data/extra").ok();
    sandbox.restore("latest").ok().says("only a symlink");
    assert_eq!(sandbox.read("data/world/mods/mod.jar"), "a mod");
}

#[test]
fn a_wipe_keeps_the_symlink_that_leads_to_the_repository() {
    let sandbox = Sandbox::new("builtin");
    sandbox.run("ln -s ../../repo data/world/backups").ok();
    sandbox.edit_target("./repo", "data/world/backups");
    let before = volumes(&sandbox);
    sandbox.savepoint(WIPE).ok();
    sandbox.restore("undo").ok();
    volumes(&sandbox).assert_eq(&before);
}

#[test]
fn what_does_not_exist_yet_is_a_boundary_however_its_path_is_spelled() {
    let sandbox = Sandbox::without_repository("builtin");
    sandbox.run("ln -s data/world alias").ok();
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: dumps, path: alias/dumps, role: excluded}}"
    ));
    sandbox.edit_target("./repo", "alias/backups");
    let point = sandbox.savepoint("backup --init").json();
    assert_eq!(
        volume(&point, "world")["boundaries"],
        json!(["/backups", "/dumps"])
    );
    play(&sandbox);
    sandbox.restore("latest").ok();
}

#[test]
fn an_imported_symlink_is_not_put_on_the_way_to_another_volume() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&format!(
        "{TWO_VOLUMES}  - {{name: map, path: data/world/maps/main}}"
    ));
    sandbox.write("brought/level.dat", "brought");
    sandbox
        .run("ln -s")
        .arg(sandbox.path("tmp"))
        .arg("brought/maps")
        .ok();
    sandbox.run("tar -cf brought.tar brought").ok();
    let point = sandbox
        .savepoint("import brought.tar --map brought=world")
        .json();
    sandbox
        .restore(point["id"].as_str().unwrap())
        .ok()
        .says("only a symlink");
    assert_eq!(sandbox.read("data/world/level.dat"), "brought");
    assert!(!sandbox.exists("data/world/maps"));
}
