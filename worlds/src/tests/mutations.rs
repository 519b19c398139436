//! Damage to each sample, and reads that fail.

use std::cell::Cell;

use fastrand::Rng;
use savepoint_fuzz::{damage, damaged, fuzz};

use super::samples::*;
use super::*;

/// One record of a LevelDB manifest.
const EDIT: &[u8] = b"\x03\x09\x05\x01\x01k\x07\x00\x07\x09\x01a\x01z";

fn all() -> Vec<(&'static str, Files)> {
    let alone = |name, bytes: Vec<u8>| (name, Files::default().with(name, bytes));
    let logged = "PRAGMA wal_checkpoint(TRUNCATE); DELETE FROM blocks WHERE pos < 9;";
    let members = [&nbt(200)[..], &[7; 900]];
    vec![
        ("r.-1.2.mca", mixed_region()),
        ("CURRENT", leveldb()),
        ("map.db", database_with_hot_journal()),
        (
            "map.db",
            database(&format!("PRAGMA journal_mode = WAL; {BLOCKS} {logged}")),
        ),
        alone("level.dat", gzip(&nbt(200))),
        alone("level.dat", bedrock_level()),
        alone(
            "save.zip",
            zip(::zip::CompressionMethod::Deflated, &members),
        ),
        alone("a.json", super::json::LOOSE.into()),
    ]
}

/// Past [`check`], which would hide a panic.
fn is_broken(files: &Files, name: &str, scope: Scope) -> bool {
    let finding = parse(files, name, scope, &limits()).unwrap_or_else(Finding::from);
    matches!(finding, Finding::Broken(_))
}

/// Checking only the chunks that differ finds what checking all of the region `name` does.
fn assert_judged_alike(sound: &Files, files: &Files, name: &str) {
    let (earlier, later) = (&sound.0[name][..], &files.0[name][..]);
    assert!(!is_broken(sound, name, Scope::ChangedSince(&later)));
    let is_found = is_broken(files, name, Scope::ChangedSince(&earlier));
    assert_eq!(is_found, is_broken(files, name, Scope::Whole));
}

#[test]
fn damage_to_each_sample_is_noticed_and_makes_no_parser_panic() {
    for (name, sound) in all() {
        let is_noticed = |seed: &u64| {
            let (rng, mut files) = (&mut Rng::with_seed(*seed), sound.clone());
            let part = rng.usize(..files.0.len());
            damage(rng, files.0.values_mut().nth(part).unwrap());
            if crate::anvil::is_region(name) {
                assert_judged_alike(&sound, &files, name);
            }
            is_broken(&files, name, Scope::Whole)
        };
        assert!((0..200).filter(is_noticed).count() > 0, "{name}");
    }
}

#[test]
fn fuzz_a_region_is_judged_alike_whole_and_by_its_changes() {
    let (name, sound) = ("r.-1.2.mca", mixed_region());
    fuzz(&[sound.0[name].clone()], move |bytes| {
        assert_judged_alike(&sound, &sound.clone().with(name, bytes), name);
    });
}

/// The first byte picks the name, and the rest is the file.
#[test]
fn fuzz_no_file_crashes_its_parser() {
    const NAMES: [&str; 4] = ["level.dat", "save.zip", "a.json", "map.db"];
    let samples = all().into_iter().filter_map(|(name, files)| {
        let number = NAMES.iter().position(|known| *known == name)?;
        Some(
            [
                &[number as u8][..],
                &files.0[name][..files.0[name].len().min(8192)],
            ]
            .concat(),
        )
    });
    fuzz(&Vec::from_iter(samples), |bytes| {
        if let Some((number, content)) = bytes.split_first() {
            let name = NAMES[usize::from(*number) % NAMES.len()];
            assert_ne!(
                one(name, content),
                Finding::Unchecked("its parser crashed".into())
            );
        }
    });
}

/// A checksum would stop nearly all damage before it reached these parsers, so it is put right.
#[test]
fn fuzz_what_lies_behind_a_checksum() {
    fuzz(&[nbt(9), EDIT.to_vec(), lz4(&nbt(9))], |bytes| {
        let files = leveldb().with("MANIFEST-000002", record(1, bytes));
        is_broken(&files, "CURRENT", Scope::Whole);
        let chunk = |method| {
            let files = Files::default().with("r.0.0.mca", region(&[(method, bytes.to_vec())]));
            is_broken(&files, "r.0.0.mca", Scope::Whole)
        };
        // No bytes are both NBT and LZ4.
        assert!(chunk(3) | chunk(4));
    });
}

#[test]
fn damage_behind_a_sound_checksum_is_noticed() {
    let mut found = [0, 0];
    for (plain, edit) in damaged(&nbt(9), 1000).zip(damaged(EDIT, 1000)) {
        let files = leveldb().with("MANIFEST-000002", record(1, &edit));
        let files = files.with("level.dat", gzip(&plain));
        for (name, found) in ["level.dat", "CURRENT"].iter().zip(&mut found) {
            *found += u32::from(is_broken(&files, name, Scope::Whole));
        }
    }
    assert!(found.iter().all(|found| *found > 0), "{found:?}");
}

/// Its reads fail once it has served so many.
struct Failing<'a>(&'a Files, Cell<i32>);

impl Folder for Failing<'_> {
    fn size_of(&self, name: &str) -> Option<u64> {
        self.0.size_of(name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Content + '_>> {
        Ok(Box::new((self.0.open(name)?, &self.1)))
    }
}

impl Content for (Box<dyn Content + '_>, &Cell<i32>) {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.1.update(|left| left - 1);
        match self.1.get() {
            0.. => self.0.read_at(offset, buffer),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

#[test]
fn a_failed_read_at_any_step_leaves_a_file_unchecked() {
    for (name, files) in all() {
        for reads in 0.. {
            let folder = Failing(&files, reads.into());
            let finding = check(&folder, name, Scope::Whole, &limits());
            if folder.1.get() >= 0 {
                assert_eq!(finding, Finding::Sound, "{name}");
                break;
            }
            assert_unchecked(finding, "");
        }
    }
}
