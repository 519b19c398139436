//! Regions and databases, which games rewrite in place: what a change costs, in the pause and in the repository.

use std::fs::File;
use std::os::unix::fs::FileExt;

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use savepoint_tests::{Mount, Sandbox, TWO_VOLUMES, id, noise};
use serde_json::Value;

use crate::common::{MIB, settle, volumes, volumes_in};

const REGION: &str = "data/world/r.0.0.mca";
const DATABASE: &str = "data/world/map.sqlite";
const ROWS: &str = "CREATE TABLE blocks(pos INTEGER PRIMARY KEY, data BLOB);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
    INSERT INTO blocks SELECT i, randomblob(1000) FROM n;";
/// Changes two places of each file.
const SAVE: &str = "
for sector in 0 500; do head -c 4096 /dev/urandom | dd of=data/world/r.0.0.mca bs=4096 seek=$sector conv=notrunc status=none; done
sqlite3 data/world/map.sqlite 'UPDATE blocks SET data = randomblob(1000) WHERE pos IN (1000, 3000)'";
/// Two pieces of the region, three of the database, and a point's own data.
const LITTLE: u64 = 600 << 10;

/// Each has 4 MiB that do not compress.
fn add_world(sandbox: &Sandbox) {
    sandbox.write(REGION, noise(1, 4 * MIB));
    sandbox.command("sqlite3").args([DATABASE, ROWS]).ok();
    sandbox.write_script("save", SAVE);
    settle(sandbox, DATABASE);
}

fn world(engine: &str) -> Sandbox {
    let sandbox = Sandbox::new(engine);
    add_world(&sandbox);
    sandbox
}

/// `unquiesce` notes how much was spooled and what the volumes held, and then the game saves again.
fn saves_in_the_pause(sandbox: &Sandbox, rest: &str) {
    sandbox.write_script(
        "resume",
        "du -sb state | cut -f1 > spooled; rm -rf paused; cp -a data paused
head -c 300000 /dev/urandom | dd of=data/world/r.0.0.mca bs=4096 seek=700 conv=notrunc status=none
sqlite3 data/world/map.sqlite 'UPDATE blocks SET data = randomblob(1000) WHERE pos % 500 = 7'",
    );
    sandbox.target(&format!(
        "{TWO_VOLUMES}consistency: application-consistent
hooks: {{quiesce: [{{exec: [./save]}}], unquiesce: [{{exec: [./resume]}}]{rest}}}"
    ));
}

fn assert_is_as_paused(sandbox: &Sandbox, point: &Value) {
    volumes_in(sandbox, point).assert_eq(&sandbox.tree("paused").without_root());
}

fn spooled(sandbox: &Sandbox) -> u64 {
    sandbox.read("spooled").trim().parse().unwrap()
}

fn added(point: &Value) -> u64 {
    point["bytesAdded"].as_u64().unwrap()
}

#[test]
fn a_few_changed_pages_add_little_and_stock_restic_prunes_and_restores_them() {
    let sandbox = world("builtin");
    let first = sandbox.backup();
    sandbox.run("./save").ok();
    let second = sandbox.backup();
    assert!(added(&second) < LITTLE, "{}", added(&second));
    let old = first["snapshot"].as_str().unwrap();
    sandbox.restic(&format!("forget {old} --prune")).ok();
    sandbox.check_repository();
    volumes_in(&sandbox, &second).assert_eq(&volumes(&sandbox));
}

#[test]
fn the_pause_copies_only_changed_pieces_whether_or_not_the_live_pass_read_the_file() {
    let sandbox = world("builtin");
    sandbox.backup();
    saves_in_the_pause(&sandbox, "");
    // The first finds the files as the last point has them, and the second reads them before the pause.
    for files_read in [0, 2] {
        let point = sandbox.backup();
        assert_eq!(point["filesRead"], files_read);
        assert!(spooled(&sandbox) < LITTLE, "{}", spooled(&sandbox));
        assert_is_as_paused(&sandbox, &point);
        assert_eq!(point["suspect"], Value::Null);
    }
}

