//! What a game does while the cut is being taken.

use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::ioctl::{Updater, ioctl};
use rustix::mm::{MapFlags, ProtFlags, UserfaultfdFlags, mmap_anonymous, userfaultfd};
use savepoint_tests::{Mount, Sandbox, TWO_VOLUMES, noise, wait_for, with_both_engines};

use crate::common::{MIB, settle, volumes, volumes_in};

with_both_engines!(
    a_write_that_is_under_way_earns_no_label_and_is_read_again,
    a_large_volatile_log_is_read_after_the_resume_as_it_was_in_the_pause,
);

/// A strict target whose hooks are the scripts `quiesce` and `unquiesce`.
fn with_hooks(sandbox: &Sandbox, volumes: &str, quiesce: &str, unquiesce: &str) {
    sandbox.write_script("quiesce", quiesce);
    sandbox.write_script("unquiesce", unquiesce);
    sandbox.target(&format!(
        "{volumes}consistency: application-consistent
hooks: {{quiesce: [{{exec: [./quiesce]}}], unquiesce: [{{exec: [./unquiesce]}}]}}"
    ));
}

/// Calls `play` over and over while `work` runs.
fn beside<T>(mut play: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(SeqCst) {
                play();
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        let _also_on_a_panic = Done(&done);
        work()
    })
}

/// 1 MiB of ones and 1 MiB of zeros. Reading the zeros blocks until the handle is dropped.
#[allow(unsafe_code)]
fn stalling_buffer() -> (&'static [u8], OwnedFd) {
    const UFFDIO_API: rustix::ioctl::Opcode = 0xc018_aa3f;
    const UFFDIO_REGISTER: rustix::ioctl::Opcode = 0xc020_aa00;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: a new mapping that is never unmapped, and the structures that these calls take.
    unsafe {
        let start =
            mmap_anonymous(std::ptr::null_mut(), 2 * MIB, access, MapFlags::PRIVATE).unwrap();
        rustix::mm::madvise(start, 2 * MIB, rustix::mm::Advice::LinuxNoHugepage).ok();
        start.cast::<u8>().write_bytes(1, MIB);
        let gate = userfaultfd(UserfaultfdFlags::CLOEXEC).unwrap();
        let mut api = [0xaa_u64, 0, 0];
        ioctl(&gate, Updater::<UFFDIO_API, _>::new(&mut api)).unwrap();
        let mut range = [start as u64 + MIB as u64, MIB as u64, 1, 0];
        ioctl(&gate, Updater::<UFFDIO_REGISTER, _>::new(&mut range)).unwrap();
        (std::slice::from_raw_parts(start.cast(), 2 * MIB), gate)
    }
}

fn a_write_that_is_under_way_earns_no_label_and_is_read_again(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let Some(_disk) = Mount::ext4(&sandbox.path("data/world"), &sandbox.path("image")) else {
        return;
    };
    let path = sandbox.path("data/world/map.db");
    sandbox.write(&path, vec![9; 2 * MIB]);
    with_hooks(&sandbox, TWO_VOLUMES, "", "");
    let file = File::options().write(true).open(&path).unwrap();
    std::thread::scope(|scope| {
        let (buffer, _gate) = stalling_buffer();
        scope.spawn(|| file.write_all_at(buffer, 0).unwrap());
        wait_for("the write to begin", || fs::read(&path).unwrap()[0] == 1);
        settle(&sandbox, "data/world/map.db");
        let point = sandbox.savepoint("backup --consistency best-effort").json();
        let consistency = &point["manifest"]["consistency"];
        assert_eq!(consistency["achieved"], "best-effort");
        assert!(consistency["reason"].to_string().contains("world/map.db"));
    });
    let captured = sandbox.extract_with_restic(&sandbox.backup());
    assert!(fs::read(captured.join("world/map.db")).unwrap() == fs::read(&path).unwrap());
}

/// The folder is always where the walk is not: it moves to `world/a` once the walk is in `world/m`.
#[test]
fn a_folder_that_moves_past_the_walk_is_captured() {
    let sandbox = Sandbox::new("builtin");
    sandbox.mkdir("data/world/a");
    sandbox.write("data/extra/save/level.dat", "level");
    for number in 0..2000 {
        sandbox.write(format!("data/world/m/{number}"), "");
    }
    with_hooks(
        &sandbox,
        TWO_VOLUMES,
        "mv data/world/a/save data/extra/; true",
        "",
    );
    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).unwrap();
    inotify::add_watch(&events, sandbox.path("data/world/m"), WatchFlags::ACCESS).unwrap();
    let play = || {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        if inotify::Reader::new(&events, &mut buffer).next().is_ok() {
            let _ = fs::rename(
                sandbox.path("data/extra/save"),
                sandbox.path("data/world/a/save"),
            );
        }
    };
    let backup = sandbox.savepoint("backup").env("RAYON_NUM_THREADS", "1");
    beside(play, || backup.ok());
    sandbox.savepoint("ls latest world/a").ok().says("save");
}

#[test]
fn excluded_and_volatile_names_that_come_and_go_do_not_lower_the_label() {
    let sandbox = Sandbox::new("builtin");
    for number in 0..500 {
        sandbox.write(format!("data/world/m/{number}"), "");
    }
    let globs = r#"/data, exclude: ["*.tmp"], volatile: ["*-journal"]}"#;
    with_hooks(&sandbox, &TWO_VOLUMES.replace("/data}", globs), "", "");
    let play = || {
        for name in ["data/world/cache.tmp", "data/world/map.db-journal"] {
            sandbox.write(name, "");
            sandbox.remove(name);
        }
    };
    let point = beside(play, || sandbox.backup());
    assert_eq!(
        point["manifest"]["consistency"]["achieved"],
        "application-consistent"
    );
}

fn a_large_volatile_log_is_read_after_the_resume_as_it_was_in_the_pause(engine: &str) {
    let sandbox = Sandbox::new(engine);
    let log = "data/world/logs/latest.log";
    sandbox.write(log, noise(1, 2 * MIB));
    with_hooks(
        &sandbox,
        &TWO_VOLUMES.replace("/data}", "/data, volatile: [logs/]}"),
        &format!("echo saved >> {log}; cp -a data tmp/paused"),
        &format!("find state -size +1000k > spooled; echo resumed >> {log}; mv {log} tmp/rotated"),
    );
    let point = sandbox.backup();
    assert_eq!(sandbox.read("spooled"), "");
    sandbox.remove("data");
    sandbox.run("mv tmp/paused data").ok();
    volumes_in(&sandbox, &point).assert_eq(&volumes(&sandbox));
}
