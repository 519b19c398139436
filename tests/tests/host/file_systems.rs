//! Volumes on file systems whose stats mislead, or that lack what most have.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use savepoint_tests::{Mount, Sandbox, TWO_VOLUMES, binary, with_both_engines};
use serde_json::Value;

use crate::common::{play, settle, volumes};

with_both_engines!(
    a_flush_behind_the_caches_of_fuse_is_captured,
    a_last_save_behind_the_caches_of_fuse_is_replaced_and_kept_in_the_safety_point,
    a_mounted_file_is_captured_and_a_restore_leaves_it_alone,
);

/// `data/world` shows the folder `disk`, and caches all that it can. The game writes to `disk`.
fn behind_fuse(sandbox: &Sandbox) -> Option<Mount> {
    sandbox.run("mv data/world disk").ok();
    let options = "attr_timeout=600,entry_timeout=600,kernel_cache";
    let mount = Mount::fuse(&sandbox.path("data/world"), &sandbox.path("disk"), options)?;
    settle(sandbox, "disk/players/alex.dat");
    Some(mount)
}

fn captured(sandbox: &Sandbox, point: &Value, path: &str) -> String {
    fs::read_to_string(sandbox.extract_with_restic(point).join(path)).unwrap()
}

fn a_flush_behind_the_caches_of_fuse_is_captured(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let Some(_fuse) = behind_fuse(&sandbox) else {
        return;
    };
    // One file grows. The other keeps its size and its mtime.
    sandbox.write_script(
        "flush",
        "printf ' and a sword' >> disk/players/alex.dat
touch -r disk/level.dat tmp/then; printf 'level 2' > disk/level.dat; touch -r tmp/then disk/level.dat",
    );
    sandbox.target(&format!(
        "{TWO_VOLUMES}consistency: application-consistent
hooks: {{quiesce: [{{exec: [./flush]}}], unquiesce: [{{exec: ['true']}}]}}"
    ));
    let point = sandbox.backup();
    assert_eq!(captured(&sandbox, &point, "world/level.dat"), "level 2");
    assert_eq!(
        captured(&sandbox, &point, "world/players/alex.dat"),
        "alex has 3 diamonds and a sword"
    );
    settle(&sandbox, "disk/level.dat");
    sandbox.target(TWO_VOLUMES);
    sandbox.backup();
    assert_eq!(sandbox.backup()["filesRead"], 2);
    sandbox
        .savepoint("doctor")
        .ok()
        .says("world is not on ext4");
}

fn a_last_save_behind_the_caches_of_fuse_is_replaced_and_kept_in_the_safety_point(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let Some(_fuse) = behind_fuse(&sandbox) else {
        return;
    };
    sandbox.backup();
    // The caches hide this too. If it were missed, the restore would have nothing to do.
    sandbox.write("disk/players/alex.dat", "alex has 0 diamonds");
    sandbox.write("status", "running");
    sandbox.write_script(
        "stop",
        "printf 'level 9' > disk/level.dat; echo stopped > status",
    );
    sandbox.write_script("start", "echo running > status");
    sandbox.target(&format!(
        "{TWO_VOLUMES}hooks: {{status: [{{exec: [cat, status]}}], stop: [{{exec: [./stop]}}], start: [{{exec: [./start]}}]}}"
    ));
    sandbox.savepoint("restore latest --yes").ok();
    assert_eq!(sandbox.read("disk/level.dat"), "level 1");
    assert_eq!(sandbox.read("disk/players/alex.dat"), "alex has 3 diamonds");
    sandbox.savepoint("restore undo --to safety").ok();
    assert_eq!(sandbox.read("safety/world/level.dat"), "level 9");
}

