//! Files that no longer parse make a point suspect, and those that never did make a note.

use std::fs;
use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use savepoint_tests::{Sandbox, noise, wait_for};
use serde_json::{Value, json};

const LEVEL: &str = "data/world/level.dat";
const REGION: &str = "data/world/region/r.0.0.mca";
const MAP: &str = "data/world/map.sqlite";
/// Of a chunk, so that a region of 64 has several blobs.
const SECTORS: usize = 12;

fn level(seed: u64) -> Vec<u8> {
    let nbt = [
        b"\x0a\0\0\x07\0\x01a\0\0\x01\0",
        &noise(seed, 256)[..],
        &[0],
    ]
    .concat();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&nbt).unwrap();
    encoder.finish().unwrap()
}

fn region(chunks: usize) -> Vec<u8> {
    let mut file = vec![0; 8192];
    for slot in 0..chunks {
        let mut encoder = ZlibEncoder::new(vec![2], Compression::none());
        encoder.write_all(&noise(slot as u64 + 1, 45_000)).unwrap();
        let (chunk, place) = (
            encoder.finish().unwrap(),
            (2 + slot * SECTORS) << 8 | SECTORS,
        );
        file[4 * slot..][..4].copy_from_slice(&(place as u32).to_be_bytes());
        file.extend((chunk.len() as u32).to_be_bytes());
        file.extend(chunk);
        file.resize((2 + (slot + 1) * SECTORS) * 4096, 0);
    }
    file
}

fn edit(sandbox: &Sandbox, path: &str, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(sandbox.path(path)).unwrap();
    edit(&mut bytes);
    sandbox.write(path, bytes);
}

fn damage_chunk(sandbox: &Sandbox, slot: usize) {
    edit(sandbox, REGION, |file| {
        file[(3 + slot * SECTORS) * 4096] ^= 1
    });
}

fn world() -> Sandbox {
    let sandbox = Sandbox::new("builtin");
    sandbox.target("volumes: [{name: world, path: data/world, volatile: [cache.json]}]");
    sandbox.write(LEVEL, level(1));
    sandbox.write(REGION, region(4));
    sandbox
}

fn next(sandbox: &Sandbox) -> Value {
    sandbox.in_process().backup().exits(0).json()
}

/// Each of `expected` is part of one reason, in order.
#[track_caller]
fn assert_broken(point: &Value, expected: &[&str]) {
    let reasons = point["suspect"].as_array().map_or(&[][..], |all| all);
    assert_eq!(reasons.len(), expected.len(), "{}", point["suspect"]);
    for (reason, words) in reasons.iter().zip(expected) {
        assert_eq!(reason["code"], "broken");
        let message = reason["message"].as_str().unwrap();
        assert!(message.contains(words), "{message}");
    }
}

fn checks(point: &Value) -> &Value {
    &point["manifest"]["checks"]
}

#[test]
fn a_chunk_that_breaks_is_an_alarm_and_one_that_was_broken_is_not() {
    let sandbox = world();
    sandbox.write(REGION, region(64));
    damage_chunk(&sandbox, 1);
    let first = next(&sandbox);
    assert_broken(&first, &[]);
    let note = checks(&first)["notes"][0].as_str().unwrap();
    assert!(note.starts_with("world/region/r.0.0.mca: chunk 1,0 does not"));

    edit(&sandbox, REGION, |file| file[(4 + SECTORS) * 4096] ^= 1);
    let said = sandbox.savepoint("backup").ok();
    said.says("Checked 1 changed file. Broken, and not known to have been sound: world/region");
    // The old flaw changes too, and must not hide the new one.
    edit(&sandbox, REGION, |file| file[(5 + SECTORS) * 4096] ^= 1);
    damage_chunk(&sandbox, 60);
    let words = "region/r.0.0.mca of volume world is newly broken: chunk 28,1 does not decompress";
    assert_broken(&next(&sandbox), &[words]);
    // It is compared with the last good point, not with the last one.
    assert_broken(&next(&sandbox), &[words]);

    sandbox.savepoint("accept latest").ok();
    let accepted = next(&sandbox);
    assert_broken(&accepted, &[]);
    assert_eq!(*checks(&accepted), json!({"checked": 0, "unchecked": 0}));
}

#[test]
fn a_file_that_loses_its_format_is_broken_and_verify_names_it() {
    let sandbox = world();
    let database = rusqlite::Connection::open(sandbox.path(MAP)).unwrap();
    database.execute_batch("CREATE TABLE t (a)").unwrap();
    drop(database);
    let write_others = |seed, json: &str| {
        sandbox.write("data/world/valheim.db", noise(seed, 900));
        for name in ["ops.json", "cache.json", "backups/ops.json"] {
            sandbox.write(format!("data/world/{name}"), json);
        }
    };
    write_others(1, "[1, 2]");
    assert_eq!(
        *checks(&next(&sandbox)),
        json!({"checked": 4, "unchecked": 0})
    );

    write_others(2, "[1, ");
    sandbox.write(LEVEL, "");
    edit(&sandbox, MAP, |file| file[..16].fill(7));
    let expected = [
        "level.dat of volume world is newly broken: it was gzip data, and is empty",
        "it is no longer an SQLite database",
        "ops.json of volume world",
    ];
    assert_broken(&next(&sandbox), &expected);

    let verified = sandbox.savepoint("verify --worlds good").ok();
    verified.says("no flaw in 6 files");
    let found = sandbox.savepoint("verify --worlds --json").exits(1).json();
    let broken = found["worlds"]["broken"].as_array().unwrap();
    let names = [
        "cache.json",
        "level.dat",
        "map.sqlite",
        "ops.json",
        "backups/ops.json",
    ];
    assert_eq!(
        Vec::from_iter(broken.iter().map(|file| file["file"].clone())),
        names.map(|name| format!("world/{name}"))
    );
    assert_eq!(found["damaged"], json!([]));
}

