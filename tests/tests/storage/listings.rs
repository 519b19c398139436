//! A listing is whole, or the command fails. It is never taken for shorter than it is.

use savepoint_tests::Sandbox;

use crate::proxy::Fault;
use crate::store::Store;

#[test]
fn a_404_from_a_rest_server_is_not_an_empty_folder() {
    let mut store = Store::rest();
    let proxy = store.behind_proxy();
    let not_found = || Fault::Answer(404, String::new());
    let is_listing = |head: &str| head.starts_with("GET") && head.contains("/ HTTP");

    // As rest-server answers for a new repository whose empty folders were dropped.
    store.savepoint("init").ok();
    proxy.fail_always(not_found(), move |head| {
        is_listing(head) && !head.contains("/keys/")
    });
    assert_eq!(store.points().len(), 0);

    proxy.fail_once(not_found(), is_listing);
    store.savepoint("backup").ok();
    proxy.fail_once(not_found(), is_listing);
    store.assert_restores();

    for folder in ["snapshots", "index", "data"] {
        proxy.fail_always(not_found(), move |head| {
            head.starts_with(&format!("GET /{folder}/ "))
        });
        store.savepoint("list").exits(1).says("404").says(folder);
    }

    // A proxy loses its server just after the repository was opened.
    let mut is_away = false;
    proxy.inject(move |head| {
        is_away |= head.starts_with("GET /snapshots/");
        if is_away { not_found() } else { Fault::None }
    });
    store.savepoint("list").exits(1).says("has gone");

    // A snapshot that is listed but not served is not passed over in silence.
    proxy.fail_always(not_found(), move |head| {
        head.starts_with("GET /snapshots/") && !is_listing(head)
    });
    store.savepoint("verify").exits(1).says("snapshots/");
}

#[test]
fn a_page_of_s3_that_is_cut_short_is_not_the_last() {
    let mut store = Store::s3();
    let proxy = store.behind_proxy();
    store.savepoint("backup --init").ok();
    let is_of_snapshots = |head: &str| head.contains("list-type") && head.contains("snapshots");
    for xml in [
        "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
        "<Error><Code>InternalError</Code></Error>",
    ] {
        proxy.fail_once(Fault::Answer(200, xml.into()), is_of_snapshots);
        assert_eq!(store.points().len(), 1);
        proxy.fail_always(Fault::Answer(200, xml.into()), is_of_snapshots);
        store.savepoint("list").exits(1).says("cannot list");
    }
    let cut = "<ListBucketResult><IsTruncated>false</IsTruncated>";
    proxy.fail_always(Fault::Answer(200, cut.into()), is_of_snapshots);
    store.savepoint("list").exits(1).says("cannot list");
}

#[test]
fn a_folder_whose_disk_is_gone_is_not_empty() {
    let sandbox = Sandbox::new("builtin");
    sandbox.backup();
    sandbox.run("mv repo/snapshots disk").ok();
    sandbox.run("ln -s ../unmounted repo/snapshots").ok();
    sandbox
        .savepoint("list")
        .exits(1)
        .says("symlink to nothing");
    sandbox.run("mv disk unmounted").ok();

    let repository = sandbox.open_repository();
    assert_eq!(repository.snapshots().unwrap().len(), 1);
    // What an unmount leaves: an empty folder.
    sandbox.remove("repo");
    sandbox.mkdir("repo");
    assert!(repository.snapshots().is_err());
}
