//! `restore --if-empty` fills what is empty, destroys nothing, and lets no empty world pass for sound.

use savepoint_tests::{Cmd, PASSWORD, Sandbox, Tree, binary};

use crate::common::{Checkpoint, repository_files, volumes};

fn fill(sandbox: &Sandbox) -> Cmd {
    sandbox.savepoint("restore good --if-empty")
}

fn empty(sandbox: &Sandbox, volumes: &[&str]) {
    for volume in volumes {
        sandbox.remove(format!("data/{volume}"));
        sandbox.mkdir(format!("data/{volume}"));
    }
}

/// A server with one point and empty volumes, and what that point holds.
fn lost() -> (Sandbox, Tree) {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox);
    sandbox.backup();
    empty(&sandbox, &["world", "extra"]);
    (sandbox, saved)
}

#[test]
fn it_fills_once_from_the_last_good_point_and_then_needs_no_repository() {
    let (sandbox, saved) = lost();
    let bad_night = sandbox.savepoint("backup --allow-empty").json();
    assert!(bad_night["suspect"].is_array());
    assert!(fill(&sandbox).json()["safetyPoint"].is_null());
    volumes(&sandbox).assert_eq(&saved);
    assert_eq!(sandbox.points().len(), 2);

    sandbox.write("data/world/level.dat", "level 2");
    sandbox.remove("repo");
    assert_eq!(fill(&sandbox).json()["unchanged"], true);
    assert_eq!(sandbox.read("data/world/level.dat"), "level 2");
}

#[test]
fn what_no_backup_takes_does_not_count_and_stays_and_so_does_a_volume_with_files() {
    let (sandbox, _) = lost();
    sandbox.edit_target("mountPath:", "exclude: [cache], mountPath:");
    let stays = ["world/lost+found/#12", "world/cache/tile", "extra/new.cfg"];
    for path in stays {
        sandbox.write(format!("data/{path}"), "stays");
    }
    sandbox.mkdir("data/world/players");
    sandbox.mkdir("data/world/unknown");
    fill(&sandbox).ok().says("extra is left as it is");
    assert_eq!(
        sandbox.read("data/world/players/alex.dat"),
        "alex has 3 diamonds"
    );
    for path in stays {
        assert_eq!(sandbox.read(&format!("data/{path}")), "stays");
    }
    assert!(sandbox.exists("data/world/unknown") && !sandbox.exists("data/extra/mod.cfg"));
}

#[test]
fn a_file_that_only_todays_target_excludes_is_neither_replaced_nor_removed() {
    let (sandbox, _) = lost();
    sandbox.target("volumes:\n- {name: world, path: data/world, mountPath: /data, exclude: ['*.dat']}\n- {name: extra, path: data/extra}");
    sandbox.write("data/world/level.dat", "mine");
    sandbox.write("data/world/other.dat", "mine");
    fill(&sandbox).exits(20).says("level.dat");
    assert_eq!(sandbox.read("data/world/level.dat"), "mine");
    sandbox.remove("data/world/level.dat");
    fill(&sandbox).ok();
    assert_eq!(sandbox.read("data/world/other.dat"), "mine");
}

#[test]
fn only_a_repository_that_is_seen_to_have_no_point_lets_the_server_start_empty() {
    let sandbox = Sandbox::without_repository("builtin");
    empty(&sandbox, &["world", "extra"]);
    fill(&sandbox).exits(10);
    sandbox.savepoint("init").ok();
    fill(&sandbox).env("RESTIC_PASSWORD", "wrong").exits(12);
    fill(&sandbox).ok().says("starts empty");
    sandbox.savepoint("restore 3fa9 --if-empty").exits(20);

    assert!(sandbox.backup()["suspect"].is_array());
    fill(&sandbox).exits(20).says("no good point");
    let snapshot = &repository_files(&sandbox, "snapshots")[0];
    sandbox.remove(snapshot);
    sandbox.write(snapshot, "damaged");
    fill(&sandbox).exits(20).says("cannot be read");
}