#[test]
fn a_database_is_judged_with_its_log_and_again_when_only_that_is_gone() {
    let sandbox = world();
    let database = rusqlite::Connection::open(sandbox.path("game.sqlite")).unwrap();
    let sql = "PRAGMA journal_mode = WAL; CREATE TABLE t (a); PRAGMA wal_checkpoint(TRUNCATE);
        INSERT INTO t VALUES (1);";
    database.execute_batch(sql).unwrap();
    for ending in ["", "-wal"] {
        let bytes = fs::read(sandbox.path(format!("game.sqlite{ending}"))).unwrap();
        sandbox.write(format!("{MAP}{ending}"), bytes);
    }
    // As a checkpoint that was cut off leaves it.
    edit(&sandbox, MAP, |file| file[4096..].fill(0));
    let before = sandbox.tree("data");
    assert_eq!(
        *checks(&next(&sandbox)),
        json!({"checked": 3, "unchecked": 0})
    );
    sandbox.tree("data").assert_eq(&before);
    sandbox.remove(format!("{MAP}-wal"));
    assert_broken(&next(&sandbox), &["map.sqlite of volume world"]);
}

/// The game writes `level.dat` at each of these steps of a backup.
fn backup_during(sandbox: &Sandbox, writes: &[(&'static str, &[u8])]) -> Value {
    let path = sandbox.path(LEVEL);
    // Only a file that has been quiet is trusted by its stat.
    wait_for("level.dat to be quiet", || {
        let written = path.metadata().unwrap().modified().unwrap();
        written.elapsed().unwrap_or_default() > Duration::from_millis(150)
    });
    let writes = Vec::from_iter(writes.iter().map(|(step, bytes)| (*step, bytes.to_vec())));
    let at_step = move |now: &str| {
        let mut due = writes.iter().filter(|(step, _)| *step == now);
        due.try_for_each(|(_, bytes)| fs::write(&path, bytes))
    };
    sandbox
        .in_process()
        .at_step(at_step)
        .backup()
        .exits(0)
        .json()
}

#[test]
fn what_was_captured_is_judged_and_not_what_the_game_has_written_since() {
    let sandbox = world();
    let torn = |seed| [&level(seed)[..200], &vec![0; level(seed).len() - 200]].concat();
    next(&sandbox);
    sandbox.write(LEVEL, level(2));
    let point = backup_during(&sandbox, &[("capture.cut", &torn(2))]);
    assert_broken(&point, &[]);
    assert_eq!(*checks(&point), json!({"checked": 1, "unchecked": 0}));
    assert_broken(
        &backup_during(&sandbox, &[("capture.cut", &level(3))]),
        &["level.dat"],
    );
    let in_the_cut = [("capture.live", &torn(4)[..]), ("capture.cut", &level(4))];
    assert_broken(&backup_during(&sandbox, &in_the_cut), &["level.dat"]);
}

#[test]
fn an_earlier_version_that_cannot_be_read_raises_no_alarm() {
    let sandbox = world();
    next(&sandbox);
    let packs = walkdir::WalkDir::new(sandbox.path("repo/data")).into_iter();
    let size = |pack: &walkdir::DirEntry| pack.metadata().unwrap().len();
    let of_data = packs.flatten().max_by_key(size).unwrap();
    let mut rotten = fs::read(of_data.path()).unwrap();
    rotten[90_000] ^= 1;
    fs::remove_file(of_data.path()).unwrap();
    fs::write(of_data.path(), rotten).unwrap();
    damage_chunk(&sandbox, 2);
    let point = next(&sandbox);
    assert_broken(&point, &[]);
    assert_eq!(checks(&point)["unchecked"], 1);
}

#[test]
fn a_broken_save_under_a_new_name_is_suspect_if_it_is_the_essential_one() {
    let sandbox = Sandbox::new("builtin");
    sandbox.target("volumes: [{name: world, path: data/world, essential: ['save-*.json']}]");
    sandbox.write("data/world/save-1.json", "{}");
    sandbox.backup();
    sandbox.write("data/world/other.json", "{");
    assert!(sandbox.backup()["suspect"].is_null());
    sandbox.remove("data/world/save-1.json");
    sandbox.write("data/world/save-2.json", "{");
    assert_eq!(sandbox.backup()["suspect"][0]["code"], "broken");
}
