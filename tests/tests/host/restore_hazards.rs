//! What a volume holds is untrusted, and a restore destroys only what its safety point holds.

use savepoint_tests::{Mount, Sandbox, TWO_VOLUMES, Tree, id, noise};

use crate::common::{MIB, corrupt_largest_pack, play, volumes};

fn backed_up() -> (Sandbox, Tree) {
    let sandbox = Sandbox::new("builtin");
    let saved = volumes(&sandbox);
    sandbox.backup();
    (sandbox, saved)
}

#[test]
fn a_symlink_out_of_the_volume_is_replaced_and_never_written_through() {
    let (sandbox, saved) = backed_up();
    sandbox.write("outside/alex.dat", "not the server's");
    let outside = sandbox.tree("outside");
    for flags in ["", "--low-space"] {
        sandbox.remove("data/world/players");
        sandbox.run("ln -s ../../outside data/world/players").ok();
        sandbox.run("ln -s ../../outside data/world/later").ok();
        sandbox
            .run("ln -sf ../../outside/alex.dat data/world/level.dat")
            .ok();
        sandbox.restore(&format!("latest {flags}")).ok();
        volumes(&sandbox).assert_eq(&saved);
        sandbox.tree("outside").assert_eq(&outside);
    }
}

#[test]
fn a_symlink_planted_after_staging_is_not_written_through() {
    let (sandbox, saved) = backed_up();
    sandbox.write("outside/alex.dat", "not the server's");
    let outside = sandbox.tree("outside");
    play(&sandbox);
    let restore = sandbox.restore("latest").frozen_at("restore.staged");
    sandbox.remove("data/world/players");
    sandbox.run("ln -s ../../outside data/world/players").ok();
    restore.resume().exits(0);
    volumes(&sandbox).assert_eq(&saved);
    sandbox.tree("outside").assert_eq(&outside);
}

#[test]
fn a_symlink_in_place_of_the_staging_folder_is_not_followed() {
    let (sandbox, _) = backed_up();
    sandbox.write("outside/file", "not the server's");
    let outside = sandbox.tree("outside");
    play(&sandbox);
    sandbox
        .run("ln -s ../../outside data/world/.savepoint")
        .ok();
    sandbox
        .restore("latest")
        .run()
        .exits_with_one_of(&[0, 1, 20]);
    sandbox.tree("outside").assert_eq(&outside);
}

#[test]
fn a_fifo_where_a_file_belongs_does_not_hang() {
    let (sandbox, saved) = backed_up();
    sandbox.remove("data/world/level.dat");
    sandbox.run("mkfifo data/world/level.dat").ok();
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
}

#[test]
fn a_changed_hard_linked_file_comes_back_right() {
    let sandbox = Sandbox::new("builtin");
    sandbox
        .run("ln data/world/level.dat data/world/players/level.link")
        .ok();
    let saved = volumes(&sandbox);
    sandbox.backup();

    sandbox.write("data/world/level.dat", "level 2");
    sandbox.run("ln data/world/level.dat outside").ok();
    sandbox.restore("latest").ok();
    volumes(&sandbox).assert_eq(&saved);
    assert_eq!(sandbox.read("outside"), "level 2");
}

#[test]
fn what_the_server_writes_during_staging_is_in_the_safety_point() {
    let (sandbox, saved) = backed_up();
    sandbox.write("data/world/level.dat", "level 2");
    let restore = sandbox.restore("latest").frozen_at("restore.staged");
    play(&sandbox);
    let played = volumes(&sandbox)
        .without("world/.savepoint")
        .without("extra/.savepoint");
    restore.resume().exits(0);
    volumes(&sandbox).assert_eq(&saved);
    sandbox.restore("undo").ok();
    volumes(&sandbox)
        .without_folder_times()
        .assert_eq(&played.without_folder_times());
}

#[test]
fn the_only_good_copy_of_a_file_is_not_destroyed() {
    let sandbox = Sandbox::new("builtin");
    let earlier = sandbox.backup();
    sandbox.write("data/world/region.mca", noise(1, MIB));
    sandbox.backup();
    corrupt_largest_pack(&sandbox);
    let played = volumes(&sandbox).without_folder_times();

    // The safety point would share the corrupt pack. It may store the file again, or refuse.
    if sandbox
        .restore(id(&earlier))
        .run()
        .exits_with_one_of(&[0, 1, 20])
        .status
        .success()
    {
        sandbox.restore("undo").ok();
    }
    volumes(&sandbox).without_folder_times().assert_eq(&played);
}

#[test]
fn an_excluded_file_survives_in_a_folder_that_the_point_lacks() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target(&TWO_VOLUMES.replace("/data}", "/data, exclude: ['*.log']}"));
    sandbox.backup();
    play(&sandbox);
    sandbox.write("data/world/later/chat.log", "in no point");
    sandbox.restore("latest").ok();
    assert_eq!(sandbox.tree("data/world/later").files(), ["chat.log"]);
}

#[test]
fn a_mount_that_appeared_after_the_point_is_not_emptied() {
    let (sandbox, _) = backed_up();
    let Some(_mount) = Mount::tmpfs(&sandbox.path("data/world/nas"), "1m") else {
        return;
    };
    sandbox.write("data/world/nas/film", "someone else's");
    sandbox.restore("latest").run().exits_with_one_of(&[0, 20]);
    sandbox
        .savepoint("wipe --yes --assume-stopped")
        .run()
        .exits_with_one_of(&[0, 20]);
    assert_eq!(sandbox.read("data/world/nas/film"), "someone else's");
}

#[test]
fn a_repository_inside_a_volume_is_never_deleted() {
    let (sandbox, _) = backed_up();
    sandbox.run("mv repo data/world/backups").ok();
    sandbox.run("ln -s data/world/backups repo").ok();
    sandbox
        .restore("latest")
        .run()
        .exits_with_one_of(&[0, 2, 20]);
    sandbox
        .savepoint("wipe --yes --assume-stopped")
        .run()
        .exits_with_one_of(&[0, 2, 20]);
    sandbox.check_repository();
}
