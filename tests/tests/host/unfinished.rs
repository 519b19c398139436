//! The world does not stand still between a crash and `recover`.

use savepoint_tests::{Sandbox, TWO_VOLUMES, Tree, share_steps};

use crate::common::{Checkpoint, play, settle, volumes};

/// Returns the state that the killed restore was heading for.
fn killed_in_mid_swap(sandbox: &Sandbox, flags: &str) -> Tree {
    let saved = volumes(sandbox);
    sandbox.backup();
    play(sandbox);
    sandbox
        .restore(&format!("latest {flags}"))
        .killed_at("restore.swap");
    saved
}

#[test]
fn volumes_that_are_away_are_not_taken_for_finished() {
    for flags in ["", "--low-space"] {
        let sandbox = Sandbox::new("builtin");
        let saved = killed_in_mid_swap(&sandbox, flags);
        sandbox.run("mv data away").ok();
        sandbox.savepoint("recover").exits(22).says("mount it");
        // What an unmounted disk leaves behind.
        sandbox.run("mkdir -p data/world data/extra").ok();
        for command in [
            "recover --check",
            "recover --check --ignore-debt",
            "recover",
            "backup --allow-empty",
        ] {
            sandbox.savepoint(command).exits(22).says("mount it");
        }
        sandbox.remove("data");
        sandbox.run("mv away data").ok();
        sandbox.savepoint("recover").ok();
        volumes(&sandbox).assert_eq(&saved);
    }
}

#[test]
fn what_was_written_since_the_crash_is_saved_before_it_is_replaced() {
    for flags in ["", "--low-space"] {
        share_steps(|steps| {
            let sandbox = Sandbox::new("builtin");
            let saved = killed_in_mid_swap(&sandbox, flags).without_folder_times();
            settle(&sandbox, "data/extra/.savepoint");
            sandbox.write("data/world/level.dat", "a day of play");
            sandbox.write("data/world/later/new.dat", "a new base");
            let crashed = Checkpoint::take(&sandbox, "crashed");
            for step in steps {
                let recovery = sandbox.savepoint("recover").fault(&format!("kill:{step}"));
                let was_killed = recovery.run().fault_fired();
                sandbox.in_process().recover().exits(0);
                volumes(&sandbox).without_folder_times().assert_eq(&saved);
                // After the backup and the first safety point.
                let rescue = sandbox.in_process().points().swap_remove(2);
                let id = rescue["id"].as_str().unwrap();
                sandbox.in_process().extract(id, "copy").exits(0);
                assert_eq!(sandbox.read("copy/world/level.dat"), "a day of play");
                assert_eq!(sandbox.read("copy/world/later/new.dat"), "a new base");
                if !was_killed {
                    break;
                }
                sandbox.remove("copy");
                crashed.rewind();
            }
        });
    }
}

#[test]
fn a_volume_declared_since_the_crash_is_not_wiped() {
    let sandbox = Sandbox::new("builtin");
    sandbox
        .savepoint("wipe --yes --assume-stopped --low-space")
        .killed_at("restore.swap");
    sandbox.write("data/new/file", "in no safety point");
    sandbox.target(&format!("{TWO_VOLUMES}  - {{name: new, path: data/new}}"));
    sandbox.savepoint("recover").ok();
    assert_eq!(volumes(&sandbox).files(), ["new/file"]);
}
