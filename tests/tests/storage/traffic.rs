//! What is fetched, counted at a proxy.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use savepoint_tests::{Tree, noise};

use crate::proxy::Exchange;
use crate::store::Store;

fn fetched(log: &[Exchange], folder: &str) -> usize {
    let is_in_folder = |request: &&Exchange| {
        request.head.contains(folder) && !request.head.contains(&format!("{folder} "))
    };
    log.iter()
        .filter(is_in_folder)
        .map(|request| request.fetched)
        .sum()
}

#[test]
fn restoring_one_players_file_fetches_little_more_than_that_file() {
    let mut store = Store::s3();
    let proxy = store.behind_proxy();
    let sandbox = &store.sandbox;
    for number in 0..400 {
        sandbox.write(
            format!("data/world/region/{number}/r.mca"),
            noise(number, 10_000),
        );
    }
    let player = noise(1000, 50_000);
    sandbox.write("data/world/players/steve.dat", &player);
    store.savepoint("backup --init").ok();
    sandbox.write("data/world/players/steve.dat", "griefed");
    sandbox.write("data/world/region/7/r.mca", "built since");

    proxy.take_log();
    let restore = "restore latest --yes --assume-stopped --only world/players/steve.dat";
    store.savepoint(restore).ok();
    let log = proxy.take_log();
    assert!(fs::read(sandbox.path("data/world/players/steve.dat")).unwrap() == player);
    assert_eq!(sandbox.read("data/world/region/7/r.mca"), "built since");
    let (from_packs, all) = (fetched(&log, "/data/"), fetched(&log, "/"));
    println!("{from_packs} bytes from packs, {all} in all");
    assert!(
        (50_000..100_000).contains(&from_packs) && all < 200_000,
        "{from_packs} of {all}"
    );

    // 400 folders and 400 files, in a few requests.
    store.savepoint("restore latest --to out").ok();
    let requests = proxy.take_log().len();
    assert!(requests < 40, "{requests}");
}

#[test]
fn the_cache_saves_downloads_but_is_neither_trusted_nor_allowed_to_hide_a_loss() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    store.set("RESTIC_CACHE_DIR", "cache");
    store.savepoint("backup --init").ok();
    let downloads = || {
        proxy.take_log();
        assert_eq!(store.savepoint("list").json()[0]["state"], "pinned");
        let log = proxy.take_log();
        ["/index/", "/snapshots/", "/data/"].map(|folder| fetched(&log, folder))
    };
    let (cold, warm) = (downloads(), downloads());
    assert!(warm == [0; 3] && !cold.contains(&0), "{cold:?} {warm:?}");

    let copies = || store.sandbox.tree("cache/savepoint").files();
    assert_eq!(copies().len(), 4);
    for copy in copies() {
        let path = store.sandbox.path("cache/savepoint").join(copy);
        let mut bytes = fs::read(&path).unwrap();
        bytes[20] ^= 1;
        fs::write(path, bytes).unwrap();
    }
    assert_eq!(downloads(), cold);

    // restic keeps its own cache in the same folder.
    store.restic("forget latest --prune").ok();
    assert_eq!(store.points().len(), 0);
    assert!(!copies().iter().any(|copy| copy.contains("snapshots")));
}

#[test]
fn a_cached_point_is_not_listed_as_sound_once_a_pack_of_it_is_known_to_be_damaged() {
    let harms: [fn(&Store, &Path); 3] = [
        |_, pack| fs::remove_file(pack).unwrap(),
        |_, pack| fs::write(pack, "cut short").unwrap(),
        // A REST server lists no times, so this shows only to a command that reads the pack.
        |store, pack| {
            fs::write(pack, noise(1, pack.metadata().unwrap().len() as usize)).unwrap();
            assert!(!store.savepoint("verify").run().status.success());
        },
    ];
    for (harm, nth_pack) in harms.iter().flat_map(|harm| [(harm, 0), (harm, 1)]) {
        let mut store = Store::local().serve_rest("--cache-objects=false");
        store.set("RESTIC_CACHE_DIR", "cache");
        store.savepoint("backup --init").ok();
        assert_eq!(store.savepoint("list").json()[0]["state"], "pinned");
        let packs = store.sandbox.tree("repo/data").files();
        harm(
            &store,
            &store.sandbox.path("repo/data").join(&packs[nth_pack]),
        );
        assert_eq!(store.savepoint("list").json()[0]["state"], "unreadable");
    }
}

#[test]
fn a_pack_that_was_overwritten_is_not_read_from_the_cache() {
    for nth_pack in 0..2 {
        let mut store = Store::sftp();
        store.set("RESTIC_CACHE_DIR", "cache");
        store.savepoint("backup --init").ok();
        assert_eq!(store.savepoint("list").json()[0]["state"], "pinned");
        let data = store.on_server("data");
        let pack = data.join(&Tree::read(&data).files()[nth_pack]);
        fs::write(&pack, noise(1, pack.metadata().unwrap().len() as usize)).unwrap();
        // SFTP tells whole seconds.
        let later = SystemTime::now() + Duration::from_secs(2);
        fs::File::open(pack).unwrap().set_modified(later).unwrap();
        assert_eq!(store.savepoint("list").json()[0]["state"], "unreadable");
    }
}

/// Only the least time is asserted, which no load on the machine can undercut.
#[test]
fn bandwidth_limits_hold_transfers_back() {
    for store in [Store::local(), Store::rest(), Store::sftp()] {
        store
            .sandbox
            .write("data/world/region.mca", noise(1, 1100 << 10));
        for line in [
            "backup --init --limit-upload 500",
            "restore latest --to out --limit-download 500",
        ] {
            let start = Instant::now();
            store.savepoint(line).ok();
            assert!(start.elapsed().as_secs() >= 2, "{line}");
        }
    }
}