#[test]
fn a_file_that_grows_or_shrinks_in_the_pause_is_captured_as_it_was_then() {
    let sandbox = world("builtin");
    saves_in_the_pause(&sandbox, "");
    for size in ["5000000", "1234567", "4096"] {
        sandbox.write_script("save", &format!("truncate -s {size} {REGION}"));
        assert_is_as_paused(&sandbox, &sandbox.backup());
    }
}

#[test]
fn a_database_that_breaks_in_the_pause_is_judged_as_it_was_then() {
    let sandbox = world("builtin");
    sandbox.backup();
    saves_in_the_pause(&sandbox, "");
    sandbox.write_script(
        "save",
        &format!(
            "cp {DATABASE} sound; dd if=/dev/zero of={DATABASE} bs=4096 seek=1 count=1 conv=notrunc"
        ),
    );
    sandbox.write_script("resume", &format!("cat sound > {DATABASE}"));
    let outcome = sandbox.savepoint("backup --json").run();
    let suspect = outcome.json()["suspect"].to_string();
    assert!(suspect.contains("map.sqlite"), "{outcome}");
}

#[test]
fn a_flush_ahead_of_the_pause_leaves_it_nothing_to_copy() {
    let sandbox = world("builtin");
    sandbox.backup();
    sandbox.write_script("flush", &format!("head -c 3000000 /dev/urandom > {REGION}"));
    sandbox.write_script("save", "true");
    saves_in_the_pause(&sandbox, ", flush: [{exec: [./flush]}]");
    let point = sandbox.backup();
    assert!(added(&point) > 3_000_000 && spooled(&sandbox) < 100_000);
    assert_is_as_paused(&sandbox, &point);

    sandbox.write_script("flush", "exit 1");
    let outcome = sandbox.savepoint("backup").ok();
    outcome.says("did not save ahead of the pause");

    // A late write of the first save would confirm the second.
    sandbox.write_script("flush", "touch flushed");
    sandbox.write_script("save", "echo saved > data/world/level.dat");
    sandbox.edit_target("[./save]}", "[./save], file: level.dat}");
    sandbox.backup();
    assert!(!sandbox.exists("flushed"));
}

/// The second write through a mapping moves no timestamp, unless its page was cleaned in between.
#[allow(unsafe_code)]
fn catches_a_write_through_mmap_between_two_rounds(sandbox: &Sandbox) {
    sandbox.backup();
    sandbox.write_script("save", "true");
    saves_in_the_pause(sandbox, "");
    let mut options = File::options();
    let file = options.read(true).write(true).open(sandbox.path(REGION));
    let (access, shared) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED);
    // SAFETY: a new mapping, of a file that is longer and that nobody truncates.
    let page = unsafe { mmap(std::ptr::null_mut(), 4096, access, shared, file.unwrap(), 0) };
    let page = page.unwrap();
    // SAFETY: the page is mapped until the end of the test.
    let write = |value: u8| unsafe { page.cast::<u8>().write_volatile(value) };
    let steps = std::cell::Cell::new(0);
    let outcome = sandbox.savepoint("backup --json").crawl("capture.", || {
        // After the live pass, and after the first round.
        if matches!(steps.replace(steps.get() + 1), 1 | 2) {
            write(steps.get());
        }
    });
    // SAFETY: the page is not used again.
    unsafe { munmap(page, 4096) }.unwrap();
    let point = outcome.exits(0).json();
    let captured = sandbox.extract_with_restic(&point).join("world/r.0.0.mca");
    assert_eq!(std::fs::read(captured).unwrap()[0], 3);
}

#[test]
fn a_patch_is_compared_by_content_in_the_next_round() {
    let sandbox = Sandbox::new("builtin");
    // On a shared file system, another test's sync could clean the page and so hide a fault.
    let _own = Mount::xfs(&sandbox.path("data/world"), &sandbox.path("image"));
    add_world(&sandbox);
    catches_a_write_through_mmap_between_two_rounds(&sandbox);
}

