//! File systems on which a rename inside one volume can fail with `EXDEV`.

use savepoint_tests::{Mount, Sandbox, Tree};

use crate::common::{play, volumes};

/// Restores once in one go, and once killed at `step`. `mount` shows what was played at `data`.
fn restores(step: &str, mount: impl Fn(&Sandbox) -> Option<Mount>) {
    for is_killed in [false, true] {
        let sandbox = Sandbox::new("builtin");
        sandbox.write("data/world/players/gone/below.dat", "back with its folder");
        let saved = volumes(&sandbox).without_folder_times();
        sandbox.backup();
        play(&sandbox);
        sandbox.remove("data/world/players/gone");
        sandbox.write("data/world/players/steve.dat", "joined later");
        let Some(_mount) = mount(&sandbox) else {
            return;
        };
        let state = || -> Tree { volumes(&sandbox).without_folder_times() };
        let played = state();
        if is_killed {
            sandbox.restore("latest").killed_at(step);
            sandbox.savepoint("recover").ok();
        } else {
            sandbox.restore("latest").ok();
        }
        state().assert_eq(&saved);
        sandbox.restore("undo").ok();
        state().assert_eq(&played);
    }
}

#[test]
fn a_folder_in_the_lower_layer_of_an_overlay_is_removed() {
    restores("restore.swap", |sandbox| {
        sandbox.run("mv data lower").ok();
        Mount::overlay(&sandbox.path("data"), &sandbox.path("lower"))
    });
}

#[test]
fn a_folder_on_another_disk_of_a_pool_gets_copies() {
    restores("restore.copy", |sandbox| {
        sandbox.run("mv data first").ok();
        sandbox.run("cp -a first second").ok();
        // New files go to the first disk that has their folder, so the staged ones go to `first`.
        sandbox.run("rm -r first/world/players").ok();
        sandbox
            .run("mv second/world/later/new.dat second/world/later/split.dat")
            .ok();
        let disks = [sandbox.path("first"), sandbox.path("second")];
        Mount::pool(&sandbox.path("data"), &disks)
    });
}
