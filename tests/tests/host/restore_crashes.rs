//! However a restore ends, the volumes hold the old state or the new one, or say that they do not.

use savepoint_engine::restore::{Request, Safety};
use savepoint_tests::{FullDisk, Outcome, Sandbox, Signal, Tree, noise, restoring, share_steps};

use crate::common::{Checkpoint, MIB, kill_at_many_moments, play, volumes};

/// Two volumes in which a restore has every kind of work to do.
struct Scene {
    sandbox: Sandbox,
    old: Tree,
    new: Tree,
}

impl Scene {
    fn new(region_size: usize) -> Self {
        let sandbox = Sandbox::new("builtin");
        sandbox.write("data/world/region.mca", noise(1, region_size));
        sandbox.write("data/extra/was-folder/file", "in a folder");
        sandbox.write("data/extra/was-file", "a file");
        sandbox
            .run("ln data/world/level.dat data/world/level.link")
            .ok();
        let new = volumes(&sandbox);
        sandbox.backup();

        play(&sandbox);
        sandbox.write("data/world/region.mca", noise(2, region_size));
        sandbox
            .run("rm -r data/extra/was-folder data/extra/was-file")
            .ok();
        sandbox.write("data/extra/was-folder", "now a file");
        sandbox.write("data/extra/was-file/file", "now in a folder");
        sandbox.chmod("data/world/players", 0o700);
        let old = volumes(&sandbox).without_folder_times();
        Self { sandbox, old, new }
    }

    fn is_unfinished(&self) -> bool {
        let check = self.sandbox.in_process().check();
        !check.exits_with_one_of(&[0, 22]).status.success()
    }

    /// A killed run may leave its staging folder behind, which is no part of either state.
    fn state(&self) -> Tree {
        let all = volumes(&self.sandbox);
        all.without("world/.savepoint")
            .without("extra/.savepoint")
            .without_folder_times()
    }

    #[track_caller]
    fn assert_old_or_new(&self) {
        let state = self.state();
        if state != self.old {
            state.assert_eq(&self.new.clone().without_folder_times());
        }
    }

    /// Judges what an interrupted restore left. Returns whether it was unfinished.
    fn recover(&self) -> bool {
        let unfinished = self.is_unfinished();
        if unfinished {
            self.sandbox.in_process().backup().exits(22).says("recover");
            // Each recovery is killed one step later than the one before, until one gets through.
            for step in 1.. {
                let recovery = self
                    .sandbox
                    .savepoint("recover")
                    .fault(&format!("kill:{step}"))
                    .run();
                if !recovery.fault_fired() {
                    recovery.exits(0);
                    assert!(!self.is_unfinished());
                }
                if !self.is_unfinished() {
                    break;
                }
            }
        }
        self.assert_old_or_new();
        // The old state is still there, or the safety point brings it back.
        if self.state() != self.old {
            let undo = Request {
                safety: Safety::Skip,
                ..restoring("undo")
            };
            self.sandbox.in_process().restore(&undo).exits(0);
            self.state().assert_eq(&self.old);
        }
        unfinished
    }
}

fn at_every_step(restore: impl Fn(&Sandbox, usize) -> Outcome + Sync) {
    let counts = share_steps(|steps| {
        let scene = Scene::new(1000);
        let start = Checkpoint::take(&scene.sandbox, "start");
        let mut unfinished = 0;
        for step in steps {
            let restore = restore(&scene.sandbox, step);
            println!("{restore}");
            if restore.status.success() {
                volumes(&scene.sandbox).assert_eq(&scene.new);
            }
            if !restore.fault_fired() {
                restore.exits(0);
                break;
            }
            if let Some(code) = restore.status.code() {
                assert_eq!(code == 22, scene.is_unfinished());
            }
            unfinished += u32::from(scene.recover());
            start.rewind();
        }
        unfinished
    });
    let unfinished: u32 = counts.iter().sum();
    assert!(
        unfinished > 3,
        "only {unfinished} faults fell within the swap"
    );
}

fn kill_at_every_step(line: &str) {
    at_every_step(|sandbox, step| sandbox.restore(line).fault(&format!("kill:{step}")).run());
}

#[test]
fn a_kill_at_any_step_ends_in_the_old_state_or_the_new() {
    kill_at_every_step("latest");
}

#[test]
fn a_kill_at_any_step_of_a_low_space_restore_ends_in_the_old_state_or_the_new() {
    kill_at_every_step("latest --low-space");
}

#[test]
fn an_error_at_any_step_ends_in_the_old_state_or_the_new() {
    at_every_step(|sandbox, step| {
        let call = sandbox.in_process().with(FullDisk::at(step));
        call.restore(&restoring("latest"))
    });
}

#[test]
fn a_kill_at_any_step_of_a_recovery_is_recovered_from() {
    let scene = Scene::new(1000);
    let sandbox = &scene.sandbox;
    sandbox.restore("latest").killed_at("restore.swap");
    assert!(scene.is_unfinished());
    let unfinished = Checkpoint::take(sandbox, "unfinished");
    for step in 1.. {
        let recovery = sandbox
            .savepoint("recover")
            .fault(&format!("kill:{step}"))
            .run();
        if !scene.is_unfinished() {
            scene.assert_old_or_new();
        }
        sandbox.in_process().recover().exits(0);
        scene
            .state()
            .assert_eq(&scene.new.clone().without_folder_times());
        if !recovery.fault_fired() {
            assert!(step > 3, "only {step} steps");
            volumes(sandbox).assert_eq(&scene.new);
            return;
        }
        unfinished.rewind();
    }
}

#[test]
fn a_kill_from_outside_ends_in_the_old_state_or_the_new() {
    let scene = Scene::new(MIB);
    let start = Checkpoint::take(&scene.sandbox, "start");
    kill_at_many_moments(
        &scene.sandbox,
        || scene.sandbox.restore("latest"),
        || {
            scene.recover();
            start.rewind();
        },
    );
}

#[test]
fn the_volumes_alone_tell_that_a_restore_is_unfinished() {
    let scene = Scene::new(1000);
    let mut restore = scene.sandbox.restore("latest").frozen_at("restore.swap");
    restore.signal(Signal::KILL);
    restore.wait();
    scene.sandbox.run("rm -rf state").ok();
    scene
        .sandbox
        .savepoint("recover --check")
        .without_env("RESTIC_PASSWORD")
        .exits(22);
    scene
        .sandbox
        .savepoint("wipe --yes --assume-stopped")
        .exits(22);
    scene.sandbox.savepoint("recover").ok();
    volumes(&scene.sandbox).assert_eq(&scene.new);
}

#[test]
fn a_signal_before_the_swap_leaves_the_old_state_and_no_staging_folder() {
    let scene = Scene::new(1000);
    for signal in [Signal::INT, Signal::TERM] {
        let mut restore = scene
            .sandbox
            .restore("latest --json")
            .frozen_at("restore.staged");
        restore.signal(signal);
        assert_eq!(
            restore.resume().exits(1).json()["error"]["code"],
            "interrupted"
        );
        volumes(&scene.sandbox)
            .without_folder_times()
            .assert_eq(&scene.old);
    }
}

#[test]
fn a_signal_during_the_swap_lets_it_finish() {
    let scene = Scene::new(1000);
    let mut restore = scene.sandbox.restore("latest").frozen_at("restore.swap");
    restore.signal(Signal::TERM);
    restore.resume().exits(0);
    volumes(&scene.sandbox).assert_eq(&scene.new);
}
