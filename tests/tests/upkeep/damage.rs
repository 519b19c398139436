//! Each kind of file in a repository, damaged in each way.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use savepoint_tests::{Sandbox, id, noise, with_both_engines};

use crate::{VOLUMES, server};

with_both_engines!(
    a_damaged_data_pack_is_reported_and_healed_by_the_next_backup,
    a_damaged_tree_pack_is_reported_and_healed_by_the_next_backup,
    a_damaged_index_is_reported_and_the_next_backup_is_whole,
    a_file_written_just_before_the_cut_does_not_rely_on_a_lost_pack,
    losing_all_packs_of_a_backup_blocks_no_restore_of_an_older_point,
);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    Missing,
    Truncated,
    Altered,
}

/// Largest last.
fn files(sandbox: &Sandbox, folder: &str) -> Vec<PathBuf> {
    files_in(sandbox.path("repo").join(folder))
}

pub fn files_in(folder: PathBuf) -> Vec<PathBuf> {
    let found = walkdir::WalkDir::new(folder)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let mut files: Vec<PathBuf> = found.filter(|path| path.is_file()).collect();
    files.sort_by_key(|path| path.metadata().unwrap().len());
    files
}

pub fn harm(path: &PathBuf, how: Harm) {
    let mut bytes = fs::read(path).unwrap();
    let place = bytes.len() / 3;
    match how {
        Harm::Missing => return fs::remove_file(path).unwrap(),
        Harm::Truncated => bytes.truncate(place),
        Harm::Altered => bytes[place] ^= 1,
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    fs::write(path, bytes).unwrap();
}

fn damage(engine: &str, folder: &str, pick: fn(Vec<PathBuf>) -> Option<PathBuf>) {
    for how in [Harm::Missing, Harm::Truncated, Harm::Altered] {
        let sandbox = server("");
        let (point, saved) = (sandbox.backup(), sandbox.tree("data/world"));
        if folder == "locks" {
            sandbox.savepoint("backup").killed_at("capture.live");
        }
        harm(&pick(files(&sandbox, folder)).unwrap(), how);

        let verified = sandbox.savepoint("verify --lock-wait 0s").run();
        let restored = sandbox
            .savepoint(&format!("restore {} --to copy --lock-wait 0s", id(&point)))
            .run();
        // A lock that cannot be read may be a prune's, so it blocks until it is stale.
        let is_blocked = folder == "locks" && verified.status.code() == Some(11);
        assert_eq!(
            verified.status.success(),
            folder == "locks" && !is_blocked,
            "{folder} {how:?}: {}",
            verified.stderr
        );
        if restored.status.success() {
            sandbox.tree("copy/world").assert_eq(&saved);
        }
        let next = format!("backup --json --lock-wait 0s --engine {engine}");
        if (engine, folder) == ("restic", "index") && how != Harm::Missing {
            sandbox
                .savepoint(&next)
                .exits(1)
                .says("restic repair index");
            sandbox.restic("repair index").ok();
        }
        let next = sandbox.savepoint(&next).run();
        if is_blocked {
            next.exits(11).says("lock");
        } else {
            sandbox
                .savepoint(&format!("restore {} --to next", id(&next.exits(0).json())))
                .ok();
            sandbox.tree("next/world").assert_eq(&saved);
        }
    }
}

fn a_damaged_data_pack_is_reported_and_healed_by_the_next_backup(engine: &str) {
    damage(engine, "data", |mut files| files.pop());
}

fn a_damaged_tree_pack_is_reported_and_healed_by_the_next_backup(engine: &str) {
    damage(engine, "data", |files| files.into_iter().next());
}

fn a_damaged_index_is_reported_and_the_next_backup_is_whole(engine: &str) {
    damage(engine, "index", |mut files| files.pop());
}

/// Such a file reaches the engine from the spool.
fn a_file_written_just_before_the_cut_does_not_rely_on_a_lost_pack(engine: &str) {
    let flush = "hooks: {flush: [{exec: [cp, aside, data/world/region/r.0.0.mca]}]}";
    let sandbox = server("");
    sandbox.backup();
    harm(&files(&sandbox, "data").pop().unwrap(), Harm::Missing);
    sandbox.run("mv data/world/region/r.0.0.mca aside").ok();
    sandbox.target(&format!("{VOLUMES}\n{flush}"));
    sandbox.savepoint(&format!("backup --engine {engine}")).ok();
    sandbox.savepoint("restore latest --to next").ok();
    sandbox.run("cmp aside next/world/region/r.0.0.mca").ok();
}

/// The safety point needs the very blobs that are lost, and so does restic's working snapshot.
fn losing_all_packs_of_a_backup_blocks_no_restore_of_an_older_point(engine: &str) {
    // Alone in its folder, so that restic makes the same tree of that each time.
    const FILE: &str = "data/extra/mod.cfg";
    let sandbox = Sandbox::new(engine);
    sandbox.write(FILE, "older");
    let (older, packs) = (sandbox.backup(), files(&sandbox, "data"));
    sandbox.write(FILE, "later");
    sandbox.backup();
    for pack in files(&sandbox, "data") {
        if !packs.contains(&pack) {
            harm(&pack, Harm::Missing);
        }
    }
    sandbox.restore(id(&older)).ok();
    assert_eq!(sandbox.read(FILE), "older");
    sandbox.restore("undo").ok();
    assert_eq!(sandbox.read(FILE), "later");
}

#[test]
fn a_damaged_snapshot_is_reported_and_the_next_backup_is_whole() {
    damage("builtin", "snapshots", |mut files| files.pop());
}

#[test]
fn a_damaged_lock_harms_no_point() {
    damage("builtin", "locks", |mut files| files.pop());
}

#[test]
fn verify_names_the_damaged_file_and_only_the_points_that_hold_it() {
    let sandbox = server("");
    let before = sandbox.backup();
    sandbox.write("data/extra/big.jar", noise(9, 5 << 20));
    let holders = [sandbox.backup(), sandbox.backup()];
    let (all, sample) = (
        sandbox.savepoint("verify").json(),
        sandbox.savepoint("verify --sample 10").json(),
    );
    assert!(
        (1..all["bytesRead"].as_u64().unwrap()).contains(&sample["bytesRead"].as_u64().unwrap())
    );

    let pack = files(&sandbox, "data").pop().unwrap();
    harm(&pack, Harm::Altered);
    let findings = sandbox.savepoint("verify --json").exits(1).json();
    let damaged = findings["damaged"].as_array().unwrap();
    assert_eq!(
        damaged
            .iter()
            .map(|damage| damage["point"].as_str().unwrap())
            .collect::<Vec<_>>(),
        holders.each_ref().map(id)
    );
    assert_eq!(damaged[0]["files"], serde_json::json!(["extra/big.jar"]));
    assert!(
        findings["repositoryFiles"]
            .to_string()
            .contains(pack.file_name().unwrap().to_str().unwrap())
    );
    sandbox.savepoint(&format!("verify {}", id(&before))).ok();

    // The repair that the manual gives.
    sandbox.backup();
    sandbox
        .savepoint("prune")
        .exits(1)
        .says("restic repair packs");
    sandbox
        .restic("repair packs")
        .arg(pack.file_name().unwrap())
        .ok();
    sandbox.savepoint("prune").ok();
    sandbox.savepoint("verify").ok();
    sandbox.check_repository();
}

#[test]
fn a_damaged_tree_is_healed_also_where_no_timestamp_is_trusted() {
    let sandbox = server("");
    let Some(_disk) = savepoint_tests::Mount::tmpfs(&sandbox.path("data/world"), "1m") else {
        return;
    };
    sandbox.write("data/world/players/alex.dat", "unchanged");
    let point = sandbox.backup();
    let cat = format!(
        "cat tree {}:volumes/world",
        point["snapshot"].as_str().unwrap()
    );
    let tree = sandbox.restic(&cat).json()["nodes"][0]["subtree"].take();
    let index = files(&sandbox, "index").remove(0);
    let index = sandbox
        .restic("cat index")
        .arg(index.file_name().unwrap())
        .json();
    for pack in index["packs"].as_array().unwrap() {
        let blobs = pack["blobs"].as_array().unwrap();
        if let Some(blob) = blobs.iter().find(|blob| blob["id"] == tree) {
            let name = pack["id"].as_str().unwrap();
            let path = sandbox.path(format!("repo/data/{}/{name}", &name[..2]));
            let mut bytes = fs::read(&path).unwrap();
            bytes[blob["offset"].as_u64().unwrap() as usize + 20] ^= 1;
            sandbox.chmod(&path, 0o600);
            fs::write(path, bytes).unwrap();
        }
    }
    sandbox.savepoint("restore latest --to broken").exits(20);
    sandbox.backup();
    sandbox.savepoint("restore latest --to healed").ok();
}