/// The volume and the state folder on one XFS.
fn with_reflinks() -> Option<(Sandbox, [Mount; 3])> {
    let sandbox = Sandbox::new("builtin");
    let disk = Mount::xfs(&sandbox.path("disk"), &sandbox.path("image"))?;
    sandbox.run("mkdir -p disk/world disk/state state").ok();
    let world = Mount::bind(&sandbox.path("data/world"), &sandbox.path("disk/world"))?;
    let state = Mount::bind(&sandbox.path("state"), &sandbox.path("disk/state"))?;
    add_world(&sandbox);
    Some((sandbox, [state, world, disk]))
}

#[test]
fn with_reflinks_the_pause_clones_files_and_still_sees_a_later_write() {
    let Some((sandbox, _mounts)) = with_reflinks() else {
        return;
    };
    sandbox.backup();
    saves_in_the_pause(&sandbox, "");
    let point = sandbox.backup();
    // A clone is as long as its original, where a patch is short.
    assert!(spooled(&sandbox) > 8_000_000 && added(&point) < LITTLE);
    assert_is_as_paused(&sandbox, &point);

    let tight = sandbox.savepoint("backup");
    let point = tight.env("SAVEPOINT_TEST_SPOOL_BYTES", "2000000").json();
    assert!(spooled(&sandbox) < LITTLE);
    assert_is_as_paused(&sandbox, &point);
    catches_a_write_through_mmap_between_two_rounds(&sandbox);
}

#[test]
fn a_file_that_the_other_engine_has_cut_is_neither_stored_again_nor_taken_for_changed() {
    for [first, second] in [["restic", "builtin"], ["builtin", "restic"]] {
        let sandbox = world(first);
        let old = sandbox.backup();
        sandbox.edit_target(first, second);
        let plan = sandbox.restore("latest --dry-run").ok();
        assert!(!plan.stdout.contains("r.0.0.mca"), "{plan}");
        let changes = sandbox.savepoint(&format!("diff {}", id(&old))).ok();
        assert!(!changes.stdout.contains("r.0.0.mca"), "{changes}");
        if second == "builtin" {
            sandbox.run(&format!("touch {REGION} {DATABASE}")).ok();
            assert!(added(&sandbox.backup()) < 100_000);
        }

        let region = File::options().write(true).open(sandbox.path(REGION));
        region.unwrap().write_all_at(b"x", 3 << 20).unwrap();
        let changes = sandbox.savepoint(&format!("diff {}", id(&old))).ok();
        assert!(changes.stdout.contains("r.0.0.mca"), "{changes}");
        volumes_in(&sandbox, &sandbox.backup()).assert_eq(&volumes(&sandbox));
        sandbox.restore(id(&old)).ok();
        volumes(&sandbox).assert_eq(&volumes_in(&sandbox, &old));
        if second == "builtin" {
            let new = sandbox.backup();
            let changes = sandbox.savepoint(&format!("diff {} {}", id(&old), id(&new)));
            assert!(!changes.ok().stdout.contains("r.0.0.mca"));
        }
    }
}

#[test]
fn a_small_volatile_file_is_read_after_the_resume_but_a_database_in_the_pause() {
    let sandbox = Sandbox::new("builtin");
    let write = |word| {
        format!(
            "cd data/world/tmp; echo {word} | tee cache.json a.db-journal 000003.log; echo {word} | cat ../../../magic - > a.db"
        )
    };
    sandbox.mkdir("data/world/tmp");
    sandbox.write("magic", "SQLite format 3\0");
    sandbox.write_script("save", &format!("{}; touch gone", write("paused")));
    sandbox.write_script("resume", &format!("{}; rm gone", write("running again")));
    sandbox.target(&format!(
        "{}hooks: {{quiesce: [{{exec: [./save]}}], unquiesce: [{{exec: [./resume]}}]}}",
        TWO_VOLUMES.replace("/data}", "/data, volatile: [tmp/]}")
    ));
    let folder = sandbox.extract_with_restic(&sandbox.backup());
    let read = |name| std::fs::read_to_string(folder.join("world/tmp").join(name)).ok();
    assert_eq!(read("cache.json").unwrap(), "running again\n");
    for name in ["a.db", "a.db-journal", "000003.log"] {
        assert!(read(name).unwrap().ends_with("paused\n"), "{name}");
    }
    assert_eq!(read("gone"), None);
}
