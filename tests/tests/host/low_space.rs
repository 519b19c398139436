//! `--low-space` deletes before it writes, so all that could stop it is found out first.

use savepoint_engine::restore::{Method, Request};
use savepoint_tests::{Mount, Sandbox, binary, have_root, noise, restoring};

use crate::common::{MIB, play, volumes};

#[test]
fn a_root_that_may_not_set_owners_is_refused() {
    if !have_root("drop a capability") {
        return;
    }
    let sandbox = Sandbox::new("builtin");
    sandbox.run("chown -R 1000 data").ok();
    sandbox.backup();
    play(&sandbox);
    let before = volumes(&sandbox);
    sandbox
        .run("setpriv --bounding-set -chown")
        .arg(binary("savepoint"))
        .args("-f target.yaml restore latest --yes --assume-stopped --low-space".split(' '))
        .exits(20)
        .says("owner");
    volumes(&sandbox).assert_eq(&before);
}

#[test]
fn a_safety_point_that_takes_the_room_is_noticed_in_time() {
    let sandbox = Sandbox::without_repository("builtin");
    let Some(_disk) = Mount::tmpfs(&sandbox.path("data"), "10m") else {
        return;
    };
    sandbox.write(
        "target.yaml",
        "repository: data/repo\nvolumes: [{name: world, path: data/world}]",
    );
    sandbox.write("data/world/region", noise(1, 3 * MIB));
    sandbox.savepoint("backup --init").ok();
    sandbox.write("data/world/region", noise(2, 3 * MIB / 2));
    sandbox.write("data/other", noise(3, 3 * MIB));
    let before = sandbox.tree("data/world");
    sandbox
        .restore("latest --low-space")
        .exits(20)
        .says("no room");
    sandbox.tree("data/world").assert_eq(&before);
}

#[test]
fn a_root_that_is_read_only_in_the_point_does_not_trap_the_mark() {
    let mut sandbox = Sandbox::new("builtin");
    sandbox.drop_privileges();
    sandbox.chmod("data/world", 0o555);
    let saved = volumes(&sandbox);
    sandbox.backup();
    sandbox.chmod("data/world", 0o755);
    sandbox.write("data/world/level.dat", "level 2");
    sandbox.restore("latest --low-space").ok();
    volumes(&sandbox).assert_eq(&saved);
}

#[test]
fn a_mark_that_had_no_room_gets_the_request_once_files_are_deleted() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target("volumes: [{name: world, path: full}]");
    sandbox.mkdir("full");
    let Some(_disk) = Mount::tmpfs(&sandbox.path("full"), "2m") else {
        return;
    };
    sandbox.write("full/region", noise(1, MIB));
    let saved = sandbox.tree("full").without_folder_times();
    sandbox.backup();
    sandbox.write("full/region", noise(2, 2 * MIB));
    sandbox
        .restore("latest --low-space")
        .killed_at("restore.built");
    // As when the restore ran in a Job.
    sandbox.remove("state");
    sandbox.savepoint("recover").ok();
    sandbox
        .tree("full")
        .without_folder_times()
        .assert_eq(&saved);
}

/// The point has `count` folders with a file in each. `mount` makes the disk that it goes to.
fn many_folders(count: usize, mount: impl Fn(&Sandbox) -> Option<Mount>, lack: Option<&str>) {
    let sandbox = Sandbox::new("builtin");
    for number in 0..count {
        sandbox.write(format!("data/world/players/{number}/player.dat"), "");
    }
    sandbox.in_process().backup().exits(0);
    let Some(_disk) = mount(&sandbox) else {
        return;
    };
    sandbox.write("data/world/level.dat", "the present world");
    let before = volumes(&sandbox);
    let Some(lack) = lack else {
        sandbox.restore("latest --low-space").ok();
        return;
    };
    for method in [Method::Staged, Method::InPlace] {
        let request = Request {
            method,
            ..restoring("latest")
        };
        let refusal = sandbox.in_process().restore(&request).exits(20);
        refusal.says(lack).says("even --low-space needs more");
        volumes(&sandbox).assert_eq(&before);
    }
}

#[test]
fn inodes_are_counted_for_files_and_for_folders() {
    let disk = |sandbox: &Sandbox| Mount::tmpfs(&sandbox.path("data/world"), "64k,nr_inodes=100");
    many_folders(60, disk, Some("inodes, and there is room for"));
    many_folders(45, disk, None);
}

#[test]
fn the_blocks_of_folders_are_counted() {
    let nearly_full = |sandbox: &Sandbox| {
        let world = sandbox.path("data/world");
        let disk = Mount::ext4(&world, &sandbox.path("disk.img"))?;
        let space = rustix::fs::statvfs(&world).unwrap();
        let filler = (space.f_bavail - 100) * space.f_frsize;
        // A restore leaves that folder alone.
        sandbox.write("data/world/lost+found/filler", vec![1; filler as usize]);
        Some(disk)
    };
    many_folders(150, nearly_full, Some("KiB, and there is room for"));
    many_folders(50, nearly_full, None);
}
