//! Steps that several groups of tests share.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use savepoint_repository::BlobKind;
use savepoint_tests::{Cmd, Sandbox, Signal, Tree, id, sha256, snapshot, wait_for};
use serde_json::Value;

pub const MIB: usize = 1 << 20;

/// The manifest's entry for a volume.
pub fn volume<'a>(point: &'a Value, name: &str) -> &'a Value {
    let volumes = point["manifest"]["volumes"].as_array().unwrap();
    volumes
        .iter()
        .find(|volume| volume["name"] == name)
        .unwrap()
}

/// All the volumes, as one tree. The folder that holds them is not part of any.
pub fn volumes(sandbox: &Sandbox) -> Tree {
    sandbox.tree("data").without_root()
}

/// What stock restic finds in `point`, in the form of [`volumes`].
pub fn volumes_in(sandbox: &Sandbox, point: &Value) -> Tree {
    let folder = sandbox.extract_with_restic(point);
    sandbox.tree(folder).without_root()
}

/// Changes, adds and removes files in both volumes of a new sandbox.
pub fn play(sandbox: &Sandbox) {
    sandbox.write("data/world/level.dat", "level 2, griefed");
    sandbox.write("data/world/later/new.dat", "made after the point");
    sandbox.remove("data/world/players/alex.dat");
    sandbox.write("data/extra/mod.cfg", "difficulty=hard");
}

/// Waits until `path` is old enough for a backup to trust its timestamps.
pub fn settle(sandbox: &Sandbox, path: &str) {
    let stat = fs::metadata(sandbox.path(path)).unwrap();
    let changed =
        SystemTime::UNIX_EPOCH + Duration::new(stat.ctime() as u64, stat.ctime_nsec() as u32);
    wait_for("the file to age", || {
        changed.elapsed().is_ok_and(|age| age.as_millis() > 300)
    });
}

/// The files under `repo/<kind>`, smallest first.
pub fn repository_files(sandbox: &Sandbox, kind: &str) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(sandbox.path("repo").join(kind))
        .into_iter()
        .flatten();
    let complete = found.filter(|file| file.file_name().len() == 64);
    let mut files: Vec<_> = complete.map(walkdir::DirEntry::into_path).collect();
    files.sort_by_cached_key(|file| file.metadata().map_or(0, |stat| stat.len()));
    files
}

pub fn largest_pack(sandbox: &Sandbox) -> PathBuf {
    repository_files(sandbox, "data").pop().unwrap()
}

/// Flips one bit in the middle of the largest pack.
pub fn corrupt_largest_pack(sandbox: &Sandbox) {
    let pack = largest_pack(sandbox);
    let mut bytes = fs::read(&pack).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    sandbox.remove(&pack);
    sandbox.write(&pack, bytes);
}

/// Adds a later snapshot that is `point` with another manifest, which no command can do. With
/// `new_id`, the tag that holds the point's id is made to fit. Returns the snapshot's id.
pub fn forge(sandbox: &Sandbox, point: &Value, manifest: &[u8], new_id: bool) -> String {
    let session = sandbox.open_repository().session().unwrap();
    let mut forged = session
        .load_snapshot(&snapshot(point).parse().unwrap())
        .unwrap();
    let mut top = session.read_tree(&forged.tree).unwrap();
    let file = top
        .nodes
        .iter_mut()
        .find(|node| node.name == b"manifest.json")
        .unwrap();
    file.size = manifest.len() as u64;
    file.content = manifest
        .chunks(MIB)
        .map(|chunk| session.put(BlobKind::Data, chunk).unwrap())
        .collect();
    forged.tree = session.put(BlobKind::Tree, &top.encode()).unwrap();
    forged.time += Duration::from_millis(1);
    for tag in forged.tags.iter_mut().filter(|_| new_id) {
        *tag = tag.replace(id(point), &sha256(manifest));
    }
    session.commit(&forged).unwrap().to_string()
}

/// A copy of the volumes, the repository and the state folder, to go back to.
pub struct Checkpoint<'a> {
    sandbox: &'a Sandbox,
    name: &'a str,
}

impl<'a> Checkpoint<'a> {
    pub fn take(sandbox: &'a Sandbox, name: &'a str) -> Self {
        sandbox.mkdir("state");
        sandbox.mkdir(name);
        sandbox.run(&format!("cp -a data repo state {name}")).ok();
        Self { sandbox, name }
    }

    pub fn rewind(&self) {
        for folder in ["data", "repo", "state"] {
            self.sandbox.remove(folder);
        }
        self.sandbox
            .run(&format!("cp -a {0}/data {0}/repo {0}/state .", self.name))
            .ok();
    }
}

/// Times one run of `command`, then kills further runs from outside at moments spread over that
/// time. `after` judges what each run left, and prepares the next.
pub fn kill_at_many_moments(sandbox: &Sandbox, command: impl Fn() -> Cmd, mut after: impl FnMut()) {
    const MOMENTS: u32 = 8;
    let start = Instant::now();
    command().ok();
    let duration = start.elapsed();
    after();
    let mut killed = 0;
    for moment in 0..MOMENTS {
        let mut running = command().spawn();
        std::thread::sleep(duration * moment / MOMENTS);
        running.signal(Signal::KILL);
        killed += u32::from(running.wait().status.code().is_none());
        wait_for("its children to end", || sandbox.processes().is_empty());
        after();
    }
    assert!(killed > 0, "every run ended before its signal");
}
