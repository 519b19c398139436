//! A process that can still write to the volumes stops a restore, whatever the hooks say.

use std::fs::File;

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use savepoint_tests::{Sandbox, TWO_VOLUMES, binary};

use crate::common::{play, volumes};

fn played() -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    let globs = "/data, exclude: [/cache/], volatile: [/logs/]}";
    sandbox.target(&TWO_VOLUMES.replace("/data}", globs));
    sandbox.write("data/world/session.lock", "held while the server runs");
    sandbox.backup();
    play(&sandbox);
    sandbox
}

fn open_to_write(sandbox: &Sandbox, path: &str) -> File {
    let mut options = File::options();
    (options.read(true).write(true).open(sandbox.path(path))).unwrap()
}

#[test]
fn a_file_that_is_open_for_writing_stops_a_restore_and_its_recovery() {
    let sandbox = played();
    let before = volumes(&sandbox).without_folder_times();
    let restore = sandbox.restore("latest").frozen_at("restore.ready");
    let lock = open_to_write(&sandbox, "data/world/session.lock");
    let process = format!("process {}", std::process::id());
    (restore.resume().exits(20).says(&process)).says("session.lock");
    volumes(&sandbox).without_folder_times().assert_eq(&before);
    drop(lock);

    sandbox.restore("latest").killed_at("restore.swap");
    let lock = open_to_write(&sandbox, "data/world/session.lock");
    sandbox.savepoint("recover").exits(22).says(&process);
    drop(lock);
    sandbox.savepoint("recover").ok();
}

#[test]
#[allow(unsafe_code)]
fn a_file_that_is_only_mapped_shows_in_a_dry_run() {
    let sandbox = played();
    let file = open_to_write(&sandbox, "data/extra/mod.cfg");
    let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
    // SAFETY: the mapping is new, is never read or written, and is unmapped once.
    let memory = unsafe { mmap(anywhere, 1, access, MapFlags::SHARED, file, 0) }.unwrap();
    let outcome = sandbox.restore("latest --dry-run").run();
    unsafe { munmap(memory, 1) }.unwrap();
    outcome.exits(20).says("mod.cfg open for writing");
}

#[test]
fn readers_logs_and_our_own_output_stop_nothing() {
    let sandbox = played();
    sandbox.write("data/world/cache/tiles", "excluded");
    sandbox.write("data/world/logs/console.log", "volatile");
    let _held = [
        File::open(sandbox.path("data/world/level.dat")).unwrap(),
        open_to_write(&sandbox, "data/world/cache/tiles"),
        open_to_write(&sandbox, "data/world/logs/console.log"),
    ];
    let script = "exec > data/world/cron.txt; \"$0\" -f target.yaml restore latest --yes --assume-stopped; exit $?";
    (sandbox.run("sh -c").arg(script).arg(binary("savepoint"))).ok();
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
}

#[test]
fn a_restore_of_one_file_is_stopped_by_a_writer_of_another() {
    let sandbox = played();
    sandbox.write("data/world/other.lock", "held while the server runs");
    let _lock = open_to_write(&sandbox, "data/world/other.lock");
    sandbox
        .restore("latest --only world/level.dat")
        .exits(20)
        .says("other.lock");
}

#[test]
fn a_file_that_has_left_the_volume_since_it_was_listed_stops_nothing() {
    let sandbox = played();
    let restore = sandbox.restore("latest").frozen_at("restore.staged");
    // To the restore this looks like a deleted file whose inode another program has got.
    sandbox.run("mv data/world/session.lock elsewhere").ok();
    let _other = open_to_write(&sandbox, "elsewhere");
    restore.resume().exits(0);
}
