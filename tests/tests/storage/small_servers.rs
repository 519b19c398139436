//! S3 servers that lack conditional writes, or take few connections.

use std::sync::{Arc, Mutex};

use savepoint_tests::wait_for;

use crate::conformance::several_inits_at_once_leave_one_key;
use crate::proxy::Fault;
use crate::store::Store;

fn is_conditional(head: &str) -> bool {
    head.to_lowercase().contains("if-none-match")
}

#[test]
fn a_server_that_refuses_conditional_writes_still_gets_one_repository() {
    let mut store = Store::garage();
    let proxy = store.behind_proxy();
    for (status, code) in [(400, "InvalidArgument"), (501, "NotImplemented")] {
        store.location += code;
        let refusal = Fault::Answer(status, format!("<Error><Code>{code}</Code></Error>"));
        proxy.fail_always(refusal, is_conditional);
        several_inits_at_once_leave_one_key(&store);
        let log = proxy.take_log();
        assert!(log.iter().any(|request| is_conditional(&request.head)));
    }
}

/// restic takes no turn, and Garage ignores the condition.
#[test]
fn a_config_that_appears_during_init_is_not_replaced() {
    let mut store = Store::garage();
    let (direct, proxy) = (store.location.clone(), store.behind_proxy());
    store.savepoint("init -r ./repo").ok();
    let config = store.sandbox.path("repo/config");
    let (key, secret) = (&store.variables[0].1, &store.variables[1].1);
    let curl = format!("curl -sSf --aws-sigv4 aws:amz:garage:s3 -u {key}:{secret}");
    let curl = || {
        let command = store.sandbox.run(&curl);
        let command = command.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        command.arg(format!("{}/config", &direct["s3:".len()..]))
    };
    let mut rival = Some(curl().arg("-T").arg(&config));
    proxy.inject(move |head| {
        if let Some(rival) = rival.take_if(|_| head.starts_with("PUT") && head.contains("/keys/")) {
            rival.ok();
        }
        Fault::None
    });
    let init = store.savepoint("init").run();
    init.says("already is a repository");
    curl().args(["-o", "stored"]).ok();
    assert!(std::fs::read(store.sandbox.path("stored")).unwrap() == std::fs::read(config).unwrap());
}

#[test]
fn a_server_of_ones_own_is_asked_for_sixteen_files_at_once() {
    let mut store = Store::rest();
    store.savepoint("init").ok();
    for number in 0..40 {
        let name = format!("repo/snapshots/{number:064x}");
        store.sandbox.write(name, "never sent");
    }
    let proxy = store.behind_proxy();
    let held = Arc::new(Mutex::new(0));
    let count = held.clone();
    proxy.inject(move |head| match head.starts_with("GET /snapshots/0") {
        true => {
            *count.lock().unwrap() += 1;
            Fault::StallBeforeAnswer
        }
        false => Fault::None,
    });
    // It ends only seconds after the signal, so a seventeenth request would have come.
    let mut list = store.savepoint("list").spawn();
    wait_for("the requests", || *held.lock().unwrap() >= 16);
    list.signal(savepoint_tests::Signal::TERM);
    list.wait();
    assert_eq!(*held.lock().unwrap(), 16);
}
