//! When `recover` says that a restore is complete, the volumes equal the point, and all that was
//! written since the crash is in a safety point.

use savepoint_tests::{Mount, Sandbox, TWO_VOLUMES, noise, tool};

use crate::common::{Checkpoint, play, settle, volumes};

fn kill(sandbox: &Sandbox, flags: &str, step: &str) {
    sandbox.restore(&format!("latest {flags}")).killed_at(step);
}

#[test]
fn a_change_that_no_step_of_the_journal_leads_to_is_undone_too() {
    let sandbox = Sandbox::new("builtin");
    sandbox.write("data/world/same/old.dat", "as in the point");
    sandbox.write("from-last-year", "no point has this");
    sandbox.run("touch -d 2020-01-01 from-last-year").ok();
    let saved = volumes(&sandbox).without_folder_times();
    sandbox.backup();
    play(&sandbox);
    kill(&sandbox, "", "restore.swap");
    let crashed = Checkpoint::take(&sandbox, "crashed");
    for (change, rescued) in [
        ("cp from-last-year data/world/same/old.dat", "same/old.dat"),
        ("cp -p from-last-year data/world/same/new", "same/new"),
        ("rm data/world/same/old.dat", ""),
        ("rmdir data/world/players", ""),
        ("mkdir data/world/same/empty", ""),
    ] {
        sandbox.run(change).ok();
        sandbox.savepoint("recover").ok();
        volumes(&sandbox).without_folder_times().assert_eq(&saved);
        if rescued.is_empty() {
            assert_eq!(sandbox.points().len(), 2, "`undo` has moved: {change}");
        } else {
            sandbox.savepoint("restore undo --to copy").ok();
            let copy = sandbox.read(&format!("copy/world/{rescued}"));
            assert_eq!(copy, "no point has this");
            sandbox.remove("copy");
        }
        crashed.rewind();
    }
}

#[test]
fn without_a_safety_point_the_volumes_still_end_equal_to_the_point() {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox).without_folder_times();
    sandbox.backup();
    play(&sandbox);
    kill(&sandbox, "--no-safety-point", "restore.swap");
    sandbox.write("data/world/new-player.dat", "played on the mixture");
    sandbox.savepoint("recover").ok();
    volumes(&sandbox).without_folder_times().assert_eq(&saved);
    assert_eq!(sandbox.points().len(), 1);
}

#[test]
fn a_write_outside_the_point_does_not_make_recover_need_the_repository() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&TWO_VOLUMES.replace("/data}", "/data, exclude: ['*.log']}"));
    sandbox.write("data/world/gone/below/file", "put back with its folders");
    sandbox.run("ln -s level.dat data/world/link").ok();
    let saved = volumes(&sandbox).without_folder_times();
    sandbox.backup();
    play(&sandbox);
    sandbox.run("rm -r data/world/gone data/world/link").ok();
    kill(&sandbox, "", "restore.swap");
    sandbox.write("data/world/boot.log", "not covered");
    sandbox.remove("repo");
    sandbox.savepoint("recover").ok();
    let now = volumes(&sandbox).without("world/boot.log");
    now.without_folder_times().assert_eq(&saved);
}

#[test]
fn what_a_killed_low_space_restore_wrote_itself_does_not_take_the_place_of_undo() {
    let sandbox = Sandbox::new("builtin");
    sandbox.run("ln -s level.dat data/world/link").ok();
    sandbox.run("mkfifo data/world/pipe").ok();
    sandbox.backup();
    play(&sandbox);
    sandbox.run("rm data/world/link data/world/pipe").ok();
    let played = volumes(&sandbox).without_folder_times();
    let start = Checkpoint::take(&sandbox, "start");
    // Each of these is killed between being made and getting its metadata.
    let level = sandbox.path("data/world/level.dat");
    for path in ["link".as_ref(), "pipe".as_ref(), level.as_path()] {
        let inject = "-f -o /dev/null -e trace=utimensat,symlinkat,mknodat -e inject=symlinkat,mknodat:delay_enter=20000 -e inject=utimensat:signal=KILL -P";
        let restore = "-f target.yaml restore latest --yes --assume-stopped --low-space";
        (sandbox.command(tool("strace")).args(inject.split(' ')))
            .args([path, &savepoint_tests::binary("savepoint")])
            .args(restore.split(' '))
            .run();
        sandbox.savepoint("recover").ok().says("now complete");
        sandbox.restore("undo --no-safety-point").ok();
        volumes(&sandbox).without_folder_times().assert_eq(&played);
        start.rewind();
    }
}

#[test]
fn what_a_server_that_came_up_saves_as_recover_stops_it_is_kept() {
    let sandbox = Sandbox::new("builtin");
    let stop = "printf saved > data/world/level.dat; chmod 600 data/world/level.dat; echo stopped > status";
    sandbox.target(&format!(
        "{TWO_VOLUMES}hooks:
  status: [{{exec: [cat, status]}}]
  stop: [{{exec: [sh, -c, '{stop}']}}]
  start: [{{exec: [sh, -c, 'echo running > status']}}]"
    ));
    sandbox.write("status", "stopped");
    sandbox.backup();
    play(&sandbox);
    kill(&sandbox, "--low-space", "restore.swap");
    settle(&sandbox, "data/world/.savepoint");
    sandbox.write("status", "running");
    sandbox.savepoint("recover").ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    sandbox.savepoint("restore undo --to copy").ok();
    assert_eq!(sandbox.read("copy/world/level.dat"), "saved");
}

#[test]
fn the_staged_copy_makes_room_for_running_a_restore_again() {
    let sandbox = Sandbox::new("builtin");
    let Some(_disk) = Mount::tmpfs(&sandbox.path("data/world"), "3m") else {
        return;
    };
    sandbox.write("data/world/map", noise(1, 2 << 20));
    sandbox.write("data/world/server.log", "one line");
    sandbox.backup();
    let before = volumes(&sandbox).without_folder_times();
    sandbox.remove("data/world/map");
    kill(&sandbox, "", "restore.swap");
    sandbox.write("data/world/server.log", "and another");
    sandbox.savepoint("recover").ok();
    volumes(&sandbox).without_folder_times().assert_eq(&before);
}