#[test]
fn a_missing_folder_a_renamed_volume_and_a_running_server_are_errors_but_a_starting_one_is_not() {
    let (sandbox, saved) = lost();
    let target = sandbox.read("target.yaml");
    sandbox.write("target.yaml", target.replace("name: world", "name: map"));
    fill(&sandbox).exits(20).says("which the target lacks");

    let hooks = "hooks: {status: [{exec: [cat, said]}], stop: [{exec: [touch, asked]}], start: [{exec: [touch, asked]}]}";
    sandbox.write("target.yaml", format!("{target}\n{hooks}"));
    sandbox.write("said", "active");
    fill(&sandbox).exits(20).says("before the server starts");
    sandbox.write("said", "activating");
    sandbox.remove("data/world");
    fill(&sandbox).exits(20).says("has no folder");
    assert_eq!(volumes(&sandbox).files(), [""; 0]);
    sandbox.mkdir("data/world");
    fill(&sandbox).ok();
    volumes(&sandbox).assert_eq(&saved);
    assert!(!sandbox.exists("asked"));
}

#[test]
fn a_wipe_is_not_undone_by_the_start_that_it_causes_nor_by_a_later_one() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    let target = sandbox.read("target.yaml");
    let hooks = "hooks: {status: [{exec: [cat, said]}], stop: [{exec: [./stop]}], start: [{exec: [./start]}]}";
    sandbox.write("target.yaml", format!("{target}\n{hooks}"));
    sandbox.write_script("stop", "echo inactive >said");
    let init = format!(
        "{:?} -f target.yaml restore good --if-empty",
        binary("savepoint")
    );
    sandbox.write_script(
        "start",
        &format!("RESTIC_PASSWORD={PASSWORD:?} {init} && echo active >said"),
    );
    // Only a wipe excuses an empty world, and not just any command that starts the server.
    empty(&sandbox, &["world"]);
    sandbox.write("data/extra/mod.cfg", "other");
    sandbox.write("said", "active");
    let partial = sandbox.savepoint("restore good --only extra --yes").run();
    assert!(
        !partial
            .says("must not start with world empty")
            .status
            .success()
    );
    assert_eq!(sandbox.read("said"), "inactive\n");
    sandbox.savepoint("restore good --yes").ok();
    sandbox.write("said", "active");
    sandbox.savepoint("wipe --yes --no-safety-point").ok();
    assert_eq!(sandbox.read("said"), "active\n");
    sandbox.write("said", "activating");
    fill(&sandbox).ok().says("was wiped");
    assert_eq!(volumes(&sandbox).files(), [""; 0]);
}

#[test]
fn the_next_start_completes_a_fill_that_was_killed_at_any_step() {
    let (sandbox, saved) = lost();
    let (saved, start) = (
        saved.without_folder_times(),
        Checkpoint::take(&sandbox, "start"),
    );
    let mut was_unfinished = false;
    for step in 1.. {
        if !fill(&sandbox)
            .fault(&format!("kill:{step}"))
            .run()
            .fault_fired()
        {
            break;
        }
        was_unfinished |= fill(&sandbox).ok().stdout.contains("now complete");
        let now = volumes(&sandbox)
            .without("world/.savepoint")
            .without("extra/.savepoint");
        now.without_folder_times().assert_eq(&saved);
        sandbox.savepoint("recover --check").ok();
        start.rewind();
    }
    assert!(was_unfinished);
}

#[test]
fn a_file_that_appeared_since_the_kill_and_any_other_restore_are_left_to_recover() {
    let (sandbox, _) = lost();
    let start = Checkpoint::take(&sandbox, "start");
    drop(fill(&sandbox).frozen_at("restore.swap"));
    sandbox.write("data/world/level.dat", "copied in");
    sandbox.run("touch -d 2001-01-01 data/world/level.dat").ok();
    fill(&sandbox).exits(22);
    assert_eq!(sandbox.read("data/world/level.dat"), "copied in");

    start.rewind();
    drop(sandbox.restore("good").frozen_at("restore.swap"));
    fill(&sandbox).exits(22).says("savepoint recover");
}
