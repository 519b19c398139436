//! Random trees and edits: a backup and a restore must do what a plain copy does.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rustix::fs::{CWD, Mode, mkfifoat};
use savepoint_tests::{Cmd, Kind, NOBODY, Sandbox, Tree, id, is_root, noise};

const EXCLUDED: &str = "x.tmp";

#[derive(Clone, Debug)]
enum Edit {
    /// In place if the file exists, so its other names change too. Few seeds, so contents repeat.
    Write {
        seed: u64,
        size: usize,
    },
    Folder,
    Symlink(PathBuf),
    Fifo,
    /// These three pick among the existing entries.
    HardLink(usize),
    MoveHere(usize),
    Chmod(usize, u32),
    Remove,
}

type Edits = Vec<(PathBuf, Edit)>;

/// Few names, so that edits collide and change the types of each other's entries.
fn path() -> impl Strategy<Value = PathBuf> {
    let name = prop_oneof![4 => Just("a"), 3 => Just("a.b"), 3 => Just("é"), 1 => Just(EXCLUDED)];
    prop::collection::vec(name, 1..4).prop_map(PathBuf::from_iter)
}

fn edits() -> impl Strategy<Value = Edits> {
    let size = prop::sample::select(&[0, 9, 9, 9, 5000, 700_000][..]);
    let mode = prop::sample::select(&[0o500, 0o555, 0o700, 0o1777][..]);
    let edit = prop_oneof![
        6 => (0..3_u64, size).prop_map(|(seed, size)| Edit::Write { seed, size }),
        1 => Just(Edit::Folder),
        1 => path().prop_map(Edit::Symlink),
        1 => Just(Edit::Fifo),
        3 => (0..99_usize).prop_map(Edit::HardLink),
        1 => (0..99_usize).prop_map(Edit::MoveHere),
        3 => (0..99_usize, mode).prop_map(|(pick, mode)| Edit::Chmod(pick, mode)),
        1 => Just(Edit::Remove),
    ];
    prop::collection::vec((path(), edit), 1..14)
}

fn is_excluded(path: &Path) -> bool {
    path.iter().any(|name| name == EXCLUDED)
}

fn pick(root: &Path, index: usize, wanted: impl Fn(&Path, &Kind) -> bool) -> Option<PathBuf> {
    let entries = Tree::read(root).0.into_iter().skip(1);
    let names: Vec<_> = entries
        .filter(|(name, entry)| wanted(name, &entry.kind))
        .collect();
    names
        .get(index.checked_rem(names.len())?)
        .map(|(name, _)| root.join(name))
}

