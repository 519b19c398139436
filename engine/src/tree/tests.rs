//! Packed trees against plain lists, with seeded entries.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use savepoint_repository::{Id, NodeKind, Time};

use super::block::MOST_FILES;
use super::packed::{pack, unpack};
use super::{Among, Body, Data, Entry};
use crate::disk::Stat;

/// Often the same as the last one, and often at an end of the range.
fn number(rng: &mut Rng) -> u64 {
    match rng.u8(..6) {
        0 => rng.u64(..),
        1 => u64::MAX,
        2 => 1 << 63,
        3 => rng.u64(..300),
        _ => 0,
    }
}

fn bytes(rng: &mut Rng) -> Vec<u8> {
    (0..rng.usize(..200)).map(|_| rng.u8(..)).collect()
}

fn file(rng: &mut Rng, name: &OsStr) -> Entry {
    use NodeKind::*;
    let time = |rng: &mut Rng| Time {
        secs: number(rng) as i64,
        nanos: number(rng) as u32,
    };
    let stat = Stat {
        kind: [File, Symlink, Fifo, BlockDevice, CharDevice, Socket, Other][rng.usize(..7)],
        mode: number(rng) as u32,
        uid: number(rng) as u32,
        gid: number(rng) as u32,
        size: number(rng),
        mtime: time(rng),
        ctime: time(rng),
        inode: number(rng),
        device: number(rng),
        represents: number(rng),
        links: number(rng) as u32,
        is_mount_root: rng.bool(),
    };
    let data = match rng.u8(..8) {
        0 => Data::Unread,
        1 => Data::Gone,
        2 => Data::Unreadable,
        3 => Data::Spooled(number(rng)),
        _ => Data::Blobs((0..rng.u8(..4)).map(|_| Id::of(&bytes(rng))).collect()),
    };
    let trusted = rng.bool();
    Entry {
        name: name.into(),
        stat,
        xattrs: (0..rng.u8(..3)).map(|_| (bytes(rng), bytes(rng))).collect(),
        body: match rng.u8(..8) {
            0 => Body::Symlink(bytes(rng).into()),
            1 => Body::Special,
            _ => Body::File { data, trusted },
        },
    }
}

fn folder(name: &OsStr, children: impl IntoIterator<Item = Entry>) -> Entry {
    let mut folder = Entry::empty_root(Stat {
        kind: NodeKind::Dir,
        ..file(&mut Rng::with_seed(0), name).stat
    });
    folder.name = name.into();
    *folder.entries_mut().unwrap() = children.into_iter().collect();
    folder
}

fn shown(entry: &Entry) -> String {
    let body = match &entry.body {
        Body::Folder(_) => "folder".into(),
        Body::File { data, trusted } => format!("{data:?} {trusted}"),
        Body::Symlink(target) => format!("{target:?}"),
        Body::Special => "special".into(),
    };
    let (name, stat, xattrs) = (&entry.name, entry.stat, &entry.xattrs);
    format!("{name:?} {stat:?} {xattrs:?} {body}")
}

fn all_shown<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<String> {
    entries.into_iter().map(shown).collect()
}

#[test]
fn packing_loses_nothing() {
    let rng = &mut Rng::with_seed(1);
    let named = |n: usize| file(rng, "é".repeat(n % 100).as_ref());
    let files = Vec::from_iter((0..3000).map(named));
    let back = Vec::from_iter(unpack(&pack(&files).unwrap()));
    assert_eq!(all_shown(&back), all_shown(&files));
}

#[test]
fn a_typical_file_takes_less_than_sixty_bytes() {
    let rng = &mut Rng::with_seed(2);
    let model = file(rng, "".as_ref()).stat;
    let typical = |n: usize| {
        let written = Time {
            secs: 1_800_000_000 + rng.i64(0..1_000_000),
            nanos: rng.u32(..1_000_000_000),
        };
        let mut file = Entry::empty_root(model);
        (file.stat.mtime, file.stat.ctime) = (written, written);
        (file.stat.size, file.stat.inode) = (rng.u64(300..6000), rng.u64(..100_000));
        file.name = OsStr::new(&format!("{n}.bin")).into();
        file.set_data(Data::Blobs([Id::of(&bytes(rng))].into()), true);
        file
    };
    let files = Vec::from_iter((0..MOST_FILES).map(typical));
    assert!(pack(&files).unwrap().len() < 60 * files.len());
}

#[test]
fn a_folder_behaves_like_a_sorted_list_whichever_blocks_are_open() {
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let any_name = |rng: &mut Rng| OsString::from(rng.usize(..4 * MOST_FILES).to_string());
        let mut model = BTreeMap::new();
        for _ in 0..seed as usize * MOST_FILES {
            let name = any_name(rng);
            let entry = match rng.u8(..10) {
                0 => folder(&name, []),
                _ => file(rng, &name),
            };
            model.insert(name, entry);
        }
        let mut root = folder("".as_ref(), model.values().cloned());
        for _ in 0..150 {
            let name = any_name(rng);
            step(rng, &name, &mut root, &mut model);
            let expected = all_shown(model.values());
            let mut walked = Vec::new();
            root.walk(&mut PathBuf::new(), &mut |_, it| walked.push(shown(it)));
            assert_eq!(walked[1..], expected, "seed {seed}");
            assert_eq!(all_shown(root.children().iter()), expected, "seed {seed}");
        }
        assert_eq!(
            all_shown(root.entries().borrowed()),
            all_shown(model.values())
        );
    }
}

/// Does the same to both.
fn step(rng: &mut Rng, name: &OsStr, root: &mut Entry, model: &mut BTreeMap<OsString, Entry>) {
    let (path, new) = (Path::new(name), file(rng, name));
    let is_named = |_: &Path, file: &Entry| *file.name == *name;
    match rng.u8(..7) {
        0 => assert_eq!(root.find(path).map(shown), model.get(name).map(shown)),
        1 => assert_eq!(
            all_shown(&root.detach(path)),
            all_shown(&model.remove(name))
        ),
        2 => {
            root.attach_unread(path, new.stat);
            let mut unread = Entry {
                xattrs: Box::default(),
                ..new
            };
            unread.set_data(Data::Unread, false);
            model.entry(name.into()).or_insert(unread);
        }
        3 => {
            let files = root.files_mut(Among::All, &is_named).into_iter();
            (files.flat_map(|(_, files)| files)).for_each(|file| *file = new.clone());
            let old = model.get_mut(name).filter(|old| old.data().is_some());
            old.into_iter().for_each(|old| *old = new.clone());
        }
        4 => {
            let entries = root.entries_mut().unwrap();
            let mut all = entries.take();
            for old in all.iter_mut().filter(|old| *old.name == *name) {
                *old = new.clone();
                model.insert(name.into(), new.clone());
            }
            entries.refill(all);
        }
        5 => {
            let grow = |entry: &mut Entry| entry.stat.size = entry.stat.size.wrapping_add(1);
            root.walk_mut(&mut { grow });
            model.values_mut().for_each(grow);
        }
        _ => {
            let settle = |file: &mut Entry| file.set_data(Data::Blobs(Box::default()), true);
            let groups = root.choose(Among::Unsettled, &|_, _| true).into_iter();
            for some in groups.flat_map(|(_, chosen)| chosen) {
                some.edit(|files| files.into_iter().for_each(settle));
            }
            for file in model.values_mut() {
                match &file.body {
                    Body::File {
                        data: Data::Blobs(_),
                        trusted: true,
                    } => {}
                    Body::File { .. } => settle(file),
                    _ => {}
                }
            }
        }
    }
}