/// A copy of a mounted image is what a power cut would leave.
#[test]
fn a_write_whose_timestamps_a_power_cut_lost_is_captured() {
    let sandbox = Sandbox::new("builtin");
    let world = sandbox.path("data/world");
    let Some(disk) = Mount::ext4(&world, &sandbox.path("image")) else {
        return;
    };
    sandbox.run("mount -o remount,commit=600 data/world").ok();
    sandbox.write("data/world/map.db", "old page");
    settle(&sandbox, "data/world/map.db");
    sandbox.backup();
    sandbox.run("sync -f data/world").ok();
    let stamps = || sandbox.run("stat -c %y,%z data/world/map.db").ok().stdout;
    let before = stamps();

    // As SQLite does. `fdatasync` does not commit timestamps.
    let file = File::options()
        .write(true)
        .open(world.join("map.db"))
        .unwrap();
    file.write_all_at(b"new", 0).unwrap();
    file.sync_data().unwrap();
    sandbox.run("cp image after-the-cut").ok();
    drop((file, disk));
    let _disk = Mount::image(&world, &sandbox.path("after-the-cut"));
    assert_eq!(stamps(), before);
    assert_eq!(
        captured(&sandbox, &sandbox.backup(), "world/map.db"),
        "new page"
    );
}

/// Each pod has a mount of its own, of the one file system that the node has mounted.
#[test]
fn a_new_bind_mount_reads_nothing_again_and_a_new_mount_reads_all_once() {
    for make in [Mount::ext4, Mount::xfs] {
        let sandbox = Sandbox::new("builtin");
        let (node, image) = (sandbox.path("node"), sandbox.path("image"));
        let Some(disk) = make(&node, &image) else {
            return;
        };
        sandbox.write("node/map.db", "a page");
        settle(&sandbox, "node/map.db");
        let read_in_a_new_pod = || {
            let _pod = Mount::bind(&sandbox.path("data/world"), &node);
            sandbox.backup()["filesRead"].clone()
        };
        assert_eq!([(); 2].map(|()| read_in_a_new_pod()), [2, 0]);
        drop(disk);
        let _disk = Mount::image(&node, &image);
        assert_eq!([(); 2].map(|()| read_in_a_new_pod()), [1, 0]);
    }
}

fn a_mounted_file_is_captured_and_a_restore_leaves_it_alone(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let (settings, masked) = ("data/world/server.properties", "data/world/masked");
    sandbox.write("host.properties", "pvp=false");
    sandbox.write(settings, "");
    sandbox.write(masked, "");
    let Some(mount) = Mount::bind(&sandbox.path(settings), &sandbox.path("host.properties")) else {
        return;
    };
    let _mask = Mount::bind(&sandbox.path(masked), "/dev/null".as_ref());
    sandbox.backup();
    sandbox.savepoint("diff latest").ok().says("No differences");

    play(&sandbox);
    sandbox.write("host.properties", "pvp=true");
    let restored = sandbox.restore("latest").ok();
    restored.says("server.properties is a mounted file");
    assert_eq!(sandbox.read("data/world/level.dat"), "level 1");
    sandbox.savepoint("wipe --yes --assume-stopped").ok();
    assert_eq!(sandbox.read("host.properties"), "pvp=true");

    drop(mount);
    sandbox.restore("latest").ok();
    assert_eq!(sandbox.read(settings), "pvp=false");
}

/// strace stands in for the share, by failing those calls.
#[test]
fn a_share_without_fsync_or_xattrs_is_backed_up_and_restored() {
    let sandbox = Sandbox::new("builtin");
    let calls = "fsync,fdatasync,syncfs,/xattr";
    let on_the_share = |error: &str, line: &str| {
        let strace =
            format!("strace -f -qq -o /dev/null -e trace={calls} -e inject={calls}:error={error}");
        let savepoint = sandbox.run(&strace).arg(binary("savepoint"));
        savepoint.args(["-f", "target.yaml"]).args(line.split(' '))
    };
    let saved = volumes(&sandbox);
    settle(&sandbox, "data/extra/mod.cfg");
    on_the_share("EOPNOTSUPP", "backup").ok();
    play(&sandbox);
    let restore = "restore latest --yes --assume-stopped";
    on_the_share("EIO", restore)
        .run()
        .exits_with_one_of(&[1, 20]);
    on_the_share("EOPNOTSUPP", restore).ok();
    volumes(&sandbox).assert_eq(&saved);
}