fn clear(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

fn apply(sandbox: &Sandbox, edits: &Edits) {
    let root = sandbox.path("live");
    sandbox
        .run("find live ! -type l ! -perm -u+w -exec chmod u+w {} +")
        .ok();
    for (name, edit) in edits
        .iter()
        .filter(|(_, edit)| !matches!(edit, Edit::Chmod(..)))
    {
        let mut path = root.clone();
        for part in name {
            if !path.symlink_metadata().is_ok_and(|stat| stat.is_dir()) {
                clear(&path);
                fs::create_dir(&path).unwrap();
            }
            path.push(part);
        }
        let is_file = path.symlink_metadata().is_ok_and(|stat| stat.is_file());
        if !(is_file && matches!(edit, Edit::Write { .. })) {
            clear(&path);
        }
        // No inode may be both inside and outside the backup: a restore would have to split it.
        let movable = |other: &Path| !is_excluded(name) && !is_excluded(other);
        match edit {
            Edit::Write { seed, size } => sandbox.write(&path, noise(*seed, *size)),
            Edit::Folder => sandbox.mkdir(&path),
            Edit::Symlink(to) => symlink(to, &path).unwrap(),
            Edit::Fifo => mkfifoat(CWD, &path, Mode::RWXU).unwrap(),
            Edit::HardLink(index) => {
                let file =
                    |other: &Path, kind: &Kind| movable(other) && matches!(kind, Kind::File { .. });
                if let Some(from) = pick(&root, *index, file) {
                    fs::hard_link(from, &path).unwrap();
                }
            }
            Edit::MoveHere(index) => {
                let apart = |other: &Path, _: &Kind| movable(other) && !name.starts_with(other);
                if let Some(from) = pick(&root, *index, apart) {
                    fs::rename(from, &path).unwrap();
                }
            }
            Edit::Chmod(..) | Edit::Remove => {}
        }
    }
    // Last, since a read-only folder would stop the other edits.
    for (_, edit) in edits {
        if let Edit::Chmod(index, mode) = edit
            && let Some(path) = pick(&root, *index, |_, kind| !matches!(kind, Kind::Symlink(_)))
        {
            sandbox.chmod(path, *mode);
        }
    }
    if is_root() {
        let owner = format!("{NOBODY}:{NOBODY}");
        Cmd::new("chown")
            .args(["-hR", "--from=0", &owner])
            .arg(root)
            .ok();
    }
}

/// Splits a tree into what a backup covers and what it excludes.
fn split(tree: Tree) -> (Tree, Tree) {
    let (excluded, covered) = tree.0.into_iter().partition(|(name, _)| is_excluded(name));
    (Tree(covered), Tree(excluded))
}

fn check(sandbox: &Sandbox, rounds: &[Edits; 3], low_space: bool) {
    let mut points = Vec::new();
    for (round, edits) in rounds[..2].iter().enumerate() {
        apply(sandbox, edits);
        sandbox.run(&format!("cp -a live copies/{round}")).ok();
        points.push(sandbox.savepoint("backup --allow-empty").json());
    }
    let copy = |round: usize| split(sandbox.tree(format!("copies/{round}"))).0;
    sandbox
        .tree(sandbox.extract_with_restic(&points[1]).join("live"))
        .assert_eq(&copy(1));

    apply(sandbox, &rounds[2]);
    let before = sandbox.tree("live");
    let (wanted, excluded) = (copy(0), split(before.clone()).1);
    let holds_excluded = |name: &Path| excluded.0.keys().any(|inner| inner.starts_with(name));
    let flags = if low_space { "--low-space" } else { "" };
    let restore = sandbox.restore(&format!("{} {flags}", id(&points[0])));

    // A folder with excluded files in it cannot make way for a file.
    if wanted
        .0
        .iter()
        .any(|(name, entry)| entry.kind != Kind::Folder && holds_excluded(name))
    {
        restore.exits(20);
    } else {
        restore.ok();
        let (mut covered, untouched) = split(sandbox.tree("live"));
        covered
            .0
            .retain(|name, _| wanted.0.contains_key(name) || !holds_excluded(name));
        covered.assert_eq(&wanted);
        untouched.assert_eq(&excluded);
        if sandbox.points().len() > points.len() {
            sandbox.restore("undo").ok();
        }
    }
    sandbox.tree("live").assert_eq(&before);
}

fn run(engine: &str, cases: u32) {
    let setting = |name| {
        std::env::var(name)
            .ok()
            .map(|value| value.parse::<u32>().unwrap())
    };
    let config = Config {
        cases: setting("SAVEPOINT_TEST_CASES").unwrap_or(cases),
        rng_seed: RngSeed::Fixed(setting("SAVEPOINT_TEST_SEED").unwrap_or(1).into()),
        max_shrink_iters: 100,
        failure_persistence: None,
        ..Config::default()
    };
    let mut sandbox = Sandbox::new(engine);
    sandbox.target("volumes: [{name: live, path: live, exclude: ['*.tmp']}]");
    sandbox.drop_privileges();
    sandbox.run("cp -a repo empty").ok();
    let cases = ([edits(), edits(), edits()], any::<bool>());
    let result = TestRunner::new(config).run(&cases, |(rounds, low_space)| {
        let reset = "chmod -fR u+w live copies; rm -rf live copies repo state
            mkdir live copies && cp -a empty repo";
        sandbox.run("sh -c").arg(reset).ok();
        check(&sandbox, &rounds, low_space);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn the_builtin_engine_agrees_with_a_plain_copy() {
    run("builtin", 40);
}

#[test]
fn the_restic_engine_agrees_with_a_plain_copy() {
    run("restic", 6);
}
