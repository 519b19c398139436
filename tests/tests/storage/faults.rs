//! Storage that misbehaves is retried, or fails cleanly.

use savepoint_tests::{Signal, noise, wait_for};

use crate::proxy::Fault;
use crate::store::Store;

fn unavailable() -> Fault {
    Fault::Answer(503, "<Error><Code>SlowDown</Code></Error>".into())
}

fn is_for_a_pack(head: &str) -> bool {
    head.lines()
        .next()
        .is_some_and(|line| line.contains("/data/") && !line.contains("/data/ "))
}

fn passing_faults_are_retried(mut store: Store) {
    let proxy = store.behind_proxy();
    store.set("SAVEPOINT_STUCK_REQUEST_TIMEOUT", "1s");
    let everything: fn(&str) -> bool = |_| true;
    let faults = [
        (Fault::LoseAnswer, everything, "connection"),
        (unavailable(), everything, "503"),
        (Fault::CutBody, everything, "connection"),
        (
            Fault::StallBeforeAnswer,
            |head| !head.starts_with("GET") && is_for_a_pack(head),
            "stalled",
        ),
    ];
    for (seed, (fault, applies, warning)) in (0..).zip(faults) {
        store
            .sandbox
            .write("data/world/region.mca", noise(seed, 200_000));
        proxy.fail_once(fault.clone(), applies);
        store.savepoint("backup --init").ok().says(warning);
        proxy.fail_once(fault, applies);
        store.assert_restores();
    }
    proxy.fail_once(Fault::StallInBody, |head| {
        head.contains("/index/") && !head.contains("/index/ ")
    });
    store.savepoint("list").ok().says("stalled");
    proxy.inject(|_| Fault::None);
    assert_eq!(store.points().len(), 4);
    store.check();
}

#[test]
fn passing_faults_of_s3_are_retried() {
    passing_faults_are_retried(Store::s3());
}

/// It refuses to take a file twice, which a lost answer makes us try.
#[test]
fn passing_faults_of_an_append_only_server_are_retried() {
    passing_faults_are_retried(Store::append_only());
}

#[test]
fn lasting_faults_fail_the_backup_and_leave_no_point_and_no_lock() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    store.savepoint("backup --init").ok();
    for request in [
        "POST /data/",
        "POST /index/",
        "POST /snapshots/",
        "GET /index/",
        "GET /data/ ",
        "GET /snapshots/",
    ] {
        proxy.fail_always(unavailable(), move |head| head.starts_with(request));
        store
            .savepoint("backup --retry-for 1s")
            .exits(1)
            .says("503");
    }
    proxy.inject(|_| Fault::None);
    assert_eq!(store.sandbox.tree("repo/snapshots").files().len(), 1);
    assert_eq!(store.sandbox.tree("repo/locks").files().len(), 0);
    store.check();
}

#[test]
fn a_signal_ends_a_stalled_backup_and_its_lock() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    proxy.fail_always(Fault::StallBeforeAnswer, is_for_a_pack);
    let mut backup = store
        .savepoint("backup --init --stuck-request-timeout 1h")
        .spawn();
    wait_for("a pack", || {
        proxy
            .take_log()
            .iter()
            .any(|request| is_for_a_pack(&request.head))
    });
    backup.signal(Signal::TERM);
    assert!(!backup.wait().status.success());
    assert_eq!(store.sandbox.tree("repo/locks").files().len(), 0);
}

#[test]
fn every_page_of_a_listing_is_read_or_none() {
    let mut store = Store::s3();
    let proxy = store.behind_proxy();
    store.savepoint("backup --init").ok();
    // A page holds 1,000 names, and these sort before any id.
    for number in 0..1001 {
        store
            .sandbox
            .write(format!("filler/snapshots/-{number}"), "");
    }
    store.upload("filler", "path");
    assert_eq!(store.points().len(), 1);

    proxy.fail_always(unavailable(), |head| head.contains("continuation-token"));
    store
        .savepoint("list --retry-for 1s")
        .exits(1)
        .says("cannot list");
}

#[test]
fn storage_that_refuses_writes_can_still_be_restored_from() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    store.savepoint("backup --init").ok();
    let forbidden = Fault::Answer(403, String::new());
    proxy.fail_always(forbidden, |head| !head.starts_with("GET"));
    store.assert_restores();
    store.savepoint("backup").exits(1).says("read-only");
}

#[test]
fn a_file_that_arrives_damaged_or_not_at_all_is_fetched_again() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    store.savepoint("backup --init").ok();
    let is_for_a_file = |head: &str| head.starts_with("GET") && !head.contains("/ HTTP");
    for fault in [Fault::FlipBit, Fault::Answer(404, String::new())] {
        proxy.fail_once(fault.clone(), is_for_a_file);
        store.assert_restores();
        proxy.fail_once(fault, is_for_a_file);
        store.savepoint("verify").ok().says("fetched again");
    }
}
