//! Files are kept packed in memory, many to a block. No change may hide among them.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Once;

use rustix::fs::{XattrFlags, setxattr};
use savepoint_tests::{Sandbox, id, noise, restoring};
use serde_json::Value;

use crate::common::{settle, volumes, volumes_in};

/// Enough for several blocks in one folder.
const FILES: u64 = 200;

/// Each is given a folder, and the number of a file in it.
const CHANGES: [fn(&Path, u64) -> io::Result<()>; 7] = [
    |map, n| {
        let path = map.join(format!("{n:03}"));
        let mtime = path.metadata()?.modified()?;
        fs::write(&path, noise(FILES + n, 100))?;
        File::open(&path)?.set_modified(mtime)
    },
    |map, n| fs::write(map.join(format!("{n:03}.new")), "added"),
    |map, n| fs::remove_file(map.join(format!("{n:03}"))),
    |map, n| fs::rename(map.join(format!("{n:03}")), map.join(format!("to-{n}"))),
    |map, n| {
        let path = map.join(format!("{n:03}"));
        let mut rights = path.metadata()?.permissions();
        rights.set_readonly(true);
        fs::set_permissions(path, rights)
    },
    |map, n| {
        let path = map.join(format!("{n:03}"));
        Ok(setxattr(path, "user.mark", b"set", XattrFlags::empty())?)
    },
    |map, n| {
        fs::remove_file(map.join(format!("{n:03}")))?;
        fs::create_dir(map.join(format!("{n:03}")))
    },
];

/// One folder for each kind of change, so that no change brings another to light.
fn world() -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    for folder in 0..CHANGES.len() {
        for n in 0..FILES {
            sandbox.write(format!("data/world/{folder}/{n:03}"), noise(n, 100));
        }
    }
    sandbox
}

fn let_settle(sandbox: &Sandbox) {
    sandbox.write("last", "");
    settle(sandbox, "last");
}

fn change_all(world: &Path, n: u64) -> io::Result<()> {
    let mut changes = CHANGES.iter().enumerate();
    changes.try_for_each(|(folder, change)| change(&world.join(folder.to_string()), n))
}

/// File `n` of each folder changes when the backup first reaches `step`.
fn backup_changing(sandbox: &Sandbox, step: &'static str, n: u64) -> Value {
    let (world, once) = (sandbox.path("data/world"), Once::new());
    let at_step = move |now: &str| {
        if now == step {
            once.call_once(|| change_all(&world, n).unwrap());
        }
        Ok(())
    };
    sandbox
        .in_process()
        .at_step(at_step)
        .backup()
        .exits(0)
        .json()
}

#[test]
fn one_change_among_settled_files_is_captured_whenever_it_comes() {
    let sandbox = world();
    // The first and last files of a folder, and those on both sides of a block's end.
    for (step, n) in [
        ("capture.live", 63),
        ("capture.scanned", 64),
        ("capture.live", 199),
        ("capture.live", 0),
    ] {
        let_settle(&sandbox);
        let point = backup_changing(&sandbox, step, n);
        volumes_in(&sandbox, &point).assert_eq(&volumes(&sandbox));
    }
}

#[test]
fn a_change_between_two_rounds_of_the_cut_is_captured() {
    let sandbox = world();
    let_settle(&sandbox);
    sandbox.in_process().backup().exits(0);
    let (world, once) = (sandbox.path("data/world"), Once::new());
    let at_step = move |now: &str| {
        match now {
            // So that there is a second round.
            "capture.live" => fs::write(world.join("level.dat"), "level 2")?,
            "capture.round" => once.call_once(|| change_all(&world, 128).unwrap()),
            _ => {}
        }
        Ok(())
    };
    let backup = sandbox.in_process().at_step(at_step).backup();
    let point = backup.exits(0).json();
    volumes_in(&sandbox, &point).assert_eq(&volumes(&sandbox));
}

#[test]
fn a_restore_undoes_one_change_among_many_files() {
    let sandbox = world();
    let saved = volumes(&sandbox);
    let point = sandbox.in_process().backup().exits(0).json();
    change_all(&sandbox.path("data/world"), 64).unwrap();
    sandbox
        .in_process()
        .restore(&restoring(id(&point)))
        .exits(0);
    volumes(&sandbox).assert_eq(&saved);
}
